//! Translates a module into a Bril program.

use cranelift_entity::SecondaryMap;
use phizz_ir::{
    Block, Constant, Division, Format, FuncId, Function, Inst, Module, Op, Type, Value,
};
use rustc_hash::FxHashMap;

use super::legalize::legalize;
use super::read::SIMPLE;
use super::syntax::{Arg, Func, Instr, Ty};
use super::{LARGEST_LITERAL, PRINT_BOOL, Phis};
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
    let write_one = |(id, original): (FuncId, &Function)| {
        let mut function = original.clone();
        let written = match legalize(&mut function) {
            Some(()) => Writer::new(module, &names, &function, phis).write(id),
            None => Err(unsayable("an offset in bytes")),
        };
        written.map_err(|error| unsayable(format!("{}, in @{}", error.what, function.name)))
    };
    module
        .functions
        .iter()
        .filter(|(_, function)| &*function.name != PRINT_BOOL)
        .map(write_one)
        .collect()
}

fn type_of(ty: Type) -> Result<Ty, Unsayable> {
    match ty {
        Type::I64 => Ok(Ty::Plain("int".to_owned())),
        Type::I1 => Ok(Ty::Plain("bool".to_owned())),
        Type::Ptr => Ok(Ty::Pointer { ptr: Box::new(type_of(Type::I64)?) }),
        _ => Err(unsayable(ty.to_string())),
    }
}

struct Writer<'a> {
    module: &'a Module,
    names: &'a SecondaryMap<FuncId, String>,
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

impl<'a> Writer<'a> {
    fn new(
        module: &'a Module,
        names: &'a SecondaryMap<FuncId, String>,
        function: &'a Function,
        phis: Phis,
    ) -> Self {
        Writer {
            module,
            names,
            function,
            phis,
            locals: Locals::of(function),
            instrs: Vec::new(),
            constants: FxHashMap::default(),
            shadows: FxHashMap::default(),
            line: Vec::new(),
        }
    }

    fn write(mut self, id: FuncId) -> Result<Func, Unsayable> {
        let (function, name) = (self.function, self.names[id].clone());
        let arg = |&param: &Value| {
            Ok(Arg { name: self.locals.values[param].clone(), ty: type_of(function.ty(param))? })
        };
        let args = function.params().iter().map(arg).collect::<Result<_, _>>()?;
        let ty = match function.result_types() {
            _ if name == "main" => None,
            [] => None,
            &[ty] => Some(type_of(ty)?),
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

    fn emit(
        &mut self,
        op: &str,
        dest: Option<(String, Type)>,
        args: Vec<String>,
    ) -> Result<&mut Instr, Unsayable> {
        let (dest, ty) = dest.unzip();
        Ok(self.instrs.push_mut(Instr {
            op: op.to_owned(),
            dest,
            ty: ty.map(type_of).transpose()?,
            args,
            ..Instr::default()
        }))
    }

    fn dest(&self, value: Value) -> (String, Type) {
        (self.locals.values[value].clone(), self.function.ty(value))
    }

    fn operand(&mut self, value: Value) -> Result<String, Unsayable> {
        if !self.function.is_constant(value) {
            return Ok(self.locals.values[value].clone());
        }
        if !self.constants.contains_key(&value) {
            let name = self.locals.namer.fresh("k");
            self.copy(name.clone(), value)?;
            self.constants.insert(value, name);
        }
        Ok(self.constants[&value].clone())
    }

    fn operands(&mut self, values: &[Value]) -> Result<Vec<String>, Unsayable> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    fn copy(&mut self, dest: String, source: Value) -> Result<(), Unsayable> {
        let ty = self.function.ty(source);
        match self.function.as_constant(source) {
            None => self
                .emit("id", Some((dest, ty)), vec![self.locals.values[source].clone()])
                .map(drop),
            Some(Constant::Unset | Constant::Poison) if self.phis == Phis::SetAndGet => {
                self.emit("undef", Some((dest, ty)), Vec::new()).map(drop)
            }
            Some(Constant::Unset | Constant::Poison) if ty.is_int() => self.number(dest, ty, 0),
            Some(Constant::Unset | Constant::Poison) => {
                self.emit("id", Some((dest, ty)), vec![UNDEFINED.to_owned()]).map(drop)
            }
            Some(Constant::Int(bits)) if ty.is_int() => self.number(dest, ty, ty.to_number(bits)),
            _ => Err(unsayable("a global, a slot or any other constant address")),
        }
    }

    fn number(&mut self, dest: String, ty: Type, number: i128) -> Result<(), Unsayable> {
        if number.unsigned_abs() <= LARGEST_LITERAL {
            let literal =
                if ty == Type::I1 { (number == 1).to_string() } else { number.to_string() };
            self.emit("const", Some((dest, ty)), Vec::new())?.value = Some(literal);
            return Ok(());
        }
        let [high, scale, low, scaled] = [(); 4].map(|()| self.locals.namer.fresh("k"));
        for (name, part) in [(&high, number >> 32), (&scale, 1 << 32), (&low, number & 0xFFFF_FFFF)]
        {
            self.number(name.clone(), ty, part)?;
        }
        self.emit("mul", Some((scaled.clone(), ty)), vec![high, scale])?;
        self.emit("add", Some((dest, ty)), vec![scaled, low]).map(drop)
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
        self.emit(op, Some(self.dest(result)), args)?.labels = labels;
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
                        let args = vec![self.dest(result).0, self.operand(input)?];
                        self.emit("set", None, args)?;
                    }
                    Phis::Phi
                        if !self.needs_shadow(cfg.target(edge), input)
                            || self.is_undefined(input) => {}
                    _ => {
                        let shadow = self.shadow(result, (self.phis == Phis::Phi).then_some(block));
                        self.copy(shadow, input)?;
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
            || callee.is_some_and(|id| &*self.module.functions[id].name == PRINT_BOOL)
        {
            return self.print(op, operands[operands.len() - 1]);
        }
        self.check_line_has_ended()?;

        let dest = function.results(inst).first().map(|&result| self.dest(result));
        let last_type = operands.last().map(|&operand| function.ty(operand));
        let name = match op {
            Op::Copy => return self.copy(self.dest(function.result(inst)).0, operands[0]),
            _ if let Some((name, ..)) =
                SIMPLE.iter().find(|row| (row.1, Some(row.2)) == (op, last_type)) =>
            {
                name
            }
            Op::DivideUnchecked(Division::Sdiv) => "div",
            Op::Load if function.ty(function.result(inst)) == Type::I64 => "load",
            Op::Store if last_type == Some(Type::I64) => "store",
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
        self.emit(name, dest, args)?.funcs.extend(funcs);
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
            self.emit("print", None, args)?;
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
                args.drain(..)
                    .try_for_each(|result| self.emit("print", None, vec![result]).map(drop))?;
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
        self.emit(op, None, args)?.labels = labels;
        Ok(())
    }
}
