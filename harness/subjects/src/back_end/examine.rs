//! Runs the back end once on a batch, loads its object, and reports what that shows about each program.

use std::time::Duration;

use phizz_case::{CaseFile, Diff, Failure, FailureKind, Oracle};
use phizz_formats::Reading;
use phizz_guest::{Guest, Image, LinkError, vector_bits_in};
use phizz_ir::{Extension, Linkage};
use phizz_process::shell::Shell;

use super::entry::with_entries;
use super::program::{Program, Verdict};
use super::{BackEnd, site};
use crate::batch::{Batch, Pace};
use crate::command::{self, Answer, printable, without_particulars};
use crate::transform::Setback;

pub(super) struct BackEndTester<'a> {
    pub(super) back_end: &'a BackEnd,
    pub(super) shell: Shell,
    pub(super) pace: Pace,
    guest: Option<Guest>,
}

/// How to run the back end and its code.
#[derive(Clone)]
pub(super) struct Manner {
    /// This is the back end's own command, unless that is being bisected.
    pub(super) command: String,
    pub(super) extension: Option<Extension>,
    pub(super) timeout: Duration,
    /// Whether code that is slow counts as hung at once.
    pub(super) is_hasty: bool,
}

pub(super) struct Examination {
    /// What the back end was given, what it wrote, and its standard error.
    pub(super) text: String,
    pub(super) object: Vec<u8>,
    pub(super) errors: String,
    /// There is one for each program, unless the back end gave no usable object for the batch.
    pub(super) verdicts: Result<Vec<Verdict>, Setback>,
}

impl BackEnd {
    pub(super) fn manner(&self, extension: Option<Extension>, is_hasty: bool) -> Manner {
        Manner { command: self.command.clone(), extension, timeout: self.timeout, is_hasty }
    }

    /// The manner that can show the `sought` failure again.
    pub(super) fn manner_for(&self, sought: &Failure, is_hasty: bool) -> Manner {
        let timeout = self.patience(is_hasty && sought.is_a_compilers_hang());
        Manner { timeout, ..self.manner(site::extension_of(sought), is_hasty) }
    }

    pub(super) fn patience(&self, is_hasty: bool) -> Duration {
        let hasty = self.start_up * 5 + Duration::from_millis(200);
        if is_hasty { self.timeout.min(hasty) } else { self.timeout }
    }

    fn unlinkable(&self, error: &LinkError) -> Setback {
        let message = printable(&format!("what {} writes {error}", self.name()));
        if let LinkError::Unsupported(_) = error {
            return Setback::Unsupported(message);
        }
        let failure = Failure::new(FailureKind::InvalidIr, Oracle::Verifier, self.name(), message);
        Setback::Failure(failure.at(without_particulars(&format!("its output {error}"))))
    }
}

impl Examination {
    /// The verdict on a batch of one.
    pub(super) fn verdict(&mut self) -> Verdict {
        let verdicts = std::mem::replace(&mut self.verdicts, Ok(Vec::new()));
        verdicts.map_or_else(Verdict::of, |mut verdicts| verdicts.swap_remove(0))
    }
}

impl<'a> BackEndTester<'a> {
    pub(super) fn new(back_end: &'a BackEnd) -> BackEndTester<'a> {
        BackEndTester { back_end, shell: Shell::default(), pace: Pace::default(), guest: None }
    }

    pub(super) fn load(&mut self, image: Image) -> anyhow::Result<&mut Guest> {
        let guest = self.guest.take().map_or_else(
            || Guest::new(self.back_end.target, vector_bits_in(&self.back_end.command)),
            Ok,
        )?;
        let guest = self.guest.insert(guest);
        guest.load(image).map(|()| guest)
    }

    pub(super) fn compile(
        &mut self,
        command: &str,
        text: &str,
        timeout: Duration,
    ) -> anyhow::Result<Answer> {
        command::run(&mut self.shell, self.back_end.name(), command, text, timeout, &|| false)
    }

    /// How `case` fails on its own, if it does. A case that the format cannot say does not fail.
    pub(super) fn failure(
        &mut self,
        case: &CaseFile,
        manner: &Manner,
    ) -> anyhow::Result<Option<Failure>> {
        let dialect = self.back_end.dialect(manner.extension);
        if dialect.write(&with_entries(case).0.module).is_err() {
            return Ok(None);
        }
        let failure = self.examine(&[case], manner)?.verdict().failure().cloned();
        failure.map(|failure| self.described(failure, case, manner.extension)).transpose()
    }

    /// There is no edit to see, so wrong runs are told apart by the operations of their reduced cases.
    pub(super) fn described(
        &self,
        mut failure: Failure,
        case: &CaseFile,
        extension: Option<Extension>,
    ) -> anyhow::Result<Failure> {
        if let Some(input) = &failure.input
            && failure.kind != FailureKind::Corruption
        {
            let given = self.back_end.dialect(None).as_given(case)?;
            failure.edit = Some(Diff::of_compiled_program(&given.module, input));
        }
        Ok(site::with_extension(failure, extension))
    }

    pub(super) fn examine(
        &mut self,
        cases: &[&CaseFile],
        manner: &Manner,
    ) -> anyhow::Result<Examination> {
        let back_end = self.back_end;
        let (whole, entries): (Vec<CaseFile>, Vec<_>) =
            cases.iter().copied().map(with_entries).unzip();
        let whole = Vec::from_iter(&whole);
        let batch = Batch::new(&whole, back_end.language());
        let (text, read) =
            back_end.dialect(manner.extension).read_back(&batch.module, Reading::Exact)?;
        let Answer { output, errors } = self.compile(&manner.command, &text, manner.timeout)?;
        let image = match &output {
            Ok(object) => {
                Image::link(back_end.target, &[object]).map_err(|why| back_end.unlinkable(&why))
            }
            Err(failure) => Err(Setback::Failure(failure.clone())),
        };

        let judge = |guest: &mut Guest, index: usize| {
            let (module, prefix, entries) = (&read.module, &batch.prefix(index), &entries[index]);
            let is_root = |&symbol: &_| {
                let name = module.name(symbol).strip_prefix(prefix);
                let is_added =
                    |name: &str| entries.iter().any(|it| !it.is_direct() && *it.name == *name);
                module.linkage(symbol) == Linkage::Exported
                    && name.is_some_and(|name| !is_added(name))
            };
            let module = module.part(module.symbols().filter(is_root));
            let inputs = Vec::from_iter(
                cases[index].runs.iter().map(|(input, _)| batch.input(index, input)),
            );
            let program = Program { back_end, manner, module, prefix, entries };
            guest.nearby(|guest| program.judge(guest, &inputs))
        };
        let verdicts = match image {
            Ok(image) => {
                let guest = self.load(image)?;
                Ok((0..cases.len())
                    .map(|index| judge(guest, index))
                    .collect::<anyhow::Result<_>>()?)
            }
            Err(setback) => Err(setback),
        };
        Ok(Examination {
            text,
            object: output.unwrap_or_default(),
            errors: printable(&errors),
            verdicts,
        })
    }
}
