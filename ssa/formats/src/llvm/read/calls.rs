//! Calls: of the module's own functions, of intrinsics, and of the C library.

use phizz_ir::{Op, Type, Value};

use super::attributes::Attributes;
use super::body::{Body, Values};
use super::tokens::Kind;
use crate::Parsed;

/// Intrinsics that change nothing that phizz observes.
const IGNORED: [&str; 7] = [
    "llvm.stackrestore",
    "llvm.dbg.",
    "llvm.lifetime.",
    "llvm.experimental.noalias.scope.decl",
    "llvm.donothing",
    "llvm.sideeffect",
    "llvm.fake.use",
];

impl Body<'_, '_> {
    pub(super) fn call(&mut self) -> Parsed<(Values, Attributes)> {
        let (attributes, result) =
            (self.scope.attributes(&mut self.at)?, self.scope.types.read_value_type(&mut self.at)?);
        if self.at.keyword() == "(" {
            self.at.skip()?;
        }
        let (start, token) = (self.at, self.at.peek());
        // An intrinsic need not be declared.
        let symbol = self.scope.symbols.get(token.text);
        let is_outside = token.kind == Kind::Global
            && symbol.map_or(token.text.starts_with("llvm."), Option::is_none);
        if !is_outside {
            let (callee, arguments) =
                (self.operand(&self.scope.types.pointer())?[0], self.arguments()?);
            return Ok((self.call_within(callee, &arguments, &result.scalar_types()), attributes));
        }

        self.at.next();
        if IGNORED.iter().any(|prefix| token.text.starts_with(prefix)) {
            return self.at.skip().map(|()| Default::default());
        }
        let (arguments, results) = (self.arguments()?, result.scalar_types());
        let values = match token.text.strip_prefix("llvm.") {
            Some(name) => self.intrinsic(name, &arguments, &results),
            None => self.library_call(token.text, &arguments, start)?,
        };
        let values = values.filter(|values| self.check_types(values, results, start).is_ok());
        Ok((
            values
                .ok_or_else(|| start.unsupported(format_args!("this call of `@{}`", token.text)))?,
            attributes,
        ))
    }

    fn arguments(&mut self) -> Parsed<Vec<Value>> {
        self.at.expect("(")?;
        let (mut arguments, mut is_first) = (Vec::new(), true);
        while !self.at.eat(")") {
            if !std::mem::take(&mut is_first) {
                self.at.expect(",")?;
            }
            let (start, ty) = (self.at, self.scope.types.read_value_type(&mut self.at)?);
            if ty.is_wide {
                // This refuses it as unsupported.
                ty.as_scalar(start)?;
            }
            let attributes = self.scope.attributes(&mut self.at)?;
            let values = self.operand(&ty)?;
            arguments.extend(self.enforce(&attributes, values));
        }
        Ok(arguments)
    }

    /// LLVM lets a call disagree with its callee's type, and that is undefined only if it runs.
    fn call_within(&mut self, callee: Value, arguments: &[Value], results: &[Type]) -> Values {
        let is_direct = self.code.function.as_function(callee).is_some_and(|id| {
            let function = &self.module.functions[id];
            function.result_types() == results
                && function
                    .param_types()
                    .eq(arguments.iter().map(|&argument| self.code.ty(argument)))
        });
        let op = if is_direct { Op::Call } else { Op::CallIndirect };
        self.code.values(op, results, &[&[callee], arguments].concat()).into()
    }
}
