//! Reads calls of the module's own functions, of intrinsics and of the C library.

use cranelift_entity::EntityRef;
use phizz_ir::{Acts, Conduct, Inst, Omission, Op, Type, Value};

use super::attributes::{Attributes, Place};
use super::body::{Body, Values};
use super::definitions::passing;
use super::library_conduct::conduct_of;
use super::tokens::{Cursor, Kind};
use crate::Parsed;

/// Intrinsics that change nothing that a caller sees. Their arguments may be metadata.
const HARMLESS: [&str; 4] = ["dbg.", "experimental.noalias.scope.decl", "donothing", "fake.use"];

/// The parts of a call other than its callee.
struct Call<'a> {
    /// Where the callee is named.
    at: Cursor<'a>,
    /// The attributes of the call and of its result.
    attributes: Attributes<'a>,
    arguments: Vec<(Values, Attributes<'a>)>,
    results: Vec<Type>,
}

impl Call<'_> {
    fn values(&self) -> Vec<Value> {
        self.arguments.iter().flat_map(|(values, _)| values).copied().collect()
    }

    fn conduct(&self) -> Conduct {
        let arguments =
            self.arguments.iter().map(|(values, attributes)| (values.len() as u64, attributes));
        self.attributes.conduct_with(arguments)
    }
}

impl<'a> Body<'a, '_> {
    pub(super) fn call(&mut self, is_tail: bool) -> Parsed<(Values, Attributes<'a>)> {
        let mut attributes = self.scope.attributes(&mut self.at, Place::Result)?;
        attributes.conduct.never.set(Acts::REACH_UP, is_tail);
        let results = self.scope.types.read_value_type(&mut self.at)?.scalar_types();
        let may_vary = self.at.keyword() == "(" && self.at.take_group()?.contains("...");
        let (at, token) = (self.at, self.at.peek());
        // An intrinsic need not be declared.
        let symbol = self.scope.symbols.get(token.text).filter(|_| token.kind == Kind::Global);
        let intrinsic = token.text.strip_prefix("llvm.").filter(|_| token.kind == Kind::Global);
        let callee = match symbol {
            Some(Some(_)) => {
                self.at.next();
                Some(self.code.address_of(self.scope.symbol(at)?))
            }
            _ if symbol.is_some() || intrinsic.is_some() => self.at.skip().map(|()| None)?,
            _ => Some(self.operand(&self.scope.types.pointer())?[0]),
        };
        if intrinsic.is_some_and(|name| HARMLESS.iter().any(|prefix| name.starts_with(prefix))) {
            return self.at.skip().map(|()| Default::default());
        }
        let arguments = self.arguments()?;
        self.scope.trailers(&mut self.at, &mut attributes)?;
        let mut call = Call { at, attributes, arguments, results };

        let values = match callee {
            Some(callee) => self.call_within(callee, &call, may_vary),
            None => self.call_outside(intrinsic, &mut call)?,
        };
        if let Some(bundles) = call.attributes.bundles {
            let omission =
                if intrinsic == Some("assume") { Omission::Promise } else { Omission::Meaning };
            self.scope.leave_out(bundles, omission, "an operand bundle");
        }
        if call.attributes.noreturn && self.exit.is_none() {
            self.never_gets_here();
        }
        Ok((values, call.attributes))
    }

    fn arguments(&mut self) -> Parsed<Vec<(Values, Attributes<'a>)>> {
        self.at.expect("(")?;
        let mut arguments = Vec::new();
        while !self.at.eat(")") {
            if !arguments.is_empty() {
                self.at.expect(",")?;
            }
            let (start, ty) = (self.at, self.scope.types.read_value_type(&mut self.at)?);
            if ty.is_wide {
                // This returns the "unsupported" error for a wide integer.
                ty.as_scalar(start)?;
            }
            let attributes = self.scope.attributes(&mut self.at, Place::Parameter)?;
            let values = self.operand(&ty)?;
            arguments.push((self.enforce(&attributes, values), attributes));
        }
        Ok(arguments)
    }

    /// Translates a call within the module. A mismatch with the callee's type is undefined only if the
    /// call runs, so such a call becomes an indirect one.
    fn call_within(&mut self, callee: Value, call: &Call<'a>, may_vary: bool) -> Values {
        let (arguments, id) = (call.values(), self.code.function.as_function(callee));
        let is_direct = id.is_some_and(|id| {
            let function = &self.module.functions[id];
            function.result_types() == call.results
                && function
                    .param_types()
                    .eq(arguments.iter().map(|&argument| self.code.ty(argument)))
        });
        let expected = id.map(|id| &self.module.functions[id].notes.interface);
        let agrees = !may_vary
            && call.attributes.convention.as_ref()
                == id.and_then(|id| self.scope.conventions.get(&id))
            && passing(&call.attributes, call.arguments.iter().map(|(_, attributes)| attributes))
                .all(|word| expected.is_some_and(|expected| expected.contains(&word)));
        if !agrees {
            self.scope.leave_out(
                call.at,
                Omission::Meaning,
                "the way in which this call passes its values",
            );
        }
        self.scope.refuse_allocator(&call.attributes);
        if let Some(allowed) = call.attributes.callees.as_ref().filter(|_| self.scope.is_exact()) {
            self.require_one_of(callee, allowed);
        }

        let (op, first) = (
            if is_direct { Op::Call } else { Op::CallIndirect },
            self.code.function.inst_capacity(),
        );
        let values = self.code.values(op, &call.results, &[&[callee], &arguments[..]].concat());
        self.promise_of_calls(first, &call.conduct());
        values.into()
    }

    /// Attaches `conduct` to each call that was emitted since the instruction numbered `first`.
    fn promise_of_calls(&mut self, first: usize, conduct: &Conduct) {
        let function = &mut self.code.function;
        for inst in (first..function.inst_capacity()).map(Inst::new) {
            if self.scope.is_exact()
                && function.op(inst).is_call()
                && *conduct != Conduct::default()
            {
                function.notes.calls.insert(inst, conduct.clone());
            }
        }
    }

    /// Translates a call of an intrinsic or of the C library. An intrinsic's declaration is ignored,
    /// because LLVM replaces its attributes with its own.
    fn call_outside(&mut self, intrinsic: Option<&str>, call: &mut Call<'a>) -> Parsed<Values> {
        let (at, first) = (call.at, self.code.function.inst_capacity());
        let name = intrinsic.map_or_else(|| at.peek().text.to_owned(), without_types);
        let declared = self
            .scope
            .declarations
            .get(&*name)
            .filter(|_| intrinsic.is_none() && self.scope.is_exact());
        let declared = declared.map(|&start| self.scope.declaration(start)).transpose()?;
        let params = declared.iter().flat_map(|declared| &declared.params);
        for ((values, _), (_, attributes, _)) in call.arguments.iter_mut().zip(params) {
            *values = self.enforce(attributes, std::mem::take(values));
        }

        let values = match intrinsic {
            Some(_) => self.intrinsic(&name, &call.values(), &call.results, at),
            None => self.library_call(&name, &call.values(), at)?,
        };
        if let (None, Some(declared), Some(&symbol)) =
            (&values, &declared, self.scope.externals.get(at.peek().text))
        {
            let callee = self.code.address_of(symbol);
            let values = self.call_within(callee, call, false);
            if declared.attributes.noreturn {
                call.attributes.noreturn = true;
            }
            return Ok(self.enforce(&declared.attributes, values));
        }
        let mut values = values
            .filter(|values| self.check_types(values, call.results.iter().copied(), at).is_ok())
            .ok_or_else(|| at.unsupported(format_args!("this call of `@{}`", at.peek().text)))?;
        // Whether `tail` is true depends on the arguments, so it is checked when the call runs.
        let tail =
            Conduct { never: call.attributes.conduct.never & Acts::REACH_UP, ..Conduct::default() };
        self.promise_of_calls(first, &tail);

        self.hold_to_the_truth(&name, &call.attributes, &call.conduct(), at);
        if let Some(declared) = declared {
            self.hold_to_the_truth(&name, &declared.attributes, &declared.conduct(), at);
            call.attributes.noreturn |= declared.attributes.noreturn;
            values = self.enforce(&declared.attributes, values);
        }
        Ok(values)
    }

    /// Notes as unmodelled any attribute that claims more of the external function `name` than is always
    /// true.
    fn hold_to_the_truth(
        &self,
        name: &str,
        attributes: &Attributes<'a>,
        claimed: &Conduct,
        at: Cursor<'a>,
    ) {
        if let Some(word) = conduct_of(name).lacks(claimed) {
            self.scope.leave_out(
                at,
                Omission::Promise,
                format_args!("`{word}` on `@{}`", at.peek().text),
            );
        }
        if attributes.callees.is_some() {
            self.scope.leave_out(at, Omission::Promise, format_args!("`!callees` on `@{name}`"));
        }
        if let Some(convention) = &attributes.convention {
            self.scope.leave_out(
                at,
                Omission::Meaning,
                format_args!("`{convention}` on `@{name}`"),
            );
        }
        if !matches!(name, "malloc" | "calloc" | "free") {
            self.scope.refuse_allocator(attributes);
        }
    }
}

/// Strips the type suffixes from an intrinsic's name, so that `abs.i8` becomes `abs`.
fn without_types(intrinsic: &str) -> String {
    let is_type = |part: &str| {
        part.starts_with(['i', 'p']) && part[1..].starts_with(|c: char| c.is_ascii_digit())
    };
    intrinsic.split('.').take_while(|part| !is_type(part)).collect::<Vec<_>>().join(".")
}
