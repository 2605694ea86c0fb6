//! Infers, from a function's text alone, the promises that it evidently keeps.

mod initializes;

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use initializes::{EVERYWHERE, Use, bulk_length, initialized, offset_from};
use phizz_ir::{
    Access, Acts, Block, Conduct, Constant, Conversion, Derived, Escapes, FiniteLoops, Foreign,
    FuncId, Function, Inst, Module, Omission, Op, ParamConduct, Symbol, Type, Unmodelled, Value,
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
        spares_errno: Access::all(),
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
    guards: EntitySet<Value>,
    /// The instructions that may run once the address of a slot has escaped.
    after_a_leak: EntitySet<Inst>,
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
            guards: guards(function),
            after_a_leak: EntitySet::new(),
        };
        let (mut leaks, mut escaped) = (EntitySet::new(), 0);
        for inst in function.insts() {
            survey.note(module, function, inst, callees);
            leaks.extend((survey.escaped & SLOT != 0).then_some(inst));
            escaped |= std::mem::take(&mut survey.escaped);
        }
        (survey.escaped, survey.after_a_leak) = (escaped, following(function, &leaks));
        survey.touch(survey.escaped & !(SLOT | HEAP | GLOBAL), survey.blind);
        // Every loop in our stand-ins for the C library ends.
        if function.cfg().has_cycle(|_| !function.notes.is_library) {
            survey.conduct.never -= Acts::SPIN | Acts::STAY;
        }
        let returns = || function.insts().filter(|&inst| function.op(inst) == Op::Return);
        let results = returns().flat_map(|inst| function.data_operands(inst));
        let returned = results.fold(0, |all, &result| all | survey.sources[result]);
        survey.conduct.never.set(Acts::SHARE_RESULT, returned & !(HEAP & !survey.escaped) == 0);
        survey.conduct.never.set(Acts::BE_VAGUE, returns().all(|it| returns_known(function, it)));
        let assignments = function.assignments();
        for (index, &value) in function.data_params().iter().enumerate().take(MAX_PARAMS) {
            let is_fixed = |value: Value| assignments[value] <= 1;
            let offset = |address: Value| offset_from(function, value, address, is_fixed);
            let use_by =
                |inst: Inst| survey.use_by(module, function, inst, 1 << index, &offset, callees);
            let initializes =
                (function.ty(value) == Type::Ptr).then(|| initialized(function, use_by));
            let param = &mut survey.conduct.params[index];
            param.is_returned =
                returns().all(|inst| function.data_operands(inst) == [value]) && is_fixed(value);
            param.initializes = initializes.unwrap_or_default();
        }
        let hides_conduct = |construct: &Unmodelled| {
            matches!(construct.omission, Omission::Meaning | Omission::Guarantee)
        };
        if survey.escaped & SLOT != 0 {
            survey.conduct.never -= Acts::VARY;
        }
        if function.data_params().len() > MAX_PARAMS
            || function.notes.unmodelled.iter().any(hides_conduct)
            || function.insts().any(|inst| function.op(inst) == Op::Foreign(Foreign::Unsupported))
        {
            survey.conduct = Conduct::default();
        }
        survey
    }

    /// Whether the callee of `call` may be able to reach one of the function's slots.
    pub(super) fn may_pass_a_slot(
        &self,
        function: &Function,
        call: Inst,
        callee: &Conduct,
    ) -> bool {
        let mut operands = function.data_operands(call).iter();
        operands.any(|&operand| self.sources[operand] & SLOT != 0)
            || self.after_a_leak.contains(call)
                && callee.spares_arguments & callee.spares_other != Access::all()
    }

    /// What `inst` does through the pointers that come from `source`, if it has any. `offset` places such a pointer.
    fn use_by(
        &self,
        module: &Module,
        function: &Function,
        inst: Inst,
        source: Sources,
        offset: &impl Fn(Value) -> Option<i64>,
        callees: &PrimaryMap<FuncId, Conduct>,
    ) -> Option<Use> {
        let (op, operands) = (function.op(inst), function.data_operands(inst));
        let own = Vec::from_iter(
            (0..operands.len()).filter(|&at| self.sources[operands[at]] & source != 0),
        );
        let span = |at: usize, start: i64, end: i64| {
            let offset = offset(operands[at])?;
            Some(offset.checked_add(start)?..offset.checked_add(end)?)
        };
        let whole = |value: Value| span(0, 0, function.ty(value).bytes().into());
        let anything = Use { reads: Some(EVERYWHERE), writes: Vec::new() };
        Some(match (op, &own[..]) {
            (_, []) => return None,
            (Op::Load, _) => {
                Use { reads: whole(function.result(inst)).or(anything.reads), ..anything }
            }
            (Op::Store, [0]) => Use { reads: None, writes: Vec::from_iter(whole(operands[1])) },
            (Op::Call, &[at]) if at > 0 => {
                let callee = conduct_of_call(module, function, inst, callees);
                let filled =
                    bulk_length(module, function, inst).filter(|_| at == 1).map(|length| 0..length);
                let ranges = callee.param(at - 1).initializes.iter().cloned().chain(filled);
                // If it is caught, a callee that unwinds may have written nothing.
                let ranges = ranges.filter(|_| !catches(function, inst));
                let is_harmless = callee.spares_through(at - 1).contains(Access::READ)
                    && callee
                        .param(at - 1)
                        .withholds
                        .contains(Escapes::ELSEWHERE | Escapes::RESULT);
                let writes = ranges.filter_map(|range| span(at, range.start, range.end)).collect();
                Use { reads: anything.reads.filter(|_| !is_harmless), writes }
            }
            (Op::Foreign(Foreign::Dereferenceable) | Op::Return, _) => return None,
            _ if op.takes_memory() || op == Op::Convert(Conversion::PtrToInt) => anything,
            _ => return None,
        })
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
        // Each call may choose anew, and may find its slots elsewhere.
        let mut results = function.data_results(inst).iter();
        if matches!(function.op(inst), Op::Freeze | Op::Alloc)
            || results.any(|&result| function.ty(result).is_float())
            || all & SLOT != 0
                && matches!(function.op(inst), Op::Compare(_) | Op::Convert(_) | Op::Return)
        {
            self.conduct.never -= Acts::VARY;
        }
        match function.op(inst) {
            Op::Load => self.touch(all, Access::READ),
            Op::Store => {
                self.touch(sources[0], Access::WRITE);
                self.let_out(sources[1], Escapes::all());
            }
            Op::Convert(Conversion::PtrToInt) => self.let_out(all, Escapes::all()),
            Op::Compare(_) if self.guards.contains(function.result(inst)) => {}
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
                self.conduct.never -= Acts::SYNCHRONIZE;
                // LLVM may assume that a program goes on after a volatile load, but not after a store.
                self.conduct.never -= if sources.len() > 1 { Acts::STAY } else { Acts::empty() };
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
                self.conduct.spares_errno &= callee.spares_errno;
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
        if sources & (UNKNOWN | GLOBAL | HEAP) != 0 {
            self.conduct.spares_other -= access;
            self.conduct.spares_errno -= access;
        }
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

/// Whether each value that the instruction `exit` returns is a number, or has just been checked by `noundef`.
fn returns_known(function: &Function, exit: Inst) -> bool {
    let body = function.body(function.block_of(exit).expect("it is in a block"));
    let checks =
        body.iter().rev().take_while(|&&it| function.op(it) == Op::Derived(Derived::Noundef));
    function.data_operands(exit).iter().all(|&value| {
        function.as_int(value).is_some()
            || checks.clone().any(|&it| function.operands(it) == [value])
    })
}

/// The instructions that may run after one of `marked`.
fn following(function: &Function, marked: &EntitySet<Inst>) -> EntitySet<Inst> {
    let (cfg, mut later, mut seen) = (function.cfg(), EntitySet::new(), EntitySet::new());
    let mut pending: Vec<Block> = Vec::new();
    for &block in cfg.blocks().iter().take_while(|_| !marked.is_empty()) {
        let mut rest = function.block_insts(block).skip_while(|&inst| !marked.contains(inst));
        if rest.next().is_some() {
            later.extend(rest);
            pending.extend(cfg.successors(block));
        }
    }
    while let Some(block) = pending.pop() {
        if seen.insert(block) {
            later.extend(function.block_insts(block));
            pending.extend(cfg.successors(block));
        }
    }
    later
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

/// The comparisons whose only use is to make a value poison or the run undefined, as `nonnull` does. Nothing can be
/// learned from one.
fn guards(function: &Function) -> EntitySet<Value> {
    let (mut guards, mut others) = (EntitySet::new(), EntitySet::new());
    for inst in function.insts() {
        let operands = function.data_operands(inst);
        let is_guard = match function.op(inst) {
            Op::Select => {
                operands.iter().any(|&arm| function.as_constant(arm) == Some(Constant::Poison))
            }
            op => {
                matches!(op, Op::Pi(_))
                    && !function.is_constant(operands[0])
                    && function.ty(operands[0]) == Type::I1
            }
        };
        guards.extend(operands.iter().copied().take(is_guard.into()));
        others.extend(operands.iter().copied().skip(is_guard.into()));
    }
    let claims = function.insts().filter(|&inst| matches!(function.op(inst), Op::Pi(_)));
    let passed_on = claims.filter(|&inst| {
        others.contains(function.result(inst)) || guards.contains(function.result(inst))
    });
    for value in
        Vec::from_iter(others.iter().chain(passed_on.map(|inst| function.operands(inst)[0])))
    {
        guards.remove(value);
    }
    guards
}
