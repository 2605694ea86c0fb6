//! Finds out which edits LLVM's rules allow.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Attribute, Call, Function, Instruction, Module, Name, Op, Operand, Part, Type, Value, Walk,
};

/// Intrinsics that take an `alloca` or a particular global, and no other pointer.
const PARTICULAR: [&str; 7] = [
    "llvm.lifetime.",
    "llvm.stackprotector",
    "llvm.gcroot",
    "llvm.localescape",
    "llvm.localrecover",
    "llvm.threadlocal.address",
    "llvm.init.trampoline",
];

/// The flags that `fast` stands for.
pub const FAST_MATH: [&str; 7] = ["reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"];

/// How each symbol is used.
pub struct Uses {
    counts: FxHashMap<Name, usize>,
    /// The functions whose every use is a plain call of the right type.
    only_called: FxHashSet<Name>,
}

impl Uses {
    pub fn of(module: &Module) -> Uses {
        let mut counts: FxHashMap<Name, usize> = FxHashMap::default();
        module.walk(&mut |part| {
            if let Some(name) = symbol_in(&part) {
                *counts.entry(name.clone()).or_default() += 1;
            }
        });
        let mut calls = FxHashMap::from_iter(
            module.functions.iter().map(|function| (&function.name, (function, 0))),
        );
        let counts_bytes = |list: &[Attribute]| {
            module.expand(list).any(|attribute| attribute.keyword() == "allocsize")
        };
        for call in module
            .functions
            .iter()
            .flat_map(Function::instructions)
            .filter_map(|instruction| instruction.op.call())
        {
            if let Some((function, count)) = callee(call).and_then(|name| calls.get_mut(name)) {
                *count += usize::from(
                    fits(call, function) && !is_forced_tail(call) && !counts_bytes(&call.trailing),
                );
            }
        }
        let only_called = calls.into_values().filter(|&(function, count)| {
            count == counts.get(&function.name).copied().unwrap_or(0)
                && !counts_bytes(&function.trailing)
        });
        let only_called = only_called.map(|(function, _)| function.name.clone()).collect();
        Uses { counts, only_called }
    }

    pub fn count(&self, symbol: &Name) -> usize {
        self.counts.get(symbol).copied().unwrap_or(0)
    }

    /// Whether the function's type may change, if its calls change with it.
    pub fn may_retype(&self, function: &Function) -> bool {
        self.only_called.contains(&function.name)
            && !is_intrinsic(&function.name)
            && !is_rigid(function)
    }

    /// Whether the function's type may change with no more ado. A test may well run `main`.
    pub fn is_free(&self, function: &Function) -> bool {
        self.count(&function.name) == 0
            && function.name.as_str() != "main"
            && self.may_retype(function)
    }
}

pub fn symbol_in<'a>(part: &Part<'a>) -> Option<&'a Name> {
    let Part::Operand(operand) = part else { return None };
    match &operand.value {
        Value::Global(name)
        | Value::Marked(_, name)
        | Value::BlockAddress { function: name, .. } => Some(name),
        _ => None,
    }
}

pub fn callee(call: &Call) -> Option<&Name> {
    if let Value::Global(name) = &call.callee.value { Some(name) } else { None }
}

fn fits(call: &Call, function: &Function) -> bool {
    let parameters = function.parameters.iter().map(|parameter| &parameter.ty);
    match &call.ty {
        Type::Function(stated) => {
            **stated == function.ty() && call.arguments.len() >= parameters.len()
        }
        result => {
            let arguments = call.arguments.iter().map(|argument| &argument.operand.ty);
            *result == function.result && !function.is_variadic && arguments.eq(parameters)
        }
    }
}

pub fn is_intrinsic(name: &Name) -> bool {
    name.as_str().starts_with("llvm.")
}

pub fn calls_any(instruction: &Instruction, prefixes: &[&str]) -> bool {
    let name = instruction.op.call().and_then(callee).map_or("", Name::as_str);
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

pub fn has_particular_operands(instruction: &Instruction) -> bool {
    calls_any(instruction, &PARTICULAR)
}

fn is_forced_tail(call: &Call) -> bool {
    call.tail.as_deref() == Some("musttail")
}

/// Whether a constant or a parameter can stand for a value of this type.
pub fn is_ordinary(ty: &Type) -> bool {
    !matches!(ty, Type::Void | Type::Label | Type::Metadata | Type::Token | Type::X86Amx)
}

pub fn starts_a_block(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Phi(..) | Op::LandingPad { .. })
}

/// Whether LLVM ties this instruction to others, or to its place.
pub fn is_tied(instruction: &Instruction) -> bool {
    let is_special = |attribute: &Attribute| {
        matches!(attribute.keyword(), "swifterror" | "inalloca" | "preallocated")
    };
    let is_tying = |call: &Call| {
        is_forced_tail(call)
            || matches!(call.result_type(), Type::Token | Type::X86Amx)
            || call.arguments.iter().flat_map(|argument| &argument.attributes).any(is_special)
    };
    instruction.op.call().is_some_and(is_tying)
        || instruction.flags.iter().any(is_special)
        || matches!(
            instruction.op,
            Op::CatchPad { .. }
                | Op::CleanupPad { .. }
                | Op::CatchSwitch { .. }
                | Op::CallBr { .. }
        )
        || calls_any(
            instruction,
            &["llvm.experimental.deoptimize", "llvm.localescape", "llvm.callbr."],
        )
}

/// A rigid function keeps its type and gets no new edges, since its parts are tied together.
pub fn is_rigid(function: &Function) -> bool {
    function.instructions().any(is_tied)
}

pub fn zero(ty: &Type) -> Value {
    match ty {
        Type::Int(_) => Value::Int(0),
        _ if takes_decimals(ty) => Value::Number("0.0".into()),
        Type::Pointer { .. } => Value::Null,
        Type::Token => Value::None,
        Type::Target { .. } | Type::X86Mmx => Value::Undef,
        _ => Value::Zero,
    }
}

pub fn one(ty: &Type) -> Option<Value> {
    match ty {
        Type::Int(_) => Some(Value::Int(1)),
        _ => takes_decimals(ty).then(|| Value::Number("1.0".into())),
    }
}

fn takes_decimals(ty: &Type) -> bool {
    matches!(ty, Type::Float(kind) if kind.width() <= 64)
}

pub fn is_zero(value: &Value) -> bool {
    matches!(value, Value::Int(0) | Value::Null | Value::Zero) || is_written(value, "0.0")
}

pub fn is_one(value: &Value) -> bool {
    *value == Value::Int(1) || is_written(value, "1.0")
}

fn is_written(value: &Value, number: &str) -> bool {
    matches!(value, Value::Number(text) if text.as_str() == number)
}

/// The type of each lane of a vector. Any other type is its own.
pub fn lane_of(ty: &Type) -> &Type {
    if let Type::Vector { element, .. } = ty { element } else { ty }
}

/// A `ret` for a function whose result has the type `ty`.
pub fn plain_return(ty: &Type) -> Instruction {
    Instruction::new(None, Op::Ret((*ty != Type::Void).then(|| Operand::new(ty.clone(), zero(ty)))))
}
