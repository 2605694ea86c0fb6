//! Interprets the metadata that is attached to an instruction or a definition.
//!
//! LLVM may drop any metadata, so metadata can only make a program less defined. A kind that this file
//! does not know is therefore noted as an unmodelled promise.

use phizz_ir::{FloatClasses, Omission, Symbol, Type};
use phizz_llvm::{self as llvm, Attachment, Metadata, Operand, Value};

use super::attributes::Attributes;
use super::site::Site;
use super::{Scope, numbers};
use crate::Parsed;

/// Debug information, profiles and hints.
const HARMLESS: &[&str] = &[
    "DIAssignID",
    "alloc_token",
    "annotation",
    "callsite",
    "dbg",
    "heapallocsite",
    "inline_history",
    "irce.loop.clone",
    "irr_loop",
    "llvm.access.group",
    "loop_constrainer.loop.clone",
    "make.implicit",
    "memprof",
    "nontemporal",
    "nosanitize",
    "pcsections",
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

/// The members of the tuple that `node` is or refers to.
pub(super) fn members<'a>(module: &'a llvm::Module, node: &'a Metadata) -> Option<&'a [Metadata]> {
    if let Metadata::Tuple(members) = module.node(node) { Some(members) } else { None }
}

pub(super) fn number(member: &Metadata) -> Option<u128> {
    let Metadata::Value(operand) = member else { return None };
    let llvm::Type::Int(width @ ..=128) = operand.ty else { return None };
    numbers::integer(&operand.value, Type::Int(width as u8))
}

impl<'a> Scope<'a> {
    pub(super) fn add_attachments(
        &self,
        attachments: &'a [Attachment],
        found: &mut Attributes<'a>,
        at: Site<'_>,
    ) -> Parsed<()> {
        for Attachment { kind, node } in attachments {
            let single = || match self.numbers(node).as_deref() {
                Some(&[bits]) => Ok(bits as u64),
                _ => Err(at.on(node).error(format!("`!{kind}` needs a node of one number"))),
            };
            match kind.as_str() {
                "noundef" => found.claims.noundef = true,
                "nonnull" => found.claims.nonnull = true,
                "dereferenceable" => found.claims.dereferenceable = single()?,
                "dereferenceable_or_null" => found.claims.dereferenceable_or_null = single()?,
                "nofpclass" => {
                    found.claims.excluded |= FloatClasses::from_bits_truncate(single()? as u16)
                }
                "align" if single()?.is_power_of_two() => found.claims.alignment = Some(single()?),
                "range" if let Some(bounds) = self.numbers(node) => found
                    .claims
                    .ranges
                    .push(bounds.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect()),
                "tbaa" if let Some(tag) = self.type_tag(node) => found.type_tag = Some(tag),
                "tbaa.struct" if let Some(fields) = self.field_tags(node) => {
                    found.field_tags = fields
                }
                "alias.scope" | "noalias"
                    if self.add_scopes(kind, node, &mut found.scopes).is_some() => {}
                "callees" if let Some(callees) = self.functions(node, at) => {
                    found.callees = Some(callees)
                }
                "llvm.loop" => self.loop_properties(node, found, at),
                kind if HARMLESS.contains(&kind) => {}
                _ => self.leave_out_metadata(kind, at),
            }
        }
        // Each range is tested separately, and an `undef` could take a new value to miss each one.
        if !found.claims.noundef && found.claims.ranges.iter().any(|list| list.len() > 1) {
            self.leave_out(at, Omission::Guarantee, "a `!range` of several parts");
        }
        Ok(())
    }

    pub(super) fn leave_out_metadata(&self, kind: &str, at: Site<'_>) {
        self.leave_out(at, Omission::Promise, format_args!("the metadata `!{kind}`"));
    }

    /// Whether the module has the flag that lets the loader replace any export.
    pub(super) fn allows_interposition(&self) -> bool {
        let lists = self.source.named_metadata.iter();
        let mut flags =
            lists.filter(|(name, _)| &**name == "llvm.module.flags").flat_map(|(_, flags)| flags);
        flags.any(|flag| {
            matches!(members(self.source, flag), Some([_, Metadata::String(name), value])
                if &**name == "SemanticInterposition" && number(value) != Some(0))
        })
    }

    fn numbers(&self, node: &Metadata) -> Option<Vec<u128>> {
        members(self.source, node)?.iter().map(number).collect()
    }

    fn functions(&self, node: &Metadata, at: Site<'_>) -> Option<Vec<Symbol>> {
        let symbol = |member: &Metadata| {
            let Metadata::Value(operand) = member else { return None };
            let Operand { value: Value::Global(name), .. } = &**operand else { return None };
            self.address(name, at).ok().filter(|&(_, offset)| offset == 0).map(|(symbol, _)| symbol)
        };
        members(self.source, node)?.iter().map(symbol).collect()
    }

    fn loop_properties(&self, node: &Metadata, found: &mut Attributes<'a>, at: Site<'_>) {
        for property in members(self.source, node).unwrap_or_default() {
            // The members with no name are the loop's own node and its source location.
            let Some([Metadata::String(name), ..]) = members(self.source, property) else {
                continue;
            };
            match name.strip_prefix("llvm.loop.").unwrap_or(name) {
                "mustprogress" => found.is_finite_loop = true,
                name if LOOP_HINTS.iter().any(|hint| name.starts_with(hint)) => {}
                name => self.leave_out(at, Omission::Promise, format_args!("the loop's `{name}`")),
            }
        }
    }
}
