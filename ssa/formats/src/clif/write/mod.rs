//! Writes a module as Cranelift IR, with the types that [`clif_type`] gives.

mod numeric;

use std::fmt::{Display, Write};

use cranelift_codegen::ir as clif;
use cranelift_entity::{EntitySet, SecondaryMap};

use phizz_ir::{
    Block, Builder, Claims, Constant, Convention, Conversion, Derived, Division, Edge, Extension,
    FuncId, Function, Inst, Module, Op, Operation, Symbol, TrapKind, Type, Value,
};
use rustc_hash::FxHashMap;

use super::numeric::{Passing, constant, fit_vectors, has_lanewise, translate};
use super::types::passed_as;
use super::{CONDITIONS, SAME, TRAPS, WITH_OVERFLOW, clif_type, theirs};
use crate::Unsayable;
use crate::legalize::{
    as_logic, chain_switches, check_failure, division_overflows, forward_copies, spill_variables,
};
use crate::names::{Namer, commas};

/// A switch whose cases span more than this becomes a chain of branches instead of a table.
const LARGEST_TABLE: i128 = 64;

/// Writes each function of `module`, which must be in ordered form. There is a `convention` if the text is for a back end.
pub fn write(module: &Module, convention: Option<Convention>) -> Result<Vec<String>, Unsayable> {
    let write_one = |(id, original): (FuncId, &Function)| {
        let mut function = original.clone();
        legalize(&mut function);
        let writer = Writer {
            module,
            convention,
            function: &function,
            preamble: Default::default(),
            body: String::new(),
            names: SecondaryMap::new(),
            next_number: 0,
            defined: EntitySet::new(),
            constants: FxHashMap::default(),
        };
        writer.write(id).map_err(|what| Unsayable {
            format: "Cranelift IR",
            what: format!("{what}, in @{}", function.name),
        })
    };
    module.functions.iter().map(write_one).collect()
}

/// What the function is called in the text, with its `%`.
pub fn function_name(module: &Module, id: FuncId) -> String {
    let name = &module.functions[id].name;
    if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return format!("%{name}");
    }
    format!("%{}_{}", Namer::default().fresh_with(name, '_'), id.as_u32())
}

fn legalize(function: &mut Function) {
    if function.has_type(Type::is_vector) {
        // An operation that is expanded first can stay on whole vectors.
        expand_missing(function);
        fit_vectors(function, Passing::Whole);
    }
    spill_variables(function);
    chain_switches(function, |function, switch| table_range(function, switch).is_some());
    expand_missing(function);
    function.lower(|code, Operation { op, .. }, operands, ty| {
        as_logic(code, op, operands).or_else(|| guard(code, op, operands, ty))
    });
    forward_copies(function);
}

/// Drops flags, and expands the operations that Cranelift has no instruction for.
fn expand_missing(function: &mut Function) {
    function.lower(|code, Operation { op, flags }, operands, ty| {
        let from = operands.first().map_or(ty, |&operand| code.ty(operand));
        let is_native = match op {
            _ if op.is_basic() => true,
            _ if from.is_vector() => has_lanewise(op, from),
            _ if from == Type::I1 => false,
            Op::Derived(Derived::Bswap) => ty != Type::I8,
            Op::Derived(derived) => theirs(&SAME, op).or(theirs(&WITH_OVERFLOW, derived)).is_some(),
            _ => false,
        };
        match op {
            Op::Freeze | Op::Pi(_) => Some(operands[0]),
            _ if !is_native => Some(code.expand(op, ty, operands, Claims::Dropped)),
            _ if !flags.is_empty() => Some(code.value(op, ty, operands)),
            _ => None,
        }
    });
}

/// Computes the failure condition of each check and checked `srem`. The condition replaces a check's
/// operands, and becomes a third operand of `srem`. The result is not valid IR, and only the writer reads
/// it.
fn guard(code: &mut Builder, op: Op, operands: &[Value], ty: Type) -> Option<Value> {
    if let Some((fails, _)) = check_failure(code, op, operands) {
        code.effect(op, &[fails]);
        return Some(fails);
    }
    let overflows = (op == Op::Divide(Division::Srem))
        .then(|| division_overflows(code, operands[0], operands[1]))??;
    Some(code.value(op, ty, &[operands[0], operands[1], overflows]))
}

/// The lowest case and the length of the jump table, if the switch is dense enough for one.
fn table_range(function: &Function, switch: Inst) -> Option<(i128, i128)> {
    let (&selector, cases) = function.operands(switch).split_first()?;
    if !function.ty(selector).fits_register() {
        return None;
    }
    let numbers = cases
        .iter()
        .filter_map(|&case| Some(function.ty(selector).to_number(function.as_int(case)?)));
    let (lowest, highest) = (numbers.clone().min().unwrap_or(0), numbers.max().unwrap_or(-1));
    (highest.checked_sub(lowest)? < LARGEST_TABLE).then(|| (lowest, highest - lowest + 1))
}

/// The error says what cannot be written.
type Written<T> = Result<T, String>;

fn type_name(ty: Type) -> Written<String> {
    clif_type(ty).map(|ty| ty.to_string()).ok_or_else(|| ty.to_string())
}

fn trap_code(kind: TrapKind) -> impl Display {
    theirs(&TRAPS, kind).expect("the table has every kind")
}

struct Writer<'a> {
    module: &'a Module,
    convention: Option<Convention>,
    function: &'a Function,
    /// The signatures that the body refers to, and the functions.
    preamble: [Vec<String>; 2],
    body: String,
    names: SecondaryMap<Value, Option<clif::Value>>,
    next_number: u32,
    /// The values that the text so far defines.
    defined: EntitySet<clif::Value>,
    /// The name of each constant that the current block has needed.
    constants: FxHashMap<Value, clif::Value>,
}

impl Writer<'_> {
    fn write(mut self, id: FuncId) -> Written<String> {
        let (function, cfg) = (self.function, self.function.cfg());
        let operands = function.insts().flat_map(|inst| function.operands(inst));
        let results = function.insts().flat_map(|inst| function.results(inst));
        let mut types = operands.chain(results).map(|&value| function.ty(value));
        if let Some(ty) = types.find(|&ty| clif_type(ty).is_none()) {
            return Err(ty.to_string());
        }
        for &block in cfg.blocks() {
            let phis = function.phis(block).iter().map(|&phi| function.result(phi));
            let params: Vec<Value> =
                if block == cfg.entry() { function.params().to_vec() } else { phis.collect() };
            let param = |&param: &Value| {
                Ok(format!("{}: {}", self.define(param), type_name(function.ty(param))?))
            };
            let params = params.iter().map(param).collect::<Written<Vec<String>>>()?.join(", ");
            let _ = writeln!(
                self.body,
                "\nblock{}{}:",
                block.as_u32(),
                if params.is_empty() { params } else { format!("({params})") }
            );
            self.constants.clear();
            function.body(block).iter().try_for_each(|&inst| self.inst(inst))?;
            self.terminator(block)?;
        }
        let own =
            self.signature(function.param_types(), function.result_types().iter().copied())?;
        let slots = function.slots().map(|(slot, size)| {
            format!("    ss{} = explicit_slot {size}, align = 16\n", slot.as_u32())
        });
        // Declaring a function also takes the next signature number, so explicit signatures go first.
        let references = ["sig", "fn"].into_iter().zip(&self.preamble).flat_map(|(kind, texts)| {
            texts
                .iter()
                .enumerate()
                .map(move |(number, text)| format!("    {kind}{number} = {text}\n"))
        });
        let preamble: String = slots.chain(references).collect();
        let body = if preamble.is_empty() { self.body.trim_start() } else { &self.body };
        Ok(format!("function {}{own} {{\n{preamble}{body}}}\n", function_name(self.module, id)))
    }

    fn signature(
        &self,
        params: impl Iterator<Item = Type>,
        results: impl Iterator<Item = Type>,
    ) -> Written<String> {
        let passed = |ty: Type| {
            let extension = match self.convention.and_then(|it| it.extension_of(ty)) {
                Some(Extension::Sign) => " sext",
                Some(Extension::Zero) => " uext",
                None => "",
            };
            Ok(type_name(ty)? + extension)
        };
        let (params, results): (Vec<String>, Vec<String>) = (
            params.flat_map(passed_as).map(passed).collect::<Written<_>>()?,
            results.flat_map(passed_as).map(passed).collect::<Written<_>>()?,
        );
        Ok(format!(
            "({}){}{}{}",
            params.join(", "),
            if results.is_empty() { "" } else { " -> " },
            results.join(", "),
            if self.convention.is_some() { " system_v" } else { "" }
        ))
    }

    /// Each kind is numbered with no gaps, since Cranelift fills a gap with a function that has no signature.
    fn refer(&mut self, kind: &'static str, text: String) -> String {
        let known = &mut self.preamble[usize::from(kind == "fn")];
        let number = known.iter().position(|known| *known == text).unwrap_or_else(|| {
            known.push(text);
            known.len() - 1
        });
        format!("{kind}{number}")
    }

    fn callee(&mut self, id: FuncId) -> Written<String> {
        let callee = &self.module.functions[id];
        let signature =
            self.signature(callee.param_types(), callee.result_types().iter().copied())?;
        Ok(self.refer("fn", format!("colocated {}{signature}", function_name(self.module, id))))
    }

    fn line(&mut self, text: impl Display) {
        let _ = writeln!(self.body, "    {text}");
    }

    fn fresh(&mut self) -> clif::Value {
        self.next_number += 1;
        clif::Value::from_u32(self.next_number - 1)
    }

    fn temporary(&mut self, text: impl Display) -> clif::Value {
        let name = self.fresh();
        self.line(format_args!("{name} = {text}"));
        self.defined.insert(name);
        name
    }

    fn name(&mut self, value: Value) -> clif::Value {
        let name = self.names[value].unwrap_or_else(|| self.fresh());
        *self.names[value].insert(name)
    }

    fn define(&mut self, value: Value) -> clif::Value {
        let name = self.name(value);
        self.defined.insert(name);
        name
    }

    /// Whether `inst` leaves the bits of a register as they are.
    fn is_idle(&self, inst: Inst) -> bool {
        let is_same_size = || {
            self.function.ty(self.function.operands(inst)[0]).bytes()
                == self.function.ty(self.function.result(inst)).bytes()
        };
        matches!(
            self.function.op(inst),
            Op::Convert(Conversion::Zext | Conversion::PtrToInt | Conversion::IntToPtr)
        ) && is_same_size()
    }

    /// Follows `value` back through any [idle](Writer::is_idle) conversions.
    fn origin(&self, value: Value) -> Value {
        let source = |&value: &Value| {
            self.function
                .definition(value)
                .filter(|&inst| self.is_idle(inst))
                .map(|inst| self.function.operands(inst)[0])
        };
        std::iter::successors(Some(value), source)
            .take(self.function.value_capacity())
            .last()
            .unwrap_or(value)
    }

    fn operand(&mut self, value: Value) -> Written<clif::Value> {
        let (value, function) = (self.origin(value), self.function);
        let name = match function.as_constant(value) {
            None => return Ok(self.name(value)),
            Some(_) if let Some(&known) = self.constants.get(&value) => return Ok(known),
            Some(Constant::Int(bits)) => constant(self, function.ty(value), bits),
            Some(Constant::Unset | Constant::Poison) => constant(self, function.ty(value), 0),
            Some(Constant::Slot(slot)) => {
                self.temporary(format_args!("stack_addr.i64 ss{}", slot.as_u32()))
            }
            Some(Constant::Symbol(Symbol::Function(id))) => {
                let callee = self.callee(id)?;
                self.temporary(format_args!("func_addr.i64 {callee}"))
            }
            Some(Constant::Symbol(Symbol::Global(_))) => return Err("a global".to_owned()),
        };
        self.constants.insert(value, name);
        Ok(name)
    }

    fn operands(&mut self, values: &[Value]) -> Written<String> {
        let names = values.iter().map(|&value| self.operand(value).map(|name| name.to_string()));
        names.collect::<Written<Vec<String>>>().map(commas)
    }

    /// Writes an opcode. The parser infers its type from `controlling`, so a type suffix is needed only
    /// if that value is defined later in the text.
    fn opcode(&self, name: impl Display, controlling: Value) -> Written<String> {
        let origin = self.origin(controlling);
        let is_known = self.names[origin].is_some_and(|name| self.defined.contains(name))
            || self.function.is_constant(origin);
        Ok(if is_known {
            name.to_string()
        } else {
            format!("{name}.{}", type_name(self.function.ty(controlling))?)
        })
    }

    fn simple(
        &mut self,
        name: impl Display,
        controlling: Value,
        operands: &[Value],
    ) -> Written<String> {
        Ok(format!("{} {}", self.opcode(name, controlling)?, self.operands(operands)?))
    }

    fn trap_if(&mut self, condition: Value, kind: TrapKind) -> Written<String> {
        Ok(format!("{}, {}", self.simple("trapnz", condition, &[condition])?, trap_code(kind)))
    }

    fn lowest_bit(&mut self, byte: clif::Value) -> String {
        format!("band {}, {byte}", self.temporary("iconst.i8 1"))
    }

    fn inst(&mut self, inst: Inst) -> Written<()> {
        let function = self.function;
        let (op, operands, results) =
            (function.op(inst), function.operands(inst), function.results(inst));
        let ty = results.first().map_or(Type::I8, |&result| function.ty(result));
        let (name, mut unused_first) = (type_name(ty)?, None);
        let text = match (op, operands) {
            _ if self.is_idle(inst) => return Ok(()),
            _ if !self.has_global(inst)
                && let Some(computed) = translate(self, function, inst) =>
            {
                self.identify(results[0], computed);
                return Ok(());
            }
            (
                Op::Divide(Division::Srem) | Op::DivideUnchecked(Division::Srem),
                &[a, b, ref overflows @ ..],
            ) => {
                for &overflows in overflows {
                    let trap = self.trap_if(overflows, TrapKind::DivideOverflow)?;
                    self.line(trap);
                }
                self.simple("srem", a, &[a, b])?
            }
            (Op::DivideUnchecked(op), &[a, _]) => {
                self.simple(Op::Divide(op).name(), a, operands)?
            }
            (_, &[a, ..]) if let Some(opcode) = theirs(&SAME, op) => {
                self.simple(opcode, a, operands)?
            }
            (Op::Derived(op), &[a, _]) if let Some(opcode) = theirs(&WITH_OVERFLOW, op) => {
                unused_first = Some(self.fresh());
                self.simple(opcode, a, operands)?
            }
            (Op::Compare(cond), &[a, _]) => {
                let cond = theirs(&CONDITIONS, cond).expect("the table has every condition");
                format!("{} {cond} {}", self.opcode("icmp", a)?, self.operands(operands)?)
            }
            (Op::Select, &[_, a, _]) => self.simple("select", a, operands)?,
            (Op::Convert(_), &[a]) if ty == Type::I1 => {
                let whole = self.operand(a)?;
                let byte = if function.ty(a) == Type::I8 {
                    whole
                } else {
                    self.temporary(format_args!("ireduce.i8 {whole}"))
                };
                self.lowest_bit(byte)
            }
            (Op::Convert(op), &[a]) => {
                let opcode = match op {
                    Conversion::Sext if function.ty(a) == Type::I1 => "bmask",
                    Conversion::Sext => "sextend",
                    Conversion::Zext => "uextend",
                    _ => "ireduce",
                };
                format!("{opcode}.{name} {}", self.operand(a)?)
            }
            (Op::PtrAdd, &[a, _]) => self.simple("iadd", a, operands)?,
            (Op::Load, &[address]) => {
                let load = format!("load.{name} notrap {}", self.operand(address)?);
                if ty == Type::I1 {
                    let byte = self.temporary(load);
                    self.lowest_bit(byte)
                } else {
                    load
                }
            }
            (Op::Store, &[address, value]) => format!(
                "{} notrap {}",
                self.opcode("store", value)?,
                self.operands(&[value, address])?
            ),
            (Op::CheckBounds, &[fails]) => self.trap_if(fails, TrapKind::Bounds)?,
            (Op::CheckNonNull, &[fails]) => self.trap_if(fails, TrapKind::Null)?,
            (Op::Call, &[callee, ref arguments @ ..])
                if let Some(id) = function.as_function(callee) =>
            {
                format!("call {}({})", self.callee(id)?, self.operands(arguments)?)
            }
            (Op::CallIndirect, &[callee, ref arguments @ ..]) => {
                let ty = |&value: &Value| function.ty(value);
                let signature = self.signature(arguments.iter().map(ty), results.iter().map(ty))?;
                let signature = self.refer("sig", signature);
                format!(
                    "{} {signature}, {}({})",
                    self.opcode("call_indirect", callee)?,
                    self.operand(callee)?,
                    self.operands(arguments)?
                )
            }
            _ => return Err(format!("`{}`", op.name())),
        };
        let results = results.iter().map(|&result| self.define(result));
        let results = commas(unused_first.into_iter().chain(results).map(|name| name.to_string()));
        self.line(format_args!("{results}{}{text}", if results.is_empty() { "" } else { " = " }));
        Ok(())
    }

    fn way(&mut self, edge: Edge) -> Written<String> {
        let target = self.function.cfg().target(edge).as_u32();
        let arguments = self.operands(&self.function.phi_inputs(edge))?;
        Ok(if arguments.is_empty() {
            format!("block{target}")
        } else {
            format!("block{target}({arguments})")
        })
    }

    fn terminator(&mut self, block: Block) -> Written<()> {
        let (function, inst) = (self.function, self.function.terminator(block));
        let ways: Vec<String> = function
            .cfg()
            .out_edges(block)
            .iter()
            .map(|&edge| self.way(edge))
            .collect::<Written<_>>()?;
        let text = match (function.op(inst), function.operands(inst)) {
            (Op::Jump, _) => format!("jump {}", ways[0]),
            (Op::Branch, &[condition]) => {
                format!("{}, {}", self.simple("brif", condition, &[condition])?, ways.join(", "))
            }
            (Op::Switch, _) => self.table(inst, &ways)?,
            (Op::Return, results) => {
                format!("return {}", self.operands(results)?).trim_end().to_owned()
            }
            (Op::Trap(kind), _) => format!("trap {}", trap_code(kind)),
            _ => format!("trap {}", trap_code(TrapKind::User)),
        };
        self.line(text);
        Ok(())
    }

    fn table(&mut self, switch: Inst, ways: &[String]) -> Written<String> {
        let (function, operands) = (self.function, self.function.operands(switch));
        let (ty, (lowest, length)) = (
            function.ty(operands[0]),
            table_range(function, switch).expect("the others are chains"),
        );
        let (name, mut index) = (type_name(ty)?, self.operand(operands[0])?);
        if lowest != 0 {
            let lowest = self.temporary(format_args!("iconst.{name} {lowest}"));
            index = self.temporary(format_args!("isub.{name} {index}, {lowest}"));
        }
        if ty == Type::I64 {
            let length = self.temporary(format_args!("iconst.i64 {length}"));
            index = self.temporary(format_args!("umin.i64 {index}, {length}"));
        }
        if ty != Type::I32 {
            index = self.temporary(format_args!(
                "{}.i32 {index}",
                if ty == Type::I64 { "ireduce" } else { "uextend" }
            ));
        }
        let way = |number: i128| {
            let case = operands[1..]
                .iter()
                .position(|&case| function.as_int(case) == Some(number as u128 & ty.mask()));
            ways[case.map_or(0, |case| case + 1)].clone()
        };
        Ok(format!(
            "br_table {index}, {}, [{}]",
            ways[0],
            commas((lowest..lowest + length).map(way))
        ))
    }
}
