//! Finds the functions that a pass left as they were, whether or not phizz knows what they mean.
//!
//! Printing a module numbers its attribute groups and its metadata afresh, so each definition is spelled
//! out with those in place. Debug information is left out, since it changes no behaviour.

use std::fmt::{Display, Write};

use phizz_llvm::{Linkage, Metadata, Module, Name, Part, PartMut, Type, Value, Walk};
use rustc_hash::{FxHashMap, FxHashSet};

/// A definition, with all that it refers to by number, and the symbols that it names.
#[derive(Default)]
struct Spelling {
    text: String,
    symbols: Vec<Name>,
    types: Vec<Name>,
    /// The metadata nodes, in the order of their first mention.
    nodes: Vec<u32>,
    places: FxHashMap<u32, u32>,
}

/// A function is changed if its own text is, or that of anything that it reaches. An exported function
/// answers for its own changes, so they do not spread to its callers.
pub(crate) fn unchanged_functions(before: &Module, after: &Module) -> Vec<Name> {
    let (old, new) = (spellings(before), spellings(after));
    let mut users: FxHashMap<&Name, Vec<&Name>> = FxHashMap::default();
    for (&user, spelling) in &old {
        spelling.symbols.iter().for_each(|used| users.entry(used).or_default().push(user));
    }
    let definitions = before.functions.iter().filter(|function| !function.is_declaration());
    let exported = definitions.clone().filter(|function| function.linkage == Linkage::External);
    let exported = FxHashSet::from_iter(exported.map(|function| &function.name));
    let differs = |name: &&Name| new.get(name).is_none_or(|new| new.text != old[name].text);
    let mut pending = Vec::from_iter(old.keys().copied().filter(differs));
    let mut changed = FxHashSet::default();
    while let Some(name) = pending.pop() {
        if changed.insert(name) && !exported.contains(name) {
            pending.extend(users.get(name).into_iter().flatten());
        }
    }
    definitions
        .map(|function| function.name.clone())
        .filter(|name| !changed.contains(name))
        .collect()
}

fn spellings(module: &Module) -> FxHashMap<&Name, Spelling> {
    // LLVM gives an intrinsic its attributes, whatever the text says.
    let functions =
        module.functions.iter().filter(|function| !function.name.as_str().starts_with("llvm."));
    let functions = functions.map(|function| {
        let mut bare = function.clone();
        bare.instructions_mut().for_each(|instruction| instruction.records.clear());
        (&function.name, Spelling::of(module, bare))
    });
    let globals =
        module.globals.iter().map(|global| (&global.name, Spelling::of(module, global.clone())));
    functions.chain(globals).collect()
}

impl Spelling {
    fn of(module: &Module, definition: impl Walk + Display) -> Spelling {
        let mut spelling = Spelling::default();
        spelling.add(module, definition);
        let mut done = 0;
        while let Some(id) = spelling.nodes.get(done) {
            if let Some(definition) = module
                .metadata
                .get(id)
                .filter(|definition| !matches!(definition.node, Metadata::Node(..)))
            {
                spelling.text += if definition.is_distinct { "distinct " } else { "" };
                spelling.add(module, definition.node.clone());
            }
            done += 1;
        }
        let mut seen = FxHashSet::default();
        while let Some(name) = spelling.types.pop() {
            if let Some(Some(ty)) = module.types.get(&name).filter(|_| seen.insert(name.clone())) {
                spelling.add(module, ty.clone());
            }
        }
        spelling
    }

    fn add(&mut self, module: &Module, mut item: impl Walk + Display) {
        item.walk_mut(&mut |part| match part {
            PartMut::Attributes(list) => {
                *list = module.expand(list).cloned().collect();
                list.sort_by_cached_key(ToString::to_string);
            }
            PartMut::Attachments(list) => list.retain(|attachment| &*attachment.kind != "dbg"),
            PartMut::Metadata(Metadata::Reference(id)) => {
                *id = *self.places.entry(*id).or_insert_with(|| {
                    self.nodes.push(*id);
                    self.nodes.len() as u32
                });
            }
            _ => {}
        });
        item.walk(&mut |part| match part {
            Part::Type(Type::Named(name)) => self.types.push(name.clone()),
            Part::Operand(operand)
                if let Value::Global(name) | Value::Marked(_, name) = &operand.value =>
            {
                self.symbols.push(name.clone())
            }
            _ => {}
        });
        writeln!(self.text, "{item}").expect("a string takes any text");
    }
}
