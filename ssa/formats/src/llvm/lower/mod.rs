//! Lowers an LLVM module into phizz IR, which gives it its meaning.
//!
//! Every symbol is declared first, so that bodies and initializers can refer to later ones. Each construct
//! is then modelled, known to be harmless, or denied. In an exact reading, a denied construct costs only
//! what uses it: an instruction stops the runs that reach it, and a function or a global is a gap.

mod arithmetic;
mod attributes;
mod body;
mod by_value;
mod calls;
mod claims;
mod conduct;
mod constants;
mod control;
mod elements;
mod floats;
mod flow;
mod functions;
mod globals;
mod intrinsics;
mod lanes;
mod layout;
mod library;
mod masked;
mod memory;
mod metadata;
mod numbers;
mod operands;
mod predicated;
mod scopes;
mod site;
mod type_tags;
mod types;
mod variadic;
mod vectors;
mod wide;
mod x86;

use std::cell::RefCell;
use std::fmt::Display;

use cranelift_entity::{EntitySet, SecondaryMap};
use functions::Header;
use layout::Layout;
pub use library::set_command_line;
use phizz_ir::{FuncId, GlobalId, Module, Noted, Omission, Semantics, Symbol, Unmodelled};
use phizz_llvm as llvm;
use phizz_llvm::{Name, Place};
use rustc_hash::FxHashMap;
use site::Site;
use type_tags::TypeTags;
use types::Types;

use crate::{Imported, Parsed, Reading};

/// The module-level definitions that every function and global can refer to.
struct Scope<'a> {
    text: &'a str,
    source: &'a llvm::Module,
    reading: Reading,
    types: Types<'a>,
    entities: FxHashMap<&'a Name, Entity>,
    /// The header of each function, unless that is unsupported.
    headers: FxHashMap<FuncId, Header<'a>>,
    /// The global that stands for the address of a block, by the names of the function and the block.
    labels: FxHashMap<(&'a Name, &'a Name), GlobalId>,
    /// The globals that never change.
    read_only: EntitySet<GlobalId>,
    sizes: SecondaryMap<GlobalId, u64>,
    type_tags: RefCell<TypeTags<'a>>,
    /// The unmodelled constructs found so far in the current definition.
    left_out: RefCell<Noted>,
}

/// What a global name stands for. Each text completes "`@name`, which …".
#[derive(Clone, Copy)]
enum Entity {
    Address {
        symbol: Symbol,
        offset: i64,
        caveat: Option<(Omission, &'static str)>,
    },
    /// A function that is only declared, in a reading that has no place for such a function.
    Absent,
    Unsupported(&'static str),
}

impl Entity {
    fn of(symbol: Symbol) -> Entity {
        Entity::Address { symbol, offset: 0, caveat: None }
    }
}

pub fn read(text: &str, reading: Reading) -> Parsed<Imported> {
    lower(&llvm::parse(text)?, text, reading)
}

/// `text` is what `source` was parsed from. It only serves to place errors.
pub fn lower(source: &llvm::Module, text: &str, reading: Reading) -> Parsed<Imported> {
    lower_scaled(source, text, reading, 1)
}

/// Reads a program exactly, for each value of `vscale` that is tested besides the 1 that [`read`] takes.
pub fn read_rescaled(text: &str) -> Parsed<[Imported; 2]> {
    let source = llvm::parse(text)?;
    let [middle, large] = [2, 4].map(|vscale| lower_scaled(&source, text, Reading::Exact, vscale));
    Ok([middle?, large?])
}

/// Lowers the module for a machine with this `vscale`, or with the nearest that its functions allow.
fn lower_scaled(
    source: &llvm::Module,
    text: &str,
    reading: Reading,
    vscale: u64,
) -> Parsed<Imported> {
    let (mut scope, mut imported) =
        (Scope::new(source, text, reading, vscale)?, Imported::default());
    let functions = scope.declare_functions(&mut imported)?;
    let globals = scope.declare_globals(&mut imported)?;
    scope.declare_aliases(&mut imported)?;
    scope.declare_labels(&mut imported.module);
    for global in globals {
        scope.define_global(global, &mut imported)?;
    }
    let mut helpers = library::Helpers::default();
    for id in functions {
        let (header, opcodes) = (&scope.headers[&id], &mut imported.opcodes[id]);
        let function = body::lower(&scope, &mut imported.module, &mut helpers, id, opcodes);
        imported.define(id, function, &header.at.span())?;
        scope.file_notes(&mut imported.module, Symbol::Function(id), header.at);
    }
    scope.note_hidden_users(&mut imported.module)?;
    imported.vscale = scope.types.used_vscale();
    if scope.is_exact() {
        imported.module.semantics = Semantics::Llvm;
    } else {
        library::wrap_main(&mut imported.module);
    }
    Ok(imported)
}

/// The number nearest to `wanted` that is in every `vscale_range` of the module.
fn allowed_vscale(source: &llvm::Module, wanted: u64) -> u64 {
    let attributes = source.functions.iter().flat_map(|function| source.expand(&function.trailing));
    let ranges = attributes.filter(|attribute| attribute.keyword() == "vscale_range");
    ranges.fold(wanted, |vscale, range| {
        let bound =
            |item: Option<&llvm::Text>| item?.parse::<u64>().ok().filter(|&bound| bound > 0);
        let (least, most) = (bound(range.items().first()), bound(range.items().last()));
        vscale.min(most.unwrap_or(vscale)).max(least.unwrap_or(1))
    })
}

/// The name that a function or a global has once it is lowered.
pub fn symbol_name(name: &Name) -> String {
    match name {
        Name::Named(text) => crate::names::symbol_name(&text.unescaped()),
        Name::Numbered(number) => number.to_string(),
    }
}

impl<'a> Scope<'a> {
    fn new(
        source: &'a llvm::Module,
        text: &'a str,
        reading: Reading,
        vscale: u64,
    ) -> Parsed<Scope<'a>> {
        let is_exact = reading == Reading::Exact;
        let vscale = is_exact.then(|| allowed_vscale(source, vscale));
        Ok(Scope {
            text,
            source,
            reading,
            types: Types::new(source, Layout::of(source, text, is_exact)?, vscale),
            entities: FxHashMap::default(),
            headers: FxHashMap::default(),
            labels: FxHashMap::default(),
            read_only: EntitySet::new(),
            sizes: SecondaryMap::new(),
            type_tags: RefCell::default(),
            left_out: RefCell::default(),
        })
    }

    fn is_exact(&self) -> bool {
        self.reading == Reading::Exact
    }

    fn site(&self, place: Place) -> Site<'a> {
        Site { text: self.text, place }
    }

    /// Notes that the construct `what`, at `at`, is not modelled.
    fn leave_out(&self, at: Site<'_>, omission: Omission, what: impl Display) {
        let mut left_out = self.left_out.borrow_mut();
        if left_out.unmodelled.iter().all(|known| known.omission != omission) {
            left_out.leave_out(Unmodelled { what: what.to_string(), line: at.line(), omission });
        }
    }

    /// Moves the unmodelled constructs found since the last call into the notes of `symbol`.
    fn file_notes(&self, module: &mut Module, symbol: Symbol, definition: Site<'_>) {
        if self.types.take_scaling() {
            self.leave_out(definition, Omission::Proof, "every value of `vscale` but a few");
        }
        let left_out = self.left_out.take().unmodelled;
        if self.is_exact() {
            let notes = module.notes_mut(symbol);
            notes.line = definition.line();
            left_out.into_iter().for_each(|construct| notes.leave_out(construct));
        }
    }

    fn introduce(&mut self, name: &'a Name, entity: Entity, at: Site<'_>) -> Parsed<()> {
        match self.entities.insert(name, entity) {
            Some(_) => {
                Err(at.on(format!("@{name}")).error(format!("there already is a `@{name}`")))
            }
            None => Ok(()),
        }
    }

    /// Resolves a use of a global name to a symbol and an offset from it.
    fn address(&self, name: &Name, at: Site<'_>) -> Parsed<(Symbol, i64)> {
        let on_name = || at.on(format!("@{name}"));
        let unsupported =
            |why: &str| on_name().unsupported(format_args!("`@{name}`, which {why},"));
        match self.entities.get(name) {
            None => Err(on_name().error(format!("there is no `@{name}`"))),
            Some(Entity::Absent) => Err(unsupported("is only declared")),
            Some(Entity::Unsupported(why)) => Err(unsupported(why)),
            Some(&Entity::Address { symbol, offset, caveat }) => {
                if let Some((omission, why)) = caveat {
                    self.leave_out(at, omission, format_args!("`@{name}`, which {why},"));
                }
                Ok((symbol, offset))
            }
        }
    }

    /// Like [`address`](Scope::address), for a use that is not the callee of a call.
    fn taken_address(&self, name: &Name, at: Site<'_>) -> Parsed<(Symbol, i64)> {
        let (symbol, offset) = self.address(name, at)?;
        // An indirect call is checked against nothing but the types of its callee.
        if let Symbol::Function(id) = symbol
            && let Some(header) = self.headers.get(&id)
        {
            if header.attributes.convention.is_some() {
                self.leave_out(at, Omission::Promise, "this function's calling convention");
            }
            if header.source.is_variadic && !header.is_declared {
                self.leave_out(at, Omission::Guarantee, "the address of a variadic function");
            }
        }
        Ok((symbol, offset))
    }
}
