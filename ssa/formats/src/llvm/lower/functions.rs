//! Declares each function, and interprets its header and its linkage.

use phizz_ir::{Conduct, Familiarity, Foreign, FuncId, Linkage, Noted, Omission, Op, Symbol, Type};
use phizz_llvm::{self as llvm, Attribute};

use super::attributes::{Allocator, Attributes, Position};
use super::site::Site;
use super::types::{Parts, Ty};
use super::{Entity, Scope, by_value, library, symbol_name};
use crate::{Imported, Parsed};

/// Ends the name of the function that stands for whichever definition of a weak one the linker picks.
const AS_LINKED: &str = ".as.linked";

#[derive(Clone)]
pub(super) struct Header<'a> {
    pub(super) source: &'a llvm::Function,
    pub(super) at: Site<'a>,
    /// Whether its body is unknown.
    pub(super) is_declared: bool,
    /// Whether its body calls `llvm.va_start`.
    pub(super) reads_extra_arguments: bool,
    /// The attributes of the function and of its result.
    pub(super) attributes: Attributes<'a>,
    pub(super) result: Ty,
    pub(super) params: Vec<(Ty, Attributes<'a>)>,
    pub(super) conduct: Conduct,
}

pub(super) fn is_internal(linkage: llvm::Linkage) -> bool {
    matches!(linkage, llvm::Linkage::Internal | llvm::Linkage::Private)
}

/// Records what other modules may rely on in a definition.
pub(super) fn describe_linkage(
    linkage: llvm::Linkage,
    attributes: &Attributes<'_>,
    notes: &mut Noted,
) {
    use llvm::Linkage::{AvailableExternally, External, LinkOnce, LinkOnceOdr};
    let is_special = linkage != External && !is_internal(linkage);
    notes.interface.extend(is_special.then(|| linkage.keyword().to_owned()));
    notes.interface.extend(attributes.interface.iter().chain(&attributes.convention).cloned());
    notes.interface.extend(attributes.is_mergeable.then(|| "unnamed_addr".to_owned()));
    notes.is_discardable = matches!(linkage, AvailableExternally | LinkOnce | LinkOnceOdr);
}

/// Lists the attributes, such as `zeroext`, that decide how the result and the parameters are passed.
pub(super) fn passing<'p>(
    result: &'p Attributes<'p>,
    params: impl Iterator<Item = &'p Attributes<'p>>,
) -> impl Iterator<Item = String> {
    let of_result = result.passing.iter().map(|word| format!("{word} on the result"));
    of_result.chain(params.zip(1..).flat_map(|(param, number)| {
        param.passing.iter().map(move |word| format!("{word} on parameter {number}"))
    }))
}

impl Header<'_> {
    /// The parameter and result types, with each aggregate flattened into its scalars.
    fn signature(&self) -> (Vec<Type>, Vec<Type>) {
        (
            self.params.iter().flat_map(|(ty, _)| ty.scalar_types()).collect(),
            self.result.scalar_types(),
        )
    }

    fn is_allocator(&self) -> bool {
        let all = self.params.iter().map(|(_, attributes)| attributes).chain([&self.attributes]);
        all.into_iter().any(|attributes| attributes.allocator != Allocator::default())
    }

    /// What a caller must know besides the scalars, since values with the same scalars may be passed differently.
    pub(super) fn shape(&self) -> impl Iterator<Item = String> {
        let types = self.params.iter().map(|(ty, _)| ty).chain([&self.result]).enumerate();
        let shapes = types.filter_map(|(index, ty)| match ty.parts {
            Parts::Vector { length, .. } => Some(format!("a vector of {length} lanes at {index}")),
            _ => (ty.scalar_count > 1)
                .then(|| format!("an aggregate of {} bytes at {index}", ty.size)),
        });
        let passing = passing(&self.attributes, self.params.iter().map(|param| &param.1));
        passing.chain(shapes).chain(self.source.is_variadic.then(|| "...".to_owned()))
    }

    fn describe(&self, notes: &mut Noted) {
        describe_linkage(self.source.linkage, &self.attributes, notes);
        notes.interface.extend(self.shape());
        (notes.is_mergeable, notes.alignment) = (self.attributes.is_mergeable, Some(1));
        notes.conduct = self.conduct.clone();
        (notes.denormals, notes.f32_denormals) =
            (self.attributes.denormals, self.attributes.f32_denormals);
    }
}

impl<'a> Scope<'a> {
    /// Whether the linker or the loader may put a different definition in the place of this one.
    pub(super) fn is_replaceable(&self, linkage: llvm::Linkage, leading: &[Attribute]) -> bool {
        let is_local =
            |word: &Attribute| matches!(word.keyword(), "dso_local" | "hidden" | "protected");
        match linkage {
            llvm::Linkage::LinkOnce | llvm::Linkage::Weak | llvm::Linkage::Common => true,
            llvm::Linkage::External => !leading.iter().any(is_local) && self.allows_interposition(),
            _ => false,
        }
    }

    /// Returns the functions whose bodies are to be lowered.
    pub(super) fn declare_functions(&mut self, imported: &mut Imported) -> Parsed<Vec<FuncId>> {
        let (declared, defined): (Vec<_>, Vec<_>) =
            self.source.functions.iter().partition(|function| function.is_declaration());
        let mut bodies = Vec::new();
        for &function in &defined {
            let id =
                self.declare_function(function, symbol_name(&function.name), false, imported)?;
            self.introduce(
                &function.name,
                Entity::of(Symbol::Function(id)),
                self.site(function.place),
            )?;
            bodies.extend(self.headers.contains_key(&id).then_some(id));
        }
        for function in declared {
            let entity = if function.name.as_str().starts_with("llvm.") || !self.is_exact() {
                Entity::Absent
            } else {
                let id =
                    self.declare_function(function, symbol_name(&function.name), true, imported)?;
                Entity::Address {
                    symbol: Symbol::Function(id),
                    offset: 0,
                    caveat: absence(function.linkage),
                }
            };
            self.introduce(&function.name, entity, self.site(function.place))?;
        }
        for function in defined {
            if self.is_exact() && self.is_replaceable(function.linkage, &function.leading) {
                let id = self.declare_function(
                    function,
                    symbol_name(&function.name) + AS_LINKED,
                    true,
                    imported,
                )?;
                self.entities.insert(&function.name, Entity::of(Symbol::Function(id)));
            }
        }
        Ok(bodies)
    }

    fn declare_function(
        &mut self,
        source: &'a llvm::Function,
        name: String,
        is_declared: bool,
        imported: &mut Imported,
    ) -> Parsed<FuncId> {
        let (id, at) = (imported.module.functions.next_key(), self.site(source.place));
        let symbol = Symbol::Function(id);
        let header = imported.tolerate(symbol, self.header(source, is_declared))?;
        let (params, results) = header.as_ref().map(Header::signature).unwrap_or_default();
        imported.declare(&name, &params, &results);
        let function = &mut imported.module.functions[id];
        let is_exported = !is_declared && !is_internal(source.linkage);
        function.linkage = if is_exported { Linkage::Exported } else { Linkage::Internal };
        if self.is_exact() {
            let is_allocator = header.as_ref().is_some_and(Header::is_allocator);
            let familiarity = library::familiarity(&name);
            if is_declared {
                function.notes.is_declared = true;
                function.notes.heap_op = library::heap_op(&name, &params, &results);
                function.notes.familiarity =
                    if is_allocator { Familiarity::Results } else { familiarity };
            } else {
                // This stays only if the body turns out to be unsupported.
                function.append(
                    function.cfg().entry(),
                    Op::Foreign(Foreign::Unsupported),
                    &[],
                    &[],
                );
                if is_allocator {
                    self.leave_out(at, Omission::Promise, "what `allockind` and `allocsize` imply");
                } else if is_exported && library::is_built_in(&name) {
                    let what = format_args!("what the C library's name `@{name}` implies");
                    self.leave_out(at, Omission::Promise, what);
                }
            }
            header.iter().for_each(|header| header.describe(&mut function.notes));
        }
        self.file_notes(&mut imported.module, symbol, at);
        self.headers.extend(header.map(|header| (id, header)));
        Ok(id)
    }

    fn header(&self, source: &'a llvm::Function, is_declared: bool) -> Parsed<Header<'a>> {
        let at = self.site(source.place);
        if source.is_variadic && !self.is_exact() {
            return Err(at.on("...").unsupported("a variable number of arguments"));
        }
        let mut attributes = self.attributes(&source.leading, Position::Result, at)?;
        let result = self.types.of_value(&source.result, at)?;
        let params = source.parameters.iter().map(|param| {
            let mut attributes = self.attributes(&param.attributes, Position::Parameter, at)?;
            if attributes.by_value.is_some() && !is_declared {
                attributes.copy_spared = by_value::spared(source, &param.name);
            }
            Ok((self.types.of_value(&param.ty, at)?, attributes))
        });
        let params: Vec<(Ty, Attributes<'a>)> = params.collect::<Parsed<_>>()?;
        self.add_attributes(&source.trailing, Position::Whole, &mut attributes, at)?;
        self.add_attachments(&source.attachments, &mut attributes, at)?;
        let counted = params.iter().map(|(ty, attributes)| (ty.scalar_count, attributes));
        let conduct = self.conduct(&attributes, counted, at);
        let starts_list = |call: &llvm::Call| matches!(&call.callee.value, llvm::Value::Global(name) if name.as_str().starts_with("llvm.va_start"));
        let mut calls = source.instructions().filter_map(|instruction| instruction.op.call());
        let reads_extra_arguments = source.is_variadic && calls.any(starts_list);
        Ok(Header {
            source,
            at,
            is_declared,
            reads_extra_arguments,
            attributes,
            result,
            params,
            conduct,
        })
    }
}

/// The caveat of a declared symbol that may not exist. A run in which it does exist can really happen.
pub(super) fn absence(linkage: llvm::Linkage) -> Option<(Omission, &'static str)> {
    (linkage == llvm::Linkage::ExternWeak).then_some((Omission::Instruction, "may be null"))
}
