//! Deletes what no definition needs: declarations, attribute groups, metadata, types and comdats.

use phizz_llvm::{Argument, Attribute, Metadata, Module, Name, Part, Type, Walk};
use rustc_hash::{FxHashMap, FxHashSet};

use super::survey::symbol_in;
use super::{Case, Sites};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Item {
    Symbol(Name),
    Group(u32),
    Node(u32),
    Type(Name),
    Comdat(Name),
}

/// The chosen items go, except for those that the remaining ones refer to.
pub(super) fn unused(Case { module, .. }: &mut Case, sites: &mut Sites) {
    let mut marker = Marker::default();
    let functions = module
        .functions
        .iter()
        .filter(|function| !function.is_declaration())
        .map(|function| &function.name);
    let globals =
        module.globals.iter().filter(|global| global.value.is_some()).map(|global| &global.name);
    functions.chain(globals).for_each(|name| marker.mark(Item::Symbol(name.clone())));
    module.named_metadata.iter().for_each(|(_, nodes)| marker.scan(&nodes[..], None));
    marker.follow(module);

    let items = (module.symbol_names().cloned().map(Item::Symbol))
        .chain(module.attribute_groups.keys().copied().map(Item::Group))
        .chain(module.metadata.keys().copied().map(Item::Node))
        .chain(module.types.keys().cloned().map(Item::Type))
        .chain(module.comdats.keys().cloned().map(Item::Comdat));
    let spared =
        Vec::from_iter(items.filter(|item| !marker.live.contains(item) && !sites.next_is_chosen()));
    spared.into_iter().for_each(|item| marker.mark(item));
    marker.follow(module);

    let live = marker.live;
    module.functions.retain(|function| live.contains(&Item::Symbol(function.name.clone())));
    module.globals.retain(|global| live.contains(&Item::Symbol(global.name.clone())));
    module.attribute_groups.retain(|&id, _| live.contains(&Item::Group(id)));
    module.metadata.retain(|&id, _| live.contains(&Item::Node(id)));
    module.types.retain(|name, _| live.contains(&Item::Type(name.clone())));
    module.comdats.retain(|name, _| live.contains(&Item::Comdat(name.clone())));
}

#[derive(Default)]
struct Marker {
    live: FxHashSet<Item>,
    pending: Vec<Item>,
}

impl Marker {
    fn mark(&mut self, item: Item) {
        if self.live.insert(item.clone()) {
            self.pending.push(item);
        }
    }

    /// Marks what `part` refers to. A bare `comdat` means the one with the name of its `owner`.
    fn scan(&mut self, part: &(impl Walk + ?Sized), owner: Option<&Name>) {
        part.walk(&mut |part| match part {
            _ if let Some(name) = symbol_in(&part) => self.mark(Item::Symbol(name.clone())),
            Part::Type(Type::Named(name)) => self.mark(Item::Type(name.clone())),
            Part::Metadata(Metadata::Reference(id)) => self.mark(Item::Node(*id)),
            Part::Attributes(attributes) => {
                for attribute in attributes {
                    match attribute {
                        Attribute::Group(id) => self.mark(Item::Group(*id)),
                        Attribute::Keyword(_, Argument::Comdat(name)) => {
                            self.mark(Item::Comdat(name.clone()))
                        }
                        _ if let (Some(name), "comdat") = (owner, attribute.keyword()) => {
                            self.mark(Item::Comdat(name.clone()))
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        });
    }

    fn follow(&mut self, module: &Module) {
        let functions = FxHashMap::from_iter(
            module.functions.iter().map(|function| (&function.name, function)),
        );
        let globals =
            FxHashMap::from_iter(module.globals.iter().map(|global| (&global.name, global)));
        while let Some(item) = self.pending.pop() {
            match &item {
                Item::Symbol(name) if let Some(&function) = functions.get(name) => {
                    self.scan(function, Some(name))
                }
                Item::Symbol(name) if let Some(&global) = globals.get(name) => {
                    self.scan(global, Some(name))
                }
                Item::Group(id) if let Some(group) = module.attribute_groups.get(id) => {
                    self.scan(group, None)
                }
                Item::Node(id) if let Some(definition) = module.metadata.get(id) => {
                    self.scan(&definition.node, None)
                }
                Item::Type(name) if let Some(Some(ty)) = module.types.get(name) => {
                    self.scan(ty, None)
                }
                _ => {}
            }
        }
    }
}
