//! Writes a module as LLVM IR.
//!
//! LLVM 14 can read the text too, if it uses typed pointers or has no pointers at all.

mod function;
mod numeric;
mod spelling;

use std::collections::BTreeSet;
use std::fmt::Write;

use phizz_ir::{
    Convention, Datum, Extension, FuncId, Function, Global, Linkage, Module, Op, Symbol, Target,
    Type,
};
pub use spelling::Pointers;

use crate::Unsayable;
use crate::names::commas;

/// Without a target some passes do little, and some bugs do not show.
pub fn header(target: Target) -> String {
    let layout = match target {
        Target::X86_64 => {
            "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
        }
        Target::Aarch64 => "e-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128",
        Target::Riscv64 => "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128",
    };
    format!("target datalayout = \"{layout}\"\ntarget triple = \"{target}-unknown-linux-gnu\"\n")
}

/// Writes `module`, which must be in ordered form.
pub fn write(module: &Module) -> Result<String, Unsayable> {
    write_with(module, Pointers::Opaque, None)
}

/// There is a `convention` if the text is for a back end.
pub fn write_with(
    module: &Module,
    pointers: Pointers,
    convention: Option<Convention>,
) -> Result<String, Unsayable> {
    let mut writer = Writer::new(module, pointers, convention);
    module.globals.values().for_each(|global| writer.global(global));
    module.functions.values().try_for_each(|function| writer.function(function))?;
    writer.finish()
}

/// Writes only `caller`, with declarations of the symbols that it uses, for linking with the rest.
pub fn write_caller(
    module: &Module,
    caller: FuncId,
    pointers: Pointers,
    convention: Option<Convention>,
) -> Result<String, Unsayable> {
    let mut writer = Writer::new(module, pointers, convention);
    for symbol in module.mentions(Symbol::Function(caller)) {
        let name = symbol_name(module, symbol);
        writer.declarations.insert(match symbol {
            Symbol::Function(id) => {
                let function = &module.functions[id];
                let params = commas(function.param_types().map(|ty| writer.parameter(ty)));
                format!("declare {} {name}({params})", writer.result(function.result_types()))
            }
            Symbol::Global(id) => {
                let global = &module.globals[id];
                let ty = match pointers {
                    Pointers::Opaque => format!("[{} x i8]", global.size()),
                    Pointers::Typed => pointers.contents_type(global),
                };
                format!("{name} = external global {ty}")
            }
        });
    }
    writer.function(&module.functions[caller])?;
    writer.finish()
}

struct Writer<'a> {
    module: &'a Module,
    pointers: Pointers,
    convention: Option<Convention>,
    text: String,
    declarations: BTreeSet<String>,
    /// The C library's functions that the text calls.
    library: BTreeSet<String>,
    /// Whether the text needs `ptr` anyway. If not, `printf` takes `i8*`, so that LLVM 14 can read it.
    has_ptr: bool,
}

fn symbol_name(module: &Module, symbol: Symbol) -> String {
    global_name(module.name(symbol))
}

/// `@name`, quoted unless it is a plain identifier. A module's name already has `\XX` for each byte that
/// cannot stand between quotes, and the empty name is a lone `\`.
fn global_name(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    if name.starts_with(|c: char| !c.is_ascii_digit()) && name.bytes().all(is_plain) {
        format!("@{name}")
    } else {
        format!("@\"{}\"", if name == "\\" { "" } else { name })
    }
}

/// A function's or a global's name as LLVM itself prints it, for finding it in what a pass wrote.
pub fn printed_name(name: &str) -> String {
    let printed = |byte: u8| {
        if byte.is_ascii() { char::from(byte).to_string() } else { format!("\\{byte:02X}") }
    };
    global_name(name).replace("\\5C", "\\\\").bytes().map(printed).collect()
}

fn internal(linkage: Linkage) -> &'static str {
    if linkage == Linkage::Internal { "internal " } else { "" }
}

impl<'a> Writer<'a> {
    fn new(module: &'a Module, pointers: Pointers, convention: Option<Convention>) -> Writer<'a> {
        let has_pointer = |function: &Function| {
            let passed =
                |inst| &function.operands(inst)[usize::from(function.op(inst) == Op::Call)..];
            let mut values = function
                .insts()
                .flat_map(|inst| passed(inst).iter().chain(function.results(inst)))
                .chain(function.params());
            values.any(|&value| function.ty(value) == Type::Ptr)
                || phizz_ir::first_non_ssa_use(function).is_some()
        };
        let has_pointers = !module.globals.is_empty() || module.functions.values().any(has_pointer);
        Writer {
            module,
            pointers,
            convention,
            text: header(convention.map(|it| it.target).unwrap_or_default())
                + if module.globals.is_empty() { "" } else { "\n" },
            declarations: BTreeSet::new(),
            library: BTreeSet::new(),
            has_ptr: has_pointers && pointers == Pointers::Opaque,
        }
    }

    fn finish(mut self) -> Result<String, Unsayable> {
        let mut names = self.module.symbols().map(|symbol| self.module.name(symbol));
        if let Some(name) = names.find(|&name| self.library.contains(&**name)) {
            let what = format!("@{name} beside the C library's, which the program needs");
            return Err(Unsayable { format: "LLVM IR", what });
        }
        self.text.extend((!self.declarations.is_empty()).then_some('\n'));
        Ok(self.declarations.into_iter().fold(self.text, |text, line| text + &line + "\n"))
    }

    fn extension(&self, ty: Type) -> Option<&'static str> {
        Some(match self.convention?.extension_of(ty)? {
            Extension::Sign => "signext",
            Extension::Zero => "zeroext",
        })
    }

    /// The type of a parameter, with the attribute that says how it is passed.
    fn parameter(&self, ty: Type) -> String {
        let name = self.pointers.ty(ty);
        self.extension(ty).map(|word| format!("{name} {word}")).unwrap_or(name)
    }

    fn result(&self, types: &[Type]) -> String {
        match (types, self.pointers.aggregate(types)) {
            (&[ty], name) if let Some(word) = self.extension(ty) => format!("{word} {name}"),
            (_, name) => name,
        }
    }

    /// The address of `symbol`, as a constant that points to a `pointee`.
    fn address(&self, symbol: Symbol, pointee: &str) -> String {
        let name = symbol_name(self.module, symbol);
        let own = match symbol {
            _ if self.pointers == Pointers::Opaque => return name,
            Symbol::Global(id) => self.pointers.contents_type(&self.module.globals[id]),
            Symbol::Function(id) => {
                let function = &self.module.functions[id];
                self.pointers.function_type(function.param_types(), function.result_types())
            }
        };
        if own == pointee { name } else { format!("bitcast ({own}* {name} to {pointee}*)") }
    }

    fn global(&mut self, global: &Global) {
        let pointers = self.pointers;
        let value = |datum: Datum| match datum {
            Datum::Int(ty, bits) if ty.fits_register() => pointers.number(ty, bits),
            Datum::Int(ty, bits) => {
                let bytes = bits
                    .to_le_bytes()
                    .into_iter()
                    .take(ty.bytes() as usize)
                    .map(|byte| format!("i8 {}", byte as i8));
                format!("[{}]", commas(bytes))
            }
            Datum::Address(symbol, 0) => self.address(symbol, "i8"),
            Datum::Address(symbol, offset) => format!(
                "getelementptr (i8, {} {}, i64 {offset})",
                pointers.ty(Type::Ptr),
                self.address(symbol, "i8")
            ),
            Datum::Zero(_) => "zeroinitializer".to_owned(),
            Datum::Unset(_) => "undef".to_owned(),
        };
        let member = |&datum: &Datum| format!("{} {}", pointers.datum_type(datum), value(datum));
        let (ty, members) =
            (pointers.contents_type(global), commas(global.data.iter().map(member)));
        let contents = match global.data.len() {
            1 => members,
            _ if ty.starts_with('[') => format!("{ty} [{members}]"),
            _ => format!("{ty} <{{ {members} }}>"),
        };
        let _ = writeln!(
            self.text,
            "{} = {}global {contents}, align 16",
            global_name(&global.name),
            internal(global.linkage)
        );
    }
}
