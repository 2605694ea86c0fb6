//! Writes a module as LLVM IR.
//!
//! LLVM 14 can read the text too, if it uses typed pointers or has no pointers at all.

use std::collections::BTreeSet;
use std::fmt::Write;

use phizz_ir::{
    Block, Constant, Datum, Derived, Format, FuncId, Function, Global, Inst, Linkage, Module, Op,
    Promise, Slot, Symbol, Type, Unary, Value,
};

use super::legalize::legalize;
use super::{FLAGS, INTRINSICS, WITH_OVERFLOW, exit_status};
use crate::Unsayable;
use crate::names::{Locals, commas};

/// Without a target some passes do little, and some bugs do not show.
const TARGET: &str = "\
target datalayout = \"e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128\"
target triple = \"x86_64-unknown-linux-gnu\"
";

/// How pointers are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pointers {
    /// As `ptr`.
    Opaque,
    /// As `i8*`, with a cast wherever another type is needed, for LLVM before 15.
    Typed,
}

/// Writes `module`, which must be in ordered form.
pub fn write(module: &Module) -> Result<String, Unsayable> {
    write_with(module, Pointers::Opaque)
}

pub fn write_with(module: &Module, pointers: Pointers) -> Result<String, Unsayable> {
    let mut writer = Writer::new(module, pointers);
    module.globals.values().for_each(|global| writer.global(global));
    module.functions.values().try_for_each(|function| writer.function(function))?;
    writer.finish()
}

/// Writes only `caller`, with declarations of the symbols that it uses, for linking with the rest.
pub fn write_caller(
    module: &Module,
    caller: FuncId,
    pointers: Pointers,
) -> Result<String, Unsayable> {
    let mut writer = Writer::new(module, pointers);
    for symbol in module.mentions(Symbol::Function(caller)) {
        let name = symbol_name(module, symbol);
        writer.declarations.insert(match symbol {
            Symbol::Function(id) => {
                let function = &module.functions[id];
                let params = commas(function.param_types().map(|ty| pointers.ty(ty)));
                format!("declare {} {name}({params})", pointers.aggregate(function.result_types()))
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

fn slot_type(size: u32) -> String {
    if matches!(size, 1 | 2 | 4 | 8) { format!("i{}", 8 * size) } else { format!("[{size} x i8]") }
}

impl Pointers {
    fn ty(self, ty: Type) -> String {
        if (self, ty) == (Pointers::Typed, Type::Ptr) { "i8*".to_owned() } else { ty.to_string() }
    }

    fn aggregate(self, types: &[Type]) -> String {
        match types {
            [] => "void".to_owned(),
            &[only] => self.ty(only),
            _ => format!("{{ {} }}", commas(types.iter().map(|&ty| self.ty(ty)))),
        }
    }

    fn function_type(self, params: impl Iterator<Item = Type>, results: &[Type]) -> String {
        format!("{} ({})", self.aggregate(results), commas(params.map(|ty| self.ty(ty))))
    }

    fn datum_type(self, datum: Datum) -> String {
        match datum {
            Datum::Int(ty, _) if ty.fits_register() => self.ty(ty),
            Datum::Address(..) => self.ty(Type::Ptr),
            // LLVM would pad an integer of an odd width, so it is written as bytes.
            _ => format!("[{} x i8]", datum.size()),
        }
    }

    fn contents_type(self, global: &Global) -> String {
        let types: Vec<String> = global.data.iter().map(|&datum| self.datum_type(datum)).collect();
        match &types[..] {
            [only] => only.clone(),
            [first, rest @ ..] if rest.iter().all(|ty| ty == first) => {
                format!("[{} x {first}]", types.len())
            }
            _ => format!("<{{ {} }}>", commas(types)),
        }
    }

    fn number(self, ty: Type, bits: u128) -> String {
        match ty {
            Type::I1 => (bits == 1).to_string(),
            Type::Ptr if bits == 0 => "null".to_owned(),
            Type::Ptr => format!("inttoptr (i64 {} to {})", bits as i64, self.ty(ty)),
            _ => ty.to_number(bits).to_string(),
        }
    }
}

impl<'a> Writer<'a> {
    fn new(module: &'a Module, pointers: Pointers) -> Writer<'a> {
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
            text: TARGET.to_owned() + if module.globals.is_empty() { "" } else { "\n" },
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

    fn function(&mut self, original: &Function) -> Result<(), Unsayable> {
        let mut function = original.clone();
        legalize(&mut function);
        let mut locals = Locals::of(&function);
        let slots: Vec<String> =
            function.slots().map(|(slot, _)| locals.namer.fresh(&slot.to_string())).collect();
        let mut slot_bytes = slots.clone();
        if self.pointers == Pointers::Typed {
            for slot in slots_used_as_values(&function) {
                let name = &mut slot_bytes[slot.as_u32() as usize];
                *name = locals.namer.fresh(&format!("{name}.bytes"));
            }
        }
        FunctionWriter { out: self, function: &function, locals, slots, slot_bytes }.write()
    }
}

/// The slots whose address is used other than as the address of a load or a store.
fn slots_used_as_values(function: &Function) -> BTreeSet<Slot> {
    let values = function.insts().flat_map(|inst| {
        let is_access = matches!(function.op(inst), Op::Load | Op::Store);
        &function.operands(inst)[usize::from(is_access)..]
    });
    let slot = |&value: &Value| match function.as_constant(value) {
        Some(Constant::Slot(slot)) => Some(slot),
        _ => None,
    };
    values.filter_map(slot).collect()
}

struct FunctionWriter<'a, 'w> {
    out: &'w mut Writer<'a>,
    function: &'w Function,
    locals: Locals,
    slots: Vec<String>,
    /// The name of each slot's address as an `i8*`. It is the slot's own name if no cast is needed.
    slot_bytes: Vec<String>,
}

impl FunctionWriter<'_, '_> {
    fn write(mut self) -> Result<(), Unsayable> {
        let function = self.function;
        let (result, params) =
            (self.out.pointers.aggregate(function.result_types()), self.list(function.params()));
        let _ = writeln!(
            self.out.text,
            "\ndefine {}{result} {}({params}) {{",
            internal(function.linkage),
            global_name(&function.name)
        );
        for &block in function.cfg().blocks() {
            let _ = writeln!(self.out.text, "{}:", self.locals.blocks[block]);
            if block == function.cfg().entry() {
                self.allocate_slots();
            }
            for inst in function.block_insts(block) {
                let text = if function.op(inst).is_terminator() {
                    self.terminator(block, inst)
                } else {
                    self.inst(block, inst)?
                };
                self.assign(inst, text);
            }
        }
        self.out.text += "}\n";
        Ok(())
    }

    fn allocate_slots(&mut self) {
        for ((name, bytes), (_, size)) in
            self.slots.iter().zip(&self.slot_bytes).zip(self.function.slots())
        {
            let ty = slot_type(size);
            let _ = writeln!(self.out.text, "  %{name} = alloca {ty}, align 16");
            if bytes != name {
                let _ = writeln!(self.out.text, "  %{bytes} = bitcast {ty}* %{name} to i8*");
            }
        }
    }

    /// Returns the type and the name of `address` as a pointer to `pointee`. A slot or a global that
    /// already has that type gets no cast, because a cast would hide it from passes such as `mem2reg`.
    fn pointer_to(&mut self, pointee: &str, address: Value) -> (String, String) {
        if self.out.pointers == Pointers::Opaque {
            return (Type::Ptr.to_string(), self.value(address));
        }
        let ty = format!("{pointee}*");
        let (own, name) = match self.function.as_constant(address) {
            Some(Constant::Symbol(symbol)) => return (ty, self.out.address(symbol, pointee)),
            Some(Constant::Slot(slot)) => (
                slot_type(self.function.slot_size(slot)),
                format!("%{}", self.slots[slot.as_u32() as usize]),
            ),
            _ => ("i8".to_owned(), self.value(address)),
        };
        let name = if own == pointee {
            name
        } else {
            self.temporary(&format!("bitcast {own}* {name} to {ty}"))
        };
        (ty, name)
    }

    fn line(&mut self, text: std::fmt::Arguments<'_>) {
        let _ = writeln!(self.out.text, "  {text}");
    }

    fn temporary(&mut self, text: &str) -> String {
        let name = format!("%{}", self.locals.namer.fresh("t"));
        self.line(format_args!("{name} = {text}"));
        name
    }

    fn assign(&mut self, inst: Inst, text: String) {
        match self.function.results(inst) {
            _ if matches!(self.function.op(inst), Op::Pi(_)) => self.line(format_args!("{text}")),
            [] => self.line(format_args!("{text}")),
            &[result] => self.line(format_args!("{} = {text}", self.value(result))),
            results => {
                let (ty, whole) = (self.types_of(results), self.temporary(&text));
                for (index, &result) in results.iter().enumerate() {
                    self.line(format_args!(
                        "{} = extractvalue {ty} {whole}, {index}",
                        self.value(result)
                    ));
                }
            }
        }
    }

    fn value(&self, value: Value) -> String {
        match self.function.as_constant(value) {
            None => format!("%{}", self.locals.values[value]),
            Some(Constant::Int(bits)) => self.out.pointers.number(self.function.ty(value), bits),
            Some(Constant::Unset) => "undef".to_owned(),
            Some(Constant::Poison) => "poison".to_owned(),
            Some(Constant::Symbol(symbol)) => self.out.address(symbol, "i8"),
            Some(Constant::Slot(slot)) => format!("%{}", self.slot_bytes[slot.as_u32() as usize]),
        }
    }

    fn typed(&self, value: Value) -> String {
        format!("{} {}", self.types_of(&[value]), self.value(value))
    }

    fn list(&self, values: &[Value]) -> String {
        commas(values.iter().map(|&value| self.typed(value)))
    }

    fn types_of(&self, values: &[Value]) -> String {
        self.out
            .pointers
            .aggregate(&values.iter().map(|&value| self.function.ty(value)).collect::<Vec<Type>>())
    }

    /// Declares an external function and returns a call of it. Each argument is a type and a value.
    fn call_outside(
        &mut self,
        result: &str,
        name: &str,
        arguments: &[String],
        attributes: &str,
    ) -> String {
        let params = commas(
            arguments
                .iter()
                .map(|argument| argument.split(' ').next().unwrap_or_default().to_owned()),
        );
        self.out.library.insert(name.to_owned());
        self.out.declarations.insert(format!("declare {result} @{name}({params}){attributes}"));
        format!("call {result} @{name}({})", arguments.join(", "))
    }

    fn intrinsic(
        &mut self,
        result: &str,
        name: &str,
        operands: &[Value],
        flag: Option<bool>,
    ) -> String {
        let arguments = operands
            .iter()
            .map(|&operand| self.typed(operand))
            .chain(flag.map(|flag| format!("i1 {flag}")));
        let (name, arguments) =
            (format!("llvm.{name}.{}", self.function.ty(operands[0])), Vec::from_iter(arguments));
        self.call_outside(result, &name, &arguments, "")
    }

    fn inst(&mut self, block: Block, inst: Inst) -> Result<String, Unsayable> {
        let function = self.function;
        let (op, operands, ty) =
            (function.op(inst), function.operands(inst), self.types_of(function.results(inst)));
        let is_promised = |promise: &Promise| op.promises().contains(promise);
        let flags: String = FLAGS
            .iter()
            .filter(|(_, promise)| is_promised(promise))
            .map(|(flag, _)| format!(" {flag}"))
            .collect();
        let name = op.plain().name().trim_end_matches(".unchecked");
        let may_be_poison = Some(!op.promises().is_empty());

        Ok(match (op.plain(), operands) {
            (Op::Binary(_) | Op::DivideUnchecked(_), &[a, b]) => {
                format!("{name}{flags} {}, {}", self.typed(a), self.value(b))
            }
            (Op::Compare(_), &[a, b]) => {
                format!("icmp {name} {}, {}", self.typed(a), self.value(b))
            }
            (Op::Convert(_), &[a]) => format!("{name}{flags} {} to {ty}", self.typed(a)),
            (Op::Select | Op::Freeze, _) => format!("{name} {}", self.list(operands)),
            (Op::Unary(Unary::Clz), _) => self.intrinsic(&ty, "ctlz", operands, may_be_poison),
            (Op::Unary(Unary::Ctz), _) => self.intrinsic(&ty, "cttz", operands, may_be_poison),
            (Op::Unary(Unary::Popcnt), _) => self.intrinsic(&ty, "ctpop", operands, None),
            (Op::Derived(Derived::Abs), _) => self.intrinsic(&ty, "abs", operands, may_be_poison),
            (Op::Derived(op), _)
                if let Some((name, _)) = INTRINSICS.iter().find(|&&(_, known)| known == op) =>
            {
                self.intrinsic(&ty, name, operands, None)
            }
            (Op::Derived(op), &[a, _])
                if let Some((name, ..)) =
                    WITH_OVERFLOW.iter().find(|&&(.., known)| known == op) =>
            {
                let pair = self.out.pointers.aggregate(&[function.ty(a), Type::I1]);
                let call = self.intrinsic(&pair, name, operands, None);
                format!("extractvalue {pair} {}, 1", self.temporary(&call))
            }
            (Op::Pi(_), &[holds, _]) => {
                self.call_outside("void", "llvm.assume", &[self.typed(holds)], "")
            }
            // LLVM rejects an empty `phi`. The block has no predecessor, so any value will do.
            (Op::Phi, []) => format!("freeze {ty} poison"),
            (Op::Phi, _) => {
                let inputs = operands.iter().zip(function.cfg().predecessors(block));
                format!(
                    "phi {ty} {}",
                    commas(inputs.map(|(&input, source)| format!(
                        "[ {}, %{} ]",
                        self.value(input),
                        self.locals.blocks[source]
                    )))
                )
            }
            (Op::PtrAdd, _) => format!("getelementptr{flags} i8, {}", self.list(operands)),
            (Op::Load, &[address]) => {
                let (pointer, address) = self.pointer_to(&ty, address);
                format!("load {ty}, {pointer} {address}, align 1")
            }
            (Op::Store, &[address, value]) => {
                let (pointer, address) = self.pointer_to(&self.types_of(&[value]), address);
                format!("store {}, {pointer} {address}, align 1", self.typed(value))
            }
            (Op::Alloc, &[size]) => self.call_outside(
                &self.out.pointers.ty(Type::Ptr),
                "malloc",
                &[self.typed(size)],
                "",
            ),
            (Op::Free, &[address]) => self.call_outside("void", "free", &[self.typed(address)], ""),
            (Op::Output(Format::Byte), &[byte]) => {
                self.call_outside("i32", "putchar", &[self.typed(byte)], "")
            }
            (Op::Output(format), &[number]) if function.ty(number) == Type::I64 => {
                self.printf(format, number)
            }
            (Op::Call | Op::CallIndirect, &[callee, ref arguments @ ..]) => {
                let params = commas(arguments.iter().map(|&argument| self.types_of(&[argument])));
                let (_, callee) = self.pointer_to(&format!("{ty} ({params})"), callee);
                format!("call {ty} {callee}({})", self.list(arguments))
            }
            _ => {
                return Err(Unsayable {
                    format: "LLVM IR",
                    what: format!("`{name}` of {}, in @{}", self.types_of(operands), function.name),
                });
            }
        })
    }

    /// `nomerge` stops LLVM from merging calls into one with a variable format, which phizz cannot read.
    fn printf(&mut self, format: Format, number: Value) -> String {
        let (name, array, text) = if format == Format::Line {
            ("@.line", "[6 x i8]", "%lld\\0A")
        } else {
            ("@.number", "[5 x i8]", "%lld")
        };
        let (pointer, address) = match self.out.has_ptr {
            true => ("ptr", name.to_owned()),
            false => ("i8*", format!("getelementptr ({array}, {array}* {name}, i64 0, i64 0)")),
        };
        self.out.declarations.insert(format!("{name} = private constant {array} c\"{text}\\00\""));
        self.out.library.insert("printf".to_owned());
        self.out.declarations.insert(format!("declare i32 @printf({pointer}, ...) nomerge"));
        format!("call i32 ({pointer}, ...) @printf({pointer} {address}, {})", self.typed(number))
    }

    fn terminator(&mut self, block: Block, inst: Inst) -> String {
        let function = self.function;
        let targets: Vec<String> = function
            .cfg()
            .successors(block)
            .map(|target| format!("label %{}", self.locals.blocks[target]))
            .collect();
        match (function.op(inst), function.operands(inst)) {
            (Op::Jump, _) => format!("br {}", targets[0]),
            (Op::Branch, &[condition]) => {
                format!("br {}, {}", self.typed(condition), targets.join(", "))
            }
            (Op::Switch, &[selector, ref cases @ ..]) => {
                let cases = cases
                    .iter()
                    .zip(&targets[1..])
                    .map(|(&case, target)| format!("    {}, {target}\n", self.typed(case)));
                format!(
                    "switch {}, {} [\n{}  ]",
                    self.typed(selector),
                    targets[0],
                    cases.collect::<String>()
                )
            }
            (Op::Return, []) => "ret void".to_owned(),
            (Op::Return, &[result]) => format!("ret {}", self.typed(result)),
            (Op::Return, results) => {
                let (ty, mut whole) = (self.types_of(results), "poison".to_owned());
                for (index, &result) in results.iter().enumerate() {
                    whole = self.temporary(&format!(
                        "insertvalue {ty} {whole}, {}, {index}",
                        self.typed(result)
                    ));
                }
                format!("ret {ty} {whole}")
            }
            (Op::Trap(kind), _) => {
                self.call_outside(
                    "void",
                    "exit",
                    &[format!("i32 {}", exit_status(kind))],
                    " noreturn",
                ) + "\n  unreachable"
            }
            _ => "unreachable".to_owned(),
        }
    }
}
