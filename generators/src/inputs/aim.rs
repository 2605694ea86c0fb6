//! Finds arguments for which a value deep in the program is a given number.
//!
//! A value can be aimed at if it comes from one argument by operations with constants. Those are undone one at a time. An
//! operation that loses bits is undone only roughly, and a variable may have changed on the way, so an aim can miss.

use cranelift_entity::SecondaryMap;
use phizz_interpreter::arithmetic;
use phizz_ir::{
    Binary, Conversion, Division, FuncId, Function, Linkage, Module, Op, Type, Unary, Value,
};

use crate::constants;
use crate::dice::Dice;

/// A value that is further than this from its argument is not followed.
const MOST_STEPS: usize = 8;

/// A value that some instruction reads.
pub(super) struct Aim {
    /// The exported function that it comes from, and the index of the parameter.
    pub(super) function: FuncId,
    pub(super) parameter: usize,
    /// The operations on the way, last first.
    steps: Vec<Step>,
    ty: Type,
    /// A constant that the instruction has beside the value.
    partner: Option<u128>,
}

#[derive(Clone, Copy)]
struct Step {
    op: Op,
    /// The type of its operand.
    from: Type,
    constant: u128,
    is_constant_first: bool,
}

pub(super) fn aims(module: &Module) -> Vec<Aim> {
    let (mut aims, calls) = (Vec::new(), first_calls(module));
    for (id, function) in module.functions.iter() {
        for inst in function.insts().filter(|&it| !matches!(function.op(it), Op::Copy | Op::Phi)) {
            let operands = function.operands(inst).iter().copied();
            let partners = operands.clone().filter_map(|operand| function.as_int(operand));
            for value in operands.filter(|&it| function.ty(it).is_int()) {
                let Some((steps, own)) = trace(function, value, Vec::new()) else { continue };
                let route = match calls[id] {
                    _ if function.linkage == Linkage::Exported => Some((id, (steps, own))),
                    Some((caller, arguments)) => {
                        Some(caller).zip(trace(&module.functions[caller], arguments[own], steps))
                    }
                    None => None,
                };
                let Some((entry, (steps, parameter))) = route else { continue };
                // Other inputs already bring an argument itself to the ends of its range.
                let has_moved = steps.iter().any(|step| step.op != Op::Copy);
                let ty = function.ty(value);
                let aim =
                    |partner| Aim { function: entry, parameter, steps: steps.clone(), ty, partner };
                aims.extend(partners.clone().map(Some).chain(has_moved.then_some(None)).map(aim));
            }
        }
    }
    aims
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
fn trace(
    function: &Function,
    mut value: Value,
    mut steps: Vec<Step>,
) -> Option<(Vec<Step>, usize)> {
    while steps.len() <= MOST_STEPS {
        if let Some(index) = function.params().iter().position(|&param| param == value) {
            return Some((steps, index));
        }
        let inst = function.definition(value)?;
        let (op, constant) = (function.op(inst), |value: Value| function.as_int(value));
        let (source, constant, is_constant_first) = match (op, function.operands(inst)) {
            (Op::Copy | Op::Freeze | Op::Pi(_) | Op::Unary(_) | Op::Convert(_), &[source, ..]) => {
                (source, 0, false)
            }
            (Op::Binary(_) | Op::Divide(_), &[a, b]) if let Some(bits) = constant(b) => {
                (a, bits, false)
            }
            (Op::Binary(_), &[a, b]) => (b, constant(a)?, true),
            _ => return None,
        };
        let from = Some(function.ty(source)).filter(|ty| ty.is_int())?;
        steps.push(Step { op, from, constant, is_constant_first });
        value = source;
    }
    None
}

impl Aim {
    /// Draws a critical number for the value, and gives the argument that should lead to it.
    pub(super) fn argument(&self, dice: &mut Dice<'_, '_>) -> u128 {
        let (ty, end) = (self.ty, constants::extreme(dice, self.ty));
        let target = match self.partner.map(|bits| ty.to_number(bits & ty.mask())) {
            Some(partner) => match dice.below(8) {
                ..3 => partner,
                // This is the same as the constant in a narrower type.
                3 => partner ^ 1 << dice.pick(&[8, 16, 32, 32, 63]),
                // Here a sum, a difference or a product with the constant reaches the end.
                4 => end.wrapping_add(partner.wrapping_mul(dice.pick(&[-1, 1]))),
                5 => end.checked_div(partner).unwrap_or(end),
                _ => end,
            },
            None => end,
        };
        let target = target.wrapping_add(dice.pick(&[0, 0, 0, 0, 1, -1])) as u128 & ty.mask();
        let undo = |(bits, ty): (u128, Type), step: &Step| {
            (step.undo(bits, ty) & step.from.mask(), step.from)
        };
        self.steps.iter().fold((target, ty), undo).0
    }
}

impl Step {
    /// An operand for which the result, of type `ty`, is `bits` or near it.
    fn undo(self, bits: u128, ty: Type) -> u128 {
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
            _ => bits,
        }
    }
}

/// The inverse of an odd number under multiplication. Each round of Newton's method doubles the bits that are right.
fn inverse(odd: u128) -> u128 {
    (0..6).fold(odd, |guess, _| guess.wrapping_mul(2_u128.wrapping_sub(odd.wrapping_mul(guess))))
}
