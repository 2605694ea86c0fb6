//! Reads an LLVM module in two passes. The first finds every definition, so that the second can translate
//! bodies and initializers that refer to later ones.

mod attributes;
mod body;
mod calls;
mod claims;
mod constants;
mod definitions;
mod instructions;
mod intrinsics;
mod library;
mod library_conduct;
mod memory;
mod metadata;
mod tokens;
mod types;
mod wide;

use std::cell::RefCell;
use std::fmt::Display;

use cranelift_entity::SecondaryMap;
use definitions::Header;
pub use library::set_command_line;
use phizz_ir::{
    FuncId, Global, GlobalId, Linkage, MAX_OBJECT_BYTES, Module, Noted, Omission, Semantics,
    Symbol, Unmodelled,
};
use rustc_hash::{FxHashMap, FxHashSet};
use tokens::{Cursor, Kind, unescape};
use types::{Ty, Types};

use crate::names::symbol_name;
use crate::{Imported, Parsed, Reading};

/// The layout that is assumed if a module has no `datalayout` and its triple names one of these processors.
const USUAL_LAYOUT: &str = "i64:64-i128:128";
const USUAL_PROCESSORS: [&str; 5] = ["x86_64", "aarch64", "arm64", "riscv64", "powerpc64le"];

/// The module-level definitions that every function and global can refer to.
struct Scope<'a> {
    reading: Reading,
    types: Types<'a>,
    /// A function that is only declared maps to `None`.
    symbols: FxHashMap<&'a str, Option<Symbol>>,
    declarations: FxHashMap<&'a str, Cursor<'a>>,
    externals: FxHashMap<&'a str, Symbol>,
    metadata: FxHashMap<&'a str, Cursor<'a>>,
    /// The position just after the opening brace of each group.
    attribute_groups: FxHashMap<&'a str, Cursor<'a>>,
    /// The globals that never change.
    read_only: FxHashSet<GlobalId>,
    sizes: SecondaryMap<GlobalId, u64>,
    /// The weak symbols, which the linker may replace.
    replaceable: FxHashSet<Symbol>,
    /// The calling convention of each function that does not use C's.
    conventions: FxHashMap<FuncId, String>,
    /// The unmodelled constructs found so far in the current definition.
    left_out: RefCell<Noted>,
}

/// Where a definition starts, and its name.
struct Definition<'a> {
    name: Cursor<'a>,
    start: Cursor<'a>,
}

pub fn read(text: &str, reading: Reading) -> Parsed<Imported> {
    let tokens = tokens::tokenize(text)?;
    let mut scope = Scope::new(reading);
    let (globals, functions) = scope.survey(Cursor::new(text, &tokens))?;

    let mut imported = Imported::default();
    let mut headers: Vec<(FuncId, Header<'_>)> = Vec::new();
    for definition in &functions {
        headers.extend(scope.declare_function(definition, &mut imported)?);
    }
    if scope.is_exact() {
        scope.declare_externals(&mut imported)?;
    }
    let mut contents = Vec::new();
    for definition in &globals {
        let id = imported.module.globals.push(Global::new(
            definition.name(),
            Linkage::Exported,
            Vec::new(),
        ));
        scope.introduce(definition.name, Some(Symbol::Global(id)))?;
        let header = scope.global_header(id, &mut imported.module.globals[id], definition.start);
        contents.extend(imported.tolerate(Symbol::Global(id), header)?.map(|header| (id, header)));
        scope.file_notes(&mut imported.module, Symbol::Global(id), definition);
    }
    for (id, header) in contents {
        let read = scope.global(id, &mut imported.module.globals[id], header);
        imported.tolerate(Symbol::Global(id), read)?;
        scope.file_notes(&mut imported.module, Symbol::Global(id), &globals[id.as_u32() as usize]);
    }
    for (id, header) in &headers {
        let definition = &functions[id.as_u32() as usize];
        let function =
            body::read(&scope, &mut imported.module, *id, header, &mut imported.opcodes[*id]);
        imported.define(*id, function, &definition.name.span())?;
        scope.file_notes(&mut imported.module, Symbol::Function(*id), definition);
    }
    if scope.is_exact() {
        imported.module.semantics = Semantics::Llvm;
    } else {
        library::wrap_main(&mut imported.module);
    }
    Ok(imported)
}

impl Definition<'_> {
    fn name(&self) -> String {
        symbol_name(&unescape(self.name.peek().text))
    }
}

impl<'a> Scope<'a> {
    fn new(reading: Reading) -> Scope<'a> {
        Scope {
            reading,
            types: Types::new(),
            symbols: FxHashMap::default(),
            declarations: FxHashMap::default(),
            externals: FxHashMap::default(),
            metadata: FxHashMap::default(),
            attribute_groups: FxHashMap::default(),
            read_only: FxHashSet::default(),
            sizes: SecondaryMap::new(),
            replaceable: FxHashSet::default(),
            conventions: FxHashMap::default(),
            left_out: RefCell::default(),
        }
    }

    fn is_exact(&self) -> bool {
        self.reading == Reading::Exact
    }

    /// Notes that the construct `what`, at `at`, is not modelled.
    fn leave_out(&self, at: Cursor<'a>, omission: Omission, what: impl Display) {
        let construct =
            Unmodelled { what: what.to_string(), line: at.peek().line as usize, omission };
        self.left_out.borrow_mut().leave_out(construct);
    }

    /// Moves the unmodelled constructs found since the last call into the notes of `symbol`.
    fn file_notes(&self, module: &mut Module, symbol: Symbol, definition: &Definition<'a>) {
        let left_out = self.left_out.take().unmodelled;
        if self.is_exact() {
            let notes = module.notes_mut(symbol);
            notes.line = definition.name.peek().line as usize;
            left_out.into_iter().for_each(|construct| notes.leave_out(construct));
        }
    }

    /// Finds the globals and the functions that are defined.
    fn survey(&mut self, mut at: Cursor<'a>) -> Parsed<(Vec<Definition<'a>>, Vec<Definition<'a>>)> {
        let (mut globals, mut functions, mut targets) =
            (Vec::new(), Vec::new(), FxHashMap::default());
        while at.peek().kind != Kind::End {
            let (first, token) = (at, at.next());
            match (token.kind, token.text) {
                (Kind::Word, "target") => {
                    targets.insert(at.next().text, at.expect("=").map(|()| at)?);
                    at.take(Kind::String, "a string")?;
                }
                (Kind::Word, "define" | "declare") => {
                    let start = at;
                    while at.peek().kind != Kind::Global {
                        at.skip()?;
                    }
                    if token.text == "declare" {
                        self.introduce(at, None)?;
                        self.declarations.insert(at.peek().text, start);
                    } else {
                        functions.push(Definition { name: at, start });
                        while at.keyword() != "{" {
                            at.skip()?;
                        }
                        at.skip()?;
                        continue;
                    }
                }
                (Kind::Global, "llvm.global_ctors" | "llvm.global_dtors") => {
                    return Err(first.unsupported("code that runs before or after `main`"));
                }
                (Kind::Global, _) => {
                    globals.push(Definition { name: first, start: at.expect("=").map(|()| at)? })
                }
                (Kind::Local, name) => {
                    at.expect("=").and_then(|()| at.expect("type"))?;
                    self.types.definitions.insert(name, at);
                }
                (Kind::Metadata, name) => {
                    at.expect("=")?;
                    self.metadata.insert(name, at);
                    if self.allows_interposition(at) {
                        return Err(first.unsupported("the flag `SemanticInterposition`"));
                    }
                }
                (Kind::Word, "attributes") => {
                    let mut group = at;
                    let name = group.take(Kind::Other, "a group's number")?;
                    group.expect("=").and_then(|()| group.expect("{"))?;
                    self.attribute_groups.insert(name, group);
                }
                (Kind::Word, "module") => return Err(first.unsupported("assembly")),
                (Kind::Word, "source_filename" | "uselistorder") | (Kind::Other, _) => {}
                _ => return Err(first.expected("a function, a global or a type")),
            }
            at.skip_line()?;
        }
        self.set_target(targets.get("datalayout").copied(), targets.get("triple").copied())?;
        Ok((globals, functions))
    }

    fn set_target(&mut self, layout: Option<Cursor<'a>>, triple: Option<Cursor<'a>>) -> Parsed<()> {
        let is_stated = |at: &Cursor<'a>| !at.peek().text.is_empty();
        let is_usual = |triple: &str| {
            let processor = triple.split('-').next().unwrap_or_default();
            USUAL_PROCESSORS.contains(&processor) && !triple.ends_with("32")
        };
        let (at, entries) = match (layout.filter(is_stated), triple.filter(is_stated)) {
            (Some(at), _) => (at, at.peek().text),
            (None, Some(at)) if is_usual(at.peek().text) => (at, USUAL_LAYOUT),
            (None, Some(at)) => return Err(at.unsupported("this target, with no `datalayout`,")),
            (None, None) => return Ok(()),
        };
        match entries.split('-').find(|entry| !self.types.set_layout(entry)) {
            Some("E") => Err(at.unsupported("a big-endian layout")),
            Some(entry) => Err(at.unsupported(format_args!("a layout with `{entry}`"))),
            None => Ok(()),
        }
    }

    /// Declares a function, and returns its header unless that is unsupported.
    fn declare_function(
        &mut self,
        definition: &Definition<'a>,
        imported: &mut Imported,
    ) -> Parsed<Option<(FuncId, Header<'a>)>> {
        let id = imported.module.functions.next_key();
        let symbol = Symbol::Function(id);
        let header = imported.tolerate(symbol, self.header(definition.start))?;
        let (params, results) = header.as_ref().map(Header::signature).unwrap_or_default();
        imported.declare(&definition.name(), &params, &results);
        let is_internal = matches!(definition.start.keyword(), "internal" | "private");
        imported
            .module
            .set_linkage(symbol, if is_internal { Linkage::Internal } else { Linkage::Exported });
        self.introduce(definition.name, Some(symbol))?;
        if !is_internal && library_conduct::BUILT_IN.contains(&definition.name.peek().text) {
            let what = format_args!(
                "what the C library's name `@{}` implies",
                definition.name.peek().text
            );
            self.leave_out(definition.name, Omission::Promise, what);
        }
        if let Some(header) = header.as_ref().filter(|_| self.is_exact()) {
            header.describe(imported.module.notes_mut(symbol));
            self.replaceable.extend(header.attributes.is_replaceable.then_some(symbol));
            self.conventions.extend(header.attributes.convention.clone().map(|name| (id, name)));
        }
        self.file_notes(&mut imported.module, symbol, definition);
        Ok(header.map(|header| (id, header)))
    }

    /// Gives a symbol to each function that is only declared, apart from intrinsics.
    fn declare_externals(&mut self, imported: &mut Imported) -> Parsed<()> {
        let mut declared = Vec::from_iter(self.declarations.iter().map(|(&name, &at)| (name, at)));
        declared.retain(|(name, _)| !name.starts_with("llvm."));
        declared.sort_by_key(|(_, at)| at.span().start);
        for (name, start) in declared {
            let symbol = Symbol::Function(imported.module.functions.next_key());
            let header = imported.tolerate(symbol, self.declaration(start))?;
            let (params, results) = header.as_ref().map(Header::signature).unwrap_or_default();
            imported.declare(&symbol_name(&unescape(name)), &params, &results);
            imported.module.set_linkage(symbol, Linkage::Internal);
            self.externals.insert(name, symbol);
            let notes = imported.module.notes_mut(symbol);
            notes.is_declared = true;
            if let Some(header) = header {
                header.describe(notes);
                self.refuse_allocator(&header.attributes);
            }
            if library_conduct::BUILT_IN.contains(&name) {
                notes.familiarity = phizz_ir::Familiarity::Results;
            }
            self.file_notes(&mut imported.module, symbol, &Definition { name: start, start });
        }
        Ok(())
    }

    fn introduce(&mut self, name: Cursor<'a>, symbol: Option<Symbol>) -> Parsed<()> {
        match self.symbols.insert(name.peek().text, symbol) {
            Some(_) => Err(name.error(format!("there already is a `@{}`", name.peek().text))),
            None => Ok(()),
        }
    }

    /// Resolves a use of the global name at `at`.
    fn symbol(&self, at: Cursor<'a>) -> Parsed<Symbol> {
        let name = at.peek().text;
        let symbol =
            self.symbols.get(name).ok_or_else(|| at.error(format!("there is no `@{name}`")))?;
        let symbol = symbol
            .or(self.externals.get(name).copied())
            .ok_or_else(|| at.unsupported(format_args!("`@{name}`, which is only declared,")))?;
        if self.replaceable.contains(&symbol) {
            self.leave_out(at, Omission::Meaning, format_args!("`@{name}`, which is weak,"));
        }
        Ok(symbol)
    }
}

fn object_size(ty: &Ty, count: u64, at: Cursor<'_>) -> Parsed<u32> {
    let size =
        u32::try_from(ty.size.saturating_mul(count)).ok().filter(|&size| size <= MAX_OBJECT_BYTES);
    size.ok_or_else(|| {
        at.unsupported(format_args!("an object of over {} MiB", MAX_OBJECT_BYTES >> 20))
    })
}
