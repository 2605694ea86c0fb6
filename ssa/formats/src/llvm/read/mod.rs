//! Reads a module in two passes: first what it declares, and then the contents of each thing.

mod attributes;
mod body;
mod calls;
mod constants;
mod instructions;
mod intrinsics;
mod library;
mod memory;
mod tokens;
mod types;
mod wide;

use attributes::Attributes;
pub use library::set_command_line;
use phizz_ir::{FuncId, Global, GlobalId, Linkage, MAX_OBJECT_BYTES, Symbol, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use tokens::{Cursor, Kind, Token};
use types::{Ty, Types};

use crate::names::Namer;
use crate::{Imported, Parsed, Reading};

/// What a target triple implies when there is no `datalayout`.
const X86_64_LAYOUT: &str = "i64:64-i128:128";

/// What every part of a module can refer to.
struct Scope<'a> {
    reading: Reading,
    types: Types<'a>,
    /// A function that is only declared has no symbol.
    symbols: FxHashMap<&'a str, Option<Symbol>>,
    metadata: FxHashMap<&'a str, Cursor<'a>>,
    /// The globals that never change.
    read_only: FxHashSet<GlobalId>,
}

/// Where a definition starts, and its name.
struct Definition<'a> {
    name: Cursor<'a>,
    start: Cursor<'a>,
}

struct Header<'a> {
    attributes: Attributes,
    result: Ty,
    params: Vec<(Ty, Attributes, Option<Token<'a>>)>,
    /// Just inside the brace.
    body: Cursor<'a>,
}

pub fn read(text: &str, reading: Reading) -> Parsed<Imported> {
    let tokens = tokens::tokenize(text)?;
    let mut scope = Scope {
        reading,
        types: Types::new(),
        symbols: FxHashMap::default(),
        metadata: FxHashMap::default(),
        read_only: FxHashSet::default(),
    };
    let (globals, functions) = scope.survey(Cursor::new(text, &tokens))?;

    let (mut imported, mut namer) = (Imported::default(), Namer::default());
    let mut headers: Vec<(FuncId, Header<'_>)> = Vec::new();
    for Definition { name, start } in &functions {
        let id = imported.module.functions.next_key();
        let header = imported.tolerate(Symbol::Function(id), scope.header(*start))?;
        let (params, results) = header.as_ref().map(Header::signature).unwrap_or_default();
        imported.declare(&namer.fresh(name.peek().text), &params, &results);
        imported.module.functions[id].linkage =
            linkage(header.as_ref().is_some_and(|header| header.attributes.is_internal));
        scope.introduce(*name, Some(Symbol::Function(id)))?;
        headers.extend(header.map(|header| (id, header)));
    }
    for Definition { name, .. } in &globals {
        let global = Global::new(namer.fresh(name.peek().text), Linkage::Internal, Vec::new());
        scope.introduce(*name, Some(Symbol::Global(imported.module.globals.push(global))))?;
    }
    for (id, Definition { start, .. }) in imported.module.globals.keys().zip(&globals) {
        let contents = scope.global(id, &mut imported.module.globals[id], *start);
        imported.tolerate(Symbol::Global(id), contents)?;
    }
    for (id, header) in &headers {
        let function =
            body::read(&scope, &mut imported.module, *id, header, &mut imported.opcodes[*id]);
        imported.define(*id, function, &functions[id.as_u32() as usize].name.span())?;
    }
    library::wrap_main(&mut imported.module);
    Ok(imported)
}

fn linkage(is_internal: bool) -> Linkage {
    if is_internal { Linkage::Internal } else { Linkage::Exported }
}

impl Header<'_> {
    /// With each aggregate taken apart.
    fn signature(&self) -> (Vec<Type>, Vec<Type>) {
        (
            self.params.iter().flat_map(|(ty, ..)| ty.scalar_types()).collect(),
            self.result.scalar_types(),
        )
    }
}

impl<'a> Scope<'a> {
    /// Finds the globals and the functions that are defined.
    fn survey(&mut self, mut at: Cursor<'a>) -> Parsed<(Vec<Definition<'a>>, Vec<Definition<'a>>)> {
        let (mut globals, mut functions, mut has_layout) = (Vec::new(), Vec::new(), false);
        while at.peek().kind != Kind::End {
            let (first, token) = (at, at.next());
            match (token.kind, token.text) {
                (Kind::Word, "target") => {
                    let key = at.next().text;
                    let (place, value) =
                        (at, at.expect("=").and_then(|()| at.take(Kind::String, "a string"))?);
                    if key == "datalayout" && !self.types.set_layout(value) {
                        return Err(place.unsupported(
                            "a layout that is big-endian, or has pointers of other than 64 bits,",
                        ));
                    }
                    if key != "datalayout" && !has_layout {
                        self.types.set_layout(X86_64_LAYOUT);
                    }
                    has_layout = true;
                }
                (Kind::Word, "define" | "declare") => {
                    let start = at;
                    while at.peek().kind != Kind::Global {
                        at.skip()?;
                    }
                    if token.text == "declare" {
                        self.introduce(at, None)?;
                    } else {
                        functions.push(Definition { name: at, start });
                        skip_to_body(&mut at)?;
                        at.skip()?;
                        continue;
                    }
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
                }
                (Kind::Word, "module") => return Err(first.unsupported("assembly")),
                (Kind::Word, "source_filename" | "attributes" | "uselistorder")
                | (Kind::Other, _) => {}
                _ => return Err(first.expected("a function, a global or a type")),
            }
            at.skip_line()?;
        }
        Ok((globals, functions))
    }

    fn introduce(&mut self, name: Cursor<'a>, symbol: Option<Symbol>) -> Parsed<()> {
        match self.symbols.insert(name.peek().text, symbol) {
            Some(_) => Err(name.error(format!("there already is a `@{}`", name.peek().text))),
            None => Ok(()),
        }
    }

    fn symbol(&self, at: Cursor<'a>) -> Parsed<Symbol> {
        let name = at.peek().text;
        let symbol =
            self.symbols.get(name).ok_or_else(|| at.error(format!("there is no `@{name}`")))?;
        symbol.ok_or_else(|| at.unsupported(format_args!("`@{name}`, which is only declared,")))
    }

    fn header(&self, mut at: Cursor<'a>) -> Parsed<Header<'a>> {
        let (attributes, result) =
            (self.attributes(&mut at)?, self.types.read_value_type(&mut at)?);
        at.take(Kind::Global, "the function's name")?;
        at.expect("(")?;
        let params = at.list(")", |at| {
            if at.keyword() == "..." {
                return Err(at.unsupported("a variable number of arguments"));
            }
            let (ty, attributes) = (self.types.read_value_type(at)?, self.attributes(at)?);
            Ok((ty, attributes, (at.peek().kind == Kind::Local).then(|| at.next())))
        })?;
        skip_to_body(&mut at)?;
        at.next();
        Ok(Header { attributes, result, params, body: at })
    }

    fn global(&mut self, id: GlobalId, global: &mut Global, mut at: Cursor<'a>) -> Parsed<()> {
        let mut is_internal = false;
        while !matches!(at.keyword(), "global" | "constant") {
            match at.keyword() {
                word @ ("external" | "extern_weak" | "alias" | "ifunc" | "addrspace"
                | "appending") => {
                    return Err(at.unsupported(format_args!("a global that is `{word}`")));
                }
                "" => return Err(at.expected("`global` or `constant`")),
                word => is_internal |= matches!(word, "internal" | "private"),
            }
            at.skip()?;
        }
        self.read_only.extend((at.next().text == "constant").then_some(id));
        global.linkage = linkage(is_internal);
        let (start, ty) = (at, self.types.read(&mut at)?);
        object_size(&ty, 1, start)?;
        let laid_out = constants::lay_out(&self.constant(&ty, &mut at)?, &ty, &mut global.data);
        laid_out.ok_or_else(|| start.unsupported("part of an address, in a global,"))
    }
}

fn skip_to_body(at: &mut Cursor<'_>) -> Parsed<()> {
    while at.keyword() != "{" {
        at.skip()?;
    }
    Ok(())
}

fn object_size(ty: &Ty, count: u64, at: Cursor<'_>) -> Parsed<u32> {
    let size =
        u32::try_from(ty.size.saturating_mul(count)).ok().filter(|&size| size <= MAX_OBJECT_BYTES);
    size.ok_or_else(|| {
        at.unsupported(format_args!("an object of over {} MiB", MAX_OBJECT_BYTES >> 20))
    })
}
