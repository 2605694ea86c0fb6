//! Other people's IRs, into ours and out of it.
//!
//! A reader spells out its format's meaning in phizz IR, undefined behaviour included, so that one
//! interpreter serves them all. A writer adds the guards that keep our meaning. `docs/formats.md` is
//! the manual.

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

/// What a program is read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// To be one side of an edit. Each construct is modelled, harmless, or [noted](phizz_ir::Unmodelled) as left out.
    /// Only the oracles take the result.
    Exact,
    /// To be run on every engine: what its format forbids is undefined, as far as phizz IR can say.
    Strict,
    /// To be edited and written again: tests that a right program always passes are left out.
    Plain,
    /// To be mutated, so that its shape matters and not its meaning. Besides, a call of an outside
    /// procedure prints its integer arguments, which keeps them in use.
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
    /// The functions and globals that are outside the subset, and why. Each is only a placeholder.
    pub gaps: Vec<(Symbol, SourceError)>,
    pub runs: Vec<StatedRun>,
    /// For each function, a number that follows from how many of each opcode its text has. Different
    /// opcodes can come to the same IR, as Bril's `get` and `id` do, and some to none.
    pub opcodes: SecondaryMap<FuncId, u64>,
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

/// Something in a module that a format has no way to say.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{format} cannot say {what}")]
pub struct Unsayable {
    format: &'static str,
    what: String,
}

impl Imported {
    /// `roots` and all that they lead to, unless some of that is unsupported.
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

    /// Notes what is unsupported and goes on. Any other error is the whole file's.
    fn tolerate<T>(&mut self, symbol: Symbol, result: Parsed<T>) -> Parsed<Option<T>> {
        match result {
            Err(error) if error.is_unsupported => {
                self.gaps.push((symbol, error));
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Gives `id` its body, which was read from about `span`.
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

/// `tally` with one more `opcode`. The order in which they are added does not matter.
fn tallied(tally: u64, opcode: impl Hash) -> u64 {
    tally.wrapping_add(rustc_hash::FxBuildHasher.hash_one(opcode))
}
