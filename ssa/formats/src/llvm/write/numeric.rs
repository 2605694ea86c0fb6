//! Writes the instructions on floats and vectors.

use phizz_ir::{Flags, FloatConversion, FloatOp, Inst, Op, Value, VectorOp};

use super::function::{FunctionWriter, flag_words};
use super::spelling::suffix;
use crate::llvm::{FLOAT_INTRINSICS, reduction_name};
use crate::names::commas;

impl FunctionWriter<'_, '_> {
    pub(super) fn find_literals(&mut self) {
        let function = self.function;
        for inst in
            function.insts().filter(|&inst| function.op(inst) == Op::Vector(VectorOp::Build))
        {
            if function.operands(inst).iter().all(|&lane| function.is_constant(lane)) {
                self.literals[function.result(inst)] =
                    Some(format!("<{}>", self.list(function.operands(inst))));
            }
        }
    }

    /// Calls the intrinsic `name`, which is overloaded on the types of `named`, with the flags of `inst`.
    fn overloaded(
        &mut self,
        inst: Inst,
        name: &str,
        named: &[Value],
        arguments: &[String],
    ) -> String {
        let function = self.function;
        let name = named.iter().fold(format!("llvm.{name}"), |name, &value| {
            format!("{name}.{}", suffix(function.ty(value)))
        });
        let call = self.call_outside(&self.types_of(function.results(inst)), &name, arguments, "");
        call.replacen("call", &format!("call{}", flag_words(function.flags(inst))), 1)
    }

    pub(super) fn float(&mut self, inst: Inst) -> String {
        use FloatConversion::{ToSigned, ToUnsigned};
        let function = self.function;
        let (op, operands, result) =
            (function.op(inst), function.operands(inst), function.result(inst));
        let (name, flags) = (op.name(), flag_words(function.flags(inst)));
        let typed = Vec::from_iter(operands.iter().map(|&operand| self.typed(operand)));
        let (a, b) = (&typed[0], operands[operands.len() - 1]);
        match op {
            Op::Float(op)
                if let Some((name, _)) =
                    FLOAT_INTRINSICS.iter().find(|&&(_, known)| known == op) =>
            {
                self.overloaded(inst, name, &[result], &typed)
            }
            Op::Float(FloatOp::Neg) => format!("fneg{flags} {a}"),
            Op::FloatCompare(_) => {
                format!("fcmp{flags} {} {a}, {}", &name["fcmp.".len()..], self.value(b))
            }
            Op::FloatClass => {
                let classes = format!("i32 {}", function.as_int(b).expect("it has been legalized"));
                self.overloaded(inst, "is.fpclass", &operands[..1], &[a.clone(), classes])
            }
            Op::FloatConvert(ToSigned | ToUnsigned)
                if !function.flags(inst).contains(Flags::BOUNDED) =>
            {
                self.overloaded(inst, &format!("{name}.sat"), &[result, b], &typed)
            }
            Op::FloatConvert(_) => format!("{name}{flags} {a} to {}", self.types_of(&[result])),
            _ => format!("{name}{flags} {a}, {}", self.value(b)),
        }
    }

    pub(super) fn vector(&mut self, inst: Inst) -> String {
        let function = self.function;
        let (operands, result) = (function.operands(inst), function.result(inst));
        let (ty, count) = (self.types_of(&[result]), function.ty(result).lane_count());
        match function.op(inst) {
            Op::Reduce(reduction) => {
                let typed = Vec::from_iter(operands.iter().map(|&operand| self.typed(operand)));
                let name = format!("vector.reduce.{}", reduction_name(reduction));
                self.overloaded(inst, &name, &operands[operands.len() - 1..], &typed)
            }
            Op::Vector(VectorOp::Extract) => format!("extractelement {}", self.list(operands)),
            Op::Vector(VectorOp::Insert) => format!("insertelement {}", self.list(operands)),
            Op::Vector(VectorOp::Shuffle) => {
                let mask = self.list(&operands[2..]);
                format!("shufflevector {}, <{count} x i32> <{mask}>", self.list(&operands[..2]))
            }
            Op::Vector(VectorOp::Splat) => {
                let first = self.temporary(&format!(
                    "insertelement {ty} poison, {}, i32 0",
                    self.typed(operands[0])
                ));
                format!("shufflevector {ty} {first}, {ty} poison, <{count} x i32> zeroinitializer")
            }
            Op::Vector(VectorOp::Build) => self.build(&ty, operands),
            _ => format!("bitcast {} to {ty}", self.typed(operands[0])),
        }
    }

    /// Starts from a constant with the constant lanes, and inserts the others.
    fn build(&mut self, ty: &str, lanes: &[Value]) -> String {
        let function = self.function;
        let placeholder = format!("{} poison", self.types_of(&lanes[..1]));
        let start = |&lane: &Value| {
            if function.is_constant(lane) { self.typed(lane) } else { placeholder.clone() }
        };
        let (mut vector, mut pending) =
            (format!("<{}>", commas(lanes.iter().map(start))), None::<String>);
        for (index, &lane) in
            lanes.iter().enumerate().filter(|&(_, &lane)| !function.is_constant(lane))
        {
            vector = pending.map_or(vector, |text| self.temporary(&text));
            pending =
                Some(format!("insertelement {ty} {vector}, {}, i32 {index}", self.typed(lane)));
        }
        pending.expect("a vector of constants is a literal")
    }
}
