//! Verifies the rules that both forms share: the signature and the edges are well formed, and every value
//! that is read is assigned somewhere.

use cranelift_entity::{EntityRef, EntitySet};

use super::{Checked, Place, Row, Verifier, Violation, check_size, exists, is_valid};
use crate::{Block, Constant, Inst, Op, Type, Value};

/// For each value, the position of the last instruction that assigns it.
pub(super) struct Assigners(Vec<u32>);

impl Assigners {
    const NONE: u32 = u32::MAX;
    /// Marks a parameter, or a constant that has already been checked.
    const GIVEN: u32 = u32::MAX - 1;

    #[inline]
    pub(super) fn of(&self, value: Value) -> Option<usize> {
        let position = self.0[value.index()];
        (position < Assigners::GIVEN).then_some(position as usize)
    }
}

impl Verifier<'_> {
    pub(super) fn check_declaration(&self) -> Checked {
        let function = self.function;
        let fail = |message: String| Violation(Place::Declaration, message);
        let memory_params = usize::from(self.is_graph);
        let passed = &function.params()[..function.params().len() - memory_params];
        let types = passed.iter().map(|&param| function.ty(param));
        for ty in types.chain(function.result_types().iter().copied()) {
            if ty == Type::Mem {
                return Err(fail("only the last parameter may have type mem".to_owned()));
            }
            if !is_valid(ty) {
                return Err(fail(format!("{ty} is not a type")));
            }
        }
        if let Some(&param) =
            function.restricted.iter().find(|&&param| function.ty(param) != Type::Ptr)
        {
            return Err(fail(format!(
                "{} is `restrict`, which only a pointer can be",
                self.value(param)
            )));
        }
        function.slots().try_for_each(|(_, size)| check_size(size as usize).map_err(fail))
    }

    pub(super) fn check_edges(&self) -> Checked {
        let (function, cfg) = (self.function, self.function.cfg());
        let mut present = EntitySet::with_capacity(cfg.block_capacity());
        present.extend(cfg.blocks().iter().copied());
        for &block in cfg.blocks() {
            let Some(terminator) = function.try_terminator(block) else {
                return Err(self.blame_block(block, "does not end with a terminator"));
            };
            self.check_placement(block)?;
            let expected = match function.op(terminator) {
                Op::Jump => 1,
                Op::Branch | Op::Try => 2,
                Op::Switch => function.operands(terminator).len().max(1),
                _ => 0,
            };
            let found = cfg.out_edges(block).len();
            if found != expected {
                return Err(self.blame(terminator, format!("has {found} targets, not {expected}")));
            }
            for target in cfg.successors(block) {
                if !present.contains(target) {
                    return Err(self.blame(terminator, "goes to a block that was removed"));
                }
                if target == cfg.entry() {
                    let rule = "goes to the entry block, which may have no predecessors";
                    return Err(self.blame(terminator, rule));
                }
            }
        }
        Ok(())
    }

    fn check_placement(&self, block: Block) -> Checked {
        let function = self.function;
        let edges = function.cfg().in_edges(block).len();
        for &phi in function.phis(block) {
            let inputs = function.operands(phi).len();
            if function.op(phi) != Op::Phi {
                return Err(self.blame(phi, "stands among the Φs but is not one"));
            }
            if block == function.cfg().entry() {
                return Err(self.blame(phi, "is a Φ, which the entry block may not have"));
            }
            if inputs != edges {
                return Err(self.blame(phi, format!("has {inputs} inputs for {edges} in-edges")));
            }
        }
        for &inst in function.body(block) {
            if function.op(inst) == Op::Phi || function.op(inst).is_terminator() {
                return Err(self.blame(inst, "may not stand in the middle of a block"));
            }
        }
        if !function.op(function.terminator(block)).is_terminator() {
            return Err(self.blame_block(block, "does not end with a terminator"));
        }
        Ok(())
    }

    pub(super) fn check_assignments(&self) -> Result<Assigners, Violation> {
        let function = self.function;
        let mut assigners = vec![Assigners::NONE; function.value_capacity()];
        function.params().iter().for_each(|param| assigners[param.index()] = Assigners::GIVEN);
        for (position, &Row { inst, block, op, results, .. }) in self.insts.iter().enumerate() {
            for &result in results {
                if function.is_constant(result) {
                    return Err(self.blame(inst, "assigns to a constant"));
                }
                let earlier = std::mem::replace(&mut assigners[result.index()], position as u32);
                // The results of one instruction are assigned at once, as are the Φs of one block.
                let is_at_once =
                    |other: &Row<'_>| other.inst == inst || op == Op::Phi && other.block == block;
                if self.insts.get(earlier as usize).is_some_and(is_at_once) {
                    let rule = format!("assigns {} twice at once", self.value(result));
                    return Err(self.blame(inst, rule));
                }
                if earlier != Assigners::NONE && self.is_graph {
                    let name = self.value(result);
                    let rule = format!("assigns {name} again, but graph form is strict SSA");
                    return Err(self.blame(inst, rule));
                }
            }
        }
        Ok(Assigners(assigners))
    }

    #[inline]
    pub(super) fn check_reads(
        &self,
        row: &Row<'_>,
        Assigners(assigners): &mut Assigners,
    ) -> Checked {
        for &operand in row.operands {
            if assigners[operand.index()] == Assigners::NONE {
                let Some(constant) = self.function.as_constant(operand) else {
                    let rule = format!("uses {}, which nothing defines", self.value(operand));
                    return Err(self.blame(row.inst, rule));
                };
                self.check_constant(row.inst, operand, constant)?;
                assigners[operand.index()] = Assigners::GIVEN;
            }
        }
        Ok(())
    }

    fn check_constant(&self, inst: Inst, operand: Value, constant: Constant) -> Checked {
        let ty = self.function.ty(operand);
        let complaint = match constant {
            _ if ty == Type::Mem => "takes a constant as a memory state".to_owned(),
            Constant::Int(bits) if is_valid(ty) && bits > ty.mask() => {
                format!("uses the constant {bits:#x}, which does not fit {ty}")
            }
            Constant::Symbol(_) | Constant::Slot(_) if ty != Type::Ptr => {
                format!("uses an address as {ty}")
            }
            Constant::Symbol(symbol) if !exists(self.module, symbol) => {
                "names a function or global that is not in the module".to_owned()
            }
            Constant::Slot(slot) if slot.index() >= self.function.slots().len() => {
                "names a slot that the function does not have".to_owned()
            }
            _ => return Ok(()),
        };
        Err(self.blame(inst, complaint))
    }

    pub(super) fn blame_block(&self, block: Block, complaint: &str) -> Violation {
        Violation(Place::Block(block), format!("block {} {complaint}", self.block(block)))
    }
}
