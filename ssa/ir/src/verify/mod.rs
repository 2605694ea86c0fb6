//! Checks that a module follows the rules of `docs/ir.md`.
//!
//! The verifier shares nothing with the compiler, and even computes its own dominators. Each message
//! states the broken rule, and names values as the printer would.

mod classes;
mod dominance;
mod effects;
mod memory;
mod ssa;
mod structure;
mod typing;
mod vectors;

use dominance::Dominance;
use rustc_hash::FxHashSet;
use ssa::Listed;
pub use ssa::first_non_ssa_use;

use crate::text::{Names, is_symbol_name};
use crate::{
    Block, Datum, Form, FuncId, Function, Inst, MAX_OBJECT_BYTES, Module, Op, Symbol, Type, Value,
};

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("in @{name}: {message}")]
pub struct VerifyError {
    pub symbol: Symbol,
    pub name: String,
    pub place: Place,
    /// The group that the rule is in, such as `types` or `dominance`.
    pub check: &'static str,
    pub message: String,
}

/// The part of a function or a global that breaks a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Declaration,
    Block(Block),
    Inst(Inst),
}

/// Checks every global and function of `module`.
pub fn verify(module: &Module) -> Result<(), VerifyError> {
    let mut names = FxHashSet::default();
    for symbol in module.symbols() {
        let name: &str = module.name(symbol);
        let fail = |message: String| VerifyError {
            symbol,
            name: name.to_owned(),
            place: Place::Declaration,
            check: "structure",
            message,
        };
        if !is_symbol_name(name) {
            return Err(fail(
                "a name is not empty, and holds no `\"` or control character".to_owned(),
            ));
        }
        if !names.insert(name) {
            return Err(fail("another function or global has this name".to_owned()));
        }
        match symbol {
            Symbol::Function(id) => verify_function(module, id)?,
            Symbol::Global(id) => check_data(module, &module.globals[id].data)
                .and_then(|()| classes::check_class(module, id))
                .map_err(fail)?,
        }
    }
    Ok(())
}

/// Checks one function of `module`.
pub fn verify_function(module: &Module, id: FuncId) -> Result<(), VerifyError> {
    let function = &module.functions[id];
    let mut insts = Vec::with_capacity(function.inst_capacity());
    for &block in function.cfg().blocks() {
        let row = |inst| Row {
            inst,
            block,
            op: function.op(inst),
            operands: function.operands(inst),
            results: function.results(inst),
        };
        insts.extend(function.phis(block).iter().copied().map(row));
        insts.extend(function.body(block).iter().copied().map(row));
        insts.extend(function.try_terminator(block).map(row));
    }
    let verifier = Verifier { module, function, is_graph: function.form() == Form::Graph, insts };
    verifier.run().map_err(|(check, Violation(place, message))| VerifyError {
        check,
        symbol: Symbol::Function(id),
        name: function.name.to_string(),
        place,
        message,
    })
}

fn check_data(module: &Module, data: &[Datum]) -> Result<(), String> {
    for &datum in data {
        match datum {
            Datum::Int(ty, bits)
                if !is_valid(ty) || ty == Type::Mem || ty.is_vector() || bits > ty.mask() =>
            {
                return Err(format!("{bits} is not a value of type {ty}"));
            }
            Datum::Address(symbol, _) if !exists(module, symbol) => {
                return Err(
                    "it holds the address of something that is not in the module".to_owned()
                );
            }
            _ => {}
        }
    }
    check_size(data.iter().map(|datum| datum.size()).sum())
}

fn check_size(size: usize) -> Result<(), String> {
    if size > MAX_OBJECT_BYTES as usize {
        return Err(format!("an object of {size} bytes is over the limit of {MAX_OBJECT_BYTES}"));
    }
    Ok(())
}

#[inline]
fn is_valid(ty: Type) -> bool {
    match ty {
        Type::Int(width) => (1..=Type::MAX_WIDTH).contains(&width),
        Type::Vector(_, count) => is_valid(ty.lane()) && (1..=Type::MAX_LANES).contains(&count),
        _ => true,
    }
}

fn exists(module: &Module, symbol: Symbol) -> bool {
    match symbol {
        Symbol::Function(id) => module.functions.is_valid(id),
        Symbol::Global(id) => module.globals.is_valid(id),
    }
}

struct Violation(Place, String);

type Checked = Result<(), Violation>;

struct Verifier<'a> {
    module: &'a Module,
    function: &'a Function,
    is_graph: bool,
    /// Every instruction in written order. Several rules walk them, and a flat list is fastest to walk.
    insts: Vec<Row<'a>>,
}

#[derive(Clone, Copy)]
struct Row<'a> {
    inst: Inst,
    block: Block,
    op: Op,
    operands: &'a [Value],
    results: &'a [Value],
}

impl Verifier<'_> {
    fn run(&self) -> Result<(), (&'static str, Violation)> {
        let of = |check: &'static str| move |violation: Violation| (check, violation);
        self.check_declaration().and_then(|()| self.check_edges()).map_err(of("structure"))?;
        let mut assigners = self.check_assignments().map_err(of("definitions"))?;
        let dominance = self.is_graph.then(|| Dominance::of(self.function.cfg()));
        // Three rules share one walk, because branch mispredictions make each walk expensive.
        let mut early = Vec::new();
        for (position, row) in self.insts.iter().enumerate() {
            self.check_reads(row, &mut assigners).map_err(of("definitions"))?;
            self.check_types(row).map_err(of("types"))?;
            if let Some(dominance) = &dominance
                && self.check_dominance(position, dominance, &assigners).map_err(of("dominance"))?
                    == Listed::TooEarly
            {
                early.push(position);
            }
        }
        self.check_handlers().and_then(|()| self.check_purity()).map_err(of("effects"))?;
        let Some(dominance) = dominance else { return Ok(()) };
        self.check_acyclic(&early, &assigners).map_err(of("dominance"))?;
        self.check_memory(&dominance).map_err(of("memory"))
    }

    // Names are worked out afresh for each message, since only a failure needs them.

    #[cold]
    fn value(&self, value: Value) -> String {
        Names::new(self.module, self.function).operand(value)
    }

    #[cold]
    fn block(&self, block: Block) -> String {
        Names::new(self.module, self.function).block(block).to_owned()
    }

    /// Builds an error about `inst`. It starts like "`%v12` in b3" or "`store` in b3".
    #[cold]
    fn blame(&self, inst: Inst, complaint: impl std::fmt::Display) -> Violation {
        let subject = match self.function.results(inst).first() {
            Some(&result) => self.value(result),
            None => format!("`{}`", self.function.op(inst).name()),
        };
        let block = self.function.block_of(inst).map_or("no block".to_owned(), |b| self.block(b));
        Violation(Place::Inst(inst), format!("{subject} in {block} {complaint}"))
    }
}
