//! Hashes the structure of a module, to tell whether a transform really changed it.
//!
//! Renaming values or reordering blocks does not count as a change. Each value gets a *colour*, which is
//! a hash of where it is assigned and of the colours of its operands. This is repeated for a few rounds,
//! as in the Weisfeiler-Leman test of graph isomorphism.

use std::hash::{BuildHasher, Hash};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxBuildHasher;

use crate::{
    Block, Constant, Datum, Form, Function, Inst, Linkage, Module, Op, Symbol, Value, side_table,
};

/// In graph form, two instructions get the same colour if their operands match to this depth.
const GRAPH_ROUNDS: usize = 5;
/// Ordered form needs fewer rounds, because an instruction's position already identifies it.
const ORDERED_ROUNDS: usize = 2;

/// Colours are combined by addition, so they need more mixing than a hash table would.
fn hash(value: impl Hash) -> u64 {
    let bits = FxBuildHasher.hash_one(value);
    (bits ^ bits >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29)
}

impl Module {
    /// A hash that ignores local names, numbering, and the order of blocks, Φs and definitions.
    pub fn fingerprint(&self) -> u64 {
        let of = |symbol| match symbol {
            Symbol::Function(id) => self.function_colour(&self.functions[id]),
            Symbol::Global(id) => {
                self.globals[id].data.iter().fold(0, |colour, &datum| match datum {
                    Datum::Address(symbol, offset) => {
                        hash((colour, self.symbol_colour(symbol), offset))
                    }
                    _ => hash((colour, datum)),
                })
            }
        };
        self.symbols().map(of).fold(0, u64::wrapping_add)
    }

    fn symbol_colour(&self, symbol: Symbol) -> u64 {
        match symbol {
            _ if self.linkage(symbol) == Linkage::Exported => hash(self.name(symbol)),
            Symbol::Function(id) => hash((0, self.functions[id].cfg().blocks().len())),
            Symbol::Global(id) => hash((1, self.globals[id].size())),
        }
    }

    fn function_colour(&self, function: &Function) -> u64 {
        let (cfg, is_graph) = (function.cfg(), function.form() == Form::Graph);
        let mut places: SecondaryMap<Block, usize> = side_table(cfg.block_capacity());
        for (block, place) in cfg.reachable_blocks().into_iter().zip(1..) {
            places[block] = place;
        }

        let colour_of =
            |colours: &SecondaryMap<Value, u64>, value: Value| match function.as_constant(value) {
                None => colours[value],
                Some(Constant::Symbol(symbol)) => self.symbol_colour(symbol),
                Some(constant) => hash((function.ty(value), constant)),
            };
        let inst_colour =
            |colours: &SecondaryMap<Value, u64>, block: Block, index: usize, inst: Inst| {
                let operands =
                    function.operands(inst).iter().map(|&operand| colour_of(colours, operand));
                if function.op(inst) == Op::Phi {
                    let inputs = cfg.predecessors(block).map(|source| places[source]).zip(operands);
                    return inputs.map(hash).fold(hash(places[block]), u64::wrapping_add);
                }
                let (place, promises) =
                    (if is_graph { 0 } else { index }, function.notes.calls.get(&inst));
                let start = hash((places[block], place, function.operation(inst), promises));
                operands.fold(start, |colour, operand| hash((colour, operand)))
            };

        let mut colours = SecondaryMap::new();
        let mut total = hash((function.result_types(), &function.notes.conduct));
        let rounds = if is_graph { GRAPH_ROUNDS } else { ORDERED_ROUNDS };
        for _ in 0..rounds {
            let mut next: SecondaryMap<Value, u64> = side_table(function.value_capacity());
            for (index, &param) in function.params().iter().enumerate() {
                next[param] = hash((index, 1));
            }
            for &block in cfg.blocks() {
                let targets = cfg
                    .successors(block)
                    .fold(places[block] as u64, |colour, target| hash((colour, places[target])));
                total = total.wrapping_add(targets);
                for (index, inst) in function.block_insts(block).enumerate() {
                    let colour = inst_colour(&colours, block, index, inst);
                    total = total.wrapping_add(colour);
                    for (index, &result) in function.results(inst).iter().enumerate() {
                        next[result] =
                            next[result].wrapping_add(hash((colour, index, function.ty(result))));
                    }
                }
            }
            colours = next;
        }
        total
    }
}
