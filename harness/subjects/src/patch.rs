//! Makes a subject of a change to a compiler. It fails only where the compiler was right before the change.

use std::path::Path;
use std::sync::Arc;

use phizz_case::{CaseFile, Failure, Reduction, Watch};
use phizz_generators::Options;
use phizz_process::Progress;

use crate::exhibit::Exhibit;
use crate::subject::{Case, Description, Subject, TestResult, Tester};
use crate::transform::LlvmPass;

pub struct Patch {
    description: Description,
    before: Arc<dyn Subject>,
    after: Arc<dyn Subject>,
}

struct PatchTester<'a> {
    before: Box<dyn Tester + 'a>,
    after: Box<dyn Tester + 'a>,
}

impl Patch {
    /// Both have to be commands of the same kind.
    pub fn new(before: Arc<dyn Subject>, after: Arc<dyn Subject>) -> Patch {
        let mut description = after.description().clone();
        description.before = before.description().command.clone();
        description.files.extend_from_slice(&before.description().files);
        Patch { description, before, after }
    }
}

impl Subject for Patch {
    fn description(&self) -> &Description {
        &self.description
    }

    fn restrict(&self, options: &mut Options) {
        self.after.restrict(options);
    }

    fn tester(&self) -> Box<dyn Tester + '_> {
        Box::new(PatchTester { before: self.before.tester(), after: self.after.tester() })
    }

    fn llvm_pass(&self) -> Option<LlvmPass> {
        let mut pass = self.after.llvm_pass()?;
        pass.before = self.before.llvm_pass().map(Arc::new);
        Some(pass)
    }

    fn with_command(&self, command: &str) -> Option<Box<dyn Subject>> {
        self.after.with_command(command)
    }

    fn exhibit(&self, reduction: &Reduction, note: &str, folder: &Path) -> anyhow::Result<Exhibit> {
        self.after.exhibit(reduction, note, folder)
    }
}

impl PatchTester<'_> {
    fn was_right(
        &mut self,
        file: &CaseFile,
        failure: &Failure,
        watch: &Watch<'_>,
    ) -> anyhow::Result<bool> {
        Ok(self.before.failures(file, Some(failure), watch)?.is_empty())
    }
}

impl Tester for PatchTester<'_> {
    fn test(&mut self, cases: &[Case<'_>], progress: &Progress) -> anyhow::Result<Vec<TestResult>> {
        let mut results = self.after.test(cases, progress)?;
        for result in &mut results {
            for (failure, file) in std::mem::take(&mut result.failures) {
                match self.was_right(&file, &failure, &Watch::new(progress, file.size()))? {
                    true => result.failures.push((failure, file)),
                    false => result.tally.failed_before = true,
                }
            }
        }
        Ok(results)
    }

    fn failures(
        &mut self,
        file: &CaseFile,
        sought: Option<&Failure>,
        watch: &Watch<'_>,
    ) -> anyhow::Result<Vec<Failure>> {
        let mut new = Vec::new();
        for failure in self.after.failures(file, sought, watch)? {
            if self.was_right(file, &failure, watch)? {
                new.push(failure);
            }
        }
        Ok(new)
    }

    fn blame(
        &mut self,
        file: &CaseFile,
        failure: Failure,
        watch: &Watch<'_>,
    ) -> anyhow::Result<Failure> {
        self.after.blame(file, failure, watch)
    }
}
