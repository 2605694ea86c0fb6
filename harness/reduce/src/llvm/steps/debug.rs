//! Steps that remove debug information, whose parts must stay consistent with each other.

use std::collections::BTreeSet;

use phizz_llvm::{Function, Metadata, Text};

use crate::llvm::{Case, Sites};

/// The optional fields whose lists may have any length.
const LISTS: [&str; 8] = [
    "enums",
    "retainedTypes",
    "globals",
    "imports",
    "macros",
    "retainedNodes",
    "elements",
    "templateParams",
];

/// The other fields that a node can do without.
const OPTIONAL: [&str; 12] = [
    "producer",
    "flags",
    "checksumkind",
    "checksum",
    "linkageName",
    "identifier",
    "splitDebugInlining",
    "nameTableKind",
    "scopeLine",
    "column",
    "declaration",
    "vtableHolder",
];

pub(super) fn everything(Case { module, .. }: &mut Case, sites: &mut Sites) {
    if module.has_debug_information() && sites.next_is_chosen() {
        module.strip_debug_information();
    }
}

pub(super) fn functions(Case { module, .. }: &mut Case, sites: &mut Sites) {
    for function in &mut module.functions {
        if function.attachments.iter().any(|attachment| &*attachment.kind == "dbg")
            && sites.next_is_chosen()
        {
            function.strip_debug_information();
        }
    }
}

pub(super) fn records(Case { module, .. }: &mut Case, sites: &mut Sites) {
    for instruction in module.functions.iter_mut().flat_map(Function::instructions_mut) {
        sites.thin(&mut instruction.records, |_| true);
    }
}

/// A call must keep its location, in case it is inlined.
pub(super) fn locations(Case { module, .. }: &mut Case, sites: &mut Sites) {
    for instruction in module.functions.iter_mut().flat_map(Function::instructions_mut) {
        if instruction.op.call().is_none() {
            sites.thin(&mut instruction.attachments, |attachment| &*attachment.kind == "dbg");
        }
    }
    for global in &mut module.globals {
        sites.thin(&mut global.attachments, |attachment| &*attachment.kind == "dbg");
    }
}

/// Removes a field of a node, or a member of a list that a field names.
pub(super) fn lists(Case { module, .. }: &mut Case, sites: &mut Sites) {
    let mut lists = BTreeSet::new();
    for definition in module.metadata.values_mut() {
        let Metadata::Node(kind, fields) = &mut definition.node else { continue };
        let is_among = |name: &Option<Text>, names: &[&str]| {
            name.as_deref().is_some_and(|name| names.contains(&name))
        };
        // The elements of an array or a vector give its shape.
        if fields.iter().any(|field| field.value == Metadata::Word("DW_TAG_array_type".into()))
            || !kind.starts_with("DI")
        {
            continue;
        }
        sites.thin(fields, |field| {
            is_among(&field.name, &OPTIONAL) || is_among(&field.name, &LISTS)
        });
        // These two come as a pair.
        if fields
            .iter()
            .filter(|field| is_among(&field.name, &["checksumkind", "checksum"]))
            .count()
            == 1
        {
            fields.retain(|field| !is_among(&field.name, &["checksumkind", "checksum"]));
        }
        for field in fields
            .iter()
            .filter(|field| is_among(&field.name, &LISTS) || is_among(&field.name, &["types"]))
        {
            if let Metadata::Reference(id) = field.value {
                lists.insert(id);
            }
        }
    }
    for id in lists {
        if let Some(Metadata::Tuple(members)) =
            module.metadata.get_mut(&id).map(|definition| &mut definition.node)
        {
            sites.thin(members, |_| true);
        }
    }
}
