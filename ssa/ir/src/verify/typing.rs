//! Verifies the number and the types of each instruction's operands and results.

use rustc_hash::FxHashSet;

use super::{Checked, Row, Verifier, Violation, is_valid};
use crate::{Conversion, Flags, FloatConversion, Inst, Op, Pattern, Shape, Type, Value};

/// Which of an instruction's two lists a message is about.
#[derive(Clone, Copy)]
enum Side {
    Operands,
    Results,
}

/// Whether `ty` matches `pattern`. `shared` is the type that earlier matches of a pattern such as
/// [`Pattern::Int`] in the instruction have fixed.
#[inline]
fn fits(ty: Type, pattern: Pattern, shared: &mut Option<Type>) -> bool {
    let is_int = ty.is_int() && is_valid(ty);
    let is_suitable = match pattern {
        Pattern::Is(needed) => return ty == needed,
        Pattern::OtherInt => return is_int,
        Pattern::OtherFloat => return ty.is_float(),
        Pattern::OtherAny => return ty != Type::Mem && is_valid(ty),
        Pattern::Int => is_int,
        Pattern::Data => is_int || ty == Type::Ptr,
        Pattern::Float => ty.is_float(),
        Pattern::Any => ty != Type::Mem && is_valid(ty),
    };
    is_suitable && *shared.get_or_insert(ty) == ty
}

impl Verifier<'_> {
    pub(super) fn check_types(&self, row: &Row<'_>) -> Checked {
        let Row { inst, op, mut operands, mut results, .. } = *row;
        if self.is_graph && op.takes_memory() {
            operands = self.take_memory(inst, operands, "operand")?;
            if !op.is_terminator() {
                results = self.take_memory(inst, results, "result")?;
            }
        }
        if !self.function.flags(inst).is_empty() {
            self.check_flags(inst, results)?;
        }
        let Shape::Fixed { operands: operand_patterns, results: result_patterns } = op.shape()
        else {
            self.check_data(inst, operands, results)?;
            return self.check_variadic(inst, operands, results);
        };
        let mut shared = None;
        if !self.fit(results, result_patterns, &mut shared)
            || !self.fit(operands, operand_patterns, &mut shared)
        {
            // The fast test knows nothing of lanes, and does not say what is wrong.
            self.check_data(inst, operands, results)?;
            shared = None;
            self.match_all(inst, Side::Results, results, result_patterns, &mut shared)?;
            self.match_all(inst, Side::Operands, operands, operand_patterns, &mut shared)?;
            self.check_lane_counts(inst, operands, results)?;
        }
        match op {
            Op::Method => self.check_method(inst),
            Op::Convert(_) | Op::FloatConvert(_) => self.check_widths(inst),
            Op::Bitcast | Op::Vector(_) | Op::Reduce(_) => self.check_vector_op(inst),
            Op::Load | Op::Store if let Some(ty @ Type::Vector(..)) = shared => {
                self.check_vector_access(inst, ty)
            }
            _ => Ok(()),
        }
    }

    fn check_flags(&self, inst: Inst, results: &[Value]) -> Checked {
        let operation = self.function.operation(inst);
        let is_float = |&result: &Value| self.function.ty(result).float_kind().is_some();
        let allowed = match operation.op {
            Op::Select if !results.iter().all(is_float) => Flags::NONE,
            op => op.allowed_flags(),
        };
        let rule = match (operation.flags - allowed).words().next() {
            Some(word) => format!("may not have the flag `{word}`"),
            None if operation.is_valid() => return Ok(()),
            None => "needs the flag `bounded` beside its others".to_owned(),
        };
        Err(self.blame(inst, rule))
    }

    #[inline]
    fn fit(&self, values: &[Value], patterns: &[Pattern], shared: &mut Option<Type>) -> bool {
        values.len() == patterns.len()
            && values
                .iter()
                .zip(patterns)
                .all(|(&value, &pattern)| fits(self.function.ty(value), pattern, shared))
    }

    /// Checks that each value has a valid type, which is `mem` only in a Φ or a `sync`.
    fn check_data(&self, inst: Inst, operands: &[Value], results: &[Value]) -> Checked {
        let (function, is_graph) = (self.function, self.is_graph);
        let may_merge_memory = is_graph && matches!(function.op(inst), Op::Phi | Op::Sync);
        for &value in operands.iter().chain(results) {
            let ty = function.ty(value);
            if !is_valid(ty) {
                return Err(
                    self.blame(inst, format!("has a value of type {ty}, which is not a type"))
                );
            }
            if ty == Type::Mem && !may_merge_memory {
                let why = if is_graph { "" } else { ": the function has no mem parameter" };
                let rule = format!("may not have the memory state {} here{why}", self.value(value));
                return Err(self.blame(inst, rule));
            }
        }
        Ok(())
    }

    fn take_memory<'v>(
        &self,
        inst: Inst,
        values: &'v [Value],
        role: &str,
    ) -> Result<&'v [Value], Violation> {
        match values {
            [rest @ .., last] if self.function.ty(*last) == Type::Mem => Ok(rest),
            _ => {
                let rule = format!("needs a memory state as its last {role} in graph form");
                Err(self.blame(inst, rule))
            }
        }
    }

    fn check_variadic(&self, inst: Inst, operands: &[Value], results: &[Value]) -> Checked {
        let function = self.function;
        let op = function.op(inst);
        if op.is_terminator() {
            self.check_count(inst, Side::Results, results.len(), 0)?;
        }
        match (op, operands) {
            (Op::Phi | Op::Sync, _) => {
                self.check_count(inst, Side::Results, results.len(), 1)?;
                let ty = if op == Op::Sync { Type::Mem } else { function.ty(results[0]) };
                if op == Op::Sync && operands.is_empty() {
                    return Err(self.blame(inst, "needs at least one memory state to join"));
                }
                results.iter().chain(operands).try_for_each(|&value| self.expect(inst, value, ty))
            }
            (Op::Return, _) => {
                let types = function.result_types().iter().copied();
                self.expect_all(inst, Side::Operands, operands, types)
            }
            (_, []) => Err(self.blame(inst, "needs at least one operand")),
            (Op::Vector(_), _) => {
                self.check_count(inst, Side::Results, results.len(), 1)?;
                self.check_vector_op(inst)
            }
            (Op::Switch, [selector, cases @ ..]) => self.check_switch(inst, *selector, cases),
            (Op::CallIndirect, [callee, ..]) => self.expect(inst, *callee, Type::Ptr),
            (_, [callee, arguments @ ..]) => {
                let Some(id) = function.as_function(*callee) else {
                    let callee = self.value(*callee);
                    let rule =
                        format!("calls {callee}, which is not a function; use `call.indirect`");
                    return Err(self.blame(inst, rule));
                };
                let callee = &self.module.functions[id];
                if op == Op::CallPure && !callee.is_pure {
                    return Err(self.blame(
                        inst,
                        format!("calls @{}, which is not declared pure", callee.name),
                    ));
                }
                self.expect_all(inst, Side::Operands, arguments, callee.param_types())?;
                self.expect_all(inst, Side::Results, results, callee.result_types().iter().copied())
            }
        }
    }

    fn check_switch(&self, inst: Inst, selector: Value, cases: &[Value]) -> Checked {
        let mut ty = None;
        self.match_all(inst, Side::Operands, &[selector], &[Pattern::Int], &mut ty)?;
        let mut seen = FxHashSet::default();
        for &case in cases {
            self.expect(inst, case, self.function.ty(selector))?;
            let complaint = match self.function.as_int(case) {
                None => "which is not a number",
                Some(_) if !seen.insert(case) => "which it already has",
                Some(_) => continue,
            };
            return Err(self.blame(inst, format!("has the case {}, {complaint}", self.value(case))));
        }
        Ok(())
    }

    fn check_widths(&self, inst: Inst) -> Checked {
        let function = self.function;
        let (from, to) =
            (function.ty(function.operands(inst)[0]), function.ty(function.result(inst)));
        let direction = match function.op(inst) {
            Op::Convert(Conversion::Zext | Conversion::Sext)
            | Op::FloatConvert(FloatConversion::Extend)
                if from.width() >= to.width() =>
            {
                "widen"
            }
            Op::Convert(Conversion::Trunc) | Op::FloatConvert(FloatConversion::Narrow)
                if from.width() <= to.width() =>
            {
                "narrow"
            }
            _ => return Ok(()),
        };
        let name = function.op(inst).name();
        Err(self.blame(inst, format!("converts {from} to {to}, but `{name}` must {direction}")))
    }

    /// Like [`fit`](Verifier::fit), but reports the first mismatch.
    fn match_all(
        &self,
        inst: Inst,
        side: Side,
        values: &[Value],
        patterns: &[Pattern],
        shared: &mut Option<Type>,
    ) -> Checked {
        self.check_count(inst, side, values.len(), patterns.len())?;
        for (&value, &pattern) in values.iter().zip(patterns) {
            let (whole, is_lanewise) =
                (self.function.ty(value), self.function.op(inst).is_lanewise());
            let ty = if is_lanewise { whole.lane() } else { whole };
            if !fits(ty, pattern, shared) {
                return Err(match (pattern, *shared) {
                    (Pattern::Is(needed), _) | (Pattern::Data | Pattern::Any, Some(needed)) => {
                        self.mismatch(inst, value, needed)
                    }
                    (Pattern::Int | Pattern::Float, Some(needed))
                        if fits(ty, pattern, &mut None) =>
                    {
                        self.mismatch(inst, value, needed)
                    }
                    (Pattern::Float | Pattern::OtherFloat, _) => {
                        self.mismatch(inst, value, "a float")
                    }
                    _ => self.mismatch(inst, value, "an integer"),
                });
            }
        }
        Ok(())
    }

    fn expect_all(
        &self,
        inst: Inst,
        side: Side,
        values: &[Value],
        types: impl ExactSizeIterator<Item = Type>,
    ) -> Checked {
        self.check_count(inst, side, values.len(), types.len())?;
        values.iter().zip(types).try_for_each(|(&value, ty)| self.expect(inst, value, ty))
    }

    #[inline]
    pub(super) fn expect(&self, inst: Inst, value: Value, ty: Type) -> Checked {
        if self.function.ty(value) == ty {
            return Ok(());
        }
        Err(self.mismatch(inst, value, ty))
    }

    #[cold]
    pub(super) fn mismatch(
        &self,
        inst: Inst,
        value: Value,
        needed: impl std::fmt::Display,
    ) -> Violation {
        let (name, ty) = (self.value(value), self.function.ty(value));
        let op = self.function.op(inst).name();
        self.blame(inst, format!("has {name} of type {ty} where `{op}` needs {needed}"))
    }

    fn check_count(&self, inst: Inst, side: Side, found: usize, expected: usize) -> Checked {
        if found == expected {
            return Ok(());
        }
        let noun = match (side, self.function.op(inst)) {
            (Side::Results, _) => "result",
            (Side::Operands, Op::Call | Op::CallPure) => "argument",
            (Side::Operands, _) => "operand",
        };
        let plural = if found == 1 { "" } else { "s" };
        Err(self.blame(inst, format!("has {found} {noun}{plural}, but needs {expected}")))
    }
}
