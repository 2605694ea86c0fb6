//! Lowers terminators, Φs and the handling of exceptions.
//!
//! The only exception is one that a declared function throws. It has no type, so a run stops at a
//! `landingpad` that asks for one.

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{
    Acts, Block, Constant, FiniteLoops, Foreign, Function, Inst, Omission, Op, TrapKind, Type,
    Value,
};
use phizz_llvm::{self as llvm, Name, Operand};
use smallvec::smallvec;

use super::arithmetic::flags_of;
use super::attributes::{Attributes, Claims};
use super::body::{Body, Values};
use super::operands::undefined;
use super::site::Site;
use crate::Parsed;

const SELECTOR: &str = "the selector of a `landingpad`";
/// These run a `cleanup` for every exception, and so cannot be told apart by one.
const USUAL_PERSONALITIES: [&str; 3] =
    ["@__gxx_personality_v0", "@__gcc_personality_v0", "@rust_eh_personality"];

/// The Φs for the scalars of one LLVM Φ, and its inputs.
pub(super) struct Phi<'a> {
    insts: Vec<Inst>,
    inputs: Vec<(Block, Values)>,
    at: Site<'a>,
}

impl<'a> Body<'a, '_> {
    fn target(&self, name: &Name) -> Parsed<Block> {
        self.blocks.get(name).map(|&(block, _)| block).ok_or_else(|| undefined(name, self.at))
    }

    fn targets(&self, names: &[&Name]) -> Parsed<Vec<Block>> {
        names.iter().map(|name| self.target(name)).collect()
    }

    /// `trap` is the trap that an `exit` just before an `unreachable` stands for.
    pub(super) fn terminator(&mut self, op: &'a llvm::Op, trap: Option<TrapKind>) -> Parsed<()> {
        let (targets, is_exact) = (self.targets(&op.successors())?, self.scope.is_exact());
        let (op, operands): (Op, Values) = match op {
            llvm::Op::Unreachable => (trap.map_or(Op::Unreachable, Op::Trap), Values::new()),
            llvm::Op::Ret(value) => (Op::Return, self.returned(value.as_ref())?),
            llvm::Op::Br(_) => (Op::Jump, Values::new()),
            llvm::Op::CondBr(condition, _) => (Op::Branch, smallvec![self.scalar(condition)?]),
            llvm::Op::Switch { .. } => (
                Op::Switch,
                op.operands().into_iter().map(|case| self.scalar(case)).collect::<Parsed<_>>()?,
            ),
            llvm::Op::IndirectBr(address, names) if is_exact => {
                let address = self.scalar(address)?;
                let choice = self.choose_label(address, names)?;
                self.switch_by_position(choice, &targets);
                return Ok(());
            }
            llvm::Op::Resume(thrown) if is_exact => {
                let values = self.operand(thrown)?;
                if !self.have_types(&values, [Type::Ptr, Type::I32]) {
                    return Err(self.at.unsupported("a `resume` of this type"));
                }
                if !self.selectors.contains_key(&values[1]) {
                    self.scope.leave_out(self.at, Omission::Instruction, SELECTOR);
                }
                self.code.effect(Op::Foreign(Foreign::Resume), &values[..1]);
                (Op::Unreachable, Values::new())
            }
            _ => return Err(self.at.unsupported_word(op.opcode())),
        };
        self.code.terminate(op, &operands, &targets);
        Ok(())
    }

    fn returned(&mut self, operand: Option<&'a Operand>) -> Parsed<Values> {
        let values = operand.map(|operand| self.operand(operand)).transpose()?.unwrap_or_default();
        if !self.have_types(&values, self.header.result.scalar_types()) {
            return Err(self.at.error("`ret` does not have the type that is needed here"));
        }
        let attributes = &self.header.attributes;
        let values = self.enforce(&attributes.claims, values);
        // The attribute is checked before the return, so a pointer to a slot passes. Only the
        // interpreter checks that separately.
        let bytes =
            attributes.claims.dereferenceable.max(attributes.claims.dereferenceable_or_null);
        if bytes > 0 && self.code.function.slots().len() > 0 {
            self.scope.leave_out(self.at, Omission::Instruction, "a `dereferenceable` result");
            self.code.function.notes.conduct.never.set(Acts::DANGLE, self.scope.is_exact());
        }
        if attributes.noreturn {
            self.never_gets_here();
        }
        Ok(values)
    }

    /// The position in `names` of the block that has `address`. Any other address is undefined.
    fn choose_label(&mut self, address: Value, names: &[Name]) -> Parsed<Value> {
        let mut choice = self.code.function.constant(Type::I32, Constant::Poison);
        for (position, name) in names.iter().enumerate() {
            let label =
                self.code.address_of(self.scope.label(&self.header.source.name, name, self.at)?);
            let is_same =
                self.code.value(Op::Foreign(Foreign::IsSame), Type::I1, &[address, label]);
            let position = self.code.int(Type::I32, position as i128);
            choice = self.code.select(is_same, position, choice);
        }
        Ok(choice)
    }

    fn switch_by_position(&mut self, position: Value, targets: &[Block]) {
        if targets.is_empty() {
            return self.code.terminate(Op::Unreachable, &[], &[]);
        }
        let cases = (1..targets.len()).map(|case| self.code.int(Type::I32, case as i128));
        let operands: Vec<Value> = std::iter::once(position).chain(cases).collect();
        self.code.terminate(Op::Switch, &operands, targets);
    }

    /// Ends a block that no run leaves, with the edges that Φs expect of it.
    pub(super) fn keep_edges(&mut self, successors: &[&Name]) -> Parsed<()> {
        let (targets, first) = (self.targets(successors)?, self.code.int(Type::I32, 0));
        self.switch_by_position(first, &targets);
        Ok(())
    }

    pub(super) fn invoke(
        &mut self,
        call: &'a llvm::Call,
        successors: [&Name; 2],
        mut found: Attributes<'a>,
    ) -> Parsed<Values> {
        if !self.scope.is_exact() {
            return Err(self.at.unsupported_word("invoke"));
        }
        let [normal, pad] = [self.target(successors[0])?, self.target(successors[1])?];
        if call.leading.iter().any(|word| flags_of(word.keyword()).is_some()) {
            return Err(self.at.unsupported("an `invoke` with fast-math flags"));
        }
        let called = self.call(call, &mut found)?;
        self.settle_exit(false);
        let has_unwound = if called.may_unwind {
            self.code.value(Op::Foreign(Foreign::Unwound), Type::I1, &[])
        } else {
            self.code.int(Type::I1, 0)
        };
        if found.claims == Claims::default() && !found.noreturn {
            self.code.branch(has_unwound, pad, normal);
            return Ok(called.values);
        }
        // What is claimed of the result holds only if the call returns.
        let returned = self.continuation();
        self.code.branch(has_unwound, pad, returned);
        self.code.block = returned;
        let values = self.enforce(&found.claims, called.values);
        if found.noreturn {
            self.never_gets_here();
        }
        self.code.jump(normal);
        Ok(values)
    }

    pub(super) fn landing_pad(
        &mut self,
        ty: &llvm::Type,
        clauses: &[llvm::Clause],
    ) -> Parsed<Values> {
        let is_general =
            |clause: &llvm::Clause| clause.is_filter || clause.operand.value == llvm::Value::Null;
        let is_usual = |word: &llvm::Attribute| {
            USUAL_PERSONALITIES.iter().any(|name| word.to_string().contains(name))
        };
        if self.ty(ty)?.scalar_types() != [Type::Ptr, Type::I32] {
            return Err(self.at.unsupported("a `landingpad` of this type"));
        } else if !clauses.iter().all(is_general) {
            return Err(self.at.unsupported("a `catch` of one type"));
        } else if !clauses.is_empty() {
            self.scope.leave_out(
                self.at,
                Omission::Instruction,
                "which exceptions a `catch` or a `filter` stops",
            );
        } else if !self.header.source.trailing.iter().any(is_usual) {
            self.scope.leave_out(self.at, Omission::Instruction, "this `personality`");
        }
        let exception = self.code.value(Op::Foreign(Foreign::Exception), Type::Ptr, &[]);
        let unset = self.code.function.constant(Type::I32, Constant::Unset);
        let selector = self.code.value(Op::Freeze, Type::I32, &[unset]);
        self.by_products.push(selector);
        self.selectors.insert(selector, self.at);
        Ok(smallvec![exception, selector])
    }

    /// The personality decides a selector, but here it is an arbitrary number. That is exact only if it
    /// does nothing but go to a `resume`.
    pub(super) fn note_selector_uses(&self) {
        let function = &self.code.function;
        let operands = function.insts().flat_map(|inst| function.operands(inst));
        if let Some(&at) = operands.into_iter().find_map(|operand| self.selectors.get(operand)) {
            self.scope.leave_out(at, Omission::Instruction, SELECTOR);
        }
    }

    pub(super) fn phi(
        &mut self,
        ty: &llvm::Type,
        entries: &'a [(Operand, Name)],
    ) -> Parsed<Values> {
        let (ty, mut inputs) = (self.ty(ty)?, Vec::new());
        for (operand, name) in entries {
            inputs.push((self.target(name)?, self.operand(operand)?));
        }
        inputs.sort_by_key(|&(source, _)| source);
        let is_fixed = |values: &Values| {
            let function = &self.code.function;
            values
                .iter()
                .all(|&value| function.is_constant(value) || function.label(value).is_some())
        };
        if inputs
            .windows(2)
            .any(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1 && is_fixed(&pair[0].1))
        {
            return Err(self.at.error("a `phi` has different entries for the same block"));
        }
        let function = &mut self.code.function;
        let results: Values =
            ty.scalar_types().into_iter().map(|ty| function.add_value(ty)).collect();
        let insts =
            results.iter().map(|&result| function.add_phi(self.code.block, result)).collect();
        self.phis.push(Phi { insts, inputs, at: self.at });
        Ok(results)
    }

    pub(super) fn connect_phis(&mut self) -> Parsed<()> {
        let function = &mut self.code.function;
        for Phi { insts, inputs, at } in &self.phis {
            let Some(block) = insts.first().and_then(|&phi| function.block_of(phi)) else {
                continue;
            };
            let origin = |&edge: &_| {
                let source = function.cfg().source(edge);
                self.origins[source].unwrap_or(source)
            };
            let mut edges = function.cfg().in_edges(block).to_vec();
            edges.sort_by_key(origin);
            if !edges.iter().map(origin).eq(inputs.iter().map(|&(source, _)| source)) {
                return Err(at.error("a `phi` needs one entry for each edge into its block"));
            }
            for (&edge, (_, values)) in edges.iter().zip(inputs) {
                for (&phi, &value) in insts.iter().zip(values.iter()) {
                    function.set_phi_input(phi, edge, value);
                }
            }
        }
        Ok(())
    }
}

pub(super) fn finite_loops(function: &Function, latches: &EntitySet<Block>) -> FiniteLoops {
    let (cfg, mut positions) = (function.cfg(), SecondaryMap::<Block, usize>::new());
    cfg.blocks().iter().enumerate().for_each(|(position, &block)| positions[block] = position);
    let is_other = |edge| {
        !latches.contains(cfg.source(edge))
            || positions[cfg.target(edge)] > positions[cfg.source(edge)]
    };
    match () {
        _ if latches.is_empty() => FiniteLoops::None,
        _ if cfg.has_cycle(is_other) => FiniteLoops::Some,
        _ => FiniteLoops::All,
    }
}
