//! Lowers a call, whether of a function of the module, a declared one, an intrinsic or the C library.

use cranelift_entity::EntityRef;
use phizz_ir::{
    Acts, Conduct, Familiarity, Flags, FuncId, Inst, Omission, Op, Symbol, Type, Value,
};
use phizz_llvm::{self as llvm, Name};
use smallvec::smallvec;

use super::attributes::{Allocator, Attributes, Position};
use super::body::{Body, Values};
use super::functions::{Header, passing};
use super::intrinsics::{is_harmless, is_masked, without_types};
use super::library::conduct_of;
use super::{Entity, Scope};
use crate::Parsed;

/// The parts of a call other than its callee.
struct Call<'a, 'c> {
    source: &'a llvm::Call,
    /// The attributes of the call and of its result.
    attributes: &'c Attributes<'a>,
    arguments: Vec<(Values, Attributes<'a>)>,
    results: Vec<Type>,
    conduct: Conduct,
}

#[derive(Default)]
pub(super) struct Called {
    pub(super) values: Values,
    /// Whether the last instruction is a call that may unwind.
    pub(super) may_unwind: bool,
}

fn flattened(arguments: &[(Values, Attributes<'_>)]) -> Vec<Value> {
    arguments.iter().flat_map(|(values, _)| values).copied().collect()
}

/// Vectors and aggregates are lowered to scalars, but are not passed as scalars are. So a call's own
/// types matter, unless they are those of its callee.
fn passes_as_lowered(call: &llvm::Call, callee: Option<&llvm::Function>) -> bool {
    let is_scalar = |ty: &llvm::Type| {
        matches!(ty, llvm::Type::Int(..=128) | llvm::Type::Float(_) | llvm::Type::Pointer { .. })
    };
    let is_plain_result = |ty: &llvm::Type| match ty {
        llvm::Type::Struct { fields, .. } => fields.iter().all(is_scalar),
        ty => *ty == llvm::Type::Void || is_scalar(ty),
    };
    let fits = |given: &llvm::Type,
                expected: Option<&llvm::Type>,
                is_plain: &dyn Fn(&llvm::Type) -> bool| {
        expected == Some(given) || is_plain(given) && expected.is_none_or(is_plain)
    };
    let param = |index: usize| Some(&callee?.parameters.get(index)?.ty);
    let mut arguments = call.arguments.iter().enumerate();
    arguments.all(|(index, argument)| fits(&argument.operand.ty, param(index), &is_scalar))
        && fits(call.result_type(), callee.map(|callee| &callee.result), &is_plain_result)
}

impl<'a> Scope<'a> {
    fn header_named(&self, name: &Name) -> Option<&Header<'a>> {
        match self.entities.get(name)? {
            Entity::Address { symbol: Symbol::Function(id), offset: 0, .. } => self.headers.get(id),
            _ => None,
        }
    }
}

impl<'a, 's> Body<'a, 's> {
    /// Adds what is claimed of the result to `found`, and leaves it to the caller to enforce that.
    pub(super) fn call(
        &mut self,
        source: &'a llvm::Call,
        found: &mut Attributes<'a>,
    ) -> Parsed<Called> {
        let (scope, at) = (self.scope, self.at);
        let name =
            if let llvm::Value::Global(name) = &source.callee.value { Some(name) } else { None };
        // An intrinsic need not be declared. If it is, LLVM replaces the attributes with its own.
        let intrinsic =
            name.and_then(|name| name.as_str().strip_prefix("llvm.")).map(without_types);
        if intrinsic == Some("experimental.noalias.scope.decl") {
            self.declare_scopes(source);
            return Ok(Called::default());
        } else if intrinsic.is_some_and(is_harmless) {
            return Ok(Called::default());
        } else if source.forwards_variadic {
            return Err(at.unsupported("a call that passes on its variable arguments"));
        } else if !source.bundles.is_empty() && intrinsic != Some("assume") {
            return Err(at.unsupported("an operand bundle"));
        }
        let results = self.ty(source.result_type())?.scalar_types();
        scope.add_attributes(&source.leading, Position::Result, found, at)?;
        scope.add_attributes(&source.trailing, Position::Whole, found, at)?;
        found
            .conduct
            .never
            .set(Acts::REACH_UP, matches!(source.tail.as_deref(), Some("tail" | "musttail")));
        // A function with a body enforces its own attributes.
        let declared =
            name.and_then(|name| scope.header_named(name)).filter(|header| header.is_declared);
        if let Some(declared) = declared {
            found.claims.add(&declared.attributes.claims);
            found.noreturn |= declared.attributes.noreturn;
        }
        let arguments = self.arguments(source, declared)?;
        let counted =
            arguments.iter().map(|(values, attributes)| (values.len() as u64, attributes));
        let conduct = scope.conduct(found, counted, at);
        let flags = if intrinsic.is_some() { Flags::NONE } else { found.fast_math };
        let passed = if flags.is_empty() { Vec::new() } else { flattened(&arguments) };
        let call = Call { source, attributes: found, arguments, results, conduct };

        let is_absent =
            name.is_some_and(|name| matches!(scope.entities.get(name), Some(Entity::Absent)));
        let is_external =
            is_absent || declared.is_some_and(|declared| declared.source.is_declaration());
        if let Some(name) = name.filter(|_| is_external || intrinsic.is_some()) {
            if let Some(values) = self.call_known(name, intrinsic, declared, &call)? {
                // A masked access has given its tag to each lane.
                found.type_tag.take_if(|_| intrinsic.is_some_and(is_masked));
                return Ok(Called {
                    values: self.under_fast_math(flags, values, &passed),
                    may_unwind: false,
                });
            } else if declared.is_none() {
                return Err(at
                    .on(format!("@{name}"))
                    .unsupported(format_args!("this call of `@{name}`")));
            }
        }
        let callee = match name {
            Some(name) => {
                scope.address(name, at).and_then(|(symbol, offset)| self.address(symbol, offset))?
            }
            None => self.scalar(&source.callee)?,
        };
        let values = self.call_function(callee, call)?;
        Ok(Called { values: self.under_fast_math(flags, values, &passed), may_unwind: true })
    }

    fn arguments(
        &mut self,
        call: &'a llvm::Call,
        declared: Option<&Header<'a>>,
    ) -> Parsed<Vec<(Values, Attributes<'a>)>> {
        let mut arguments = Vec::with_capacity(call.arguments.len());
        for (index, argument) in call.arguments.iter().enumerate() {
            let mut attributes =
                self.scope.attributes(&argument.attributes, Position::Parameter, self.at)?;
            if let Some((_, param)) = declared.and_then(|declared| declared.params.get(index)) {
                attributes.claims.add(&param.claims);
                attributes.by_value = attributes.by_value.or_else(|| param.by_value.clone());
            }
            let values = self.operand(&argument.operand)?;
            arguments.push((self.enforce(&attributes.claims, values), attributes));
        }
        Ok(arguments)
    }

    /// The prover takes a declared function to be the C library's, which `nobuiltin` denies. Every `operator new` has it.
    fn doubt_the_name(&self, id: Option<FuncId>, header: Option<&Header<'_>>, call: &Call<'a, '_>) {
        let Some(callee) = id.map(|id| &self.module.functions[id]) else { return };
        let (name, notes) = (&callee.name, &callee.notes);
        let attributes = [call.attributes, &self.header.attributes].into_iter();
        if notes.familiarity != Familiarity::None
            && !name.starts_with("_Z")
            && attributes.chain(header.map(|it| &it.attributes)).any(|it| it.is_freestanding)
        {
            self.scope.leave_out(
                self.at,
                Omission::Proof,
                format_args!("`@{name}` under `nobuiltin`"),
            );
        }
    }

    /// A mismatch with the callee's type is undefined only if the call runs, so such a call becomes an
    /// indirect one.
    fn call_function(&mut self, callee: Value, mut call: Call<'a, '_>) -> Parsed<Values> {
        let (scope, id) = (self.scope, self.code.function.as_function(callee));
        let header = id.and_then(|id| scope.headers.get(&id));
        self.check_passing(header, &call);
        self.doubt_the_name(id, header, &call);
        let is_familiar = id
            .is_some_and(|id| self.module.functions[id].notes.familiarity == Familiarity::Results);
        let allocates = |attributes: &Attributes<'_>| attributes.allocator != Allocator::default();
        if !is_familiar
            && (allocates(call.attributes) || call.arguments.iter().any(|(_, it)| allocates(it)))
        {
            scope.leave_out(self.at, Omission::Promise, "what `allockind` and `allocsize` imply");
        }
        if let Some(allowed) = call.attributes.callees.as_ref().filter(|_| scope.is_exact()) {
            self.require_one_of(callee, allowed);
        }
        // A function with a body makes its own copy of each `byval` parameter.
        let defined = header.filter(|header| !header.is_declared);
        for (values, attributes) in
            call.arguments.iter_mut().skip(defined.map_or(0, |header| header.params.len()))
        {
            if let &[argument] = &values[..] {
                *values = smallvec![self.pass_by_value(attributes, argument)?];
            }
        }
        if let Some(header) = defined.filter(|header| header.source.is_variadic)
            && matches!(&call.source.ty, llvm::Type::Function(ty) if ty.is_variadic && ty.parameters.len() == header.params.len())
        {
            let extra = call.arguments.split_off(header.params.len().min(call.arguments.len()));
            if header.reads_extra_arguments {
                self.pass_extra_arguments(&flattened(&extra));
            }
        }

        let arguments = flattened(&call.arguments);
        call.conduct.params.truncate(arguments.len());
        let is_direct = id.is_some_and(|id| {
            let function = &self.module.functions[id];
            function.result_types() == call.results
                && self.have_types(&arguments, function.param_types())
        });
        let (op, first) = (
            if is_direct { Op::Call } else { Op::CallIndirect },
            self.code.function.inst_capacity(),
        );
        let values = self.code.values(op, &call.results, &[&[callee], &arguments[..]].concat());
        self.promise_of_calls(first, &call.conduct);
        Ok(values.into())
    }

    /// Notes a call that may not pass its values as its callee expects them.
    fn check_passing(&self, callee: Option<&Header<'a>>, call: &Call<'a, '_>) {
        let is_variadic = matches!(&call.source.ty, llvm::Type::Function(ty) if ty.is_variadic);
        let fixed = callee.map_or(usize::MAX, |callee| callee.params.len());
        let mut words = passing(
            call.attributes,
            call.arguments.iter().take(fixed).map(|(_, attributes)| attributes),
        );
        let agrees = match callee {
            Some(callee) => {
                is_variadic == callee.source.is_variadic
                    && call.attributes.convention == callee.attributes.convention
                    && words.all(|word| callee.shape().any(|expected| expected == word))
            }
            None => !is_variadic && call.attributes.convention.is_none() && words.next().is_none(),
        };
        if !passes_as_lowered(call.source, callee.map(|callee| callee.source)) {
            let what = "the way in which this call passes a vector or an aggregate";
            self.scope.leave_out(self.at, Omission::Proof, what);
        }
        // An unknown callee may well expect what it is given, so such a run can really happen.
        let is_defined = callee.is_some_and(|callee| !callee.is_declared);
        if !agrees {
            let omission = if is_defined { Omission::Meaning } else { Omission::Instruction };
            self.scope.leave_out(self.at, omission, "the way in which this call passes its values");
        }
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

    /// Lowers a call of an intrinsic, an allocator or the C library. Returns `None` if it is not modelled.
    fn call_known(
        &mut self,
        name: &'a Name,
        intrinsic: Option<&str>,
        declared: Option<&'s Header<'a>>,
        call: &Call<'a, '_>,
    ) -> Parsed<Option<Values>> {
        let (first, arguments) = (self.code.function.inst_capacity(), flattened(&call.arguments));
        let named = |name| move |values| (name, values);
        let known = match intrinsic {
            Some(intrinsic) => {
                let arguments =
                    Vec::from_iter(call.arguments.iter().map(|(values, _)| values.clone()));
                self.intrinsic(intrinsic, call.source, &arguments, call.attributes)?
                    .map(named(intrinsic))
            }
            None => match self.library_call(name.as_str(), &arguments, &call.results)? {
                Some(values) => Some((name.as_str(), values)),
                None => declared
                    .and_then(|declared| self.allocator_call(declared, &arguments, &call.results)),
            },
        };
        let known =
            known.filter(|(_, values)| self.have_types(values, call.results.iter().copied()));
        let Some((model, values)) = known else { return Ok(None) };
        // Whether `tail` is true depends on the arguments, so it is checked when the call runs.
        let tail = Conduct { never: call.conduct.never & Acts::REACH_UP, ..Conduct::default() };
        self.promise_of_calls(first, &tail);
        if !self.scope.is_exact() {
            return Ok(Some(values));
        }
        let truth = conduct_of(model);
        self.hold_to_the_truth(name, &truth, call.attributes, &call.conduct);
        if let Some(declared) = declared {
            self.hold_to_the_truth(name, &truth, &declared.attributes, &declared.conduct);
            let (symbol, _) = self.scope.address(name, self.at)?;
            for construct in &self.module.notes(symbol).unmodelled {
                self.scope.left_out.borrow_mut().leave_out(construct.clone());
            }
            // The C library's function is one that the name may stand for, but no longer the only one.
            if [call.attributes, &declared.attributes, &self.header.attributes]
                .iter()
                .any(|all| all.is_freestanding)
            {
                self.scope.leave_out(
                    self.at,
                    Omission::Instruction,
                    format_args!("`@{name}` under `nobuiltin`"),
                );
            }
        }
        Ok(Some(values))
    }

    /// Notes as unmodelled any attribute that claims more of the function `name` than is always true.
    fn hold_to_the_truth(
        &self,
        name: &Name,
        truth: &Conduct,
        attributes: &Attributes<'a>,
        claimed: &Conduct,
    ) {
        let left_out = |omission: Omission, word: &str| {
            self.scope.leave_out(self.at, omission, format_args!("`{word}` on `@{name}`"));
        };
        let callees = attributes.callees.is_some().then_some("!callees");
        truth
            .lacks(claimed)
            .or(callees)
            .into_iter()
            .for_each(|word| left_out(Omission::Promise, word));
        attributes.convention.iter().for_each(|word| left_out(Omission::Meaning, word));
        let uses_heap = !truth.spares_hidden.is_all();
        if attributes.allocator != Allocator::default() && !uses_heap {
            left_out(Omission::Meaning, "allockind");
        }
    }
}
