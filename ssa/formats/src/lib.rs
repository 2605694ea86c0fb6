//! Translates LLVM IR, Bril and Cranelift IR to and from phizz IR.
//!
//! A reader expresses its format's meaning in phizz IR, including its undefined behaviour, so that one
//! interpreter serves every format. A writer adds whatever guards are needed to keep phizz's meaning,
//! such as a test for zero before an LLVM division. `docs/formats.md` is the manual.

#![forbid(unsafe_code)]

pub mod bril;
pub mod clif;
mod legalize;
pub mod llvm;
mod names;

use std::hash::{BuildHasher, Hash};

use cranelift_entity::SecondaryMap;
use phizz_ir::{FuncId, Function, Module, Op, SourceError, Span, Symbol, Type};

type Parsed<T> = Result<T, SourceError>;

/// The purpose for which a program is read, which decides how many of its format's rules are kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// For judging an edit. Each construct is modelled, is harmless, or is [noted](phizz_ir::Unmodelled)
    /// as left out. Only the oracles accept the result.
    Exact,
    /// For running on every engine. What the format forbids is undefined, as far as phizz IR can say so.
    Strict,
    /// For editing and writing out again. Checks that a correct program always passes are left out.
    Plain,
    /// For mutating, where the shape of a program matters and its meaning does not. This is like `Plain`,
    /// but a call of an unknown external procedure prints its integer arguments, to keep them in use.
    Loose,
}

impl Reading {
    fn checks(self) -> bool {
        matches!(self, Reading::Exact | Reading::Strict)
    }
}

/// A program that was read.
#[derive(Default)]
pub struct Imported {
    pub module: Module,
    /// The functions and globals that are unsupported, and why. The module has a placeholder for each.
    pub gaps: Vec<(Symbol, SourceError)>,
    pub runs: Vec<StatedRun>,
    /// For each function, a hash of how often each opcode occurs in its text. This detects edits that the
    /// IR hides, such as replacing Bril's `get` by `id`.
    pub opcodes: SecondaryMap<FuncId, u64>,
    /// The value that `vscale` was given, if the program has scalable vectors.
    pub vscale: Option<u64>,
}

/// A call that the file itself asks for.
pub struct StatedRun {
    pub function: FuncId,
    pub arguments: Vec<u128>,
    pub results: Stated,
}

/// What the file says of the results of a call.
pub enum Stated {
    Nothing,
    Equal(Vec<u128>),
    NotEqual(Vec<u128>),
}

/// Something in a module that the target format cannot express.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{format} cannot say {what}")]
pub struct Unsayable {
    format: &'static str,
    what: String,
}

impl Imported {
    /// Extracts `roots` and everything that they refer to, or fails if any of that is unsupported.
    pub fn part(&self, roots: &[Symbol]) -> Result<Module, &SourceError> {
        let reached = self.module.reached_from(roots.iter().copied());
        let gap = self.gaps.iter().find(|(symbol, _)| reached.contains(symbol));
        gap.map_or_else(|| Ok(self.module.part(reached.iter().copied())), |(_, why)| Err(why))
    }

    /// Adds a function that has no body yet.
    fn declare(&mut self, name: &str, params: &[Type], results: &[Type]) -> FuncId {
        let mut function = Function::new(name, params, results);
        function.terminate(function.cfg().entry(), Op::Unreachable, &[], &[]);
        self.module.functions.push(function)
    }

    /// Records an "unsupported" error as a gap and carries on. Any other error rejects the whole file.
    fn tolerate<T>(&mut self, symbol: Symbol, result: Parsed<T>) -> Parsed<Option<T>> {
        match result {
            Err(error) if error.is_unsupported => {
                self.gaps.push((symbol, error));
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Gives `id` its body and verifies it. An error from the verifier points at `span`.
    fn define(&mut self, id: FuncId, body: Parsed<Function>, span: &Span) -> Parsed<()> {
        let Some(function) = self.tolerate(Symbol::Function(id), body)? else { return Ok(()) };
        self.module.functions[id] = function;
        phizz_ir::verify_function(&self.module, id)
            .map_err(|error| SourceError::new(span, error.to_string()))
    }
}

/// Where `part`, which is a slice of `text`, lies in it.
fn span_of(text: &str, part: &str) -> Span {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// Adds `opcode` to the hash `tally`. The order in which opcodes are added does not matter.
fn tallied(tally: u64, opcode: impl Hash) -> u64 {
    tally.wrapping_add(rustc_hash::FxBuildHasher.hash_one(opcode))
}
