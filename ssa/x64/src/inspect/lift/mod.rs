//! *Lifts* the machine form back to IR, so that the reference interpreter can run it.
//!
//! Each virtual register, or each location after allocation, becomes a 64-bit variable. For an XMM
//! register that is its low half. Bits that the back end treats as junk are unset, and so is anything that a
//! call or a parallel move may destroy. The interpreter then notices a use of such bits, even where real
//! code would happen to give the right answer.

mod convention;
mod floats;
mod inst;

use cranelift_entity::SecondaryMap;
use phizz_ir::{
    Block, Builder, Constant, Conversion, FuncId, Function, Inst, Module, Op, Type, Value,
};
use rustc_hash::FxHashMap;

use self::convention::Signature;
use crate::machine::{self, Cell, Place, Role, Source, VReg};
use crate::{Lowered, Options, Stage, lower};

/// What a value of the lifted module should equal in the module that was compiled.
#[derive(Clone, Copy)]
pub enum Origin {
    Value(Value),
    /// The condition or the selector of this branch or switch.
    Subject(Inst),
}

pub struct Lifted {
    /// The lifted code. Each function keeps its id, and takes its arguments as machine code does.
    pub module: Module,
    /// For each function, a wrapper that has its original signature.
    pub entries: SecondaryMap<FuncId, Option<FuncId>>,
    pub origins: FxHashMap<(FuncId, Value), Origin>,
}

/// Compiles `module` up to `stage` and lifts the result. Parallel moves are assumed to be carried out
/// correctly, because the move prover checks those.
pub fn lift(module: &Module, options: &Options, stage: Stage, enter: impl Fn(Stage)) -> Lifted {
    let globals = Module { globals: module.globals.clone(), ..Module::default() };
    let mut lifted =
        Lifted { module: globals, entries: SecondaryMap::new(), origins: FxHashMap::default() };
    let signature = Signature::of(module);
    for (id, function) in module.functions.iter() {
        lower(function, options, stage, &enter, |lowered| {
            let mut lifter = Lifter::new(&lowered, &signature);
            lifter.function();
            lifted
                .origins
                .extend(lifter.origins.into_iter().map(|(value, origin)| ((id, value), origin)));
            lifted.module.functions.push(lifter.code.function);
        });
    }
    for (id, function) in module.functions.iter() {
        lifted.entries[id] = Some(lifted.module.functions.push(signature.entry(id, function)));
    }
    lifted
}

struct Lifter<'a> {
    lowered: &'a Lowered<'a>,
    code: Builder,
    signature: &'a Signature,
    variables: FxHashMap<Place, Value>,
    /// The address of a single slot that holds all of the function's stack slots.
    locals: Value,
    heads: SecondaryMap<Block, Option<Block>>,
    origins: Vec<(Value, Origin)>,
}

impl<'a> Lifter<'a> {
    fn new(lowered: &'a Lowered<'a>, signature: &'a Signature) -> Lifter<'a> {
        let params = Vec::from_iter(signature.arguments(Cell::Incoming).map(|_| Type::I64));
        let mut function = Function::new(&lowered.source.name, &params, &signature.result_types());
        function.linkage = lowered.source.linkage;
        let variables =
            signature.arguments(Cell::Incoming).zip(function.params().iter().copied()).collect();
        let mut code = Builder::new(function);
        let locals = code.slot(lowered.machine.local_bytes);
        Lifter {
            lowered,
            code,
            signature,
            variables,
            locals,
            heads: SecondaryMap::new(),
            origins: Vec::new(),
        }
    }

    fn function(&mut self) {
        let machine = &self.lowered.machine;
        for &block in &machine.order {
            let head = self.code.function.add_block();
            self.heads[block] = Some(head);
            for phi in &machine.blocks[block].phis {
                let result = self.vreg(phi.result);
                self.code.function.add_phi(head, result);
            }
        }
        let prologue = self.code.block;
        for &block in &machine.order {
            self.code.block = self.head(block);
            for inst in &machine.blocks[block].insts {
                self.inst(inst, block);
                self.note_results(inst);
            }
            self.phi_inputs(block);
        }
        self.code.block = prologue;
        let mut unassigned: Vec<Value> = self
            .variables
            .values()
            .copied()
            .filter(|value| !self.code.function.params().contains(value))
            .collect();
        unassigned.sort_unstable();
        unassigned.into_iter().for_each(|variable| self.destroy(variable));
        self.code.jump(self.head(machine.cfg.entry()));
    }

    fn head(&self, block: Block) -> Block {
        self.heads[block].expect("every block is reachable")
    }

    fn phi_inputs(&mut self, block: Block) {
        let machine = &self.lowered.machine;
        for (index, &edge) in machine.cfg.out_edges(block).iter().enumerate() {
            let (target, lifted_edge) = (
                machine.cfg.target(edge),
                self.code.function.cfg().out_edges(self.code.block)[index],
            );
            for (index, phi) in machine.blocks[target].phis.iter().enumerate() {
                let input = match phi.inputs[machine.cfg.position(edge)] {
                    Source::Location(vreg) => self.vreg(vreg),
                    Source::Constant(bits) => self.code.int(Type::I64, bits.into()),
                };
                let lifted_phi = self.code.function.phis(self.head(target))[index];
                self.code.function.set_phi_input(lifted_phi, lifted_edge, input);
            }
        }
    }

    fn note_results(&mut self, inst: &machine::Inst) {
        inst.visit(|&vreg, role| {
            if let (Role::Def, Some(value)) = (role, self.lowered.machine.origins[vreg].expand()) {
                let variable = self.vreg(vreg);
                self.note(variable, self.lowered.source.ty(value), Origin::Value(value));
            }
        });
    }

    fn note(&mut self, bits: Value, ty: Type, origin: Origin) {
        let typed = convert(&mut self.code, bits, ty, false);
        self.origins.push((self.code.value(Op::Copy, ty, &[typed]), origin));
    }

    fn variable(&mut self, place: impl Into<Place>) -> Value {
        let place = place.into();
        let located = self
            .lowered
            .assignment
            .as_ref()
            .map_or(place, |assignment| Place::Fixed(assignment.locate(place)));
        *self.variables.entry(located).or_insert_with(|| self.code.function.add_value(Type::I64))
    }

    fn vreg(&mut self, vreg: VReg) -> Value {
        self.variable(Place::Virtual(vreg))
    }

    fn destroy(&mut self, variable: Value) {
        let unset = self.code.function.constant(Type::I64, Constant::Unset);
        self.code.assign(variable, Op::Copy, &[unset]);
    }
}

/// Converts `value` to the type `to`. A float is taken or made as its bits.
fn convert(code: &mut Builder, value: Value, to: Type, signed: bool) -> Value {
    let conversion = match code.ty(value) {
        from if from == to => return value,
        from @ Type::Float(_) => {
            let bits = code.bitcast(value, from.as_bits());
            return convert(code, bits, to, signed);
        }
        _ if to.is_float() => {
            let bits = convert(code, value, to.as_bits(), signed);
            return code.bitcast(bits, to);
        }
        Type::Ptr => Conversion::PtrToInt,
        _ if to == Type::Ptr => Conversion::IntToPtr,
        from if from.width() > to.width() => Conversion::Trunc,
        _ if signed => Conversion::Sext,
        _ => Conversion::Zext,
    };
    code.value(Op::Convert(conversion), to, &[value])
}

/// Widens `value` to 64 bits, leaving the upper bits unset.
fn with_junk(code: &mut Builder, value: Value) -> Value {
    let (mask, wide) = (code.ty(value).mask(), convert(code, value, Type::I64, false));
    if mask == Type::I64.mask() {
        return wide;
    }
    let unset = code.function.constant(Type::I64, Constant::Unset);
    let junk = code.binary_with(phizz_ir::Binary::And, unset, !mask as i128);
    code.binary(phizz_ir::Binary::Or, wide, junk)
}
