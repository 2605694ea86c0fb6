//! The operations that a mutation can write, and which of them can stand in for each other.

use phizz_llvm::rules::{callee, lane_of};
use phizz_llvm::{
    BinaryOp, Call, FloatKind, Function, FunctionType, Module, Name, Op, Operand, Type, Value,
};
use rustc_hash::FxHashSet;

use crate::Features;
use crate::dice::Dice;

/// What a mutant may have that its parent did not.
#[derive(Clone, Copy)]
pub struct Vocabulary {
    /// The LLVM that has to read it is this one, or a later one.
    pub release: u32,
    pub allowed: Features,
}

/// Operations that take and give the same types.
struct Family {
    takes_floats: bool,
    arity: usize,
    gives: Gives,
    /// Neighbours in this list are the most alike.
    names: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Gives {
    /// The type of its operands.
    Same,
    /// A type that follows from that of its operands.
    Implied,
    /// Any type, which an intrinsic's name then spells.
    Stated,
}

/// A declared function that takes one value, and so keeps it alive.
const OBSERVE: &str = "observe.value";
const ASSUME: &str = "llvm.assume";

#[rustfmt::skip]
const FAMILIES: &[Family] = &[
    Family { takes_floats: false, arity: 2, gives: Gives::Same, names: &[
        "llvm.uadd.sat", "llvm.sadd.sat", "llvm.ssub.sat", "llvm.usub.sat", "sub", "add", "or", "xor", "and", "mul", "shl",
        "lshr", "ashr", "sdiv", "udiv", "urem", "srem", "llvm.umin", "llvm.umax", "llvm.smax", "llvm.smin",
    ] },
    Family { takes_floats: false, arity: 1, gives: Gives::Same, names: &[
        "llvm.abs", "llvm.ctlz", "llvm.cttz", "llvm.ctpop", "llvm.bitreverse",
    ] },
    Family { takes_floats: false, arity: 3, gives: Gives::Same, names: &["llvm.fshl", "llvm.fshr"] },
    Family { takes_floats: true, arity: 2, gives: Gives::Same, names: &[
        "fsub", "fadd", "fmul", "fdiv", "frem", "llvm.copysign", "llvm.minnum", "llvm.maxnum", "llvm.maximum", "llvm.minimum",
    ] },
    Family { takes_floats: true, arity: 1, gives: Gives::Same, names: &[
        "fneg", "llvm.fabs", "llvm.sqrt", "llvm.trunc", "llvm.floor", "llvm.ceil", "llvm.round", "llvm.roundeven", "llvm.rint",
        "llvm.nearbyint",
    ] },
    Family { takes_floats: true, arity: 3, gives: Gives::Same, names: &["llvm.fma", "llvm.fmuladd"] },
    Family { takes_floats: false, arity: 2, gives: Gives::Implied, names: &[
        "llvm.ssub.with.overflow", "llvm.usub.with.overflow", "llvm.uadd.with.overflow", "llvm.sadd.with.overflow",
        "llvm.smul.with.overflow", "llvm.umul.with.overflow",
    ] },
    Family { takes_floats: false, arity: 1, gives: Gives::Implied, names: &[
        "llvm.vector.reduce.mul", "llvm.vector.reduce.add", "llvm.vector.reduce.xor", "llvm.vector.reduce.or",
        "llvm.vector.reduce.and", "llvm.vector.reduce.umin", "llvm.vector.reduce.umax", "llvm.vector.reduce.smax",
        "llvm.vector.reduce.smin",
    ] },
    Family { takes_floats: true, arity: 1, gives: Gives::Implied, names: &["llvm.is.fpclass"] },
    Family { takes_floats: false, arity: 2, gives: Gives::Stated, names: &["llvm.scmp", "llvm.ucmp"] },
    Family { takes_floats: true, arity: 1, gives: Gives::Stated, names: &["llvm.fptosi.sat", "llvm.fptoui.sat"] },
    Family { takes_floats: false, arity: 1, gives: Gives::Implied, names: &[OBSERVE] },
];

/// An instruction or an intrinsic that works on many types.
#[derive(Clone, Copy)]
pub(super) struct Operation {
    family: &'static Family,
    place: usize,
}

impl Operation {
    pub(super) fn of(op: &Op) -> Option<Operation> {
        match op {
            Op::Call(call) => Operation::named(callee(call)?.as_str()),
            Op::Binary(..) | Op::FNeg(_) => Operation::find(|own| own == op.opcode()),
            _ => None,
        }
    }

    /// The operation that a call of this function is. Only the name of an instruction has no dot.
    fn named(function: &str) -> Option<Operation> {
        let is_types = |rest: &str| rest.is_empty() || rest.starts_with('.');
        Operation::find(|own| own.contains('.') && function.strip_prefix(own).is_some_and(is_types))
    }

    fn find(is_it: impl Fn(&str) -> bool) -> Option<Operation> {
        FAMILIES.iter().find_map(|family| {
            Some(Operation { family, place: family.names.iter().position(|name| is_it(name))? })
        })
    }

    /// One that takes and gives values of type `ty`.
    pub(super) fn draw(dice: &mut Dice<'_, '_>, ty: &Type) -> Option<Operation> {
        let (arity, is_float) = (dice.pick(&[2, 2, 2, 2, 2, 2, 2, 1, 1, 3]), is_float(ty));
        let family = FAMILIES.iter().find(|family| {
            (family.takes_floats, family.arity, family.gives) == (is_float, arity, Gives::Same)
        })?;
        Some(Operation { family, place: dice.below(family.names.len()) })
    }

    /// Another of its family, and most often a close one.
    pub(super) fn sibling(self, dice: &mut Dice<'_, '_>) -> Option<Operation> {
        let reach = dice.pick(&[1, 2, 3, usize::MAX]);
        let is_near = |place: &usize| (1..=reach).contains(&place.abs_diff(self.place));
        Some(Operation { place: dice.among((0..self.family.names.len()).filter(is_near))?, ..self })
    }

    fn name(self) -> &'static str {
        self.family.names[self.place]
    }

    /// How many of its operands are values. One more may follow, which has to be a constant.
    pub(super) fn arity(self) -> usize {
        self.family.arity
    }

    /// Whether a vector's lanes are treated apart, so that it works on scalars too.
    pub(super) fn is_by_lane(self) -> bool {
        !self.name().contains(".reduce.")
    }

    /// A new draw of the constant that follows its values, if it has one.
    pub(super) fn immediate(self, dice: &mut Dice<'_, '_>) -> Option<Operand> {
        let width: u32 = match self.name() {
            "llvm.abs" | "llvm.ctlz" | "llvm.cttz" => 1,
            "llvm.is.fpclass" => 32,
            _ => return None,
        };
        let number = dice.below(1 << width.min(10));
        Some(Operand::new(Type::Int(width), Value::Int(number as i128)))
    }

    pub(super) fn apply(
        self,
        dice: &mut Dice<'_, '_>,
        result: Type,
        mut operands: Vec<Operand>,
    ) -> Option<Op> {
        Some(match self.name() {
            "fneg" => Op::FNeg(operands.pop()?),
            name if let Some(op) = BinaryOp::from_keyword(name) => {
                Op::Binary(op, operands.try_into().ok()?)
            }
            name => {
                operands.extend(self.immediate(dice));
                Op::Call(Call::new(result, name.into(), operands).into())
            }
        })
    }
}

pub(super) fn is_float(ty: &Type) -> bool {
    matches!(lane_of(ty), Type::Float(_))
}

pub(super) fn observation(value: Operand) -> Op {
    Op::Call(Call::new(Type::Void, OBSERVE.into(), vec![value]).into())
}

pub(super) fn assumption(condition: Operand) -> Op {
    Op::Call(Call::new(Type::Void, ASSUME.into(), vec![condition]).into())
}

/// How an intrinsic's name spells `ty`.
fn mangled(ty: &Type) -> String {
    match ty {
        Type::Float(FloatKind::BFloat) => "bf16".to_owned(),
        Type::Float(FloatKind::PpcFp128) => "ppcf128".to_owned(),
        Type::Float(kind) => format!("f{}", kind.width()),
        Type::Vector { length, element, is_scalable } => {
            format!("{}v{length}{}", if *is_scalable { "nx" } else { "" }, mangled(element))
        }
        _ => ty.to_string(),
    }
}

/// Names each call of an [`Operation`] after the types that it now has, and declares just those that are called.
pub(super) fn declare_callees(module: &mut Module) {
    let is_ours =
        |name: &Name| name.as_str() == ASSUME || Operation::named(name.as_str()).is_some();
    module.functions.retain(|function| !function.is_declaration() || !is_ours(&function.name));
    let (mut declared, mut declarations) = (FxHashSet::default(), Vec::new());
    let instructions = module.functions.iter_mut().flat_map(Function::instructions_mut);
    for call in instructions.filter_map(|instruction| instruction.op.call_mut()) {
        let result = call.result_type().clone();
        let parameters = Vec::from_iter(call.arguments.iter().map(|it| it.operand.ty.clone()));
        let Value::Global(name) = &mut call.callee.value else { continue };
        if let Some(operation) = Operation::named(name.as_str()) {
            let stated = (operation.family.gives == Gives::Stated).then_some(&result);
            let types = stated.into_iter().chain(parameters.first()).map(mangled);
            let spelled = types.fold(operation.name().to_owned(), |name, ty| name + "." + &ty);
            *name = spelled.as_str().into();
        }
        if is_ours(name) && declared.insert(name.clone()) {
            let ty = FunctionType { result, parameters, is_variadic: false };
            declarations.push(Function::declaration(name.clone(), ty));
        }
    }
    module.functions.extend(declarations);
}
