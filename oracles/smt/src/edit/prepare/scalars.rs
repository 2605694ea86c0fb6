//! Moves the contents of stack slots into variables, so that a slot may vanish, split or merge in an edit.
//!
//! A slot qualifies if it does not [escape](super::pointers) and each access is at a constant offset. It is cut
//! wherever an access starts or ends, and each piece becomes a variable. Only the contents move. Addresses are still
//! computed, and must still be known. So the function means just what it did.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{
    Block, Builder, Constant, Derived, Function, Inst, Op, Semantics, Slot, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::pointers::{END, Pointers, START};

/// To compare the type tags of all pairs of accesses takes too long for more different ones than this.
const MOST_TAGS: usize = 64;

/// The type of each piece of a slot, by its offset.
type Pieces = BTreeMap<i64, Type>;

/// The slots of one function that can become variables.
pub(super) struct Plan {
    pointers: Pointers,
    slots: BTreeMap<Slot, Pieces>,
    /// The slots that do not escape, and yet cannot.
    stubborn: Vec<Slot>,
}

struct Access {
    inst: Inst,
    bytes: Range<i64>,
    ty: Type,
}

impl Plan {
    pub(super) fn of(function: &Function, semantics: Semantics) -> Plan {
        let (pointers, mut slots, mut stubborn) =
            (Pointers::of(function), BTreeMap::new(), Vec::new());
        for (group, users) in users_by_group(function, &pointers) {
            let is_alone = |&inst: &Inst| {
                pointers.place(function.operands(inst)[0]).is_some_and(|(slot, _)| slot == group)
            };
            if users.iter().all(is_alone) && !may_store_while_dormant(function, &users) {
                let accesses =
                    users.iter().filter_map(|&inst| Access::of(function, inst, &pointers));
                let pieces = pieces(function, group, &Vec::from_iter(accesses), semantics);
                slots.extend(pieces.map(|pieces| (group, pieces)));
            }
            stubborn.extend((!slots.contains_key(&group)).then_some(group));
        }
        Plan { pointers, slots, stubborn }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// Leaves in memory each slot that `other`, the plan for a function with the same slots, has to leave there.
    pub(super) fn spare(&mut self, other: &Plan) {
        self.slots.retain(|&slot, _| {
            !other.pointers.escapes(slot)
                && other.stubborn.binary_search(&other.pointers.group(slot)).is_err()
        });
    }

    pub(super) fn carry_out(self, function: &mut Function) {
        let mut variables: SecondaryMap<Slot, Option<BTreeMap<i64, Value>>> = SecondaryMap::new();
        for (slot, pieces) in self.slots {
            let variable = |(offset, ty): (i64, Type)| (offset, function.add_value(ty));
            variables[slot] = Some(pieces.into_iter().map(variable).collect());
        }
        function.lower(|code, operation, operands, ty| {
            matches!(operation.op, Op::Load | Op::Store | START | END).then_some(())?;
            let (address, (slot, offset)) = (operands[0], self.pointers.place(operands[0])?);
            let pieces = variables[slot].as_ref()?;
            if !code.function.is_constant(address) {
                code.value(Op::Derived(Derived::Noundef), Type::Ptr, &[address]);
            }
            let within = |ty: Type| {
                Vec::from_iter(pieces.range(offset..offset + i64::from(ty.bytes())).map(|it| *it.1))
            };
            match operation.op {
                Op::Load => return Some(code.regroup(&within(ty), &[ty])[0]),
                Op::Store => store(code, operands[1], &within(code.ty(operands[1]))),
                marker => {
                    let filler = if marker == START { Constant::Unset } else { Constant::Poison };
                    for &piece in pieces.values() {
                        let filler = code.function.constant(code.ty(piece), filler);
                        code.assign(piece, Op::Copy, &[filler]);
                    }
                }
            }
            Some(address)
        });
    }
}

fn store(code: &mut Builder, value: Value, pieces: &[Value]) {
    let types = Vec::from_iter(pieces.iter().map(|&piece| code.ty(piece)));
    for (&piece, part) in pieces.iter().zip(code.regroup(&[value], &types)) {
        code.assign(piece, Op::Copy, &[part]);
    }
}

impl Access {
    fn of(function: &Function, inst: Inst, pointers: &Pointers) -> Option<Access> {
        let ty = match (function.op(inst), function.operands(inst)) {
            (Op::Load, _) => function.ty(function.result(inst)),
            (Op::Store, &[_, value]) => function.ty(value),
            _ => return None,
        };
        let (_, start) = pointers.place(function.operands(inst)[0])?;
        Some(Access { inst, bytes: start..start.saturating_add(ty.bytes().into()), ty })
    }
}

/// The loads, stores and lifetime markers of each group of slots that does not escape, in written order.
pub(super) fn users_by_group(
    function: &Function,
    pointers: &Pointers,
) -> BTreeMap<Slot, Vec<Inst>> {
    let mut users: BTreeMap<Slot, Vec<Inst>> = BTreeMap::new();
    for inst in function.insts().take_while(|_| function.slots().len() > 0) {
        if matches!(function.op(inst), Op::Load | Op::Store | START | END)
            && let Some(group) = pointers.private_group(function.operands(inst)[0])
        {
            users.entry(group).or_default().push(inst);
        }
    }
    users
}

/// Cuts `slot` into pieces, if variables can hold all that the `accesses` put there.
fn pieces(
    function: &Function,
    slot: Slot,
    accesses: &[Access],
    semantics: Semantics,
) -> Option<Pieces> {
    let size = i64::from(function.slot_size(slot));
    accesses.iter().all(|it| 0 <= it.bytes.start && it.bytes.end <= size).then_some(())?;
    let cuts = BTreeSet::from_iter(accesses.iter().flat_map(|it| [it.bytes.start, it.bytes.end]));
    let mut sharers: BTreeMap<i64, (i64, Vec<&Access>)> = BTreeMap::new();
    let (mut splits, mut joins) = (false, false);
    for access in accesses {
        let own = Vec::from_iter(cuts.range(access.bytes.start..=access.bytes.end));
        for ends in own.windows(2) {
            sharers.entry(*ends[0]).or_insert((ends[1] - ends[0], Vec::new())).1.push(access);
        }
        *if function.op(access.inst) == Op::Store { &mut splits } else { &mut joins } |=
            own.len() > 2;
    }
    // The pieces of one `undef` value would each pick a number of their own.
    (semantics != Semantics::Llvm || !(splits && joins)).then_some(())?;
    let piece = |(&offset, (bytes, sharers)): (&i64, &(i64, Vec<&Access>))| {
        let ty = sharers[0].ty;
        have_one_type(function, sharers).then_some(())?;
        if i64::from(ty.bytes()) == *bytes && sharers.iter().all(|it| it.ty == ty) {
            return Some((offset, ty));
        }
        // A pointer is more than its bits, and a narrow store leaves some bits of its last byte out.
        let is_plain = |access: &&Access| {
            access.ty != Type::Ptr
                && (access.ty.width().is_multiple_of(8) || function.op(access.inst) == Op::Load)
        };
        sharers.iter().all(is_plain).then_some((offset, Type::Int(8 * *bytes as u8)))
    };
    sharers.iter().map(piece).collect()
}

/// Whether the type tags of `accesses` allow them to meet.
fn have_one_type(function: &Function, accesses: &[&Access]) -> bool {
    let tags = accesses.iter().filter_map(|access| function.notes.type_tags.get(&access.inst));
    let tags = FxHashSet::from_iter(tags);
    tags.len() <= MOST_TAGS && tags.iter().all(|tag| tags.iter().all(|other| tag.may_alias(other)))
}

/// Whether a store may follow the end of the slot's lifetime. `users` are in written order.
pub(super) fn may_store_while_dormant(function: &Function, users: &[Inst]) -> bool {
    let mut events: FxHashMap<Block, Vec<Op>> = FxHashMap::default();
    for &inst in users.iter().filter(|&&inst| function.op(inst) != Op::Load) {
        let block = function.block_of(inst).expect("a user is in a block");
        events.entry(block).or_default().push(function.op(inst));
    }
    let (cfg, mut seen) = (function.cfg(), EntitySet::new());
    let ends = events.iter().filter(|(_, ops)| ops.last() == Some(&END));
    let mut left_dormant = Vec::from_iter(ends.map(|(&block, _)| block));
    while let Some(block) = left_dormant.pop() {
        for next in cfg.out_edges(block).iter().map(|&edge| cfg.target(edge)) {
            match events.get(&next) {
                Some(ops) if ops[0] == Op::Store => return true,
                Some(_) => {}
                None => left_dormant.extend(seen.insert(next).then_some(next)),
            }
        }
    }
    events.values().any(|ops| ops.windows(2).any(|pair| pair == [END, Op::Store]))
}
