//! Gathers the files of a back end's finding: the assembly, and a test that needs no phizz.

use std::path::Path;

use phizz_case::{CaseFile, Expectation, Language, Reduction, Sample, in_form};
use phizz_guest::{Call, End, Image};
use phizz_interpreter::Ending;
use phizz_ir::{Target, Type};
use phizz_process::shell::Invocation;
use phizz_support::files::quoted;

use super::examine::{BackEndTester, Manner};
use crate::command::opt::opt_behind;
use crate::command::{for_lit, grouped, printable};
use crate::dialect::Driver;
use crate::exhibit::{Column, Exhibit};

const ASSEMBLY_FILE: &str = "reduced.s";
const MOST_BYTES: usize = 16 << 20;

impl BackEndTester<'_> {
    pub(super) fn exhibit(
        &mut self,
        reduction: &Reduction,
        note: &str,
        folder: &Path,
    ) -> anyhow::Result<Exhibit> {
        let (back_end, failure) = (self.back_end, &reduction.failure);
        // A hang has had its full time already.
        let manner = back_end.manner_for(failure, true);
        let (dialect, language) = (back_end.dialect(manner.extension), back_end.language());
        let mut case = dialect.adapted(&reduction.file);
        let mut examination = self.examine(&[&case], &manner)?;
        let evidence = examination.verdict().evidence;
        if let Some((sample, _)) = &evidence
            && let Some((_, input)) = sample.input.translated(&case.module)
        {
            case.runs = vec![(input, Some(Expectation::of(&sample.behaviour)))];
        }
        let assembly = self.disassemble(&examination.object)?;

        let (command, target) = (quoted(Path::new(back_end.command.trim())), back_end.target);
        let path = quoted(&dialect.reduced_path(folder));
        let mut exhibit = Exhibit {
            command: format!("phizz replay --backend {command} --target {target} {path}"),
            ..Exhibit::default()
        };
        let test = match (language, &evidence) {
            (Language::Llvm, Some((sample, _))) => {
                match self.running_test(&case, sample, &manner)? {
                    Some((lines, driver)) => {
                        exhibit.files.push((Driver::FILE.into(), driver));
                        language.comment(&lines) + &dialect.write_case(&case)?
                    }
                    None => self.assembly_test(&case, &examination.text, assembly.as_deref()),
                }
            }
            (Language::Llvm, None) => {
                // The entries are left out, unless it is one of them that the back end fails on.
                let bare = dialect.write(&case.module)?;
                if self.compile(&manner.command, &bare, manner.timeout)?.output.is_err() {
                    examination.text = bare;
                }
                self.assembly_test(&case, &examination.text, None)
            }
            _ => back_end.write_case(&case, failure)?,
        };
        exhibit.test = language.comment(&format!("{note}\n{}", failure.message)) + &test;
        let compiled = assembly.clone().unwrap_or_else(|| failure.message.clone());
        exhibit.dossier.columns = vec![
            Column::drawn("input", examination.text, language),
            Column::plain(&failure.stage, compiled),
        ];
        exhibit.dossier.guilty = Some(1);
        exhibit.files.extend(assembly.map(|text| (ASSEMBLY_FILE.into(), text)));
        exhibit.add_errors(examination.errors);
        if let Some((sample, actual)) = &evidence {
            let [expected, actual] = Expectation::describe([&sample.behaviour, actual]);
            exhibit.compare(expected, back_end.name(), actual, &failure.message);
        }
        Ok(exhibit)
    }

    /// The command that disassembles an object on its standard input.
    fn disassembler(&self) -> String {
        let opt = opt_behind(&self.back_end.command).unwrap_or_default();
        let (folder, version) = opt.rsplit_once("opt").unwrap_or_default();
        // Cranelift's objects do not list their extensions.
        let is_unlisted =
            (self.back_end.target, self.back_end.language()) == (Target::Riscv64, Language::Clif);
        let extensions = if is_unlisted { " --mattr=+m,+a,+d,+c,+v,+zba,+zbb,+zbs" } else { "" };
        format!("{folder}llvm-objdump{version} -dr --no-show-raw-insn{extensions} -")
    }

    /// There is no assembly if there is no object. If there is no disassembler, the text says so.
    fn disassemble(&mut self, object: &[u8]) -> anyhow::Result<Option<String>> {
        if object.is_empty() {
            return Ok(None);
        }
        let (command, timeout) = (&self.disassembler(), self.back_end.timeout);
        let invocation = Invocation {
            command,
            argument: None,
            input: object,
            timeout,
            max_output: Some(MOST_BYTES),
        };
        let finished = self.shell.run(&invocation, &|| false)?;
        let listing = String::from_utf8_lossy(&finished.output);
        Ok(Some(printable(&match listing.split_once("Disassembly of section") {
            Some((_, rest)) => format!("Disassembly of section{rest}"),
            None => format!("`{command}` gives no assembly: {}", finished.errors),
        })))
    }

    /// The `RUN` and `CHECK` lines of a test that links and runs the case, and the driver that it needs. There is no
    /// such test unless a caller that keeps to the convention sees the failure.
    fn running_test(
        &mut self,
        case: &CaseFile,
        sample: &Sample,
        manner: &Manner,
    ) -> anyhow::Result<Option<(String, String)>> {
        let (back_end, dialect) = (self.back_end, self.back_end.dialect(manner.extension));
        let module = in_form(&case.module, Language::Llvm, dialect.style);
        let Some(driver) = Driver::of(&dialect, &module, sample) else { return Ok(None) };
        let mut compile = |text: &str| {
            anyhow::Ok(
                self.compile(&manner.command, text, manner.timeout)?.output.unwrap_or_default(),
            )
        };
        let objects = [compile(&dialect.write(&module)?)?, compile(&driver.text)?];
        let image = Image::link(back_end.target, &[&objects[0], &objects[1]]).ok();
        let Some(image) = image.filter(|image| image.symbol("main").is_some()) else {
            return Ok(None);
        };
        let guest = self.load(image)?;
        let outcome = guest.call(&Call {
            function: "main",
            arguments: Vec::new(),
            buffer: None,
            result: Some(Type::I32),
            is_result_open: false,
            extension: None,
            prefix: "",
            time: back_end.timeout / 10,
            max_output: MOST_BYTES,
        })?;
        let is_seen = match outcome.end {
            End::Returned(status) => !driver.accepts(&outcome.output, status == Some(0)),
            End::Other(Ending::Exited(status)) => !driver.accepts(&outcome.output, status == 0),
            End::Other(Ending::Corrupted(_)) | End::Unsupported(_) => false,
            End::Other(_) | End::Trapped(_) => true,
        };
        let (compile, linker) = (
            for_lit(&grouped(&back_end.command)),
            match guest.emulator() {
                [] => "cc".to_owned(),
                _ => format!("{}-linux-gnu-gcc", back_end.target),
            },
        );
        let run = driver.checked(&[guest.emulator(), &["%t".to_owned()]].concat().join(" "));
        let lines = format!(
            "RUN: {compile} < %s > %t.o\nRUN: {compile} < %S/{} > %t.driver.o\nRUN: {linker} -static %t.o %t.driver.o -lm -o %t\nRUN: {run}",
            Driver::FILE
        );
        Ok(is_seen.then_some((lines, driver.text)))
    }

    /// A test that fails for as long as the back end writes this `assembly`, or else for as long as it writes nothing.
    fn assembly_test(&self, case: &CaseFile, text: &str, assembly: Option<&str>) -> String {
        let mut lines = format!("RUN: {} < %s > %t.o", for_lit(&grouped(&self.back_end.command)));
        let instructions =
            assembly.into_iter().flat_map(str::lines).filter(|line| line.starts_with(' '));
        let check = |line: &str| {
            format!("\nWRONG{{LITERAL}}: {}", Vec::from_iter(line.split_whitespace()).join(" "))
        };
        let checks = String::from_iter(instructions.map(check));
        if !checks.is_empty() {
            lines += &format!(
                "\nRUN: {} < %t.o | not FileCheck --check-prefix=WRONG %s{checks}",
                self.disassembler()
            );
        }
        Language::Llvm.comment(&lines) + &case.directives(Language::Llvm) + text
    }
}
