//! Writes a module as LLVM IR. With no pointers in it, version 14 reads it too.

use std::collections::BTreeSet;
use std::fmt::Write;

use phizz_ir::{
    Block, Constant, Datum, Derived, Format, FuncId, Function, Global, Inst, Linkage, Module, Op,
    Promise, Symbol, Type, Unary, Value,
};

use super::legalize::legalize;
use super::{FLAGS, INTRINSICS, WITH_OVERFLOW, exit_status};
use crate::Unsayable;
use crate::names::{Locals, commas};

/// Some passes do little without these, and some bugs do not show.
const TARGET: &str = "\
target datalayout = \"e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128\"
target triple = \"x86_64-unknown-linux-gnu\"
";

/// `module` is in ordered form.
pub fn write(module: &Module) -> Result<String, Unsayable> {
    let mut writer = Writer::new(module);
    module.globals.values().for_each(|global| writer.global(global));
    module.functions.values().try_for_each(|function| writer.function(function))?;
    writer.finish()
}

/// One function of `module`, to be linked with the exported things that it mentions.
pub fn write_caller(module: &Module, caller: FuncId) -> Result<String, Unsayable> {
    let mut writer = Writer::new(module);
    for symbol in module.mentions(Symbol::Function(caller)) {
        let name = symbol_name(module, symbol);
        writer.declarations.insert(match symbol {
            Symbol::Function(id) => {
                let function = &module.functions[id];
                let params = commas(function.param_types().map(|ty| ty.to_string()));
                format!("declare {} {name}({params})", aggregate(function.result_types()))
            }
            Symbol::Global(id) => {
                format!("{name} = external global [{} x i8]", module.globals[id].size())
            }
        });
    }
    writer.function(&module.functions[caller])?;
    writer.finish()
}

struct Writer<'a> {
    module: &'a Module,
    text: String,
    declarations: BTreeSet<String>,
    /// The C library's functions that the text calls.
    library: BTreeSet<String>,
    has_pointers: bool,
}

fn symbol_name(module: &Module, symbol: Symbol) -> String {
    global_name(module.name(symbol))
}

fn global_name(name: &str) -> String {
    if name.is_ascii() && !name.starts_with(|c: char| c.is_ascii_digit()) {
        format!("@{name}")
    } else {
        format!("@\"{name}\"")
    }
}

fn internal(linkage: Linkage) -> &'static str {
    if linkage == Linkage::Internal { "internal " } else { "" }
}

fn aggregate(types: &[Type]) -> String {
    match types {
        [] => "void".to_owned(),
        [only] => only.to_string(),
        _ => format!("{{ {} }}", commas(types.iter().map(Type::to_string))),
    }
}

fn number(ty: Type, bits: u128) -> String {
    match ty {
        Type::I1 => (bits == 1).to_string(),
        Type::Ptr if bits == 0 => "null".to_owned(),
        Type::Ptr => format!("inttoptr (i64 {} to ptr)", bits as i64),
        _ => ty.to_number(bits).to_string(),
    }
}

impl<'a> Writer<'a> {
    fn new(module: &'a Module) -> Writer<'a> {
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
            text: TARGET.to_owned() + if module.globals.is_empty() { "" } else { "\n" },
            declarations: BTreeSet::new(),
            library: BTreeSet::new(),
            has_pointers,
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

    fn global(&mut self, global: &Global) {
        let piece = |&datum: &Datum| match datum {
            Datum::Int(ty, bits) if ty.fits_register() => (ty.to_string(), number(ty, bits)),
            // LLVM would pad it.
            Datum::Int(ty, bits) => {
                let bytes = bits
                    .to_le_bytes()
                    .into_iter()
                    .take(ty.bytes() as usize)
                    .map(|byte| format!("i8 {}", byte as i8));
                (format!("[{} x i8]", ty.bytes()), format!("[{}]", commas(bytes)))
            }
            Datum::Address(symbol, 0) => ("ptr".to_owned(), symbol_name(self.module, symbol)),
            Datum::Address(symbol, offset) => (
                "ptr".to_owned(),
                format!(
                    "getelementptr (i8, ptr {}, i64 {offset})",
                    symbol_name(self.module, symbol)
                ),
            ),
            Datum::Zero(size) => (format!("[{size} x i8]"), "zeroinitializer".to_owned()),
            Datum::Unset(size) => (format!("[{size} x i8]"), "undef".to_owned()),
        };
        let pieces: Vec<(String, String)> = global.data.iter().map(piece).collect();
        let members = commas(pieces.iter().map(|(ty, value)| format!("{ty} {value}")));
        let contents = match &pieces[..] {
            [_] => members,
            [(first, _), rest @ ..] if rest.iter().all(|(ty, _)| ty == first) => {
                format!("[{} x {first}] [{members}]", pieces.len())
            }
            _ => format!(
                "<{{ {} }}> <{{ {members} }}>",
                commas(pieces.iter().map(|(ty, _)| ty.clone()))
            ),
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
        let slots =
            function.slots().map(|(slot, _)| locals.namer.fresh(&slot.to_string())).collect();
        FunctionWriter { out: self, function: &function, locals, slots }.write()
    }
}

struct FunctionWriter<'a, 'w> {
    out: &'w mut Writer<'a>,
    function: &'w Function,
    locals: Locals,
    slots: Vec<String>,
}

impl FunctionWriter<'_, '_> {
    fn write(mut self) -> Result<(), Unsayable> {
        let function = self.function;
        let (result, params) = (aggregate(function.result_types()), self.list(function.params()));
        let _ = writeln!(
            self.out.text,
            "\ndefine {}{result} {}({params}) {{",
            internal(function.linkage),
            global_name(&function.name)
        );
        for &block in function.cfg().blocks() {
            let _ = writeln!(self.out.text, "{}:", self.locals.blocks[block]);
            for (name, (_, size)) in
                self.slots.iter().zip(function.slots()).filter(|_| block == function.cfg().entry())
            {
                let ty = if matches!(size, 1 | 2 | 4 | 8) {
                    format!("i{}", 8 * size)
                } else {
                    format!("[{size} x i8]")
                };
                let _ = writeln!(self.out.text, "  %{name} = alloca {ty}, align 16");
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
            Some(Constant::Int(bits)) => number(self.function.ty(value), bits),
            Some(Constant::Unset) => "undef".to_owned(),
            Some(Constant::Poison) => "poison".to_owned(),
            Some(Constant::Symbol(symbol)) => symbol_name(self.out.module, symbol),
            Some(Constant::Slot(slot)) => format!("%{}", self.slots[slot.as_u32() as usize]),
        }
    }

    fn typed(&self, value: Value) -> String {
        format!("{} {}", self.function.ty(value), self.value(value))
    }

    fn list(&self, values: &[Value]) -> String {
        commas(values.iter().map(|&value| self.typed(value)))
    }

    fn types_of(&self, values: &[Value]) -> String {
        aggregate(&values.iter().map(|&value| self.function.ty(value)).collect::<Vec<Type>>())
    }

    /// A call of something outside the module. Each argument is a type and a value.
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
                let pair = aggregate(&[function.ty(a), Type::I1]);
                let call = self.intrinsic(&pair, name, operands, None);
                format!("extractvalue {pair} {}, 1", self.temporary(&call))
            }
            (Op::Pi(_), &[holds, _]) => {
                self.call_outside("void", "llvm.assume", &[self.typed(holds)], "")
            }
            // With no edge into it, the block never runs.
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
            (Op::Load, &[address]) => format!("load {ty}, {}, align 1", self.typed(address)),
            (Op::Store, &[address, value]) => {
                format!("store {}, align 1", self.list(&[value, address]))
            }
            (Op::Alloc, &[size]) => self.call_outside("ptr", "malloc", &[self.typed(size)], ""),
            (Op::Free, &[address]) => self.call_outside("void", "free", &[self.typed(address)], ""),
            (Op::Output(Format::Byte), &[byte]) => {
                self.call_outside("i32", "putchar", &[self.typed(byte)], "")
            }
            (Op::Output(format), &[number]) if function.ty(number) == Type::I64 => {
                self.printf(format, number)
            }
            (Op::Call | Op::CallIndirect, &[callee, ref arguments @ ..]) => {
                format!("call {ty} {}({})", self.value(callee), self.list(arguments))
            }
            _ => {
                return Err(Unsayable {
                    format: "LLVM IR",
                    what: format!("`{name}` of {}, in @{}", self.types_of(operands), function.name),
                });
            }
        })
    }

    /// `nomerge` keeps each format a constant, which is the only kind that phizz reads.
    fn printf(&mut self, format: Format, number: Value) -> String {
        let (name, array, text) = if format == Format::Line {
            ("@.line", "[6 x i8]", "%lld\\0A")
        } else {
            ("@.number", "[5 x i8]", "%lld")
        };
        let (pointer, address) = match self.out.has_pointers {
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
