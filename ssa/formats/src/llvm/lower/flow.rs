//! Finds out whether it matters that a value is inexact, from how the value is used.
//!
//! For example, only the sign of what `strcmp` returns is specified. The runtime returns one particular
//! number, which is exact for a function that only compares it with zero.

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
    pub(super) fn note_inexact_uses(&self) {
        if self.inexact.is_empty() {
            return;
        }
        let (function, mut users) = (&self.code.function, Users::new());
        for inst in function.insts() {
            function.operands(inst).iter().for_each(|&operand| users[operand].push(inst));
        }
        for tolerance in TOLERANCES {
            // A value that was found to be tolerated once need not be followed again.
            let mut seen = EntitySet::new();
            let mut alike = self.inexact.iter().filter(|inexact| inexact.tolerance == tolerance);
            let found = alike.find(|inexact| !is_tolerated(function, &users, inexact, &mut seen));
            let Some(&Inexact { name, at, .. }) = found else { continue };
            let (omission, what) = match tolerance {
                Tolerance::None => (Omission::Meaning, format!("the result of `@{name}`")),
                // The number is one of several that the function may really return.
                Tolerance::Zero | Tolerance::Sign => {
                    (Omission::Promise, format!("the exact result of `@{name}`"))
                }
                Tolerance::Jumps => (Omission::Meaning, format!("this use of a `{name}`")),
            };
            self.scope.leave_out(at, omission, what);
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
