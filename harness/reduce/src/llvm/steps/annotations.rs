//! Steps that remove attributes, flags, metadata and the other words around the code.

use std::collections::BTreeMap;

use phizz_llvm::rules::is_tied;
use phizz_llvm::{Attribute, Function, Metadata, Module, Op, PartMut, Walk};

use crate::llvm::{Case, Sites};

/// Something else in the module may be invalid without one of these.
const STRUCTURAL: [&str; 11] = [
    "addrspace",
    "atomic",
    "elementtype",
    "gc",
    "immarg",
    "inalloca",
    "personality",
    "preallocated",
    "strictfp",
    "swifterror",
    "thread_local",
];

pub(super) fn comments(case: &mut Case, sites: &mut Sites) {
    sites.thin(&mut case.comments, |_| true);
}

pub(super) fn settings(Case { module, .. }: &mut Case, sites: &mut Sites) {
    sites.clear(&mut module.source_filename);
    // A layout may say in which address space the stack or the code is.
    if module.data_layout.as_ref().is_some_and(|(layout, _)| !layout.contains(['A', 'P', 'G'])) {
        sites.clear(&mut module.data_layout);
    }
    sites.clear(&mut module.triple);
    sites.thin(&mut module.assembly, |_| true);
    if !module.summary.is_empty() && sites.next_is_chosen() {
        module.summary.clear();
    }
}

/// Removes an attribute or a flag, from a list or from a group.
pub(super) fn attributes(Case { module, .. }: &mut Case, sites: &mut Sites) {
    let has_forced_call = |function: &Function| {
        function
            .instructions()
            .any(|instruction| instruction.op.call().is_some() && is_tied(instruction))
    };
    // Caller and callee must then agree in their attributes, so only those in groups can go.
    let must_agree = module.functions.iter().any(has_forced_call);
    let groups = module.attribute_groups.clone();
    let is_structural = |attribute: &Attribute| STRUCTURAL.contains(&attribute.keyword());
    let mut thin = |list: &mut Vec<Attribute>| {
        let is_site = |attribute: &Attribute| match attribute {
            Attribute::Group(id) => {
                !groups.get(id).is_some_and(|members| members.iter().any(is_structural))
            }
            other => !is_structural(other),
        };
        sites.thin(list, is_site);
        if list.iter().all(|attribute| attribute.keyword() != "noinline") {
            list.retain(|attribute| attribute.keyword() != "optnone");
        }
    };
    if must_agree {
        module.attribute_groups.values_mut().for_each(thin);
    } else {
        module.walk_mut(&mut |part| {
            if let PartMut::Attributes(list) = part {
                thin(list);
            }
        });
    }
    delete_empty_groups(module);
    for function in &mut module.functions {
        let unwinds = |op: &Op| {
            matches!(
                op,
                Op::LandingPad { .. }
                    | Op::Resume(_)
                    | Op::CatchSwitch { .. }
                    | Op::CleanupPad { .. }
            )
        };
        if !function.instructions().any(|instruction| unwinds(&instruction.op)) {
            sites.thin(&mut function.trailing, |attribute| attribute.keyword() == "personality");
        }
    }
}

/// LLVM refuses a group with no members.
fn delete_empty_groups(module: &mut Module) {
    let mut groups = std::mem::take(&mut module.attribute_groups);
    groups.retain(|_, members| !members.is_empty());
    module.walk_mut(&mut |part| {
        if let PartMut::Attributes(list) = part {
            list.retain(
                |attribute| !matches!(attribute, Attribute::Group(id) if !groups.contains_key(id)),
            );
        }
    });
    module.attribute_groups = groups;
}

/// Removes an alignment, an atomic ordering, a tail marker or an operand bundle.
pub(super) fn access_details(Case { module, .. }: &mut Case, sites: &mut Sites) {
    for instruction in module.functions.iter_mut().flat_map(Function::instructions_mut) {
        match &mut instruction.op {
            Op::Alloca { align, count, .. } => {
                sites.clear(align);
                sites.clear(count);
            }
            Op::Load { access, .. } | Op::Store { access, .. } if access.ordering.is_empty() => {
                sites.clear(&mut access.align)
            }
            Op::Load { access, .. } | Op::Store { access, .. } if sites.next_is_chosen() => {
                access.ordering.clear();
                instruction.flags.retain(|flag| flag.keyword() != "atomic");
            }
            Op::Call(call) | Op::Invoke { call, .. } => {
                if !call.forwards_variadic {
                    sites.clear(&mut call.tail);
                }
                sites.thin(&mut call.bundles, |bundle| {
                    !matches!(
                        &*bundle.tag,
                        "funclet" | "deopt" | "preallocated" | "convergencectrl" | "gc-live"
                    )
                });
            }
            _ => {}
        }
    }
}

/// Debug locations have [a step of their own](super::debug::locations).
pub(super) fn attachments(Case { module, .. }: &mut Case, sites: &mut Sites) {
    module.walk_mut(&mut |part| {
        if let PartMut::Attachments(list) = part {
            sites.thin(list, |attachment| &*attachment.kind != "dbg");
        }
    });
}

/// Numbers the metadata and the attribute groups from 0, without gaps.
pub(super) fn numbers(Case { module, .. }: &mut Case, sites: &mut Sites) {
    fn close_up<T>(items: &mut BTreeMap<u32, T>) -> BTreeMap<u32, u32> {
        let numbers = items.keys().copied().zip(0..).collect();
        *items = (0..).zip(std::mem::take(items).into_values()).collect();
        numbers
    }
    if !sites.next_is_chosen() {
        return;
    }
    let (nodes, groups) = (close_up(&mut module.metadata), close_up(&mut module.attribute_groups));
    module.walk_mut(&mut |part| match part {
        PartMut::Metadata(Metadata::Reference(id)) => *id = *nodes.get(id).unwrap_or(id),
        PartMut::Attributes(list) => list.retain_mut(|attribute| match attribute {
            Attribute::Group(id) => groups.get(id).map(|&number| *id = number).is_some(),
            _ => true,
        }),
        _ => {}
    });
}

/// Removes an entry of a list such as `!llvm.module.flags`.
pub(super) fn named_metadata(Case { module, .. }: &mut Case, sites: &mut Sites) {
    let (has_debug, mut lists) =
        (module.has_debug_information(), std::mem::take(&mut module.named_metadata));
    let is_version = |node: &Metadata| matches!(module.node(node), Metadata::Tuple(members) if members.contains(&Metadata::String("Debug Info Version".into())));
    lists.retain_mut(|(name, nodes)| {
        if nodes.is_empty() {
            return !sites.next_is_chosen();
        }
        sites.thin(nodes, |node| {
            !(has_debug && (&**name == Module::COMPILE_UNITS || is_version(node)))
        });
        !nodes.is_empty()
    });
    module.named_metadata = lists;
}
