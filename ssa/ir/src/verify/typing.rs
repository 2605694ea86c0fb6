//! Verifies the number and the types of each instruction's operands and results.

use rustc_hash::FxHashSet;

use super::{Checked, Row, Verifier, Violation, is_valid};
use crate::{Conversion, Inst, Op, Pattern, Shape, Type, Value};

/// Which of an instruction's two lists a message is about.
#[derive(Clone, Copy)]
enum Side {
    Operands,
    Results,
}

/// Whether `ty` matches `pattern`. `shared` is the type that earlier matches of [`Pattern::Int`] and
/// [`Pattern::Data`] in the instruction have fixed.
#[inline]
fn fits(ty: Type, pattern: Pattern, shared: &mut Option<Type>) -> bool {
    let is_int = ty.is_int() && is_valid(ty);
    match pattern {
        Pattern::Is(needed) => ty == needed,
        Pattern::OtherInt => is_int,
        Pattern::Int => is_int && *shared.get_or_insert(ty) == ty,
        Pattern::Data => (is_int || ty == Type::Ptr) && *shared.get_or_insert(ty) == ty,
    }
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
        let Shape::Fixed { operands: operand_patterns, results: result_patterns } = op.shape()
        else {
            self.check_data(inst, operands, results)?;
            return self.check_variadic(inst, operands, results);
        };
        let mut shared = None;
        if !self.fit(results, result_patterns, &mut shared)
            || !self.fit(operands, operand_patterns, &mut shared)
        {
            // The fast test failed, so repeat it the slow way to find out what to report.
            self.check_data(inst, operands, results)?;
            shared = None;
            self.match_all(inst, Side::Results, results, result_patterns, &mut shared)?;
            return self.match_all(inst, Side::Operands, operands, operand_patterns, &mut shared);
        }
        match op {
            Op::Method => self.check_method(inst),
            Op::Convert(_) | Op::Promised(_) => self.check_widths(inst),
            _ => Ok(()),
        }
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
        let Op::Convert(conversion) = function.op(inst).plain() else { return Ok(()) };
        let (from, to) =
            (function.ty(function.operands(inst)[0]), function.ty(function.result(inst)));
        let direction = match conversion {
            Conversion::Zext | Conversion::Sext if from.width() >= to.width() => "widen",
            Conversion::Trunc if from.width() <= to.width() => "narrow",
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
            let ty = self.function.ty(value);
            if !fits(ty, pattern, shared) {
                return Err(match (pattern, *shared) {
                    (Pattern::Is(needed), _) | (Pattern::Data, Some(needed)) => {
                        self.mismatch(inst, value, needed)
                    }
                    (Pattern::Int, Some(needed)) if ty.is_int() => {
                        self.mismatch(inst, value, needed)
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
    fn expect(&self, inst: Inst, value: Value, ty: Type) -> Checked {
        if self.function.ty(value) == ty {
            return Ok(());
        }
        Err(self.mismatch(inst, value, ty))
    }

    #[cold]
    fn mismatch(&self, inst: Inst, value: Value, needed: impl std::fmt::Display) -> Violation {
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
