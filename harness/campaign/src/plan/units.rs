//! Makes the programs that a pass gets as LLVM text: those from the front end, and mutants of any other.

use arbitrary::Unstructured;
use phizz_case::CaseFile;
use phizz_formats::llvm::header;
use phizz_generators::{Feature, Program, Unit, Vocabulary};
use phizz_ir::{Module, Target};

use super::Plan;

impl Plan {
    pub(super) fn mutates_text(&self) -> bool {
        self.generator.allowed.has(Feature::Mutations)
            && self.generator.odds[Feature::Mutations] > 0
    }

    pub(super) fn mutant_of(
        &self,
        mut host: Unit,
        donor: &Unit,
        bytes: &mut Unstructured<'_>,
    ) -> Unit {
        let release = self.subject.description().dialect.release;
        host.mutate(donor, Vocabulary { release, allowed: self.generator.allowed }, bytes);
        host
    }

    /// One of the exported functions of `module`, as the subject would get it.
    pub(super) fn unit_of(&self, module: Module, bytes: &mut Unstructured<'_>) -> Option<Unit> {
        let dialect = &self.subject.description().dialect;
        let module = dialect.adapted(&CaseFile { module, ..CaseFile::default() }).module;
        let exports = Vec::from_iter(module.exported_functions().map(|(_, it)| &*it.name));
        let written = phizz_llvm::parse(&dialect.write(&module).ok()?).ok()?;
        Some(Unit::cut(&written, &(*bytes.choose(&exports).ok()?).into()))
    }

    /// Gives a generated unit its target, and a program that has drawn them its mutations.
    pub(super) fn finish(&self, mut program: Program, bytes: &mut Unstructured<'_>) -> Program {
        if let Some(Unit { module }) = &mut program.unit {
            let header = phizz_llvm::parse(&header(Target::default())).expect("it is well formed");
            (module.data_layout, module.triple) = (header.data_layout, header.triple);
        }
        if !program.features.has(Feature::Mutations) {
            return program;
        }
        let unit = program.unit.take().or_else(|| self.unit_of(program.module.clone(), bytes));
        let mutant = unit.map(|unit| self.mutant_of(unit.clone(), &unit, bytes));
        let features = program.features;
        mutant.map_or(program, |mutant| Program::of_unit(mutant, features))
    }
}
