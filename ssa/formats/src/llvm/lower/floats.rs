//! Lowers comparisons of floats, fast-math flags on what is not arithmetic, and the mathematical functions.

use phizz_ir::{
    Acts, Binary, Familiarity, Flags, FloatClasses, FloatCond, FloatConversion, FloatOp, Function,
    Op, Symbol, Type, Value,
};

use super::body::{Body, Values};
use super::library::conduct_of;
use crate::Parsed;
use crate::llvm::FLOAT_INTRINSICS;

/// The intrinsics whose results LLVM does not pin down, or works out with the host's own library.
const APPROXIMATED: [&str; 27] = [
    "acos", "asin", "atan", "atan2", "cos", "cosh", "exp", "exp10", "exp2", "frexp", "ldexp",
    "llrint", "llround", "log", "log10", "log2", "lrint", "lround", "modf", "pow", "powi", "sin",
    "sincos", "sincospi", "sinh", "tan", "tanh",
];

impl Body<'_, '_> {
    pub(super) fn compare_floats(
        &mut self,
        predicate: &str,
        flags: Flags,
        operands: [Value; 2],
    ) -> Parsed<Value> {
        let ty = self.code.ty(operands[0]).with_lane(Type::I1);
        if let Some(op) = Op::from_name(&format!("fcmp.{predicate}")) {
            return self.flagged(op, flags, ty, &operands);
        }
        // Even a comparison that is always true is poison if an operand is.
        let is_ordered = self.flagged(Op::FloatCompare(FloatCond::Ord), flags, ty, &operands)?;
        match predicate {
            "true" => Ok(self.code.binary_with(Binary::Or, is_ordered, 1)),
            "false" => Ok(self.code.binary_with(Binary::And, is_ordered, 0)),
            _ => Err(self.at.on(predicate).error("expected a comparison such as `olt`")),
        }
    }

    /// Applies the flags of a Φ or a call to its `results`. A call's promises cover its `arguments` too.
    pub(super) fn under_fast_math(
        &mut self,
        flags: Flags,
        results: Values,
        arguments: &[Value],
    ) -> Values {
        let flags = (flags & Flags::FAST_MATH) - Flags::REWRITES;
        if flags.is_empty() {
            return results;
        }
        let mut forbidden = FloatClasses::empty();
        forbidden.set(FloatClasses::NAN, flags.contains(Flags::NNAN));
        forbidden.set(FloatClasses::INFINITY, flags.contains(Flags::NINF));
        let apply = |mut value: Value| {
            let (ty, yes) = (self.code.ty(value), self.code.int(Type::I1, 1));
            for &argument in arguments.iter().filter(|_| !forbidden.is_empty()) {
                if self.code.ty(argument).is_float() {
                    let is_broken = self.is_in_classes(argument, forbidden);
                    value = self.code.poison_if(is_broken, value);
                }
            }
            match ty.float_kind() {
                Some(_) => self.code.value(Op::Select.with(flags), ty, &[yes, value, value]),
                None => value,
            }
        };
        results.into_iter().map(apply).collect()
    }

    pub(super) fn is_in_classes(&mut self, value: Value, classes: FloatClasses) -> Value {
        let ty = self.code.ty(value);
        let classes = self.code.int(ty.with_lane(Type::I16), classes.bits().into());
        self.code.value(Op::FloatClass, ty.with_lane(Type::I1), &[value, classes])
    }

    /// Lowers one lane of an intrinsic on floats, whose results have `types`.
    pub(super) fn float_intrinsic(
        &mut self,
        name: &str,
        flags: Flags,
        arguments: &[Value],
        types: &[Type],
    ) -> Option<Values> {
        let op = match (name, arguments) {
            _ if let Some(&(_, op)) =
                FLOAT_INTRINSICS.iter().find(|&&(known, _)| known == name) =>
            {
                Op::Float(op).with(flags)
            }
            ("fptosi.sat", _) => Op::FloatConvert(FloatConversion::ToSigned).into(),
            ("fptoui.sat", _) => Op::FloatConvert(FloatConversion::ToUnsigned).into(),
            ("is.fpclass", &[value, classes]) => {
                let classes =
                    FloatClasses::from_bits_truncate(self.code.function.as_int(classes)? as u16);
                return Some([self.is_in_classes(value, classes)][..].into());
            }
            _ if APPROXIMATED.contains(&name) && self.scope.is_exact() => {
                let results = self.call_approximated(name, arguments, types);
                return Some(self.under_fast_math(flags, results, arguments));
            }
            _ => return None,
        };
        Some([self.code.value(op, types[0], arguments)][..].into())
    }

    /// Calls a function of the world that has no effect, and that passes know more of than phizz does.
    fn call_approximated(&mut self, name: &str, arguments: &[Value], results: &[Type]) -> Values {
        let params = Vec::from_iter(arguments.iter().map(|&argument| self.code.ty(argument)));
        let name = params
            .iter()
            .chain(results)
            .fold(format!("llvm.{name}"), |name, ty| format!("{name}.{ty}"));
        let id = self.helper(&name, || {
            let mut function = Function::new(&name, &params, results);
            function.terminate(function.cfg().entry(), Op::Unreachable, &[], &[]);
            let notes = &mut *function.notes;
            (notes.is_declared, notes.familiarity) = (true, Familiarity::Results);
            notes.conduct = conduct_of(&name);
            notes.conduct.never |= Acts::GO_WRONG;
            function
        });
        let callee = self.code.address_of(Symbol::Function(id));
        self.code.values(Op::Call, results, &[&[callee], arguments].concat()).into()
    }

    /// Lowers a function of `math.h` that is exact and never sets `errno`.
    pub(super) fn math_function(
        &mut self,
        name: &str,
        arguments: &[Value],
        result: Type,
    ) -> Option<Value> {
        let stem = match result {
            Type::F64 => name,
            Type::F32 => name.strip_suffix('f')?,
            _ => name.strip_suffix('l').filter(|_| result.is_float())?,
        };
        let (op, arity) = match stem {
            "fmin" => (FloatOp::MinNum, 2),
            "fmax" => (FloatOp::MaxNum, 2),
            "copysign" => (FloatOp::Copysign, 2),
            "fabs" | "floor" | "ceil" | "trunc" | "round" | "roundeven" | "rint" | "nearbyint" => {
                (FLOAT_INTRINSICS.iter().find(|&&(known, _)| known == stem)?.1, 1)
            }
            // These may set `errno`, which only a program that is just run can do without.
            "sqrt" if !self.scope.is_exact() => (FloatOp::Sqrt, 1),
            "fmod" if !self.scope.is_exact() => (FloatOp::Rem, 2),
            "fma" if !self.scope.is_exact() => (FloatOp::Fma, 3),
            _ => return None,
        };
        self.have_types(arguments, vec![result; arity]).then(|| self.code.float_op(op, arguments))
    }
}
