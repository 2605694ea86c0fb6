//! Infers, from a function's text alone, the promises that it evidently keeps.

use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use phizz_ir::{
    Access, Acts, Conduct, Constant, Conversion, Escapes, FiniteLoops, Foreign, FuncId, Function,
    Inst, Module, Op, ParamConduct, Symbol, Type, Value,
};

use super::claims::{both, catches, own_callee, with_implied};

/// What a pointer may be derived from: one bit for each parameter, plus the constants below.
type Sources = u128;
const SLOT: Sources = 1 << 127;
const HEAP: Sources = 1 << 126;
const GLOBAL: Sources = 1 << 125;
/// The pointer came from memory, an integer or a call, so it may be anything that has escaped.
const UNKNOWN: Sources = 1 << 124;
const MAX_PARAMS: usize = 124;

/// These promises must be shown for every callee first. The others may be assumed of a recursive call.
const BOTTOM_UP: Acts = Acts::RECURSE.union(Acts::SPIN).union(Acts::STAY);

/// Infers the promises that each function keeps, by iterating to a fixed point.
pub(super) fn evident(module: &Module) -> PrimaryMap<FuncId, Conduct> {
    let start = |function: &Function| Conduct {
        never: Acts::all() - BOTTOM_UP - Acts::GO_WRONG,
        ..blameless(function)
    };
    let mut all: PrimaryMap<FuncId, Conduct> = module.functions.values().map(start).collect();
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (id, function) in module.functions.iter() {
            let conduct = Survey::of(module, function, &all).conduct;
            has_changed |= std::mem::replace(&mut all[id], conduct) != all[id];
        }
    }
    all
}

fn blameless(function: &Function) -> Conduct {
    let param = ParamConduct {
        spares: Access::all(),
        withholds: Escapes::all(),
        ..ParamConduct::default()
    };
    Conduct {
        never: Acts::all() - Acts::GO_WRONG,
        spares_arguments: Access::all(),
        spares_hidden: Access::all(),
        spares_other: Access::all(),
        params: vec![param; function.data_params().len()],
        finite_loops: FiniteLoops::None,
    }
}

/// The result of one scan of a function's instructions.
pub(super) struct Survey {
    sources: SecondaryMap<Value, Sources>,
    conduct: Conduct,
    /// The sources that have escaped other than by being returned.
    escaped: Sources,
    /// The accesses made through pointers of unknown source.
    blind: Access,
}

impl Survey {
    pub(super) fn of(
        module: &Module,
        function: &Function,
        callees: &PrimaryMap<FuncId, Conduct>,
    ) -> Survey {
        let mut survey = Survey {
            sources: sources(module, function),
            conduct: blameless(function),
            escaped: 0,
            blind: Access::empty(),
        };
        function.insts().for_each(|inst| survey.note(module, function, inst, callees));
        survey.touch(survey.escaped & !(SLOT | HEAP | GLOBAL), survey.blind);
        // Every loop in our stand-ins for the C library ends.
        if function.cfg().has_cycle(|_| !function.notes.is_library) {
            survey.conduct.never -= Acts::SPIN | Acts::STAY;
        }
        let returns = || function.insts().filter(|&inst| function.op(inst) == Op::Return);
        let results = returns().flat_map(|inst| function.data_operands(inst));
        let returned = results.fold(0, |all, &result| all | survey.sources[result]);
        survey.conduct.never.set(Acts::SHARE_RESULT, returned & !(HEAP & !survey.escaped) == 0);
        for (param, &value) in survey.conduct.params.iter_mut().zip(function.data_params()) {
            param.is_returned = returns().all(|inst| function.data_operands(inst) == [value]);
            param.initializes = initialized(function, value);
        }
        if function.data_params().len() > MAX_PARAMS {
            survey.conduct = Conduct::default();
        }
        survey
    }

    /// Whether the callee of `call` may be able to reach one of the function's slots.
    pub(super) fn may_pass_a_slot(&self, function: &Function, call: Inst) -> bool {
        let operands = function.data_operands(call).iter();
        operands.fold(self.escaped, |all, &operand| all | self.sources[operand]) & SLOT != 0
    }

    fn note(
        &mut self,
        module: &Module,
        function: &Function,
        inst: Inst,
        callees: &PrimaryMap<FuncId, Conduct>,
    ) {
        let operands = function.data_operands(inst);
        let sources: Vec<Sources> = operands.iter().map(|&operand| self.sources[operand]).collect();
        let all = sources.iter().fold(0, |all, next| all | next);
        match function.op(inst) {
            Op::Load => self.touch(all, Access::READ),
            Op::Store => {
                self.touch(sources[0], Access::WRITE);
                self.let_out(sources[1], Escapes::all());
            }
            Op::Convert(Conversion::PtrToInt) => self.let_out(all, Escapes::all()),
            Op::Compare(_)
                if operands.iter().all(|&operand| function.as_int(operand) != Some(0)) =>
            {
                self.let_out(all, Escapes::BITS)
            }
            Op::Compare(_) => self.let_out(all, Escapes::NULLNESS),
            Op::Return => self.let_out(all, Escapes::RESULT),
            Op::Alloc | Op::Free if function.notes.is_library => {}
            Op::Alloc => self.conduct.spares_hidden = Access::empty(),
            Op::Free | Op::Foreign(Foreign::Reallocate) => {
                self.touch(all, Access::all());
                self.conduct.spares_hidden = Access::empty();
                self.conduct.never -= Acts::FREE;
            }
            Op::Foreign(Foreign::Abort) => {
                self.conduct.spares_hidden -= Access::WRITE;
                self.conduct.never -= Acts::STAY;
            }
            Op::Output(_) | Op::Trap(_) | Op::Foreign(Foreign::Exit) => {
                self.touch(UNKNOWN, Access::all());
                self.conduct.spares_hidden = Access::empty();
                self.conduct.never -= Acts::STAY | Acts::SYNCHRONIZE;
            }
            Op::Foreign(Foreign::VolatileLoad | Foreign::VolatileStore) => {
                self.touch(sources[0], Access::all());
                self.let_out(all, Escapes::all());
                self.conduct.spares_hidden = Access::empty();
                self.conduct.never -= Acts::STAY | Acts::SYNCHRONIZE;
            }
            Op::Foreign(Foreign::Resume) => {
                self.let_out(all, Escapes::all());
                self.conduct.never -= Acts::UNWIND;
            }
            op if op.is_call() => {
                let callee = &conduct_of_call(module, function, inst, callees);
                let caught = if catches(function, inst) { Acts::UNWIND } else { Acts::empty() };
                // A callee that may spin makes its caller spin, and so does unbounded recursion.
                let ends = callee.never.contains(Acts::STAY)
                    || callee.never.contains(Acts::SPIN | Acts::RECURSE);
                let spin = if ends { Acts::SPIN } else { Acts::empty() };
                self.conduct.never &= (callee.never - Acts::SPIN) | spin | caught;
                self.conduct.spares_hidden &= callee.spares_hidden;
                self.touch(UNKNOWN, callee.spares_other.complement());
                self.touch(sources[0], Access::READ);
                for (index, &argument) in sources[1..].iter().enumerate() {
                    self.touch(argument, callee.spares_through(index).complement());
                    let escapes = callee.param(index).withholds.complement();
                    self.let_out(
                        argument,
                        if Escapes::BITS.contains(escapes) { escapes } else { Escapes::all() },
                    );
                }
            }
            _ => {}
        }
    }

    fn touch(&mut self, sources: Sources, access: Access) {
        self.blind |= if sources & UNKNOWN == 0 { Access::empty() } else { access };
        self.conduct.spares_other -=
            if sources & (UNKNOWN | GLOBAL | HEAP) == 0 { Access::empty() } else { access };
        for (index, param) in self.conduct.params.iter_mut().enumerate().take(MAX_PARAMS) {
            if sources >> index & 1 == 1 {
                param.spares -= access;
                self.conduct.spares_arguments -= access;
            }
        }
    }

    fn let_out(&mut self, sources: Sources, how: Escapes) {
        self.escaped |= if how.contains(Escapes::ELSEWHERE) { sources } else { 0 };
        let params = self.conduct.params.iter_mut().enumerate().take(MAX_PARAMS);
        params
            .filter(|(index, _)| sources >> index & 1 == 1)
            .for_each(|(_, param)| param.withholds -= how);
    }
}

/// What the callee of `inst` promises, given the conduct of the module's own functions.
pub(super) fn conduct_of_call(
    module: &Module,
    function: &Function,
    inst: Inst,
    callees: &PrimaryMap<FuncId, Conduct>,
) -> Conduct {
    let (nothing, named) = (Conduct::default(), function.as_function(function.operands(inst)[0]));
    match own_callee(module, function, inst) {
        Some(callee) if function.op(inst) == Op::Call => callees[callee].clone(),
        Some(_) => nothing,
        // The proof itself has checked these claims.
        None => with_implied(both(
            named.map_or(&nothing, |callee| &module.functions[callee].notes.conduct),
            function.notes.calls.get(&inst).unwrap_or(&nothing),
        )),
    }
}

fn sources(module: &Module, function: &Function) -> SecondaryMap<Value, Sources> {
    let (mut sources, is_pointer) =
        (SecondaryMap::new(), |value: Value| function.ty(value) == Type::Ptr);
    for (index, &param) in function.data_params().iter().enumerate().take(MAX_PARAMS) {
        sources[param] = Sources::from(is_pointer(param)) << index;
    }
    for &operand in function.insts().flat_map(|inst| function.data_operands(inst)) {
        sources[operand] |= match function.as_constant(operand) {
            Some(Constant::Slot(_)) => SLOT,
            Some(Constant::Symbol(symbol @ Symbol::Global(_)))
                if !module.notes(symbol).is_constant =>
            {
                GLOBAL
            }
            _ => 0,
        };
    }
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for inst in function.insts() {
            let made = match function.op(inst) {
                Op::Alloc if function.notes.is_library => 0,
                Op::Alloc => HEAP,
                Op::Foreign(Foreign::Alloca) => SLOT,
                op if op.takes_memory() || op == Op::Convert(Conversion::IntToPtr) => UNKNOWN,
                _ => function
                    .data_operands(inst)
                    .iter()
                    .fold(0, |all, &operand| all | sources[operand]),
            };
            for &result in function.data_results(inst).iter().filter(|&&result| is_pointer(result))
            {
                has_grown |= made & !sources[result] != 0;
                sources[result] |= made;
            }
        }
    }
    sources
}

/// The byte ranges, relative to `param`, that the function stores to before any other use of memory.
fn initialized(function: &Function, param: Value) -> Vec<Range<i64>> {
    let offset = |address: Value| match function
        .definition(address)
        .map(|inst| (function.op(inst), function.operands(inst)))
    {
        Some((Op::PtrAdd, &[base, offset])) if base == param => {
            function.as_int(offset).map(|bits| bits as i64)
        }
        _ => (address == param).then_some(0),
    };
    let body = function.body(function.cfg().entry()).iter().copied();
    let stores = body
        .filter(|&inst| function.op(inst).takes_memory())
        .take_while(|&inst| function.op(inst) == Op::Store);
    let range = |inst: Inst| {
        let &[address, value] = function.operands(inst) else { return None };
        offset(address).map(|start| start..start.saturating_add(function.ty(value).bytes().into()))
    };
    let mut ranges: Vec<Range<i64>> = stores.filter_map(range).collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let is_joined = next.start <= last.end;
        last.end = if is_joined { last.end.max(next.end) } else { last.end };
        is_joined
    });
    ranges
}
