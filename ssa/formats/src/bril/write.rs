//! Translates a module into a Bril program.

use cranelift_entity::SecondaryMap;
use phizz_ir::{
    Block, Constant, Division, Format, FuncId, Function, Inst, Module, Op, Type, Value,
};
use rustc_hash::FxHashMap;

use super::legalize::{cast_accesses, legalize};
use super::pointees::{Pointees, accessed};
use super::printers::is_printer;
use super::read::SIMPLE;
use super::syntax::{Arg, Func, Instr, Ty};
use super::types::{CHAR, name_of};
use super::{LARGEST_LITERAL, Phis};
use crate::Unsayable;
use crate::names::{Locals, Namer};

/// The name that Bril tools conventionally use for a variable that nothing assigns.
const UNDEFINED: &str = "__undefined";

fn unsayable(what: impl Into<String>) -> Unsayable {
    Unsayable { format: "Bril", what: what.into() }
}

pub(super) fn write(module: &Module, phis: Phis) -> Result<Vec<Func>, Unsayable> {
    let (mut namer, mut names) = (Namer::default(), SecondaryMap::new());
    for (id, function) in module.functions.iter() {
        names[id] = namer.identifier(&function.name, 'f');
    }
    let is_own = |id: &FuncId| !is_printer(&module.functions[*id].name);
    let ids: Vec<FuncId> = module.functions.keys().filter(is_own).collect();
    let blame =
        |id: FuncId, what: &str| unsayable(format!("{what}, in @{}", module.functions[id].name));
    let mut legal = module.clone();
    for &id in &ids {
        legalize(&mut legal.functions[id]).ok_or_else(|| blame(id, "an offset in bytes"))?;
    }
    let pointees = Pointees::of(&legal);
    let write_one = |&id: &FuncId| {
        let function = &mut legal.functions[id];
        if function.has_type(Type::is_float) {
            cast_accesses(function, |address| pointees.get((id, Some(address))));
        }
        let writer = Writer {
            module,
            names: &names,
            pointees: &pointees,
            id,
            function,
            phis,
            locals: Locals::of(function),
            instrs: Vec::new(),
            constants: FxHashMap::default(),
            shadows: FxHashMap::default(),
            line: Vec::new(),
        };
        writer.write().map_err(|error| blame(id, &error.what))
    };
    ids.iter().map(write_one).collect()
}

/// A variable that is assigned, and its type.
type Dest = (String, Ty);

fn plain(ty: Type) -> Result<Ty, Unsayable> {
    name_of(ty).map(|name| Ty::Plain(name.to_owned())).ok_or_else(|| unsayable(ty.to_string()))
}

struct Writer<'a> {
    module: &'a Module,
    names: &'a SecondaryMap<FuncId, String>,
    pointees: &'a Pointees,
    id: FuncId,
    function: &'a Function,
    phis: Phis,
    locals: Locals,
    instrs: Vec<Instr>,
    /// The variable for each constant that the current block has needed.
    constants: FxHashMap<Value, String>,
    /// The variable that carries each Φ's input. In the `phi` form there is one for each predecessor.
    shadows: FxHashMap<(Value, Option<Block>), String>,
    /// What has been printed since the last newline.
    line: Vec<String>,
}

impl Writer<'_> {
    fn write(mut self) -> Result<Func, Unsayable> {
        let (function, name) = (self.function, self.names[self.id].clone());
        let arg = |&param: &Value| self.dest(param).map(|(name, ty)| Arg { name, ty });
        let args = function.params().iter().map(arg).collect::<Result<_, _>>()?;
        let ty = match function.result_types() {
            _ if name == "main" => None,
            [] => None,
            [_] => Some(self.type_of(None)?),
            _ => return Err(unsayable("more than one result")),
        };
        for (index, &block) in function.cfg().blocks().iter().enumerate() {
            self.constants.clear();
            self.instrs
                .push(Instr { label: Some(self.locals.blocks[block].clone()), ..Instr::default() });
            function.phis(block).iter().try_for_each(|&phi| self.receive(block, phi))?;
            function.body(block).iter().try_for_each(|&inst| self.inst(inst))?;
            self.check_line_has_ended()?;
            self.send(block)?;
            self.terminator(block, function.cfg().blocks().get(index + 1).copied(), ty.is_some())?;
        }
        Ok(Func { name, args, ty, instrs: self.instrs, ..Func::default() })
    }

    fn emit(&mut self, op: &str, dest: Option<Dest>, args: Vec<String>) -> &mut Instr {
        let (dest, ty) = dest.unzip();
        self.instrs.push_mut(Instr { op: op.to_owned(), dest, ty, args, ..Instr::default() })
    }

    /// Bril's type for `value`, or with `None` for the function's result.
    fn type_of(&self, value: Option<Value>) -> Result<Ty, Unsayable> {
        match value.map_or_else(|| self.function.result_types()[0], |it| self.function.ty(it)) {
            Type::Ptr => {
                Ok(Ty::Pointer { ptr: Box::new(plain(self.pointees.get((self.id, value)))?) })
            }
            ty => plain(ty),
        }
    }

    fn dest(&self, value: Value) -> Result<Dest, Unsayable> {
        Ok((self.locals.values[value].clone(), self.type_of(Some(value))?))
    }

    fn operand(&mut self, value: Value) -> Result<String, Unsayable> {
        if !self.function.is_constant(value) {
            return Ok(self.locals.values[value].clone());
        }
        if !self.constants.contains_key(&value) {
            let name = self.locals.namer.fresh("k");
            self.copy((name.clone(), self.type_of(Some(value))?), value)?;
            self.constants.insert(value, name);
        }
        Ok(self.constants[&value].clone())
    }

    fn operands(&mut self, values: &[Value]) -> Result<Vec<String>, Unsayable> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    fn copy(&mut self, dest: Dest, source: Value) -> Result<(), Unsayable> {
        let ty = self.function.ty(source);
        let (op, args) = match self.function.as_constant(source) {
            None => ("id", vec![self.locals.values[source].clone()]),
            Some(Constant::Unset | Constant::Poison) if self.phis == Phis::SetAndGet => {
                ("undef", Vec::new())
            }
            Some(Constant::Unset | Constant::Poison) if ty == Type::Ptr => {
                ("id", vec![UNDEFINED.to_owned()])
            }
            Some(Constant::Unset | Constant::Poison) => return self.constant(dest, ty, 0),
            Some(Constant::Int(bits)) if ty != Type::Ptr => return self.constant(dest, ty, bits),
            _ => return Err(unsayable("a global, a slot or any other constant address")),
        };
        self.emit(op, Some(dest), args);
        Ok(())
    }

    fn constant(&mut self, dest: Dest, ty: Type, bits: u128) -> Result<(), Unsayable> {
        let (number, float) = (ty.to_number(bits), f64::from_bits(bits as u64));
        match ty {
            Type::I1 => self.literal(dest, bits == 1),
            // An infinity or a NaN has no literal, so it is made by dividing by zero.
            Type::F64 if !float.is_finite() => {
                let dividend = if float.is_nan() { 0.0 } else { float.signum() };
                let args = [dividend, 0.0].map(|part| self.temporary(&dest.1, part));
                self.emit("fdiv", Some(dest), args.into());
            }
            Type::F64 => self.literal(dest, float),
            CHAR => {
                let c = char::from_u32(bits as u32).ok_or_else(|| unsayable("this `char`"))?;
                self.literal(dest, c.to_string());
            }
            _ if number.unsigned_abs() <= LARGEST_LITERAL => self.literal(dest, number as i64),
            _ => {
                let [high, scale, low] = [number >> 32, 1 << 32, number & 0xFFFF_FFFF]
                    .map(|part| self.temporary(&dest.1, part as i64));
                let scaled = self.locals.namer.fresh("k");
                self.emit("mul", Some((scaled.clone(), dest.1.clone())), vec![high, scale]);
                self.emit("add", Some(dest), vec![scaled, low]);
            }
        }
        Ok(())
    }

    fn literal(&mut self, dest: Dest, value: impl Into<serde_json::Value>) {
        self.emit("const", Some(dest), Vec::new()).value = Some(value.into().to_string());
    }

    fn temporary(&mut self, ty: &Ty, value: impl Into<serde_json::Value>) -> String {
        let name = self.locals.namer.fresh("k");
        self.literal((name.clone(), ty.clone()), value);
        name
    }

    /// The variable that carries an input of the Φ that assigns `result`.
    fn shadow(&mut self, result: Value, source: Option<Block>) -> String {
        let Locals { values, namer, .. } = &mut self.locals;
        self.shadows
            .entry((result, source))
            .or_insert_with(|| namer.fresh(&format!("{}.in", values[result])))
            .clone()
    }

    /// Whether a `phi` input must go through another variable. A `phi` cannot take a constant, and it
    /// must not read another `phi` of its block, because the reference interpreter ran them one at a
    /// time.
    fn needs_shadow(&self, block: Block, input: Value) -> bool {
        self.function.is_constant(input)
            || self.function.phis(block).iter().any(|&phi| self.function.result(phi) == input)
    }

    fn is_undefined(&self, value: Value) -> bool {
        matches!(self.function.as_constant(value), Some(Constant::Unset | Constant::Poison))
    }

    fn receive(&mut self, block: Block, phi: Inst) -> Result<(), Unsayable> {
        let (function, result) = (self.function, self.function.result(phi));
        let (mut args, mut labels) = (Vec::new(), Vec::new());
        let op = match self.phis {
            Phis::SetAndGet => "get",
            Phis::Copies => {
                args.push(self.shadow(result, None));
                "id"
            }
            Phis::Phi => {
                for (&input, source) in
                    function.operands(phi).iter().zip(function.cfg().predecessors(block))
                {
                    if !labels.contains(&self.locals.blocks[source]) {
                        labels.push(self.locals.blocks[source].clone());
                        args.push(match self.needs_shadow(block, input) {
                            _ if self.is_undefined(input) => UNDEFINED.to_owned(),
                            true => self.shadow(result, Some(source)),
                            false => self.operand(input)?,
                        });
                    }
                }
                "phi"
            }
        };
        self.emit(op, Some(self.dest(result)?), args).labels = labels;
        Ok(())
    }

    /// Emits the code that passes inputs to the Φs of the successors of `block`.
    fn send(&mut self, block: Block) -> Result<(), Unsayable> {
        let (function, cfg) = (self.function, self.function.cfg());
        for (index, &edge) in cfg.out_edges(block).iter().enumerate() {
            let is_repeat =
                cfg.successors(block).take(index).any(|target| target == cfg.target(edge));
            for &phi in function.phis(cfg.target(edge)).iter().filter(|_| !is_repeat) {
                let (result, input) = (function.result(phi), function.phi_input(phi, edge));
                match self.phis {
                    Phis::SetAndGet => {
                        let args = vec![self.dest(result)?.0, self.operand(input)?];
                        self.emit("set", None, args);
                    }
                    Phis::Phi
                        if !self.needs_shadow(cfg.target(edge), input)
                            || self.is_undefined(input) => {}
                    _ => {
                        let shadow = self.shadow(result, (self.phis == Phis::Phi).then_some(block));
                        self.copy((shadow, self.type_of(Some(result))?), input)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn inst(&mut self, inst: Inst) -> Result<(), Unsayable> {
        let function = self.function;
        let (op, operands) = (function.op(inst), function.operands(inst));
        let callee = operands
            .first()
            .filter(|_| op == Op::Call)
            .and_then(|&first| function.as_function(first));
        if matches!(op, Op::Output(_))
            || callee.is_some_and(|id| is_printer(&self.module.functions[id].name))
        {
            return self.print(op, operands[operands.len() - 1]);
        }
        self.check_line_has_ended()?;

        let result = function.results(inst).first().copied();
        let dest = result.map(|result| self.dest(result)).transpose()?;
        let types = [operands.last().copied(), result].map(|it| it.map(|it| function.ty(it)));
        let is_simple =
            |row: &&(_, Op, Type, Type)| (row.1, [Some(row.2), Some(row.3)]) == (op, types);
        let name = match op {
            Op::Copy => return self.copy(self.dest(function.result(inst))?, operands[0]),
            _ if let Some((name, ..)) = SIMPLE.iter().find(is_simple) => name,
            Op::DivideUnchecked(Division::Sdiv) if types[0] == Some(Type::I64) => "div",
            _ if let Some((address, ty)) = accessed(function, inst)
                && self.pointees.get((self.id, Some(address))) == ty =>
            {
                op.name()
            }
            Op::PtrAdd | Op::Alloc | Op::Free => op.name(),
            Op::Call if callee.is_some_and(|id| self.names[id] != "main") || dest.is_none() => {
                "call"
            }
            _ => return Err(unsayable(format!("this `{}`", op.name()))),
        };
        let (args, funcs) = (
            self.operands(&operands[usize::from(callee.is_some())..])?,
            callee.map(|id| self.names[id].clone()),
        );
        self.emit(name, dest, args).funcs.extend(funcs);
        Ok(())
    }

    /// Collects printed values until the line ends, because Bril's `print` writes a whole line.
    fn print(&mut self, op: Op, value: Value) -> Result<(), Unsayable> {
        let byte = (op == Op::Output(Format::Byte))
            .then(|| self.function.as_int(value).unwrap_or(0) as u8);
        match byte {
            None => {
                let name = self.operand(value)?;
                self.line.push(name);
            }
            Some(b' ') if !self.line.is_empty() => {}
            Some(b'\n') => {}
            Some(_) => return Err(unsayable("`putchar`")),
        }
        if op == Op::Output(Format::Line) || byte == Some(b'\n') {
            let args = std::mem::take(&mut self.line);
            self.emit("print", None, args);
        }
        Ok(())
    }

    fn check_line_has_ended(&self) -> Result<(), Unsayable> {
        if self.line.is_empty() {
            Ok(())
        } else {
            Err(unsayable("output that does not end its line"))
        }
    }

    fn terminator(
        &mut self,
        block: Block,
        next: Option<Block>,
        has_result: bool,
    ) -> Result<(), Unsayable> {
        let (function, inst) = (self.function, self.function.terminator(block));
        let mut args = self.operands(function.operands(inst))?;
        let op = match function.op(inst) {
            Op::Jump if function.cfg().successors(block).eq(next) => return Ok(()),
            Op::Jump => "jmp",
            Op::Branch => "br",
            // `@main` cannot return a value, so it prints the value instead.
            Op::Return if !has_result => {
                for result in args.drain(..) {
                    self.emit("print", None, vec![result]);
                }
                "ret"
            }
            Op::Return => "ret",
            // Falling off the end without a result is an error in Bril, which matches `unreachable`.
            Op::Unreachable if has_result && next.is_none() => return Ok(()),
            op => return Err(unsayable(format!("`{}`", op.name()))),
        };
        let labels = function
            .cfg()
            .successors(block)
            .map(|target| self.locals.blocks[target].clone())
            .collect();
        self.emit(op, None, args).labels = labels;
        Ok(())
    }
}
