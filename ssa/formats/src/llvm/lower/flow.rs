//! Finds out whether it matters that a value is inexact, from how the value is used.
//!
//! For example, only the sign of what `strcmp` returns is specified. The runtime chooses any number of
//! that sign. A function that only compares it with zero needs no choice, which a test could not follow.

use cranelift_entity::{EntitySet, SecondaryMap};
use phizz_ir::{Cond, Constant, Derived, Foreign, Function, Inst, Omission, Op, Value};

use super::body::Body;
use super::site::Site;

pub(super) struct Inexact<'a> {
    pub(super) value: Value,
    pub(super) tolerance: Tolerance,
    /// The function that returned it, or the keyword that made it.
    pub(super) name: &'a str,
    pub(super) at: Site<'a>,
}

/// The uses for which a value is exact.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tolerance {
    None,
    /// Tests of whether it is zero.
    Zero,
    /// Tests of its sign.
    Sign,
    /// Jumps to it, since it is the address of a block.
    Jumps,
}

const TOLERANCES: [Tolerance; 4] =
    [Tolerance::None, Tolerance::Zero, Tolerance::Sign, Tolerance::Jumps];

type Users = SecondaryMap<Value, Vec<Inst>>;

impl Body<'_, '_> {
    pub(super) fn settle_inexact_uses(&mut self) {
        if self.inexact.is_empty() {
            return;
        }
        let (function, mut users) = (&self.code.function, Users::new());
        for inst in function.insts() {
            function.operands(inst).iter().for_each(|&operand| users[operand].push(inst));
        }
        let mut needless = Vec::new();
        for tolerance in TOLERANCES {
            // A value that was found to be tolerated once need not be followed again.
            let mut seen = EntitySet::new();
            for inexact in self.inexact.iter().filter(|inexact| inexact.tolerance == tolerance) {
                let Inexact { value, name, at, .. } = *inexact;
                let what = match (is_tolerated(function, &users, inexact, &mut seen), tolerance) {
                    (true, Tolerance::Zero | Tolerance::Sign) => {
                        needless.extend(function.definition(value));
                        continue;
                    }
                    (false, Tolerance::Zero | Tolerance::Sign) => {
                        seen.clear();
                        continue;
                    }
                    (true, _) => continue,
                    (false, Tolerance::None) => format!("the result of `@{name}`"),
                    (false, Tolerance::Jumps) => format!("this use of a `{name}`"),
                };
                self.scope.leave_out(at, Omission::Meaning, what);
            }
        }
        let function = &mut self.code.function;
        for choice in needless {
            let (order, result) = (function.operands(choice)[1], function.result(choice));
            function.rewrite(choice, Op::Copy, &[order], &[result]);
            function.notes.calls.remove(&choice);
        }
    }
}

/// Follows the value through Φs, selects and private slots, and checks each other use.
fn is_tolerated(
    function: &Function,
    users: &Users,
    inexact: &Inexact<'_>,
    seen: &mut EntitySet<Value>,
) -> bool {
    let mut pending = vec![inexact.value];
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        for &user in &users[value] {
            match (function.op(user), function.operands(user)) {
                (Op::Phi | Op::Select | Op::Derived(Derived::Noundef), _) => {
                    pending.push(function.result(user))
                }
                (Op::Store, &[slot, _]) if slot != value => match loads_of(function, users, slot) {
                    Some(loads) => pending.extend(loads),
                    None => return false,
                },
                (op, &[_, other]) if tolerates(inexact.tolerance, op, number(function, other)) => {}
                _ => return false,
            }
        }
    }
    true
}

fn number(function: &Function, value: Value) -> Option<i128> {
    function.as_int(value).map(|bits| function.ty(value).to_number(bits))
}

/// `other` is the second operand, if that is a number.
fn tolerates(tolerance: Tolerance, op: Op, other: Option<i128>) -> bool {
    use Cond::{Eq, Ne, Sge, Sgt, Sle, Slt};
    match (tolerance, op, other) {
        (Tolerance::Jumps, op, _) => op == Op::Foreign(Foreign::IsSame),
        (Tolerance::Zero | Tolerance::Sign, Op::Compare(Eq | Ne), Some(0)) => true,
        (Tolerance::Sign, Op::Compare(Sgt | Sle), Some(-1 | 0)) => true,
        (Tolerance::Sign, Op::Compare(Slt | Sge), Some(0 | 1)) => true,
        _ => false,
    }
}

/// The values that are loaded from `slot`, if it is a stack slot that is only accessed whole and directly.
fn loads_of(function: &Function, users: &Users, slot: Value) -> Option<Vec<Value>> {
    let Some(Constant::Slot(id)) = function.as_constant(slot) else { return None };
    let is_whole = |value: Value| function.ty(value).bytes() == function.slot_size(id);
    let mut loads = Vec::new();
    for &user in &users[slot] {
        match (function.op(user), function.operands(user)) {
            (Op::Load, _) if is_whole(function.result(user)) => loads.push(function.result(user)),
            (Op::Store, &[_, stored]) if stored != slot && is_whole(stored) => {}
            (Op::Foreign(Foreign::LifetimeStart | Foreign::LifetimeEnd), _) => {}
            _ => return None,
        }
    }
    Some(loads)
}
