//! Reads the metadata attached to an instruction or a definition.
//!
//! LLVM may drop any metadata, so metadata can only make a program less defined. A kind that this file
//! does not know is therefore noted as an unmodelled promise.

use phizz_ir::{Omission, Symbol};

use super::Scope;
use super::attributes::{Attributes, pairs};
use super::constants::Const;
use super::tokens::{Cursor, Kind};
use crate::Parsed;

/// Debug information, profiles and hints.
const HARMLESS: [&str; 13] = [
    "dbg",
    "DIAssignID",
    "annotation",
    "heapallocsite",
    "irr_loop",
    "make.implicit",
    "nontemporal",
    "nosanitize",
    "prof",
    "section_prefix",
    "srcloc",
    "type",
    "unpredictable",
];

/// The prefixes, after `llvm.loop.`, of the loop properties that are only hints.
const LOOP_HINTS: [&str; 12] = [
    "disable_nonforced",
    "distribute",
    "estimated_trip_count",
    "interleave",
    "isdistributed",
    "isvectorized",
    "licm",
    "peeled",
    "pipeline",
    "unroll",
    "unswitch",
    "vectorize",
];

impl<'a> Scope<'a> {
    /// Reads `!name !0`.
    pub(super) fn attachment(&self, at: &mut Cursor<'a>, found: &mut Attributes<'a>) -> Parsed<()> {
        let (start, name) = (*at, at.next().text);
        let node = *at;
        at.take(Kind::Metadata, "a metadata node")?;
        // A node may be written in place, as `!{…}` or `!DILocation(…)`.
        if node.peek().text.is_empty() || at.keyword() == "(" {
            at.skip()?;
        }
        let number = || match self.constants(node)?[..] {
            [Const::Int(bits)] => Ok(bits as u64),
            _ => Err(node.expected("a node of one number")),
        };
        match name {
            "noundef" => found.noundef = true,
            "nonnull" => found.nonnull = true,
            "dereferenceable" => found.dereferenceable = number()?,
            "align" if number()?.is_power_of_two() => found.pointee_alignment = Some(number()?),
            "range" => {
                found.ranges = pairs(&self.constants(node)?);
                // Each range is tested separately, and an `undef` could take a new value to miss each one.
                if found.ranges.len() > 1 {
                    self.leave_out(start, Omission::Guarantee, "a `!range` of several parts");
                }
            }
            "callees" if let Some(callees) = self.functions(node) => found.callees = Some(callees),
            "llvm.loop" => self.loop_properties(start, node, found),
            _ if HARMLESS.contains(&name) => {}
            _ => self.leave_out(start, Omission::Promise, format_args!("the metadata `!{name}`")),
        }
        Ok(())
    }

    /// The position just inside the braces of the node at `at`, which may be a reference or written in
    /// place.
    fn members(&self, at: Cursor<'a>) -> Option<Cursor<'a>> {
        let mut node = self.metadata.get(at.peek().text).copied().unwrap_or(at);
        node.eat("distinct");
        (node.next().kind == Kind::Metadata && node.eat("{")).then_some(node)
    }

    /// Whether `node` is the module's flag that lets the loader replace any export.
    pub(super) fn allows_interposition(&self, mut node: Cursor<'a>) -> bool {
        let words = ["", "{", "i32", "1", ",", "SemanticInterposition", ",", "i32", "1"];
        words.into_iter().all(|word| node.next().text == word)
    }

    fn constants(&self, node: Cursor<'a>) -> Parsed<Vec<Const>> {
        let mut members = self.members(node).ok_or_else(|| node.expected("a node of numbers"))?;
        members.list("}", |at| self.constant(&self.types.read(at)?, at))
    }

    fn functions(&self, node: Cursor<'a>) -> Option<Vec<Symbol>> {
        let symbol = |member: Const| match member {
            Const::Address(symbol, 0) => Some(symbol),
            _ => None,
        };
        self.constants(node).ok()?.into_iter().map(symbol).collect()
    }

    fn loop_properties(&self, start: Cursor<'a>, node: Cursor<'a>, found: &mut Attributes<'a>) {
        let Some(mut at) = self.members(node) else { return };
        while !at.eat("}") {
            let name = (at.peek().kind == Kind::Metadata).then(|| self.members(at)).flatten();
            // Members with no dotted name are the loop's own node and its source location.
            let name = name.map(|name| name.peek().text).filter(|name| name.contains('.'));
            match name.map(|name| name.strip_prefix("llvm.loop.").unwrap_or(name)) {
                None => {}
                Some("mustprogress") => found.is_finite_loop = true,
                Some(name) if LOOP_HINTS.iter().any(|hint| name.starts_with(hint)) => {}
                Some(name) => {
                    self.leave_out(start, Omission::Promise, format_args!("the loop's `{name}`"))
                }
            }
            if at.skip().is_err() {
                return;
            }
        }
    }
}
