//! Follows what a module's definitions refer to, in order to cut out one of them or to delete what none needs.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::rules::symbol_in;
use crate::{Argument, Attribute, Metadata, Module, Name, Part, Type, Walk};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Item {
    Symbol(Name),
    Group(u32),
    Node(u32),
    Type(Name),
    Comdat(Name),
}

impl Module {
    /// Deletes the declarations, attribute groups, metadata, types and comdats that no definition needs. `may_go` is asked
    /// of each in turn, and can spare it.
    pub fn sweep(&mut self, mut may_go: impl FnMut() -> bool) {
        let functions = self.functions.iter().filter(|function| !function.is_declaration());
        let globals = self.globals.iter().filter(|global| global.value.is_some());
        let roots = functions.map(|it| &it.name).chain(globals.map(|it| &it.name));
        let mut marker = Marker::of(self, roots);

        let items = (self.symbol_names().cloned().map(Item::Symbol))
            .chain(self.attribute_groups.keys().copied().map(Item::Group))
            .chain(self.metadata.keys().copied().map(Item::Node))
            .chain(self.types.keys().cloned().map(Item::Type))
            .chain(self.comdats.keys().cloned().map(Item::Comdat));
        let spared = Vec::from_iter(items.filter(|item| !marker.live.contains(item) && !may_go()));
        spared.into_iter().for_each(|item| marker.mark(item));
        marker.follow(self);
        *self = marker.copy_of(self);
    }

    /// The module that has only `root` and all that it leads to.
    pub fn part(&self, root: &Name) -> Module {
        let marker = Marker::of(self, [root]);
        Module { use_orders: Vec::new(), summary: Vec::new(), ..marker.copy_of(self) }
    }
}

#[derive(Default)]
struct Marker {
    live: FxHashSet<Item>,
    pending: Vec<Item>,
}

impl Marker {
    /// Marks all that `roots` and the named metadata lead to.
    fn of<'a>(module: &Module, roots: impl IntoIterator<Item = &'a Name>) -> Marker {
        let mut marker = Marker::default();
        roots.into_iter().for_each(|name| marker.mark(Item::Symbol(name.clone())));
        module.named_metadata.iter().for_each(|(_, nodes)| marker.scan(&nodes[..], None));
        marker.follow(module);
        marker
    }

    /// What is marked of `module`.
    fn copy_of(&self, module: &Module) -> Module {
        fn kept<'a, K: Clone + 'a, V: Clone + 'a, C: FromIterator<(K, V)>>(
            entries: impl IntoIterator<Item = (&'a K, &'a V)>,
            is_live: impl Fn(K) -> bool,
        ) -> C {
            let live = entries.into_iter().filter(|(key, _)| is_live(K::clone(key)));
            live.map(|(key, value)| (key.clone(), value.clone())).collect()
        }
        let has = |item: Item| self.live.contains(&item);
        let has_symbol = |name: &Name| has(Item::Symbol(name.clone()));
        Module {
            functions: module.functions.iter().filter(|it| has_symbol(&it.name)).cloned().collect(),
            globals: module.globals.iter().filter(|it| has_symbol(&it.name)).cloned().collect(),
            attribute_groups: kept(&module.attribute_groups, |id| has(Item::Group(id))),
            metadata: kept(&module.metadata, |id| has(Item::Node(id))),
            types: kept(&module.types, |name| has(Item::Type(name))),
            comdats: kept(&module.comdats, |name| has(Item::Comdat(name))),
            source_filename: module.source_filename.clone(),
            data_layout: module.data_layout.clone(),
            triple: module.triple.clone(),
            assembly: module.assembly.clone(),
            use_orders: module.use_orders.clone(),
            named_metadata: module.named_metadata.clone(),
            summary: module.summary.clone(),
            has_typed_pointers: module.has_typed_pointers,
        }
    }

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
