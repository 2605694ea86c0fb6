//! Keeps calls of intrinsics valid when an edit changes a type throughout a module.
//!
//! An intrinsic that takes several types spells them out in its name, as `llvm.fabs.v4f32` does.

use rustc_hash::FxHashSet;

use crate::rules::is_intrinsic;
use crate::{Function, Module, Name, Op, Part, PartMut, Type, Value, Walk};

/// The declarations of the intrinsics.
pub fn declarations(module: &Module) -> impl Iterator<Item = &Function> {
    module.functions.iter().filter(|function| is_intrinsic(&function.name))
}

/// Every type that is mentioned in `item`, at any depth.
pub fn types_in(item: &(impl Walk + ?Sized)) -> Vec<&Type> {
    let mut types = Vec::new();
    item.walk(&mut |part| types.extend(if let Part::Type(ty) = part { Some(ty) } else { None }));
    types
}

/// The types in what no edit can adapt: inline assembly and constant expressions.
pub fn opaque_types(module: &Module) -> Vec<&Type> {
    let is_assembly =
        |op: &Op| op.call().is_some_and(|call| matches!(call.callee.value, Value::Asm(_)));
    let instructions = module.functions.iter().flat_map(Function::instructions);
    let mut types =
        Vec::from_iter(instructions.filter(|own| is_assembly(&own.op)).flat_map(types_in));
    module.walk(&mut |part| match part {
        Part::Operand(operand) if matches!(operand.value, Value::Expression(_)) => {
            types.extend(types_in(operand))
        }
        _ => {}
    });
    types
}

/// Splits a part of a name, such as `nxv4f32`, into what precedes its length, its length, and its lane.
pub fn spelled_vector(part: &str) -> Option<(&str, u64, &str)> {
    let prefix = ["nxv", "v"].into_iter().find(|prefix| part.starts_with(prefix))?;
    let rest = &part[prefix.len()..];
    let (digits, lane) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    Some((prefix, digits.parse().ok()?, lane))
}

/// Replaces those parts of each intrinsic's name for which `respell` gives another. Declarations that then have
/// the same name become one.
pub fn rename(module: &mut Module, respell: impl Fn(&str) -> Option<String>) {
    let rename = |name: &mut Name| {
        if is_intrinsic(name) {
            let parts =
                name.as_str().split('.').map(|part| respell(part).unwrap_or(part.to_owned()));
            *name = Vec::from_iter(parts).join(".").as_str().into();
        }
    };
    module.walk_mut(&mut |part| {
        if let PartMut::Operand(operand) = part
            && let Value::Global(name) = &mut operand.value
        {
            rename(name);
        }
    });
    let mut names = FxHashSet::default();
    module.functions.retain_mut(|function| {
        rename(&mut function.name);
        names.insert(function.name.clone())
    });
}
