//! Finds which stack slots each pointer of a function may point into, and which slots *escape*.
//!
//! A slot escapes if its address may be stored, passed on, made an integer, or mixed or compared with one that
//! comes from elsewhere. Any other slot can be reached only through the pointers that are found here. The
//! analysis ignores the order of instructions, so it holds of variables that are assigned many times.

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{Constant, Derived, Foreign, Function, Inst, Op, Slot, Type, Value};

pub(super) const START: Op = Op::Foreign(Foreign::LifetimeStart);
pub(super) const END: Op = Op::Foreign(Foreign::LifetimeEnd);

/// Where a pointer points, whenever it is known.
#[derive(Clone, Copy, Default, PartialEq)]
enum Target {
    #[default]
    Nowhere,
    At(Slot, i64),
    /// Somewhere in the group of this slot.
    Within(Slot),
    Elsewhere,
}

pub(super) struct Pointers {
    targets: SecondaryMap<Value, Target>,
    /// Slots that one pointer may point into form a group. This leads toward the slot that stands for it.
    leaders: SecondaryMap<Slot, Option<Slot>>,
    escaped: EntitySet<Slot>,
}

impl Pointers {
    pub(super) fn of(function: &Function) -> Pointers {
        let (targets, leaders, escaped) = Default::default();
        let mut pointers = Pointers { targets, leaders, escaped };
        if function.slots().len() > 0 {
            pointers.propagate(function);
            function.insts().for_each(|inst| pointers.note_escapes(function, inst));
            let escaped = Vec::from_iter(pointers.escaped.iter().map(|slot| pointers.group(slot)));
            pointers.escaped.extend(escaped);
        }
        pointers
    }

    pub(super) fn escapes(&self, slot: Slot) -> bool {
        self.escaped.contains(self.group(slot))
    }

    /// The slot that stands for the group of `slot`.
    pub(super) fn group(&self, slot: Slot) -> Slot {
        std::iter::successors(Some(slot), |&slot| self.leaders[slot]).last().unwrap_or(slot)
    }

    /// The group that `pointer` points into, unless that escapes.
    pub(super) fn private_group(&self, pointer: Value) -> Option<Slot> {
        self.slot(pointer).filter(|&slot| !self.escapes(slot)).map(|slot| self.group(slot))
    }

    /// The slot and the offset that `pointer` has, if it always has the same.
    pub(super) fn place(&self, pointer: Value) -> Option<(Slot, i64)> {
        if let Target::At(slot, offset) = self.targets[pointer] {
            Some((slot, offset))
        } else {
            None
        }
    }

    fn slot(&self, pointer: Value) -> Option<Slot> {
        match self.targets[pointer] {
            Target::At(slot, _) | Target::Within(slot) => Some(slot),
            Target::Nowhere | Target::Elsewhere => None,
        }
    }

    fn propagate(&mut self, function: &Function) {
        let mut users: SecondaryMap<Value, Vec<Inst>> = SecondaryMap::new();
        function.params().iter().for_each(|&param| self.targets[param] = Target::Elsewhere);
        for inst in function.insts() {
            for &operand in
                function.operands(inst).iter().filter(|&&it| function.ty(it) == Type::Ptr)
            {
                match function.as_constant(operand) {
                    Some(Constant::Slot(slot)) => self.targets[operand] = Target::At(slot, 0),
                    Some(Constant::Unset | Constant::Poison) => {}
                    Some(_) => self.targets[operand] = Target::Elsewhere,
                    None => users[operand].push(inst),
                }
            }
        }
        let mut pending = Vec::from_iter(function.insts());
        pending.reverse();
        while let Some(inst) = pending.pop() {
            for &result in function.results(inst).iter().filter(|&&it| function.ty(it) == Type::Ptr)
            {
                let made = self.made_by(function, inst);
                let widened = self.join(self.targets[result], made);
                if std::mem::replace(&mut self.targets[result], widened) != widened {
                    pending.extend(&users[result]);
                }
            }
        }
    }

    fn made_by(&mut self, function: &Function, inst: Inst) -> Target {
        let Some(sources) = passed_on(function, inst) else { return Target::Elsewhere };
        let target =
            sources.iter().fold(Target::Nowhere, |all, &it| self.join(all, self.targets[it]));
        match (function.op(inst), target) {
            (Op::PtrAdd, Target::At(slot, offset)) => {
                match function.as_int(function.operands(inst)[1]) {
                    Some(step) => Target::At(slot, offset.wrapping_add(step as i64)),
                    None => Target::Within(slot),
                }
            }
            _ => target,
        }
    }

    fn join(&mut self, ours: Target, theirs: Target) -> Target {
        use Target::{At, Elsewhere, Nowhere, Within};
        match (ours, theirs) {
            _ if ours == theirs => ours,
            (Nowhere, other) | (other, Nowhere) => other,
            (At(slot, _) | Within(slot), At(other, _) | Within(other)) => {
                let groups = [slot, other].map(|slot| self.group(slot));
                if groups[0] != groups[1] {
                    self.leaders[groups[0].max(groups[1])] = Some(groups[0].min(groups[1]));
                }
                Within(slot)
            }
            (At(slot, _) | Within(slot), _) | (_, At(slot, _) | Within(slot)) => {
                self.escaped.insert(slot);
                Elsewhere
            }
            _ => Elsewhere,
        }
    }

    fn note_escapes(&mut self, function: &Function, inst: Inst) {
        use Foreign::{Dereferenceable, IsAligned, Overlaps, WrapsSigned, WrapsUnsigned};
        let operands = function.operands(inst);
        let let_out = match (function.op(inst), operands) {
            _ if let Some(sources) = passed_on(function, inst) => {
                let is_claim = matches!(function.op(inst), Op::Pi(_));
                if is_claim && !self.compares_plainly(function, operands) {
                    operands
                } else {
                    &sources[..0]
                }
            }
            (Op::Compare(_), _) if self.compares_plainly(function, operands) => &[],
            (Op::Load | Op::Store | START | END, [_, rest @ ..]) => rest,
            (
                Op::Foreign(IsAligned | Overlaps | WrapsSigned | WrapsUnsigned | Dereferenceable),
                _,
            ) => &[],
            _ => operands,
        };
        let slots = Vec::from_iter(let_out.iter().filter_map(|&operand| self.slot(operand)));
        self.escaped.extend(slots);
    }

    /// Whether the comparison of these pointers does not depend on where a slot lies among other objects.
    fn compares_plainly(&self, function: &Function, operands: &[Value]) -> bool {
        let slots = [0, 1].map(|index| self.place(operands[index]).map(|(slot, _)| slot));
        operands.iter().any(|&operand| function.as_int(operand) == Some(0))
            || slots[0].is_some() && slots[0] == slots[1]
    }
}

/// The operands of which the result of `inst` is one, or a step from one.
pub(super) fn passed_on(function: &Function, inst: Inst) -> Option<&[Value]> {
    let operands = function.operands(inst);
    match function.op(inst) {
        Op::Copy | Op::Phi | Op::Derived(Derived::Noundef) => Some(operands),
        Op::PtrAdd | Op::Pi(_) => Some(&operands[..1]),
        Op::Select => Some(&operands[1..]),
        _ => None,
    }
}
