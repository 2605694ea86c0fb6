//! Narrows a report on an LLVM pass down to one pass and a tidy module, and adds what LLVM's maintainers ask for.

use phizz_case::{Language, Reduction};
use phizz_llvm::{Module, Name};
use phizz_subjects::command::opt::Opt;
use phizz_subjects::command::{for_lit, grouped, printable};
use phizz_subjects::{Column, Exhibit, LlvmPass, RunningTest};
use phizz_validate::edit::Side;
use phizz_validate::{Culprit, Fault, Reduced, Validator};

use super::reference::rules_for;
use super::versions::{self, Standing};
use super::{Filing, test_in, title};
use crate::finding::Finding;
use crate::finding::written::Narrowed;
use crate::inquiry::Inquiry;

/// If a finding comes to be about one pass, the case on which the whole pipeline fails is saved under this name.
const PIPELINE_FILE: &str = "pipeline.ll";

impl Filing {
    /// It stays as it is if the failure does not show on the text alone.
    pub(super) fn narrow(
        &mut self,
        inquiry: Inquiry<'_>,
        mut pass: LlvmPass,
        reduction: &Reduction,
        note: &str,
        exhibit: &mut Exhibit,
        finding: &mut Finding,
    ) -> anyhow::Result<()> {
        // A hang has had its full time already.
        if reduction.failure.is_a_compilers_hang() {
            pass.timeout = Fault::short_patience(pass.timeout);
        }
        let given = Fault { text: self.before.as_str().into(), failure: reduction.failure.clone() };
        let Some(fault) = given.under(&pass)? else { return Ok(()) };
        let (pass, fault) = match fault.culprit(&pass)? {
            Some(Culprit { alone: Some(alone), .. }) => {
                let lone = alone.0.command().unwrap_or_default().to_owned();
                self.pipeline = Some(std::mem::replace(&mut self.command, lone));
                alone
            }
            Some(Culprit { before, after: Some(after), .. }) => {
                let steps = [("before that pass", before), (&*finding.pass, after)];
                let steps = steps.map(|(name, text)| Column::drawn(name, text, Language::Llvm));
                exhibit.dossier.columns.splice(1..2, steps);
                exhibit.dossier.guilty = Some(2);
                (pass, fault)
            }
            _ => (pass, fault),
        };
        // A case in phizz IR was reduced without the steps that only LLVM text has.
        let may_shrink = self.pipeline.is_some() || !reduction.file.module.functions.is_empty();
        let narrowed = match may_shrink && pass.command().and_then(Opt::find).is_some() {
            true => Narrowed::under(pass.clone(), fault, inquiry)?,
            false => Narrowed::unreduced(pass.clone(), fault)?,
        };
        let narrowed = narrowed.tidied()?;
        let Some(reduced) = narrowed.reduced() else {
            if let Some(command) = self.pipeline.take() {
                self.command = command;
            }
            return Ok(());
        };
        let own = narrowed.exhibit(note, &finding.path);
        self.describe(&pass, reduced, &own, finding)?;
        if self.pipeline.is_some() {
            let whole = std::mem::replace(exhibit, own);
            exhibit.files.push((PIPELINE_FILE.into(), whole.dossier.columns[0].text.clone()));
            finding.show(&narrowed.reduction(), reduced.instructions, exhibit);
        }
        Ok(())
    }

    fn describe(
        &mut self,
        pass: &LlvmPass,
        reduced: &Reduced,
        exhibit: &Exhibit,
        finding: &mut Finding,
    ) -> anyhow::Result<()> {
        let Reduced { before, after, failure, counterexample, .. } = reduced;
        let edit = failure.edit.clone().map(|edit| edit.of_reduced_case().described(&failure.site));
        let what = edit.unwrap_or_else(|| failure.site.clone());
        self.title = title(finding, &failure.stage, &what);
        finding.signature = (!what.is_empty()).then(|| format!("{}: {what}", failure.stage));
        if self.pipeline.is_some() {
            finding.site = what;
        }
        self.before = before.clone();
        if !failure.is_a_compilers_hang() {
            self.message = failure.message.clone();
        }
        self.errors = exhibit.errors.clone();
        self.after = Some(without_header(after)).filter(|after| !after.is_empty());
        self.rules
            .extend(counterexample.iter().flat_map(|it| rules_for(failure, it, [before, after])));
        self.pair = counterexample.as_ref().and_then(|found| pair(&found.function, before, after));

        let runs = exhibit.files.iter().any(|(name, _)| name == RunningTest::DRIVER_FILE);
        self.test = match runs {
            true => test_in(exhibit, &finding.path),
            false => vec![("test.ll".to_owned(), textual_test(&self.command, reduced))],
        };
        let fault = Fault { text: before.as_str().into(), failure: failure.clone() };
        self.others = versions::others(&self.command, |command| {
            let mut other = pass.with_command(|_| command.to_owned());
            other.before = None;
            let failure = fault.failure_under(&other, Validator::DEFAULT_BUDGET)?;
            Ok(Some(Standing::of(failure.as_ref(), &fault.failure)))
        })?;
        Ok(())
    }
}

/// `text` without the lines that say where it came from.
fn without_header(text: &str) -> String {
    let is_header =
        |line: &&str| line.starts_with("; ModuleID") || line.starts_with("source_filename");
    printable(String::from_iter(text.split_inclusive('\n').filter(|line| !is_header(line))).trim())
}

/// A test that needs no run. It fails while the pass crashes, or writes the very code that it writes now.
fn textual_test(command: &str, Reduced { before, after, counterexample, .. }: &Reduced) -> String {
    let run = format!("RUN: {} < %s", for_lit(&grouped(command)));
    let code = after.lines().filter(|line| line.starts_with("  ") || line.starts_with("define "));
    let wrong = code.map(|line| format!("\nWRONG{{LITERAL}}: {}", line.trim()));
    let header = match counterexample {
        Some(_) => format!(
            "{run} > %t\nRUN: not FileCheck --check-prefix=WRONG %s < %t\n{}",
            String::from_iter(wrong)
        ),
        None => format!("{run} > %t"),
    };
    format!("{}\n{before}", Language::Llvm.comment(&header))
}

/// `function` as `@src` and as `@tgt` in one module. There is none unless that still shows the difference.
fn pair(function: &str, before: &str, after: &str) -> Option<String> {
    let renamed = |text: &str, new: &str| {
        let mut module: Module = phizz_llvm::parse(text).ok()?;
        module.rename_symbol(&Name::from(function), &new.into());
        Some(module)
    };
    let mut both = renamed(before, "src")?;
    both.absorb(renamed(after, "tgt")?);
    both.sweep(|| true);
    let text = both.to_string();
    let pairs = Side::read(&text, Language::Llvm).ok()?.pairs("pair".as_ref()).ok()?;
    pairs.iter().any(|pair| pair.test().refutation.is_some()).then_some(text)
}
