//! Puts unrelated modules into one, so that a pass can take them all in a single run.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::rules::is_intrinsic;
use crate::{
    Argument, Attribute, Function, Metadata, Module, Name, PartMut, Text, Type, Value, Walk,
};

/// Joins modules that are [for the same target](Module::has_same_target).
#[derive(Default)]
pub struct Linker {
    pub whole: Module,
    count: usize,
    /// The spelling of each declared function that has kept its name.
    declared: FxHashMap<Name, String>,
}

impl Module {
    /// The named metadata that lists the module's flags.
    pub const FLAGS: &str = "llvm.module.flags";

    pub fn has_same_target(&self, other: &Module) -> bool {
        let target = |module: &Module| {
            let settings = [&module.data_layout, &module.triple];
            (settings.map(|it| Some(it.as_ref()?.0.clone())), module.has_typed_pointers)
        };
        target(self) == target(other)
    }

    /// Renames every symbol, comdat and type as `symbol` and `ty` say, and every mention of them.
    fn rename(&mut self, symbol: impl Fn(&Name) -> Name, ty: impl Fn(&Name) -> Name) {
        self.functions.iter_mut().for_each(|function| function.name = symbol(&function.name));
        self.globals.iter_mut().for_each(|global| global.name = symbol(&global.name));
        self.comdats = self.comdats.drain(..).map(|(name, kind)| (symbol(&name), kind)).collect();
        self.types = self.types.drain(..).map(|(name, body)| (ty(&name), body)).collect();
        self.walk_mut(&mut |part| match part {
            PartMut::Type(Type::Named(name)) => *name = ty(name),
            PartMut::Operand(operand) => {
                if let Value::Global(name)
                | Value::Marked(_, name)
                | Value::BlockAddress { function: name, .. } = &mut operand.value
                {
                    *name = symbol(name);
                }
            }
            PartMut::Attributes(list) => {
                for attribute in list {
                    if let Attribute::Keyword(_, Argument::Comdat(name)) = attribute {
                        *name = symbol(name);
                    }
                }
            }
            _ => {}
        });
    }

    pub fn rename_symbol(&mut self, old: &Name, new: &Name) {
        self.rename(|name| if name == old { new } else { name }.clone(), Name::clone);
    }

    /// Takes in what `other` has. A name that both have is taken to mean the same, and this module's definition stays.
    pub fn absorb(&mut self, mut other: Module) {
        let known = FxHashSet::from_iter(self.symbol_names());
        other.globals.retain(|global| !known.contains(&global.name));
        other.functions.retain(|function| !known.contains(&function.name));
        self.append(other);
    }

    /// No symbol of `part` may have a name that is taken.
    fn append(&mut self, mut part: Module) {
        let next = |last: Option<&u32>| last.map_or(0, |id| id + 1);
        part.shift(next(self.attribute_groups.keys().last()), next(self.metadata.keys().last()));
        self.data_layout = self.data_layout.take().or(part.data_layout);
        self.triple = self.triple.take().or(part.triple);
        self.has_typed_pointers |= part.has_typed_pointers;
        self.types.extend(part.types);
        self.comdats.extend(part.comdats);
        self.globals.extend(part.globals);
        self.functions.extend(part.functions);
        self.attribute_groups.extend(part.attribute_groups);
        self.metadata.extend(part.metadata);
        for (name, nodes) in part.named_metadata {
            match self.named_metadata.iter_mut().find(|(known, _)| *known == name) {
                // LLVM refuses a flag that is stated twice.
                Some(_) if &*name == Module::FLAGS => {}
                Some((_, known)) => known.extend(nodes),
                None => self.named_metadata.push((name, nodes)),
            }
        }
    }

    /// Adds these amounts to the numbers of the attribute groups and of the metadata.
    fn shift(&mut self, groups: u32, nodes: u32) {
        self.walk_mut(&mut |part| match part {
            PartMut::Metadata(Metadata::Reference(id)) => *id += nodes,
            PartMut::Attributes(list) => {
                for attribute in list {
                    if let Attribute::Group(id) = attribute {
                        *id += groups;
                    }
                }
            }
            _ => {}
        });
        let (old_groups, old_nodes) =
            (std::mem::take(&mut self.attribute_groups), std::mem::take(&mut self.metadata));
        self.attribute_groups.extend(old_groups.into_iter().map(|(id, it)| (id + groups, it)));
        self.metadata.extend(old_nodes.into_iter().map(|(id, it)| (id + nodes, it)));
    }
}

impl Linker {
    /// Adds `part`, and gives the name that its `entry` now has.
    ///
    /// A pass knows some functions by their names, so a declaration keeps its own unless an unlike one has taken that.
    pub fn add(&mut self, mut part: Module, entry: &Name) -> Name {
        self.count += 1;
        let suffix = self.count;
        let apart = |name: &Name| match name {
            Name::Named(text) => Name::Named(Text::from(format!("{text}.p{suffix}").as_str())),
            Name::Numbered(number) => Name::from(format!("n{number}.p{suffix}").as_str()),
        };
        let mut is_repeated = FxHashMap::default();
        for function in &part.functions {
            let Some(own) = shareable_spelling(&part, function) else { continue };
            let known = self.declared.get(&function.name);
            if known.is_none_or(|known| *known == own) {
                is_repeated.insert(function.name.clone(), known.is_some());
                self.declared.insert(function.name.clone(), own);
            }
        }
        part.functions.retain(|function| is_repeated.get(&function.name) != Some(&true));
        // An intrinsic need not be declared.
        let is_shared = |name: &Name| is_intrinsic(name) || is_repeated.contains_key(name);
        part.rename(|name| if is_shared(name) { name.clone() } else { apart(name) }, apart);
        self.whole.append(part);
        apart(entry)
    }

    /// Cuts the part that has `entry` out of a linked module, with the names that it had before. It also gives the entry's.
    pub fn unlink(whole: &Module, entry: &Name) -> (Module, Name) {
        let suffix = entry.as_str().rfind('.').map_or("", |dot| &entry.as_str()[dot..]);
        let restored = |name: &Name| match name.as_str().strip_suffix(suffix) {
            Some(stem) => Name::Named(stem.into()),
            None => name.clone(),
        };
        let mut part = whole.part(entry);
        part.rename(restored, restored);
        (part, restored(entry))
    }
}

/// A declaration with its attribute groups written out. There is none if it means something only in its own module.
fn shareable_spelling(module: &Module, function: &Function) -> Option<String> {
    // LLVM gives an intrinsic its attributes, whatever the text says.
    if is_intrinsic(&function.name) {
        return Some(String::new());
    } else if !function.is_declaration() || function.name.as_str().is_empty() {
        return None;
    }
    let (mut bare, mut is_portable) = (function.clone(), true);
    bare.walk_mut(&mut |part| match part {
        PartMut::Attributes(list) => *list = module.expand(list).cloned().collect(),
        PartMut::Type(Type::Named(_)) | PartMut::Metadata(_) => is_portable = false,
        _ => {}
    });
    is_portable.then(|| bare.to_string())
}
