//! Reads function headers and global definitions.

use phizz_ir::{Conduct, Global, GlobalId, Linkage, Noted, Omission, ParamConduct, Type};

use super::attributes::{Attributes, Place};
use super::tokens::{Cursor, Kind, Token};
use super::types::Ty;
use super::{Scope, constants, object_size};
use crate::Parsed;

/// A global larger than this is aligned on this many bytes, unless it states an alignment.
const LARGE_GLOBAL: u64 = 16;

pub(super) struct Header<'a> {
    /// The attributes of the function and of its result.
    pub(super) attributes: Attributes<'a>,
    pub(super) result: Ty,
    pub(super) params: Vec<(Ty, Attributes<'a>, Option<Token<'a>>)>,
    /// The position just after the opening brace.
    pub(super) body: Cursor<'a>,
}

/// The part of a global's definition that comes before its contents.
pub(super) struct GlobalHeader<'a> {
    attributes: Attributes<'a>,
    ty: Ty,
    contents: Cursor<'a>,
}

impl Attributes<'_> {
    pub(super) fn linkage(&self) -> Linkage {
        if self.is_internal { Linkage::Internal } else { Linkage::Exported }
    }

    /// Collects the promises of a function or a call. `params` pairs each parameter's number of scalars
    /// with its attributes.
    pub(super) fn conduct_with<'p>(
        &self,
        params: impl Iterator<Item = (u64, &'p Attributes<'p>)>,
    ) -> Conduct {
        let of_scalars = |(count, attributes): (u64, &Attributes<'_>)| {
            let param = ParamConduct { is_known: attributes.noundef, ..attributes.param.clone() };
            std::iter::repeat_n(param, count as usize)
        };
        let mut params: Vec<ParamConduct> = params.flat_map(of_scalars).collect();
        while params.pop_if(|param| *param == ParamConduct::default()).is_some() {}
        Conduct { params, ..self.conduct.clone() }
    }

    fn describe(&self, notes: &mut Noted) {
        notes.interface.extend(self.interface.iter().chain(&self.convention).cloned());
        notes.interface.extend(self.is_mergeable.then(|| "unnamed_addr".to_owned()));
        notes.is_discardable = self.is_discardable;
    }
}

impl Header<'_> {
    /// The parameter and result types, with each aggregate flattened into its scalars.
    pub(super) fn signature(&self) -> (Vec<Type>, Vec<Type>) {
        (
            self.params.iter().flat_map(|(ty, ..)| ty.scalar_types()).collect(),
            self.result.scalar_types(),
        )
    }

    pub(super) fn conduct(&self) -> Conduct {
        let params = self.params.iter().map(|(ty, attributes, _)| (ty.scalar_count, attributes));
        self.attributes.conduct_with(params)
    }

    pub(super) fn describe(&self, notes: &mut Noted) {
        self.attributes.describe(notes);
        notes.interface.extend(passing(&self.attributes, self.params.iter().map(|param| &param.1)));
        // Two aggregates with the same scalars may be passed differently, so record their sizes too.
        let shapes = self.params.iter().map(|(ty, ..)| ty).chain([&self.result]);
        let aggregates = shapes.enumerate().filter(|(_, ty)| ty.scalar_count > 1);
        notes.interface.extend(
            aggregates.map(|(index, ty)| format!("an aggregate of {} bytes at {index}", ty.size)),
        );
        (notes.is_mergeable, notes.alignment) = (self.attributes.is_mergeable, Some(1));
        notes.conduct = self.conduct();
    }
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

impl<'a> Scope<'a> {
    /// Reads the header that follows `define`.
    pub(super) fn header(&self, at: Cursor<'a>) -> Parsed<Header<'a>> {
        let mut header = self.prototype(at, false)?;
        while !header.body.eat("{") {
            self.trailer(&mut header.body, &mut header.attributes)?;
        }
        self.refuse_allocator(&header.attributes);
        header.params.iter().for_each(|(_, attributes, _)| self.refuse_allocator(attributes));
        Ok(header)
    }

    /// Reads the header that follows `declare`.
    pub(super) fn declaration(&self, mut at: Cursor<'a>) -> Parsed<Header<'a>> {
        while at.peek().kind == Kind::Metadata {
            self.attachment(&mut at, &mut Attributes::default())?;
        }
        let mut header = self.prototype(at, true)?;
        self.trailers(&mut header.body, &mut header.attributes).map(|()| header)
    }

    pub(super) fn refuse_allocator(&self, attributes: &Attributes<'a>) {
        if let Some(at) = attributes.allocator {
            self.leave_out(
                at,
                Omission::Meaning,
                format_args!("the attribute `{}`", at.peek().text),
            );
        }
    }

    fn prototype(&self, mut at: Cursor<'a>, may_vary: bool) -> Parsed<Header<'a>> {
        let attributes = self.attributes(&mut at, Place::Result)?;
        let result = self.types.read_value_type(&mut at)?;
        at.take(Kind::Global, "the function's name")?;
        at.expect("(")?;
        let params = at.list(")", |at| match at.keyword() {
            "..." if may_vary => at.skip().map(|()| None),
            "..." => Err(at.unsupported("a variable number of arguments")),
            _ => {
                let (ty, attributes) =
                    (self.types.read_value_type(at)?, self.attributes(at, Place::Parameter)?);
                Ok(Some((ty, attributes, (at.peek().kind == Kind::Local).then(|| at.next()))))
            }
        })?;
        Ok(Header { attributes, result, params: params.into_iter().flatten().collect(), body: at })
    }

    pub(super) fn global_header(
        &mut self,
        id: GlobalId,
        global: &mut Global,
        mut at: Cursor<'a>,
    ) -> Parsed<GlobalHeader<'a>> {
        let is_declared = at.keyword() == "external" && self.is_exact();
        if let (word @ ("external" | "extern_weak"), false) = (at.keyword(), is_declared) {
            global.linkage = Linkage::Internal;
            return Err(at.unsupported(format_args!("a global that is `{word}`")));
        }
        let attributes = self.attributes(&mut at, Place::Result)?;
        global.linkage = if is_declared { Linkage::Internal } else { attributes.linkage() };
        if is_declared {
            global.notes.is_declared = true;
        }
        match at.keyword() {
            "constant" => drop(self.read_only.insert(id)),
            "global" => {}
            word @ ("alias" | "ifunc") => return Err(at.unsupported(format_args!("an `{word}`"))),
            _ => return Err(at.expected("`global` or `constant`")),
        }
        at.next();
        let (start, ty) = (at, self.types.read(&mut at)?);
        self.sizes[id] = object_size(&ty, 1, start)?.into();
        self.replaceable.extend(attributes.is_replaceable.then_some(phizz_ir::Symbol::Global(id)));
        Ok(GlobalHeader { attributes, ty, contents: at })
    }

    pub(super) fn global(
        &self,
        id: GlobalId,
        global: &mut Global,
        header: GlobalHeader<'a>,
    ) -> Parsed<()> {
        let GlobalHeader { mut attributes, ty, contents } = header;
        let (mut at, mut poisoned) = (contents, Vec::new());
        let value = if global.notes.is_declared {
            constants::Const::Undef
        } else {
            self.constant(&ty, &mut at)?
        };
        constants::lay_out(&value, &ty, 0, &mut global.data, &mut poisoned)
            .ok_or_else(|| contents.unsupported("part of an address, in a global,"))?;
        self.trailers(&mut at, &mut attributes)?;
        if self.is_exact() {
            let (notes, is_constant) = (&mut *global.notes, self.read_only.contains(&id));
            let least = if ty.size > LARGE_GLOBAL { LARGE_GLOBAL } else { 1 };
            let preferred = self.types.preferred_alignment(&ty).max(least);
            attributes.describe(notes);
            notes.interface.extend(is_constant.then(|| "constant".to_owned()));
            notes.alignment = Some(attributes.alignment.unwrap_or(preferred));
            notes.is_mergeable = attributes.is_mergeable && is_constant;
            (notes.is_constant, notes.poisoned) = (is_constant, poisoned);
        }
        Ok(())
    }
}
