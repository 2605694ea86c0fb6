//! Writes a function as LLVM IR, an instruction at a time.

use std::collections::BTreeSet;
use std::fmt::Write;

use cranelift_entity::SecondaryMap;
use phizz_ir::{
    Block, Constant, Derived, Flags, Format, Function, Inst, Op, Slot, Type, Unary, Value,
};

use super::spelling::suffix;
use super::{Pointers, Writer, global_name, internal};
use crate::Unsayable;
use crate::llvm::legalize::legalize;
use crate::llvm::{FLAGS, INTRINSICS, WITH_OVERFLOW, exit_status};
use crate::names::{Locals, commas};

impl Writer<'_> {
    pub(super) fn function(&mut self, original: &Function) -> Result<(), Unsayable> {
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
        FunctionWriter {
            out: self,
            function: &function,
            locals,
            slots,
            slot_bytes,
            literals: SecondaryMap::new(),
        }
        .write()
    }
}

fn slot_type(size: u32) -> String {
    if matches!(size, 1 | 2 | 4 | 8) { format!("i{}", 8 * size) } else { format!("[{size} x i8]") }
}

/// The words for `flags`, each after a space.
pub(super) fn flag_words(flags: Flags) -> String {
    FLAGS
        .iter()
        .filter(|&&(_, flag)| flags.contains(flag))
        .map(|(word, _)| format!(" {word}"))
        .collect()
}

/// The type at the start of an argument.
fn type_in(argument: &str) -> &str {
    let end = if argument.starts_with('<') {
        argument.find("> ").map(|end| end + 1)
    } else {
        argument.find(' ')
    };
    &argument[..end.unwrap_or(argument.len())]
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

pub(super) struct FunctionWriter<'a, 'w> {
    out: &'w mut Writer<'a>,
    pub(super) function: &'w Function,
    locals: Locals,
    slots: Vec<String>,
    /// The name of each slot's address as an `i8*`. It is the slot's own name if no cast is needed.
    slot_bytes: Vec<String>,
    /// The text of each vector that is built from constants. It is written wherever it is used.
    pub(super) literals: SecondaryMap<Value, Option<String>>,
}

impl FunctionWriter<'_, '_> {
    fn write(mut self) -> Result<(), Unsayable> {
        let function = self.function;
        self.find_literals();
        let (result, params) =
            (self.out.result(function.result_types()), self.passed(function.params()));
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
                if function.results(inst).iter().any(|&result| self.literals[result].is_some()) {
                    continue;
                }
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

    pub(super) fn temporary(&mut self, text: &str) -> String {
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

    pub(super) fn value(&self, value: Value) -> String {
        match self.function.as_constant(value) {
            None if let Some(literal) = &self.literals[value] => literal.clone(),
            None => format!("%{}", self.locals.values[value]),
            Some(Constant::Int(bits)) => self.out.pointers.number(self.function.ty(value), bits),
            Some(Constant::Unset) => "undef".to_owned(),
            Some(Constant::Poison) => "poison".to_owned(),
            Some(Constant::Symbol(symbol)) => self.out.address(symbol, "i8"),
            Some(Constant::Slot(slot)) => format!("%{}", self.slot_bytes[slot.as_u32() as usize]),
        }
    }

    pub(super) fn typed(&self, value: Value) -> String {
        format!("{} {}", self.types_of(&[value]), self.value(value))
    }

    pub(super) fn list(&self, values: &[Value]) -> String {
        commas(values.iter().map(|&value| self.typed(value)))
    }

    /// Like [`list`](Self::list), for the parameters or the arguments of one of the module's functions.
    fn passed(&self, values: &[Value]) -> String {
        let parameter = |value: Value| self.out.parameter(self.function.ty(value));
        commas(values.iter().map(|&value| format!("{} {}", parameter(value), self.value(value))))
    }

    pub(super) fn types_of(&self, values: &[Value]) -> String {
        self.out
            .pointers
            .aggregate(&values.iter().map(|&value| self.function.ty(value)).collect::<Vec<Type>>())
    }

    /// Declares an external function and returns a call of it. Each argument is a type and a value.
    pub(super) fn call_outside(
        &mut self,
        result: &str,
        name: &str,
        arguments: &[String],
        attributes: &str,
    ) -> String {
        let params = commas(arguments.iter().map(|argument| type_in(argument).to_owned()));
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
        let (name, arguments) = (
            format!("llvm.{name}.{}", suffix(self.function.ty(operands[0]))),
            Vec::from_iter(arguments),
        );
        self.call_outside(result, &name, &arguments, "")
    }

    fn inst(&mut self, block: Block, inst: Inst) -> Result<String, Unsayable> {
        let function = self.function;
        let (op, operands, ty) =
            (function.op(inst), function.operands(inst), self.types_of(function.results(inst)));
        let flags = flag_words(function.flags(inst));
        let name = op.name().trim_end_matches(".unchecked");
        let may_be_poison = Some(!flags.is_empty());

        Ok(match (op, operands) {
            (Op::Binary(_) | Op::DivideUnchecked(_), &[a, b]) => {
                format!("{name}{flags} {}, {}", self.typed(a), self.value(b))
            }
            (Op::Compare(_), &[a, b]) => {
                format!("icmp {name} {}, {}", self.typed(a), self.value(b))
            }
            (Op::Convert(_), &[a]) => format!("{name}{flags} {} to {ty}", self.typed(a)),
            (Op::Float(_) | Op::FloatCompare(_) | Op::FloatConvert(_) | Op::FloatClass, _) => {
                self.float(inst)
            }
            (Op::Bitcast | Op::Vector(_) | Op::Reduce(_), _) => self.vector(inst),
            (Op::Select | Op::Freeze, _) => format!("{name}{flags} {}", self.list(operands)),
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
                let pair = self
                    .out
                    .pointers
                    .aggregate(&[function.ty(a), function.ty(function.result(inst))]);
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
                let results =
                    Vec::from_iter(function.results(inst).iter().map(|&it| function.ty(it)));
                format!("call {} {callee}({})", self.out.result(&results), self.passed(arguments))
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
