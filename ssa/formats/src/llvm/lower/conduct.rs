//! Interprets the attributes that say what a call may do.

use std::ops::Range;

use phizz_ir::{Access, Acts, Conduct, Escapes, Omission, ParamConduct};
use phizz_llvm::{Argument, Attribute, Text};

use super::Scope;
use super::attributes::{Attributes, Position};
use super::site::Site;

/// The accesses that `memory(…)` allows.
#[derive(Default)]
struct Allowed {
    arguments: Access,
    hidden: Access,
    other: Access,
    errno: Access,
}

impl Scope<'_> {
    /// Records `attribute` if it says what a call may do, and returns whether it does.
    pub(super) fn conduct_attribute(
        &self,
        attribute: &Attribute,
        position: Position,
        found: &mut Attributes<'_>,
        at: Site<'_>,
    ) -> bool {
        let (conduct, param, items) = (&mut found.conduct, &mut found.param, attribute.items());
        match (position, attribute.keyword()) {
            (Position::Parameter, "captures")
                if let Some((allowed, readable)) = captures(items) =>
            {
                param.withholds = allowed.complement();
                param.lends_reading = !allowed.contains(readable);
                if param.lends_reading && readable - allowed != Escapes::RESULT | Escapes::ELSEWHERE
                {
                    self.leave_out(
                        at,
                        Omission::Promise,
                        "a `captures` that treats the result apart",
                    );
                }
            }
            (Position::Parameter, "initializes") if let Some(ranges) = byte_ranges(items) => {
                param.initializes = ranges
            }
            (Position::Parameter, "dead_on_return") if let Some(bytes) = attribute.number() => {
                param.dead_bytes = bytes.min(ParamConduct::UNSIZED)
            }
            (Position::Whole, "memory") if let Some(allowed) = memory(items) => {
                let Allowed { arguments, hidden, other, errno } = allowed;
                spare(conduct, [arguments, hidden, other, errno].map(Access::complement));
            }
            _ if !matches!(attribute, Attribute::Keyword(_, Argument::None)) => return false,
            (Position::Parameter, word) => return parameter_word(word, param),
            (Position::Result, "noalias") => conduct.never |= Acts::SHARE_RESULT,
            (Position::Whole, "noreturn") => found.noreturn = true,
            (Position::Whole, word) => return function_word(word, conduct),
            _ => return false,
        }
        true
    }

    /// Collects the promises of a function or a call. `params` pairs each parameter's number of scalars
    /// with its attributes.
    pub(super) fn conduct<'p>(
        &self,
        attributes: &Attributes<'_>,
        params: impl Iterator<Item = (u64, &'p Attributes<'p>)>,
        at: Site<'_>,
    ) -> Conduct {
        let (whole, mut conduct) = (&attributes.conduct, attributes.conduct.clone());
        for (count, attributes) in params {
            let mut param = attributes.param.clone();
            // The promises are about the copy. All that happens to the original is that it is read.
            if attributes.by_value.is_some() {
                // The copy dies with the call, so it does not matter where its address gets to.
                (param.withholds, param.lends_reading) = (Escapes::empty(), false);
                let spared = std::mem::take(&mut param.spares) | whole.spares_arguments;
                if param != ParamConduct::default()
                    || !attributes.copy_spared.contains(spared)
                    || conduct.never.contains(Acts::REACH_UP)
                {
                    self.leave_out(at, Omission::Promise, "a promise about a `byval` argument");
                }
                param = ParamConduct {
                    spares: Access::WRITE,
                    withholds: Escapes::all(),
                    ..ParamConduct::default()
                };
                conduct.spares_arguments -= Access::READ;
                conduct.never -= Acts::REACH_UP;
            }
            param.is_known = attributes.claims.noundef;
            conduct.params.extend(std::iter::repeat_n(param, count as usize));
        }
        while conduct.params.pop_if(|param| *param == ParamConduct::default()).is_some() {}
        conduct
    }
}

fn spared_by(word: &str) -> Option<Access> {
    match word {
        "readnone" => Some(Access::all()),
        "readonly" => Some(Access::WRITE),
        "writeonly" => Some(Access::READ),
        _ => None,
    }
}

fn parameter_word(word: &str, param: &mut ParamConduct) -> bool {
    match word {
        _ if let Some(spared) = spared_by(word) => param.spares |= spared,
        "nocapture" => param.withholds = Escapes::all(),
        "nofree" => param.is_never_freed = true,
        "noalias" => param.is_exclusive = true,
        "writable" => param.is_writable = true,
        "dead_on_return" => param.dead_bytes = ParamConduct::UNSIZED,
        "dead_on_unwind" => param.dies_on_unwind = true,
        "returned" => param.is_returned = true,
        _ => return false,
    }
    true
}

fn function_word(word: &str, conduct: &mut Conduct) -> bool {
    let (none, all) = (Access::empty(), Access::all());
    match word {
        _ if let Some(spared) = spared_by(word) => spare(conduct, [spared; 4]),
        "argmemonly" => spare(conduct, [none, all, all, all]),
        "inaccessiblememonly" => spare(conduct, [all, none, all, all]),
        "inaccessiblemem_or_argmemonly" => spare(conduct, [none, none, all, all]),
        "nounwind" => conduct.never |= Acts::UNWIND,
        "nosync" => conduct.never |= Acts::SYNCHRONIZE,
        "nofree" => conduct.never |= Acts::FREE,
        "norecurse" | "nocallback" => conduct.never |= Acts::RECURSE,
        "mustprogress" => conduct.never |= Acts::SPIN,
        "willreturn" => conduct.never |= Acts::STAY,
        "speculatable" => conduct.never |= Acts::GO_WRONG,
        _ => return false,
    }
    true
}

fn spare(conduct: &mut Conduct, [arguments, hidden, other, errno]: [Access; 4]) {
    conduct.spares_arguments |= arguments;
    conduct.spares_hidden |= hidden;
    conduct.spares_other |= other;
    conduct.spares_errno |= errno;
}

/// Splits an item such as `argmem: read`, whose label is optional.
fn labelled(item: &str) -> (Option<&str>, &str) {
    item.split_once(": ").map_or((None, item), |(label, rest)| (Some(label), rest))
}

fn memory(items: &[Text]) -> Option<Allowed> {
    let mut allowed = Allowed::default();
    for (location, access) in items.iter().map(|item| labelled(item)) {
        let access = match access {
            "none" => Access::empty(),
            "read" => Access::READ,
            "write" => Access::WRITE,
            "readwrite" => Access::all(),
            _ => return None,
        };
        match location {
            None => {
                allowed =
                    Allowed { arguments: access, hidden: access, other: access, errno: access }
            }
            Some("argmem") => allowed.arguments = access,
            Some("inaccessiblemem") => allowed.hidden = access,
            Some("errnomem") => allowed.errno = access,
            // Only a target's own intrinsics access these.
            Some("target_mem" | "target_mem0" | "target_mem1") => {}
            Some(_) => return None,
        }
    }
    Some(allowed)
}

/// The escapes that `captures(…)` allows, and those that it allows of a copy that is only read through.
/// Items from `ret:` on apply only to the result.
fn captures(items: &[Text]) -> Option<(Escapes, Escapes)> {
    let (mut allowed, mut readable) = (Escapes::empty(), Escapes::empty());
    let mut places = Escapes::RESULT | Escapes::ELSEWHERE;
    for (label, component) in items.iter().map(|item| labelled(item)) {
        match label {
            Some("ret") => places = Escapes::RESULT,
            Some(_) => return None,
            None => {}
        }
        match component {
            "provenance" => allowed |= places,
            "read_provenance" => readable |= places,
            "address" if places != Escapes::RESULT => allowed |= Escapes::BITS,
            "address_is_null" if places != Escapes::RESULT => allowed |= Escapes::NULLNESS,
            // These allow only part of an escape above, and are treated as allowing none.
            "none" | "address" | "address_is_null" => {}
            _ => return None,
        }
    }
    Some((allowed, readable))
}

/// Reads items such as `(0, 4)`.
fn byte_ranges(items: &[Text]) -> Option<Vec<Range<i64>>> {
    let range = |item: &Text| {
        let (start, end) = item.strip_prefix('(')?.strip_suffix(')')?.split_once(", ")?;
        Some(start.parse().ok()?..end.parse().ok()?)
    };
    items.iter().map(range).collect()
}
