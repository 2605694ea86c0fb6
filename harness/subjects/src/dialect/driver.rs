//! Adds a `main` that makes one call and prints the outcome, so that a case can run without phizz.

use phizz_case::Sample;
use phizz_formats::llvm;
use phizz_interpreter::{Ending, Interpreter, Observed};
use phizz_ir::{Binary, Builder, Format, FuncId, Function, Linkage, Module, Op, Symbol, Type};

use super::Dialect;

/// Such a `main` as an LLVM file of its own, and what it should do.
pub(crate) struct Driver {
    pub(crate) text: String,
    /// The lines of its output that are numbers.
    numbers: Vec<String>,
    traps: bool,
}

impl Driver {
    /// `lit` does not look for tests in a folder called `Inputs`.
    pub(crate) const FILE: &str = "Inputs/driver.ll";

    /// `module` must be in the form that the dialect writes.
    pub(crate) fn of(dialect: &Dialect, module: &Module, sample: &Sample) -> Option<Driver> {
        let mut module = module.clone();
        let main = add_driver(&mut module, sample)?;
        let behaviour =
            Interpreter::new(&module, 0).run(main, &[], sample.generous_fuel()).behaviour;
        let is_number = |line: &&str| {
            !line.is_empty() && line.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit())
        };
        let output = String::from_utf8_lossy(&behaviour.output);
        Some(Driver {
            text: llvm::write_caller(&module, main, dialect.pointers, dialect.convention).ok()?,
            numbers: output.lines().map(str::trim).filter(is_number).map(str::to_owned).collect(),
            traps: matches!(behaviour.ending, Ending::Trapped(_)),
        })
    }

    /// The end of a `RUN` line in which `command` runs the driver, and the `CHECK` lines that go with it.
    pub(crate) fn checked(&self, command: &str) -> String {
        let checks = String::from_iter(self.numbers.iter().map(|line| format!("\nCHECK: {line}")));
        let pipe = if checks.is_empty() { "" } else { " | FileCheck --match-full-lines %s" };
        format!("{}{command}{pipe}{checks}", if self.traps { "not " } else { "" })
    }

    /// Whether [those lines](Self::checked) would pass a run that prints `output`, and exits with a status.
    pub(crate) fn accepts(&self, output: &[u8], is_success: bool) -> bool {
        let mut lines = output.split(|&byte| byte == b'\n');
        self.traps != is_success
            && self
                .numbers
                .iter()
                .all(|number| lines.any(|line| line.trim_ascii() == number.as_bytes()))
    }
}

/// The driver prints the results and the exported globals. It leaves out whatever `sample` does not show
/// to be a known number.
pub fn add_driver(module: &mut Module, sample: &Sample) -> Option<FuncId> {
    let callee = sample.input.callee(module)?;
    let mut code = Builder::new(Function::new("main", &[], &[Type::I32]));
    code.function.linkage = Linkage::Exported;
    let mut operands = vec![code.address_of(Symbol::Function(callee))];
    let mut arguments = sample.input.arguments.iter();
    for ty in module.functions[callee].param_types() {
        let lanes = Vec::from_iter(
            arguments.by_ref().take(ty.lane_count()).map(|&(ty, bits)| code.function.int(ty, bits)),
        );
        operands.push(if ty.is_vector() { code.vector(&lanes) } else { lanes[0] });
    }
    let mut results = Vec::new();
    for result in code.values(Op::Call, module.functions[callee].result_types(), &operands) {
        match code.ty(result) {
            Type::Vector(_, count) => {
                results.extend((0..count.into()).map(|lane| code.extract(result, lane)))
            }
            _ => results.push(result),
        }
    }

    let observed: &[Observed] =
        if let Ending::Returned(observed) = &sample.behaviour.ending { observed } else { &[] };
    for (result, observed) in results.into_iter().zip(observed) {
        let &Observed::Int(ty, bits) = observed else { continue };
        let result = code.bitcast(result, ty.as_bits());
        let known = if bits.unknown == 0 {
            result
        } else {
            code.binary_with(Binary::And, result, !bits.unknown as i128)
        };
        for shift in (0..ty.width()).step_by(64).filter(|_| bits.unknown != ty.mask()) {
            let lowered = if shift == 0 {
                known
            } else {
                code.binary_with(Binary::Lshr, known, shift.into())
            };
            let word =
                if ty.width() > 64 { code.resize(lowered, Type::I64, false) } else { lowered };
            code.effect(Op::Output(Format::Line), &[word]);
        }
    }
    for state in &sample.behaviour.globals {
        let (id, _) = module.globals.iter().find(|(_, global)| global.name == state.name)?;
        let (start, mut offset) = (code.address_of(Symbol::Global(id)), 0);
        while offset < state.contents.bytes.len() {
            let is_known = |ty: &Type| {
                state
                    .contents
                    .bytes
                    .get(offset..offset + ty.bytes() as usize)
                    .is_some_and(|bytes| bytes.iter().all(|byte| byte.unknown == 0))
            };
            let piece = [Type::I64, Type::I8].into_iter().find(is_known);
            if let Some(ty) = piece {
                let address = code.offset(start, offset as i128);
                let value = code.value(Op::Load, ty, &[address]);
                code.effect(Op::Output(Format::Line), &[value]);
            }
            offset += piece.map_or(1, Type::bytes) as usize;
        }
    }
    let success = code.int(Type::I32, 0);
    code.terminate(Op::Return, &[success], &[]);
    Some(module.functions.push(code.function))
}
