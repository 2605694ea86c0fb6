//! Interprets attributes and the keywords of a definition.
//!
//! Each word is either modelled, known to be harmless, or noted as unmodelled. A word that this file does
//! not know is unmodelled, so an attribute from a later LLVM cannot cause a wrong verdict.

use std::ops::Range;

use phizz_ir::{
    Access, Conduct, Denormals, Flags, FloatClasses, Flush, Omission, ParamConduct, ScopeTag,
    Symbol, TypeTag,
};
use phizz_llvm::{Argument, Attribute, Text};

use super::Scope;
use super::arithmetic::flags_of;
use super::site::Site;
use super::types::Ty;
use crate::Parsed;

/// Attributes that only guide an optimizer or a back end, and change nothing that a caller sees.
const HINTS: &[&str] = &[
    "alignstack",
    "alwaysinline",
    "builtin",
    "ccc",
    "code_model",
    "cold",
    "comdat",
    "convergent",
    "default",
    "disable_sanitizer_instrumentation",
    "dllimport",
    "dso_local",
    "dso_preemptable",
    "fn_ret_thunk_extern",
    "hot",
    "immarg",
    "inlinehint",
    "jumptable",
    "local_unnamed_addr",
    "minsize",
    "no_sanitize_address",
    "no_sanitize_hwaddress",
    "nocf_check",
    "nodivergencesource",
    "noduplicate",
    "noimplicitfloat",
    "noinline",
    "nomerge",
    "nonlazybind",
    "nooutline",
    "noprofile",
    "noredzone",
    "nosanitize_bounds",
    "nosanitize_coverage",
    "optdebug",
    "optforfuzzing",
    "optnone",
    "optsize",
    "personality",
    "safestack",
    "shadowcallstack",
    "skipprofile",
    "speculative_load_hardening",
    "ssp",
    "sspreq",
    "sspstrong",
    "strictfp",
    "uwtable",
    "vscale_range",
];

/// String attributes that are harmless.
const STRING_HINTS: &[&str] = &[
    "alloc-variant-zeroed",
    "branch-target-enforcement",
    "correctly-rounded-divide-sqrt-fp-math",
    "disable-tail-calls",
    "frame-pointer",
    "less-precise-fpmad",
    "min-legal-vector-width",
    "modular-format",
    "no-frame-pointer-elim",
    "no-frame-pointer-elim-non-leaf",
    "no-jump-tables",
    "no-trapping-math",
    "prefer-vector-width",
    "probe-stack",
    "sign-return-address",
    "sign-return-address-key",
    "stack-protector-buffer-size",
    "stackrealign",
    "target-abi",
    "target-cpu",
    "target-features",
    "tune-cpu",
    "use-soft-float",
    "warn-stack-size",
];

/// Unmodelled attributes that can only make a program less defined.
const PROMISES: &[&str] = &["nocreateundeforpoison"];

/// String attributes that, when true, give every instruction of a function a fast-math flag.
const FAST_MATH: &[&str] = &[
    "approx-func-fp-math",
    "no-infs-fp-math",
    "no-nans-fp-math",
    "no-signed-zeros-fp-math",
    "unsafe-fp-math",
];

/// Attributes on which a call and its callee must agree, as they must on the calling convention.
const PASSING: &[&str] = &["byval", "inreg", "nest", "noext", "signext", "sret", "zeroext"];

/// Attributes that other modules rely on, so that an edit may not change them on an export.
const INTERFACE: &[&str] =
    &["dllexport", "hidden", "partition", "protected", "section", "thread_local"];

/// The largest alignment that the interpreter can give an object.
const MAX_ALIGNMENT: u64 = 1 << 28;

/// What a list of attributes applies to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Position {
    /// A result. The keywords that start a definition are read as this too.
    Result,
    Parameter,
    /// A function, a global, a call, or any other instruction.
    Whole,
}

/// What attributes and metadata say of a value.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Claims {
    pub(super) noundef: bool,
    pub(super) nonnull: bool,
    /// A float is poison if it is in one of these.
    pub(super) excluded: FloatClasses,
    /// The value is poison unless it is in some range of each list. A range is half open, and may wrap.
    pub(super) ranges: Vec<Vec<(u128, u128)>>,
    /// The alignment of the memory that the value points to.
    pub(super) alignment: Option<u64>,
    pub(super) dereferenceable: u64,
    pub(super) dereferenceable_or_null: u64,
}

/// What `allockind`, `allocsize`, `allocalign` and `allocptr` say.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Allocator {
    /// The words of `allockind`.
    pub(super) kind: Vec<String>,
    /// The parameters whose product is the size.
    pub(super) size: Vec<usize>,
    pub(super) is_alignment: bool,
    pub(super) is_pointer: bool,
}

#[derive(Clone, Default)]
pub(super) struct Attributes<'a> {
    pub(super) is_mergeable: bool,
    pub(super) convention: Option<String>,
    pub(super) passing: Vec<&'a str>,
    pub(super) interface: Vec<String>,

    pub(super) claims: Claims,
    /// The callee gets a copy of what the argument points to.
    pub(super) by_value: Option<Ty>,
    /// The accesses that the function evidently never makes to that copy.
    pub(super) copy_spared: Access,
    pub(super) param: ParamConduct,

    /// The alignment of the object itself.
    pub(super) alignment: Option<u64>,
    pub(super) noreturn: bool,
    pub(super) conduct: Conduct,
    pub(super) allocator: Allocator,
    /// A pass may not assume that a name means the C library's function.
    pub(super) is_freestanding: bool,
    /// The only functions that the call may reach.
    pub(super) callees: Option<Vec<Symbol>>,
    pub(super) fast_math: Flags,
    pub(super) denormals: Denormals,
    pub(super) f32_denormals: Option<Denormals>,
    pub(super) is_finite_loop: bool,
    pub(super) type_tag: Option<TypeTag>,
    pub(super) scopes: ScopeTag,
    /// The tag of each field that a `memcpy` moves, by offset.
    pub(super) field_tags: Vec<(Range<u64>, TypeTag)>,
}

impl Claims {
    pub(super) fn add(&mut self, other: &Claims) {
        self.noundef |= other.noundef;
        self.nonnull |= other.nonnull;
        self.excluded |= other.excluded;
        let new = Vec::from_iter(other.ranges.iter().filter(|list| !self.ranges.contains(list)));
        self.ranges.extend(new.into_iter().cloned());
        self.alignment = self.alignment.max(other.alignment);
        self.dereferenceable = self.dereferenceable.max(other.dereferenceable);
        self.dereferenceable_or_null =
            self.dereferenceable_or_null.max(other.dereferenceable_or_null);
    }
}

impl<'a> Scope<'a> {
    pub(super) fn attributes(
        &self,
        list: &'a [Attribute],
        position: Position,
        at: Site<'_>,
    ) -> Parsed<Attributes<'a>> {
        let mut found = Attributes::default();
        self.add_attributes(list, position, &mut found, at).map(|()| found)
    }

    pub(super) fn add_attributes(
        &self,
        list: &'a [Attribute],
        position: Position,
        found: &mut Attributes<'a>,
        at: Site<'_>,
    ) -> Parsed<()> {
        for attribute in self.source.expand(list) {
            match attribute {
                Attribute::String(key, value) => {
                    self.string_attribute(key, value.as_deref().unwrap_or_default(), found, at)
                }
                _ if self.value_attribute(attribute, position, found, at)? => {}
                _ if self.conduct_attribute(attribute, position, found, at) => {}
                _ => self.other_attribute(attribute, found, at)?,
            }
        }
        Ok(())
    }

    fn leave_out_attribute(&self, name: &str, omission: Omission, at: Site<'_>) {
        self.leave_out(at, omission, format_args!("the attribute `{name}`"));
    }

    fn string_attribute(&self, key: &Text, value: &str, found: &mut Attributes<'a>, at: Site<'_>) {
        match key.as_str() {
            key if STRING_HINTS.contains(&key) => {}
            key if FAST_MATH.contains(&key) && value == "false" => {}
            key if FAST_MATH.contains(&key) => self.leave_out_attribute(key, Omission::Promise, at),
            "denormal-fp-math" if let Some(modes) = denormals(value) => found.denormals = modes,
            "denormal-fp-math-f32" if let Some(modes) = denormals(value) => {
                found.f32_denormals = Some(modes)
            }
            key if key.starts_with("no-builtin") => found.is_freestanding = true,
            // It says which functions belong together, and `allockind` says what each does.
            "alloc-family" => {}
            key => self.leave_out_attribute(key, Omission::Meaning, at),
        }
    }

    fn other_attribute(
        &self,
        attribute: &'a Attribute,
        found: &mut Attributes<'a>,
        at: Site<'_>,
    ) -> Parsed<()> {
        let items = attribute.items();
        match attribute.keyword() {
            word if HINTS.contains(&word) => {}
            word if let Some(flags) = flags_of(word) => found.fast_math |= flags & Flags::FAST_MATH,
            word if PROMISES.contains(&word) => {
                self.leave_out_attribute(word, Omission::Promise, at)
            }
            word if PASSING.contains(&word) => found.passing.push(word),
            word if INTERFACE.contains(&word) => found.interface.push(attribute.to_string()),
            word if word.ends_with("cc") => found.convention = Some(attribute.to_string()),
            "allockind" => {
                let words = items.iter().flat_map(|item| item.trim_matches('"').split(','));
                found.allocator.kind = words.map(str::to_owned).collect();
            }
            "allocsize" => {
                found.allocator.size = items.iter().flat_map(|item| item.parse()).collect()
            }
            "allocalign" => found.allocator.is_alignment = true,
            "allocptr" => found.allocator.is_pointer = true,
            "nobuiltin" => found.is_freestanding = true,
            "unnamed_addr" => found.is_mergeable = true,
            // A run in which the function returns once is one that can really happen.
            word @ "returns_twice" => self.leave_out_attribute(word, Omission::Instruction, at),
            "addrspace" if attribute.number() == Some(0) => {}
            word @ ("prefix" | "prologue" | "addrspace") => return Err(at.unsupported_word(word)),
            word => self.leave_out_attribute(word, Omission::Meaning, at),
        }
        Ok(())
    }

    /// Records `attribute` if it describes a value, and returns whether it does.
    fn value_attribute(
        &self,
        attribute: &'a Attribute,
        position: Position,
        found: &mut Attributes<'a>,
        at: Site<'_>,
    ) -> Parsed<bool> {
        let Attribute::Keyword(word, argument) = attribute else { return Ok(false) };
        let claims = &mut found.claims;
        match (word.as_str(), argument, attribute.number()) {
            ("noundef", Argument::None, _) => claims.noundef = true,
            ("nonnull", Argument::None, _) => claims.nonnull = true,
            ("align", _, Some(bytes)) if position == Position::Whole => {
                found.alignment = Some(self.object_alignment(bytes, at)?)
            }
            ("align", _, Some(bytes)) => claims.alignment = Some(alignment(bytes, at)?),
            ("dereferenceable", _, Some(bytes)) => {
                claims.dereferenceable = claims.dereferenceable.max(bytes)
            }
            ("dereferenceable_or_null", _, Some(bytes)) => claims.dereferenceable_or_null = bytes,
            ("byval" | "sret", Argument::Type(ty), _) => {
                let ty = self.types.of(ty, at)?;
                claims.dereferenceable = claims.dereferenceable.max(ty.size);
                // LLVM takes the alignment of a returned struct from its type, if none is stated.
                claims.alignment =
                    claims.alignment.or((word.as_str() == "sret").then_some(ty.align));
                found.by_value = (word.as_str() == "byval").then_some(ty);
                found.passing.push(word);
            }
            ("nofpclass", ..) => match float_classes(attribute.items()) {
                Some(classes) => claims.excluded |= classes,
                None => self.leave_out_attribute(word, Omission::Promise, at),
            },
            ("range", ..) => match range(attribute.items()) {
                Some(range) => claims.ranges.push(vec![range]),
                None => self.leave_out_attribute(word, Omission::Promise, at),
            },
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub(super) fn object_alignment(&self, bytes: u64, at: Site<'_>) -> Parsed<u64> {
        if bytes > MAX_ALIGNMENT {
            self.leave_out(at, Omission::Meaning, "an alignment of over 2^28");
        }
        alignment(bytes, at)
    }
}

pub(super) fn alignment(bytes: u64, at: Site<'_>) -> Parsed<u64> {
    let wrong = || at.on(bytes).error("an alignment is a power of two");
    bytes.is_power_of_two().then_some(bytes).ok_or_else(wrong)
}

/// Reads the items of `range(i8 0, 9)`.
fn range(items: &[Text]) -> Option<(u128, u128)> {
    let [typed, high] = items else { return None };
    let (ty, low) = typed.split_once(' ')?;
    ty.strip_prefix('i')?.parse::<u8>().ok().filter(|&width| width <= 128)?;
    let bound =
        |text: &str| text.parse().ok().or(text.parse::<i128>().ok().map(i128::cast_unsigned));
    bound(low).zip(bound(high))
}

/// Reads the items of `nofpclass(nan ninf)` or `nofpclass(3)`.
fn float_classes(items: &[Text]) -> Option<FloatClasses> {
    let class = |word: &str| {
        Some(match word {
            "all" => FloatClasses::all(),
            "nan" => FloatClasses::NAN,
            "snan" => FloatClasses::SIGNALLING_NAN,
            "qnan" => FloatClasses::QUIET_NAN,
            "inf" => FloatClasses::INFINITY,
            "ninf" => FloatClasses::NEGATIVE_INFINITY,
            "pinf" => FloatClasses::POSITIVE_INFINITY,
            "norm" => FloatClasses::NORMAL,
            "nnorm" => FloatClasses::NEGATIVE_NORMAL,
            "pnorm" => FloatClasses::POSITIVE_NORMAL,
            "sub" => FloatClasses::SUBNORMAL,
            "nsub" => FloatClasses::NEGATIVE_SUBNORMAL,
            "psub" => FloatClasses::POSITIVE_SUBNORMAL,
            "zero" => FloatClasses::ZERO,
            "nzero" => FloatClasses::NEGATIVE_ZERO,
            "pzero" => FloatClasses::POSITIVE_ZERO,
            _ => FloatClasses::from_bits(word.parse().ok()?)?,
        })
    };
    items.iter().flat_map(|item| item.split_whitespace()).map(class).collect()
}

/// Reads `OUTPUT,INPUT`, or one mode for both.
fn denormals(modes: &str) -> Option<Denormals> {
    let flush = |mode: &str| match mode {
        "" | "ieee" => Some(Flush::Never),
        "preserve-sign" => Some(Flush::KeepingSign),
        "positive-zero" => Some(Flush::ToPositive),
        "dynamic" => Some(Flush::Dynamic),
        _ => None,
    };
    let (output, input) = modes.split_once(',').unwrap_or((modes, modes));
    Some(Denormals { input: flush(input)?, output: flush(output)? })
}
