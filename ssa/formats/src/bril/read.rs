//! Translates a Bril program into phizz IR, in ordered form.
//!
//! Bril's variables stay variables. So do the shadow variables of `set` and `get`, which become plain
//! copies.

use cranelift_entity::SecondaryMap;
use phizz_ir::{
    Binary, Block, Builder, Cond, Constant, Conversion, Division, FloatCond, FloatOp, Foreign,
    Format, FuncId, Function, Inst, Linkage, Module, Op, Semantics, SourceError, Span, Symbol,
    Type, Unary, Value,
};
use rustc_hash::FxHashMap;

use super::printers::printer;
use super::syntax::{Func, Instr, Ty};
use super::types::{CHAR, RUNNING_CHAR, is_char, parse_literal, type_named};
use super::{CELL_BYTES, runtime_errors};
use crate::names::symbol_name;
use crate::{Imported, Parsed, Reading, tallied};

/// The operations that map directly to one of ours, with their operand type and their result type.
pub(super) const SIMPLE: [(&str, Op, Type, Type); 29] = [
    ("add", Op::Binary(Binary::Add), Type::I64, Type::I64),
    ("sub", Op::Binary(Binary::Sub), Type::I64, Type::I64),
    ("mul", Op::Binary(Binary::Mul), Type::I64, Type::I64),
    ("eq", Op::Compare(Cond::Eq), Type::I64, Type::I1),
    ("lt", Op::Compare(Cond::Slt), Type::I64, Type::I1),
    ("le", Op::Compare(Cond::Sle), Type::I64, Type::I1),
    ("gt", Op::Compare(Cond::Sgt), Type::I64, Type::I1),
    ("ge", Op::Compare(Cond::Sge), Type::I64, Type::I1),
    ("and", Op::Binary(Binary::And), Type::I1, Type::I1),
    ("or", Op::Binary(Binary::Or), Type::I1, Type::I1),
    ("not", Op::Unary(Unary::Not), Type::I1, Type::I1),
    ("fadd", Op::Float(FloatOp::Add), Type::F64, Type::F64),
    ("fsub", Op::Float(FloatOp::Sub), Type::F64, Type::F64),
    ("fmul", Op::Float(FloatOp::Mul), Type::F64, Type::F64),
    ("fdiv", Op::Float(FloatOp::Div), Type::F64, Type::F64),
    ("feq", Op::FloatCompare(FloatCond::Oeq), Type::F64, Type::I1),
    ("flt", Op::FloatCompare(FloatCond::Olt), Type::F64, Type::I1),
    ("fle", Op::FloatCompare(FloatCond::Ole), Type::F64, Type::I1),
    ("fgt", Op::FloatCompare(FloatCond::Ogt), Type::F64, Type::I1),
    ("fge", Op::FloatCompare(FloatCond::Oge), Type::F64, Type::I1),
    ("float2bits", Op::Bitcast, Type::F64, Type::I64),
    ("bits2float", Op::Bitcast, Type::I64, Type::F64),
    ("ceq", Op::Compare(Cond::Eq), CHAR, Type::I1),
    ("clt", Op::Compare(Cond::Ult), CHAR, Type::I1),
    ("cle", Op::Compare(Cond::Ule), CHAR, Type::I1),
    ("cgt", Op::Compare(Cond::Ugt), CHAR, Type::I1),
    ("cge", Op::Compare(Cond::Uge), CHAR, Type::I1),
    ("char2int", Op::Convert(Conversion::Zext), CHAR, Type::I64),
    ("int2char", Op::Convert(Conversion::Trunc), Type::I64, CHAR),
];

pub(super) fn read(functions: &[Func], reading: Reading) -> Parsed<Imported> {
    let (mut imported, mut ids) = (Imported::default(), FxHashMap::default());
    let has_main = functions.iter().any(|function| function.name == "main");
    for function in functions {
        let (params, results) = signature(function, reading).unwrap_or_default();
        let id = imported.declare(&symbol_name(function.name.as_bytes()), &params, &results);
        if function.name == "main" || !has_main {
            imported.module.functions[id].linkage = Linkage::Exported;
        }
        if ids.insert(&*function.name, id).is_some() {
            return Err(SourceError::new(
                &function.span,
                format!("there already is a `@{}`", function.name),
            ));
        }
    }
    for (id, function) in imported.module.functions.keys().zip(functions) {
        let lowered = Reader::new(&mut imported.module, &ids, id, reading).function(function);
        imported.opcodes[id] = function.instrs.iter().map(|instr| &instr.op).fold(0, tallied);
        imported.define(id, lowered, &function.span)?;
    }
    if reading == Reading::Exact {
        imported.module.semantics = Semantics::Bril;
    }
    if reading.checks() {
        runtime_errors::add_checks(&mut imported.module);
    }
    Ok(imported)
}

/// The type that stands for a plain one of Bril's in this reading.
fn as_read(ty: Type, reading: Reading) -> Type {
    if ty == CHAR && reading == Reading::Strict { RUNNING_CHAR } else { ty }
}

fn type_of(ty: &Ty, reading: Reading, span: &Span) -> Parsed<Type> {
    match ty {
        Ty::Plain(name) if let Some(ty) = type_named(name) => Ok(as_read(ty, reading)),
        Ty::Plain(name) => Err(SourceError::unsupported(span, format_args!("`{name}`"))),
        Ty::Pointer { ptr } => type_of(ptr, reading, span).map(|_| Type::Ptr),
    }
}

fn signature(function: &Func, reading: Reading) -> Parsed<(Vec<Type>, Vec<Type>)> {
    let type_of = |ty: &Ty| type_of(ty, reading, &function.span);
    let params = function.args.iter().map(|arg| type_of(&arg.ty)).collect::<Parsed<_>>()?;
    Ok((params, function.ty.iter().map(type_of).collect::<Parsed<_>>()?))
}

struct Reader<'a, 'm> {
    module: &'m mut Module,
    ids: &'m FxHashMap<&'a str, FuncId>,
    reading: Reading,
    code: Builder,
    /// A name that is assigned at two types is two variables. The flag marks a shadow variable.
    variables: FxHashMap<(&'a str, Type, bool), Value>,
    /// The type that each name was last given.
    types: FxHashMap<&'a str, Type>,
    blocks: FxHashMap<&'a str, Block>,
    labels: SecondaryMap<Block, Option<&'a str>>,
    phis: Vec<(Inst, &'a Instr)>,
}

impl<'a, 'm> Reader<'a, 'm> {
    fn new(
        module: &'m mut Module,
        ids: &'m FxHashMap<&'a str, FuncId>,
        id: FuncId,
        reading: Reading,
    ) -> Self {
        Reader {
            reading,
            code: Builder::new(module.functions[id].clone()),
            module,
            ids,
            variables: FxHashMap::default(),
            types: FxHashMap::default(),
            blocks: FxHashMap::default(),
            labels: SecondaryMap::new(),
            phis: Vec::new(),
        }
    }

    /// Converts cells to bytes. A plain product could wrap and turn an offset far outside an object into
    /// one inside it, so an exact reading uses an operation that detects this.
    fn bytes_of(&mut self, cells: Value) -> Value {
        if self.reading == Reading::Exact {
            return self.code.value(Op::Foreign(Foreign::Cells), Type::I64, &[cells]);
        }
        self.code.binary_with(Binary::Mul, cells, CELL_BYTES)
    }

    fn function(mut self, function: &'a Func) -> Parsed<Function> {
        self.declare(function)?;
        let mut layout = Vec::new();
        let mut is_open = true;
        for instr in &function.instrs {
            if instr.label.is_some() || !is_open {
                let block = instr
                    .label
                    .as_ref()
                    .map_or_else(|| self.code.function.add_block(), |label| self.blocks[&**label]);
                if is_open {
                    self.code.jump(block);
                }
                layout.push(block);
                self.code.block = block;
            }
            is_open = instr.label.is_some() || !self.instr(instr)?;
        }
        if is_open {
            self.code.terminate(
                if function.ty.is_some() { Op::Unreachable } else { Op::Return },
                &[],
                &[],
            );
        }
        self.code.function.permute_layout(|blocks| blocks.copy_from_slice(&layout));
        self.connect_phis()?;
        // A `get` may have no matching `set`.
        self.code.function.unset_the_unassigned();
        Ok(self.code.function)
    }

    /// Creates all variables and labels first, since one can be used above the line that defines it.
    fn declare(&mut self, function: &'a Func) -> Parsed<()> {
        signature(function, self.reading)?;
        for (arg, param) in function.args.iter().zip(self.code.function.params().to_vec()) {
            self.code.function.name_value(param, &arg.name);
            self.variables.insert((&arg.name, self.code.ty(param), false), param);
            self.types.insert(&arg.name, self.code.ty(param));
        }
        for instr in &function.instrs {
            if let Some(label) = &instr.label {
                let block = self.code.function.add_block();
                self.code.function.name_block(block, label);
                self.labels[block] = Some(label);
                if self.blocks.insert(label, block).is_some() {
                    return Err(SourceError::new(
                        &instr.span,
                        format!("there already is a label `.{label}`"),
                    ));
                }
            }
            if let Some(dest) = &instr.dest {
                let ty = self.result_type(instr)?;
                self.variable(dest, ty, false);
                self.types.entry(dest).or_insert(ty);
            }
        }
        Ok(())
    }

    /// The result type of `instr`, which may be left out if the operation implies it.
    fn result_type(&self, instr: &Instr) -> Parsed<Type> {
        let implied = || match (&*instr.op, instr.value.as_deref()) {
            ("const", Some("true" | "false")) => Some(Type::I1),
            ("const", Some(text)) if text.starts_with('"') => Some(CHAR),
            ("const" | "div", _) => Some(Type::I64),
            ("id" | "ptradd", _) => self.types.get(&**instr.args.first()?).copied(),
            ("call", _) => self.module.functions[*self.ids.get(&**instr.funcs.first()?)?]
                .result_types()
                .first()
                .copied(),
            (op, _) => SIMPLE.iter().find(|row| row.0 == op).map(|&(.., result)| result),
        };
        let missing =
            || SourceError::unsupported(&instr.span, format_args!("`{}` with no type", instr.op));
        match &instr.ty {
            Some(ty) => type_of(ty, self.reading, &instr.span),
            None => implied().map(|ty| as_read(ty, self.reading)).ok_or_else(missing),
        }
    }

    fn variable(&mut self, name: &'a str, ty: Type, is_shadow: bool) -> Value {
        *self.variables.entry((name, ty, is_shadow)).or_insert_with(|| {
            let variable = self.code.function.add_value(ty);
            self.code.function.name_value(
                variable,
                &if is_shadow { format!("{name}.shadow") } else { name.to_owned() },
            );
            variable
        })
    }

    /// Looks up a variable. A name that nothing assigns is unset, since reading it is a run-time error.
    fn operand(&mut self, name: &str, wanted: Option<Type>, span: &Span) -> Parsed<Value> {
        let Some(&last) = self.types.get(name) else {
            return Ok(self.code.function.constant(wanted.unwrap_or(Type::I64), Constant::Unset));
        };
        let variable = self.variables.get(&(name, wanted.unwrap_or(last), false));
        variable.copied().ok_or_else(|| {
            SourceError::new(span, format!("`{name}` does not have the type that is needed here"))
        })
    }

    fn operands(&mut self, instr: &Instr, types: &[Type]) -> Parsed<Vec<Value>> {
        if instr.args.len() != types.len() {
            return Err(SourceError::new(
                &instr.span,
                format!("this `{}` needs {} arguments", instr.op, types.len()),
            ));
        }
        instr
            .args
            .iter()
            .zip(types)
            .map(|(name, &ty)| self.operand(name, Some(ty), &instr.span))
            .collect()
    }

    /// Translates one instruction, and returns whether it ends the block.
    fn instr(&mut self, instr: &'a Instr) -> Parsed<bool> {
        let (op, types): (Op, Vec<Type>) = match (&*instr.op, &instr.dest) {
            ("jmp", None) => (Op::Jump, Vec::new()),
            ("br", None) => (Op::Branch, vec![Type::I1]),
            ("ret", None) => (Op::Return, self.code.function.result_types().to_vec()),
            (_, None) => return self.effect(instr).map(|()| false),
            (_, Some(dest)) => {
                let ty = self.result_type(instr)?;
                let result = self.variable(dest, ty, false);
                self.assign(instr, dest, result)?;
                self.types.insert(dest, ty);
                return Ok(false);
            }
        };
        let missing =
            |label: &str| SourceError::new(&instr.span, format!("there is no label `.{label}`"));
        let target =
            |label: &String| self.blocks.get(&**label).copied().ok_or_else(|| missing(label));
        let targets: Vec<Block> = instr.labels.iter().map(target).collect::<Parsed<_>>()?;
        let operands = self.operands(instr, &types)?;
        self.code.terminate(op, &operands, &targets);
        Ok(true)
    }

    fn assign(&mut self, instr: &'a Instr, dest: &'a str, result: Value) -> Parsed<()> {
        let ty = self.code.ty(result);
        let (op, operands) = match &*instr.op {
            name if let Some(&(_, op, from, to)) = SIMPLE.iter().find(|row| row.0 == name) => {
                if ty != as_read(to, self.reading) {
                    let message = format!("this `{name}` does not give the type that is stated");
                    return Err(SourceError::new(&instr.span, message));
                }
                let is_unary = matches!(op, Op::Unary(_) | Op::Convert(_) | Op::Bitcast);
                let types = [as_read(from, self.reading); 2];
                (op, self.operands(instr, &types[usize::from(is_unary)..])?)
            }
            "const" => {
                let bits = instr.value.as_ref().and_then(|text| parse_literal(ty, text));
                let bits = bits.ok_or_else(|| {
                    SourceError::new(&instr.span, "this constant is not of its type")
                })?;
                (Op::Copy, vec![self.code.function.int(ty, bits)])
            }
            "id" => (Op::Copy, self.operands(instr, &[ty])?),
            "undef" => (Op::Copy, vec![self.code.function.constant(ty, Constant::Poison)]),
            "get" => (Op::Copy, vec![self.variable(dest, ty, true)]),
            "div" => self
                .operands(instr, &[Type::I64; 2])
                .map(|operands| self.divide(operands[0], operands[1]))?,
            "load" => (Op::Load, self.operands(instr, &[Type::Ptr])?),
            "alloc" | "ptradd" => {
                let (op, types): (Op, &[Type]) = if instr.op == "alloc" {
                    (Op::Alloc, &[Type::I64])
                } else {
                    (Op::PtrAdd, &[Type::Ptr, Type::I64])
                };
                let mut operands = self.operands(instr, types)?;
                operands[types.len() - 1] = self.bytes_of(operands[types.len() - 1]);
                (op, operands)
            }
            "call" => (Op::Call, self.call_operands(instr)?),
            "phi" if self.code.function.body(self.code.block).is_empty() => {
                self.phis.push((self.code.function.add_phi(self.code.block, result), instr));
                return Ok(());
            }
            "phi" => {
                return Err(SourceError::unsupported(
                    &instr.span,
                    "a `phi` after another instruction",
                ));
            }
            other => return Err(SourceError::unsupported(&instr.span, format_args!("`{other}`"))),
        };
        self.code.assign(result, op, &operands);
        Ok(())
    }

    /// In Bril MIN / -1 wraps, so division by -1 is translated as a negation.
    fn divide(&mut self, dividend: Value, divisor: Value) -> (Op, Vec<Value>) {
        let code = &mut self.code;
        let (by_minus_one, one) =
            (code.compare_with(Cond::Eq, divisor, -1), code.int(Type::I64, 1));
        let negated = code.unary(Unary::Neg, dividend);
        (
            Op::DivideUnchecked(Division::Sdiv),
            vec![
                code.select(by_minus_one, negated, dividend),
                code.select(by_minus_one, one, divisor),
            ],
        )
    }

    fn call_operands(&mut self, instr: &Instr) -> Parsed<Vec<Value>> {
        let name = instr.funcs.first().map_or("", String::as_str);
        let &id = self
            .ids
            .get(name)
            .ok_or_else(|| SourceError::new(&instr.span, format!("there is no `@{name}`")))?;
        let types: Vec<Type> = self.module.functions[id].param_types().collect();
        Ok([vec![self.code.address_of(Symbol::Function(id))], self.operands(instr, &types)?]
            .concat())
    }

    fn effect(&mut self, instr: &'a Instr) -> Parsed<()> {
        let (op, operands) = match (&*instr.op, &instr.args[..]) {
            ("nop", _) => return Ok(()),
            ("print", _) => return self.print(instr),
            ("set", [shadow, source]) => {
                let source = self.operand(source, None, &instr.span)?;
                let shadow = self.variable(shadow, self.code.ty(source), true);
                self.code.assign(shadow, Op::Copy, &[source]);
                return Ok(());
            }
            ("call", _) => (Op::Call, self.call_operands(instr)?),
            ("free", _) => (Op::Free, self.operands(instr, &[Type::Ptr])?),
            ("store", [address, value]) => (
                Op::Store,
                vec![
                    self.operand(address, Some(Type::Ptr), &instr.span)?,
                    self.operand(value, None, &instr.span)?,
                ],
            ),
            // The number of arguments is wrong, and `operands` reports that.
            ("set" | "store", _) => return self.operands(instr, &[Type::Ptr; 2]).map(drop),
            ("", _) => {
                return Err(SourceError::new(
                    &instr.span,
                    "this is neither a label nor an operation",
                ));
            }
            (other, _) => {
                return Err(SourceError::unsupported(&instr.span, format_args!("`{other}`")));
            }
        };
        self.code.effect(op, &operands);
        Ok(())
    }

    fn print(&mut self, instr: &Instr) -> Parsed<()> {
        let put = |code: &mut Builder, byte: u8| {
            let byte = code.int(Type::I8, byte.into());
            code.effect(Op::Output(Format::Byte), &[byte]);
        };
        for (index, name) in instr.args.iter().enumerate() {
            let (value, is_last) =
                (self.operand(name, None, &instr.span)?, index + 1 == instr.args.len());
            match self.code.ty(value) {
                Type::Ptr => {
                    return Err(SourceError::unsupported(&instr.span, "printing a pointer"));
                }
                Type::F64 => self.code.effect(Op::Output(Format::Float), &[value]),
                ty if ty == Type::I1 || is_char(ty) => {
                    let printer = self.code.address_of(Symbol::Function(printer(self.module, ty)));
                    self.code.effect(Op::Call, &[printer, value]);
                }
                _ if is_last => {
                    self.code.effect(Op::Output(Format::Line), &[value]);
                    return Ok(());
                }
                _ => self.code.effect(Op::Output(Format::Decimal), &[value]),
            }
            if !is_last {
                put(&mut self.code, b' ');
            }
        }
        put(&mut self.code, b'\n');
        Ok(())
    }

    /// Sets the inputs of each `phi`. The input from a predecessor that it does not list stays unset.
    fn connect_phis(&mut self) -> Parsed<()> {
        for (phi, instr) in std::mem::take(&mut self.phis) {
            let function = &self.code.function;
            let (ty, block) = (
                function.ty(function.result(phi)),
                function.block_of(phi).expect("it was just added"),
            );
            for edge in function.cfg().in_edges(block).to_vec() {
                let label = self.labels[self.code.function.cfg().source(edge)];
                if let Some((name, _)) =
                    instr.args.iter().zip(&instr.labels).find(|(_, other)| label == Some(other))
                {
                    let input = self.operand(name, Some(ty), &instr.span)?;
                    self.code.function.set_phi_input(phi, edge, input);
                }
            }
        }
        Ok(())
    }
}
