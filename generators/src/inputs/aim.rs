//! Finds arguments for which a value deep in the program is a given number.
//!
//! A value can be aimed at if it comes from one argument by operations with constants. Those are undone one at a time. An
//! operation that loses bits is undone only roughly, and a variable may have changed on the way, so an aim can miss.

use cranelift_entity::SecondaryMap;
use phizz_interpreter::{arithmetic, float};
use phizz_ir::{
    Binary, Conversion, Division, FloatConversion, FloatKind, FloatOp, FuncId, Function, Inst,
    Linkage, Module, Op, Type, Unary, Value,
};
use smallvec::SmallVec;

use crate::constants;
use crate::dice::Dice;
use crate::vocabulary::is_shift;

/// A value that is further than this from its argument is not followed.
const MOST_STEPS: usize = 8;

type Steps = SmallVec<[Step; 2]>;

/// A value that some instruction reads.
pub(super) struct Aim {
    /// The exported function that it comes from, and the index of the parameter.
    pub(super) function: FuncId,
    pub(super) parameter: usize,
    /// The operations on the way, last first.
    steps: Steps,
    ty: Type,
    goal: Goal,
}

#[derive(Clone, Copy)]
enum Goal {
    /// An end of the value's range.
    Extreme,
    /// A constant that the instruction has beside the value.
    Partner(u128),
    /// A number that is hard to round to this kind of float.
    Tie(FloatKind),
    /// A shift count at an end of its range.
    Count,
}

#[derive(Clone, Copy)]
struct Step {
    op: Op,
    /// The type of its operand.
    from: Type,
    constant: u128,
    is_constant_first: bool,
}

/// They are in order of function and parameter.
pub(super) fn aims(module: &Module) -> Vec<Aim> {
    let (mut aims, calls) = (Vec::new(), first_calls(module));
    for (id, function) in module.functions.iter() {
        for inst in function.insts().filter(|&it| !matches!(function.op(it), Op::Copy | Op::Phi)) {
            for (position, &value) in function.operands(inst).iter().enumerate() {
                let Some((steps, own)) = trace(function, value, Steps::new()) else { continue };
                let route = match calls[id] {
                    _ if function.linkage == Linkage::Exported => Some((id, (steps, own))),
                    Some((caller, arguments)) => {
                        Some(caller).zip(trace(&module.functions[caller], arguments[own], steps))
                    }
                    None => None,
                };
                let Some((entry, (steps, parameter))) = route else { continue };
                // Other inputs already bring an argument itself to the ends of its range.
                let end = (!steps.is_empty()).then_some(Goal::Extreme);
                let ty = function.ty(value);
                let aim = |goal| Aim { function: entry, parameter, steps: steps.clone(), ty, goal };
                aims.extend(goals(function, inst, position).chain(end).map(aim));
            }
        }
    }
    aims.sort_by_key(|aim| (aim.function, aim.parameter));
    aims
}

/// What is special to `inst` about its operand at `position`.
fn goals(function: &Function, inst: Inst, position: usize) -> impl Iterator<Item = Goal> {
    use FloatConversion::*;
    let (op, operands) = (function.op(inst), function.operands(inst));
    let own = match op {
        Op::FloatConvert(Narrow | FromSigned | FromUnsigned) => {
            function.ty(function.result(inst)).float_kind().map(Goal::Tie)
        }
        Op::Binary(op) if is_shift(op) && position == 1 => Some(Goal::Count),
        _ => None,
    };
    let is_alike = move |&&other: &&Value| function.ty(other) == function.ty(operands[position]);
    let partners = operands.iter().filter(is_alike).filter_map(|&other| function.as_int(other));
    // A switch has a partner for each case, and would draw all the inputs to itself.
    partners.take(8).map(Goal::Partner).chain(own)
}

/// For each function, its first direct call in an export, with the arguments.
fn first_calls(module: &Module) -> SecondaryMap<FuncId, Option<(FuncId, &[Value])>> {
    let mut calls: SecondaryMap<FuncId, Option<_>> = SecondaryMap::new();
    for (id, function) in module.exported_functions() {
        for inst in
            function.insts().filter(|&inst| matches!(function.op(inst), Op::Call | Op::CallPure))
        {
            if let [callee, arguments @ ..] = function.operands(inst)
                && let Some(callee) = function.as_function(*callee)
            {
                calls[callee].get_or_insert((id, arguments));
            }
        }
    }
    calls
}

/// Follows `value` back to a parameter, and adds the operations on the way to `steps`.
fn trace(function: &Function, mut value: Value, mut steps: Steps) -> Option<(Steps, usize)> {
    let (constant, is_open) =
        (|value: Value| function.as_int(value), |&&value: &&Value| !function.is_constant(value));
    for _ in steps.len()..=MOST_STEPS {
        let ty = function.ty(value);
        if !ty.is_int() && !ty.is_float() {
            return None;
        } else if let Some(index) = function.params().iter().position(|&param| param == value) {
            return Some((steps, index));
        }
        let inst = function.definition(value)?;
        let op = function.op(inst);
        let (source, constant, is_constant_first) = match (op, function.operands(inst)) {
            // With luck, a choice goes to its first operand that is no constant.
            (Op::Copy | Op::Freeze | Op::Pi(_) | Op::Phi, sources)
            | (Op::Select, [_, sources @ ..]) => {
                value = *sources.iter().find(is_open)?;
                continue;
            }
            (
                Op::Unary(_) | Op::Convert(_) | Op::Float(_) | Op::FloatConvert(_) | Op::Bitcast,
                &[source],
            ) => (source, 0, false),
            (Op::Binary(_) | Op::Divide(_) | Op::Float(_), &[a, b])
                if let Some(bits) = constant(b) =>
            {
                (a, bits, false)
            }
            (Op::Binary(_) | Op::Float(_), &[a, b]) => (b, constant(a)?, true),
            _ => return None,
        };
        steps.push(Step { op, from: function.ty(source), constant, is_constant_first });
        value = source;
    }
    None
}

impl Aim {
    /// Draws a critical number for the value, and gives the argument that should lead to it.
    pub(super) fn argument(&self, dice: &mut Dice<'_, '_>) -> u128 {
        let target = match (self.goal, self.ty.float_kind()) {
            (Goal::Tie(kind), _) => constants::tie(dice, self.ty, kind),
            (Goal::Partner(bits), Some(kind)) if dice.chance(70) => {
                constants::neighbour(dice, kind, bits) ^ dice.pick(&[0, 0, kind.sign_bit()])
            }
            (_, Some(kind)) => constants::float(dice, kind),
            (_, None) => self.integer(dice).wrapping_add(dice.pick(&[0, 0, 0, 0, 1, -1])) as u128,
        };
        let undo = |(bits, ty): (u128, Type), step: &Step| {
            (step.undo(dice, bits, ty) & step.from.mask(), step.from)
        };
        self.steps.iter().fold((target & self.ty.mask(), self.ty), undo).0
    }

    fn integer(&self, dice: &mut Dice<'_, '_>) -> i128 {
        let (ty, end) = (self.ty, constants::extreme(dice, self.ty));
        let partner = match self.goal {
            Goal::Partner(bits) => ty.to_number(bits),
            Goal::Count => return dice.pick(&[0, 0, ty.width() - 1, ty.width()]).into(),
            _ => return end,
        };
        match dice.below(8) {
            ..3 => partner,
            // This is the same as the constant in a narrower type.
            3 => partner ^ 1 << dice.pick(&[8, 16, 32, 32, 63]),
            // Here a sum, a difference or a product with the constant reaches the end.
            4 => end.wrapping_add(partner.wrapping_mul(dice.pick(&[-1, 1]))),
            5 => end.checked_div(partner).unwrap_or(end),
            _ => end,
        }
    }
}

impl Step {
    /// An operand for which the result, of type `ty`, is `bits` or near it.
    fn undo(self, dice: &mut Dice<'_, '_>, bits: u128, ty: Type) -> u128 {
        use Binary::*;
        let with = |op: Binary| arithmetic::binary(op, ty, bits, self.constant);
        match self.op {
            Op::Binary(Sub) if self.is_constant_first => self.constant.wrapping_sub(bits),
            Op::Binary(Shl | Lshr | Ashr | Rotl | Rotr) if self.is_constant_first => bits,
            Op::Binary(Add) => with(Sub),
            Op::Binary(Sub) => with(Add),
            Op::Binary(Xor) => with(Xor),
            Op::Binary(Mul) if self.constant != 0 => {
                let zeros = self.constant.trailing_zeros();
                (bits >> zeros).wrapping_mul(inverse(self.constant >> zeros))
            }
            Op::Binary(Shl) => with(Lshr),
            Op::Binary(Lshr | Ashr) => with(Shl),
            Op::Binary(Rotl) => with(Rotr),
            Op::Binary(Rotr) => with(Rotl),
            Op::Divide(Division::Sdiv | Division::Udiv) => with(Mul),
            Op::Unary(op @ (Unary::Neg | Unary::Not)) => arithmetic::unary(op, ty, bits),
            Op::Convert(Conversion::Trunc) => ty.to_number(bits) as u128,
            Op::Float(op) => self.undo_float(op, bits),
            Op::FloatConvert(_) => {
                // Many numbers round to the same one, and those beside it are the test.
                let exact = constants::converted(ty, bits, self.from) as u128;
                match self.from.float_kind() {
                    Some(kind) => constants::neighbour(dice, kind, exact),
                    None => exact.wrapping_add_signed(dice.pick(&[0, 0, 1, -1])),
                }
            }
            _ => bits,
        }
    }

    fn undo_float(self, op: FloatOp, bits: u128) -> u128 {
        use FloatOp::*;
        let (inverse, [a, b]) = match op {
            Sub | Div if self.is_constant_first => (op, [self.constant, bits]),
            Add => (Sub, [bits, self.constant]),
            Sub => (Add, [bits, self.constant]),
            Mul => (Div, [bits, self.constant]),
            Div => (Mul, [bits, self.constant]),
            Sqrt => (Mul, [bits, bits]),
            Neg => (Neg, [bits, 0]),
            _ => return bits,
        };
        float::evaluate(Op::Float(inverse), self.from, self.from, [a, b, 0])
    }
}

/// The inverse of an odd number under multiplication. Each round of Newton's method doubles the bits that are right.
fn inverse(odd: u128) -> u128 {
    (0..6).fold(odd, |guess, _| guess.wrapping_mul(2_u128.wrapping_sub(odd.wrapping_mul(guess))))
}
