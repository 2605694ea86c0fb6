//! Parses attributes, linkage and similar keywords.
//!
//! Each word is either modelled, known to be harmless, or noted as unmodelled. A word that this file does
//! not know is unmodelled, so an attribute from a later LLVM cannot cause a wrong verdict.

use phizz_ir::{Access, Acts, Conduct, Escapes, Omission, ParamConduct, Symbol};

use super::constants::{self, Const};
use super::tokens::{Cursor, Kind};
use super::types::{Ty, is_type_keyword};
use super::{Scope, instructions};
use crate::Parsed;

/// Attributes that only guide an optimizer or a back end, and change nothing that a caller sees.
const HINTS: &[&str] = &[
    "alwaysinline",
    "ccc",
    "cold",
    "comdat",
    "convergent",
    "default",
    "disable_sanitizer_instrumentation",
    "dso_local",
    "dso_preemptable",
    "external",
    "hot",
    "immarg",
    "inlinehint",
    "local_unnamed_addr",
    "minsize",
    "nocf_check",
    "noduplicate",
    "noimplicitfloat",
    "noinline",
    "nomerge",
    "nonlazybind",
    "nooutline",
    "noprofile",
    "noredzone",
    "optdebug",
    "optforfuzzing",
    "optnone",
    "optsize",
    "skipprofile",
    "ssp",
    "sspreq",
    "sspstrong",
    "uwtable",
    "vscale_range",
];

/// String attributes that are harmless. Floats are unsupported, so attributes about them are included.
const STRING_HINTS: &[&str] = &[
    "approx-func-fp-math",
    "correctly-rounded-divide-sqrt-fp-math",
    "denormal-fp-math",
    "disable-tail-calls",
    "frame-pointer",
    "less-precise-fpmad",
    "min-legal-vector-width",
    "no-frame-pointer-elim",
    "no-frame-pointer-elim-non-leaf",
    "no-infs-fp-math",
    "no-jump-tables",
    "no-nans-fp-math",
    "no-signed-zeros-fp-math",
    "no-trapping-math",
    "prefer-vector-width",
    "probe-stack",
    "stack-protector-buffer-size",
    "target-cpu",
    "target-features",
    "tune-cpu",
    "unsafe-fp-math",
    "use-soft-float",
];

/// Unmodelled attributes that can only make a program less defined.
const PROMISES: &[&str] = &["nocreateundeforpoison"];

/// Attributes on which a call and its callee must agree, as they must on the calling convention.
const PASSING: &[&str] = &["inreg", "nest", "noext", "signext", "zeroext"];

/// Attributes that other modules rely on, so that an edit may not change them on an export.
const INTERFACE: &[&str] =
    &["dllexport", "hidden", "partition", "protected", "section", "thread_local", "weak_odr"];

/// The largest alignment that the interpreter can give an object.
const MAX_ALIGNMENT: u64 = 1 << 28;

/// What a list of attributes applies to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// A result. The keywords that start a definition are read as this too.
    Result,
    Parameter,
    /// A function, a call, or any other instruction.
    Whole,
}

#[derive(Clone, Default)]
pub(super) struct Attributes<'a> {
    pub(super) is_internal: bool,
    pub(super) is_discardable: bool,
    /// The linker may put another definition in its place.
    pub(super) is_replaceable: bool,
    pub(super) is_mergeable: bool,
    pub(super) convention: Option<String>,
    pub(super) passing: Vec<&'a str>,
    pub(super) interface: Vec<String>,

    /// The callee gets a copy of what the argument points to.
    pub(super) by_value: Option<Ty>,
    pub(super) noundef: bool,
    pub(super) nonnull: bool,
    /// The value is poison unless it is in one of these. Each is half open, and may wrap.
    pub(super) ranges: Vec<(u128, u128)>,
    /// The alignment of the memory that the value points to.
    pub(super) pointee_alignment: Option<u64>,
    pub(super) dereferenceable: u64,
    pub(super) dereferenceable_or_null: Option<(u64, Cursor<'a>)>,
    pub(super) param: ParamConduct,

    /// The alignment of the object or the access itself.
    pub(super) alignment: Option<u64>,
    pub(super) noreturn: bool,
    pub(super) conduct: Conduct,
    /// The position of an attribute such as `allocsize`, which is harmless only on the C library's
    /// allocator.
    pub(super) allocator: Option<Cursor<'a>>,
    pub(super) bundles: Option<Cursor<'a>>,
    /// The only functions that the call may reach.
    pub(super) callees: Option<Vec<Symbol>>,
    pub(super) is_finite_loop: bool,
}

impl<'a> Scope<'a> {
    /// Reads attributes up to the next type, value or punctuation.
    pub(super) fn attributes(&self, at: &mut Cursor<'a>, place: Place) -> Parsed<Attributes<'a>> {
        let mut found = Attributes::default();
        loop {
            let word = at.keyword();
            let is_attribute = at.peek().kind == Kind::Word
                && word.starts_with(|c: char| c.is_ascii_lowercase())
                && !is_type_keyword(word)
                && !constants::starts_constant(word)
                && !matches!(word, "global" | "constant" | "alias" | "ifunc");
            if !is_attribute && at.peek().kind != Kind::String {
                return Ok(found);
            }
            self.attribute(at, place, &mut found)?;
        }
    }

    /// Reads what follows an instruction's operands, a global's contents or a declaration's parameters.
    pub(super) fn trailers(&self, at: &mut Cursor<'a>, found: &mut Attributes<'a>) -> Parsed<()> {
        loop {
            let (token, word) = (at.peek(), at.keyword());
            let is_next_instruction = matches!(token.kind, Kind::Local | Kind::Label)
                || word == "}"
                || instructions::is_opcode(word);
            if word != "," && (token.starts_line || is_next_instruction) {
                return Ok(());
            }
            at.eat(",");
            self.trailer(at, found)?;
        }
    }

    pub(super) fn trailer(&self, at: &mut Cursor<'a>, found: &mut Attributes<'a>) -> Parsed<()> {
        let token = at.peek();
        match token.kind {
            Kind::Metadata => self.attachment(at, found),
            Kind::Other => {
                // LLVM treats an undefined attribute group as empty.
                let group = self.attribute_groups.get(at.next().text).copied();
                let Some(mut group) = group else { return Ok(()) };
                while !group.eat("}") {
                    self.attribute(&mut group, Place::Whole, found)?;
                }
                Ok(())
            }
            Kind::Punctuation if token.text == "[" => {
                found.bundles = Some(*at);
                at.skip()
            }
            Kind::String => self.attribute(at, Place::Whole, found),
            Kind::Word if token.text.starts_with(|c: char| c.is_ascii_lowercase()) => {
                self.attribute(at, Place::Whole, found)
            }
            _ => Err(at.expected("the end of the instruction")),
        }
    }

    fn attribute(
        &self,
        at: &mut Cursor<'a>,
        place: Place,
        found: &mut Attributes<'a>,
    ) -> Parsed<()> {
        let (start, token) = (*at, at.peek());
        at.skip()?;
        let is_read = token.kind == Kind::Word
            && (self.value_attribute(token.text, at, place, found)?
                || conduct_attribute(token.text, at, place, found)?);
        if is_read {
            return Ok(());
        }
        let takes_word = matches!(token.text, "cc" | "section" | "partition" | "gc" | "code_model");
        let argument = if at.keyword() == "(" || at.eat("=") || takes_word {
            at.take_group()?
        } else {
            String::new()
        };
        let left_out = |omission: Omission| {
            self.leave_out(start, omission, format_args!("the attribute `{}`", token.text))
        };
        match (token.kind, token.text) {
            (Kind::String, word) if STRING_HINTS.contains(&word) => {}
            (Kind::String, "alloc-family") => found.allocator = Some(start),
            (Kind::String, _) => left_out(Omission::Meaning),
            (_, word) if HINTS.contains(&word) => {}
            (_, word) if PROMISES.contains(&word) => left_out(Omission::Promise),
            (_, word) if PASSING.contains(&word) => found.passing.push(word),
            (_, word) if INTERFACE.contains(&word) => {
                found.interface.push(format!("{word}{argument}"))
            }
            (_, word) if word.ends_with("cc") => {
                found.convention = Some(format!("{word}{argument}"))
            }
            (_, "allockind" | "allocsize" | "allocptr") => found.allocator = Some(start),
            (_, "internal" | "private") => found.is_internal = true,
            (_, "unnamed_addr") => found.is_mergeable = true,
            (
                _,
                word @ ("linkonce_odr" | "available_externally" | "linkonce" | "weak" | "common"),
            ) => {
                found.interface.push(word.to_owned());
                found.is_discardable = !matches!(word, "weak" | "common");
                found.is_replaceable = matches!(word, "linkonce" | "weak" | "common");
            }
            (
                _,
                word @ ("personality" | "prefix" | "prologue" | "addrspace" | "appending"
                | "extern_weak"),
            ) => {
                return Err(start.unsupported(format_args!("`{word}`")));
            }
            _ => left_out(Omission::Meaning),
        }
        Ok(())
    }

    /// Records `word`, which has been consumed, if it describes a value. Returns whether it does.
    fn value_attribute(
        &self,
        word: &str,
        at: &mut Cursor<'a>,
        place: Place,
        found: &mut Attributes<'a>,
    ) -> Parsed<bool> {
        let start = *at;
        match word {
            "noundef" => found.noundef = true,
            "nonnull" => found.nonnull = true,
            "align" if place == Place::Whole => {
                found.alignment = Some(alignment(at)?);
                if found.alignment > Some(MAX_ALIGNMENT) {
                    self.leave_out(start, Omission::Meaning, "an alignment of over 2^28");
                }
            }
            "align" => found.pointee_alignment = Some(alignment(at)?),
            "dereferenceable" => found.dereferenceable = number(at)?,
            "dereferenceable_or_null" => found.dereferenceable_or_null = Some((number(at)?, start)),
            "byval" => {
                self.leave_out(start, Omission::Meaning, "the attribute `byval`");
                at.expect("(")?;
                found.by_value = at.list(")", |at| self.types.read(at))?.pop();
            }
            "range" => {
                let ty = at.expect("(").and_then(|()| self.types.read(at))?;
                found.ranges = pairs(&at.list(")", |at| self.constant(&ty, at))?);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// Records `word`, which has been consumed, if it describes what a call does. Otherwise this returns
/// false and leaves `at` unchanged.
fn conduct_attribute(
    word: &str,
    at: &mut Cursor<'_>,
    place: Place,
    found: &mut Attributes<'_>,
) -> Parsed<bool> {
    let (conduct, param) = (&mut found.conduct, &mut found.param);
    let spared = match word {
        "readnone" => Access::all(),
        "readonly" => Access::WRITE,
        "writeonly" => Access::READ,
        _ => Access::empty(),
    };
    match (place, word) {
        (Place::Parameter, _) if !spared.is_empty() => param.spares |= spared,
        (Place::Parameter, "nocapture") => param.withholds = Escapes::all(),
        (Place::Parameter, "nofree") => param.is_never_freed = true,
        (Place::Parameter, "noalias") => param.is_exclusive = true,
        (Place::Parameter, "writable") => param.is_writable = true,
        (Place::Parameter, "dead_on_return") => param.dies_on_return = true,
        (Place::Parameter, "dead_on_unwind") => param.dies_on_unwind = true,
        (Place::Whole, "speculatable") => conduct.never |= Acts::GO_WRONG,
        (Place::Parameter, "returned") => param.is_returned = true,
        (Place::Parameter, "captures") => {
            let Some(escapes) = attempt(at, captures) else { return Ok(false) };
            param.withholds = escapes.complement();
        }
        (Place::Parameter, "initializes") => {
            at.expect("(")?;
            param.initializes = at.list(")", |at| {
                let start = at.expect("(").and_then(|()| offset(at))?;
                let end = at.expect(",").and_then(|()| offset(at))?;
                at.expect(")").map(|()| start..end)
            })?;
        }
        (Place::Result, "noalias") => conduct.never |= Acts::SHARE_RESULT,
        (Place::Whole, _) if !spared.is_empty() => spare(conduct, [spared; 3]),
        (Place::Whole, "argmemonly") => {
            spare(conduct, [Access::empty(), Access::all(), Access::all()])
        }
        (Place::Whole, "inaccessiblememonly") => {
            spare(conduct, [Access::all(), Access::empty(), Access::all()])
        }
        (Place::Whole, "inaccessiblemem_or_argmemonly") => conduct.spares_other = Access::all(),
        (Place::Whole, "memory") => {
            let Some(allowed) = attempt(at, memory) else { return Ok(false) };
            spare(conduct, allowed.map(Access::complement));
        }
        (Place::Whole, "noreturn") => found.noreturn = true,
        (Place::Whole, "nounwind") => conduct.never |= Acts::UNWIND,
        (Place::Whole, "nosync") => conduct.never |= Acts::SYNCHRONIZE,
        (Place::Whole, "nofree") => conduct.never |= Acts::FREE,
        (Place::Whole, "norecurse" | "nocallback") => conduct.never |= Acts::RECURSE,
        (Place::Whole, "mustprogress") => conduct.never |= Acts::SPIN,
        (Place::Whole, "willreturn") => conduct.never |= Acts::STAY,
        _ => return Ok(false),
    }
    Ok(true)
}

/// Runs `read`, and advances `at` only if it succeeds.
fn attempt<T>(at: &mut Cursor<'_>, read: fn(&mut Cursor<'_>) -> Option<T>) -> Option<T> {
    let mut ahead = *at;
    read(&mut ahead).inspect(|_| *at = ahead)
}

fn spare(conduct: &mut Conduct, [arguments, hidden, other]: [Access; 3]) {
    conduct.spares_arguments |= arguments;
    conduct.spares_hidden |= hidden;
    conduct.spares_other |= other;
}

/// Reads `memory(…)`, and returns the accesses that it allows to arguments, hidden state and other memory.
fn memory(at: &mut Cursor<'_>) -> Option<[Access; 3]> {
    let mut allowed = [Access::empty(); 3];
    at.eat("(").then_some(())?;
    while !at.eat(")") {
        let location = (at.peek().kind == Kind::Label).then(|| at.next().text);
        let access = match at.next().text {
            "none" => Access::empty(),
            "read" => Access::READ,
            "write" => Access::WRITE,
            "readwrite" => Access::all(),
            _ => return None,
        };
        match location {
            None => allowed = [access; 3],
            Some("argmem") => allowed[0] = access,
            Some("inaccessiblemem") => allowed[1] = access,
            // No supported construct can access these locations.
            Some("errnomem" | "target_mem0" | "target_mem1") => {}
            Some(_) => return None,
        }
        at.eat(",");
    }
    Some(allowed)
}

/// Reads `captures(…)`, and returns the escapes that it allows. Items after `ret:` apply only to the result.
fn captures(at: &mut Cursor<'_>) -> Option<Escapes> {
    let (mut allowed, mut is_of_result) = (Escapes::empty(), false);
    at.eat("(").then_some(())?;
    while !at.eat(")") {
        let token = at.next();
        match token.text {
            "ret" if token.kind == Kind::Label => is_of_result = true,
            "provenance" if is_of_result => allowed |= Escapes::RESULT,
            "provenance" => allowed |= Escapes::RESULT | Escapes::ELSEWHERE,
            "address" if !is_of_result => allowed |= Escapes::BITS,
            // These allow only part of an escape above, and are treated as allowing none.
            "none" | "address" | "address_is_null" | "read_provenance" | "," => {}
            _ => return None,
        }
    }
    Some(allowed)
}

/// Reads a number written as `4`, `(4)` or `=4`.
fn number(at: &mut Cursor<'_>) -> Parsed<u64> {
    let is_bracketed = !at.eat("=") && at.eat("(");
    let number = at.count()?;
    if is_bracketed {
        at.expect(")")?;
    }
    Ok(number)
}

fn alignment(at: &mut Cursor<'_>) -> Parsed<u64> {
    let (start, bytes) = (*at, number(at)?);
    bytes
        .is_power_of_two()
        .then_some(bytes)
        .ok_or_else(|| start.error("an alignment is a power of two"))
}

fn offset(at: &mut Cursor<'_>) -> Parsed<i64> {
    let offset = at.keyword().parse().map_err(|_| at.expected("an offset"))?;
    at.next();
    Ok(offset)
}

pub(super) fn pairs(bounds: &[Const]) -> Vec<(u128, u128)> {
    let pair = |pair: &[Const]| {
        if let &[Const::Int(low), Const::Int(high)] = pair { Some((low, high)) } else { None }
    };
    bounds.chunks(2).filter_map(pair).collect()
}
