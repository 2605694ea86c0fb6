//! Lowers exception edges to ordinary branches.
//!
//! A caught check or division becomes a branch on its condition. A caught call uses a global status byte,
//! which the caller sets to `HANDLER_WAITS`. A function that is about to trap reads the byte. If a
//! handler is waiting, it stores `THROWN` and returns instead, and so does each caller up to the handler.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{
    Binary, Block, Builder, Claims, Cond, Constant, Datum, Function, Global, GlobalId, Inst,
    Linkage, Module, Op, Symbol, TrapKind, Type, Value,
};

const NO_HANDLER: i128 = 0;
const HANDLER_WAITS: i128 = 1;
const THROWN: i128 = 2;

/// Adds the global for the status byte, if some call is caught.
pub(crate) fn add_status(module: &mut Module) -> Option<GlobalId> {
    let catches_a_call = |function: &Function| {
        let mut caught =
            function.cfg().blocks().iter().filter_map(|&block| function.caught_in(block));
        caught.any(|inst| function.op(inst).is_call())
    };
    if !module.functions.values().any(catches_a_call) {
        return None;
    }
    let mut names = (0..).map(|underscores| format!("unwinding{}", "_".repeat(underscores)));
    let name = names.find(|name| module.symbols().all(|symbol| **module.name(symbol) != **name))?;
    Some(module.globals.push(Global::new(
        name,
        Linkage::Internal,
        vec![Datum::Int(Type::I8, NO_HANDLER as u128)],
    )))
}

/// Lowers a function in ordered form. `unwinds` says whether it may run inside a caught call.
pub(crate) fn lower(
    function: &mut Function,
    claims: Claims,
    status: Option<GlobalId>,
    unwinds: bool,
) {
    let status =
        status.map(|status| function.constant(Type::Ptr, Constant::Symbol(Symbol::Global(status))));
    // Maps each caught operation to its `try`, which becomes a branch on whether the operation passed.
    let mut terminators: SecondaryMap<Inst, Option<Inst>> = SecondaryMap::new();
    let mut exits =
        Exits { status: status.filter(|_| unwinds), traps: Default::default(), leave: None };
    for block in function.cfg().blocks().to_vec() {
        let terminator = function.terminator(block);
        if let Op::Trap(kind) = function.op(terminator)
            && unwinds
        {
            let exit = exits.trap(function, kind);
            function.terminate(block, Op::Jump, &[], &[exit]);
        } else if function.catches(block) {
            if let Some(caught) = function.caught_in(block) {
                terminators[caught] = Some(terminator);
            }
            let always = function.int(Type::I1, 1);
            function.rewrite(terminator, Op::Branch, &[always], &[]);
        }
    }
    function.rebuild_bodies(|code, inst| match (terminators[inst], exits.status) {
        (Some(terminator), _) => {
            let has_passed = match status.filter(|_| code.function.op(inst).is_call()) {
                Some(status) => caught_call(code, inst, status),
                None => caught_check(code, inst, claims),
            };
            code.function.set_operand(terminator, 0, has_passed);
        }
        (None, Some(status)) if code.function.op(inst).is_fragile() => {
            exits.guard(code, inst, status)
        }
        _ => code.keep(inst),
    });
    exits.finish(function);
}

/// Emits `call` with a handler waiting. The result says whether it returned normally.
fn caught_call(code: &mut Builder, call: Inst, status: Value) -> Value {
    let (outer, waits) =
        (code.value(Op::Load, Type::I8, &[status]), code.int(Type::I8, HANDLER_WAITS));
    code.effect(Op::Store, &[status, waits]);
    code.keep(call);
    let has_returned = status_is(code, status, HANDLER_WAITS);
    code.effect(Op::Store, &[status, outer]);
    has_returned
}

/// Emits a test of whether a check or a division passes. A failing division gets harmless operands.
fn caught_check(code: &mut Builder, inst: Inst, claims: Claims) -> Value {
    let failures = code.failures(inst).into_iter().map(|(fails, _)| fails);
    let fails = failures.reduce(|a, b| code.binary(Binary::Or, a, b)).expect("it can trap");
    if let (Op::Divide(op), &[dividend, divisor]) =
        (code.function.op(inst), code.function.operands(inst))
    {
        let ty = code.ty(divisor);
        let operands = [(dividend, 0), (divisor, 1)].map(|(operand, harmless)| {
            let harmless = code.int(ty, harmless);
            code.select(fails, harmless, operand)
        });
        let (quotient, result) =
            (code.value(Op::DivideUnchecked(op), ty, &operands), code.function.result(inst));
        let unset = code.function.constant(ty, Constant::Unset);
        match claims {
            Claims::Kept => code.assign(result, Op::Select, &[fails, unset, quotient]),
            Claims::Dropped => code.assign(result, Op::Copy, &[quotient]),
        }
    }
    code.unary(crate::Unary::Not, fails)
}

fn status_is(code: &mut Builder, status: Value, expected: i128) -> Value {
    let current = code.value(Op::Load, Type::I8, &[status]);
    code.compare_with(Cond::Eq, current, expected)
}

impl Builder {
    /// Emits each condition under which a check or a checked division traps, with the kind of trap.
    fn failures(&mut self, inst: Inst) -> SmallVec<[(Value, TrapKind); 2]> {
        let (op, operands) = (self.function.op(inst), self.function.operands(inst));
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        let mut failures = SmallVec::from_slice(&[match op {
            Op::CheckBounds => (self.compare(Cond::Uge, first, last), TrapKind::Bounds),
            Op::CheckNonNull => (self.compare_with(Cond::Eq, last, 0), TrapKind::Null),
            _ => (self.compare_with(Cond::Eq, last, 0), TrapKind::DivideByZero),
        }]);
        if matches!(op, Op::Divide(division) if division.is_signed()) {
            // The dividend has to be known only if the divisor is -1.
            let (by_minus_one, no) = (self.compare_with(Cond::Eq, last, -1), self.int(Type::I1, 0));
            let is_least = self.compare_with(Cond::Sle, first, -1 << (self.ty(first).width() - 1));
            failures.push((self.select(by_minus_one, is_least, no), TrapKind::DivideOverflow));
        }
        failures
    }
}

/// The blocks through which an unwinding function exits. `finish` fills them in.
struct Exits {
    /// The address of the status byte, if the function unwinds.
    status: Option<Value>,
    traps: [Option<Block>; TrapKind::ALL.len()],
    /// The block that returns to the caller without changing the status.
    leave: Option<Block>,
}

impl Exits {
    fn trap(&mut self, function: &mut Function, kind: TrapKind) -> Block {
        *self.traps[kind as usize].get_or_insert_with(|| placeholder(function))
    }

    fn leave(&mut self, function: &mut Function) -> Block {
        *self.leave.get_or_insert_with(|| placeholder(function))
    }

    fn guard(&mut self, code: &mut Builder, inst: Inst, status: Value) {
        let leave_if = |code: &mut Builder, condition: Value, exit: Block| {
            let onward = code.function.add_block();
            code.branch(condition, exit, onward);
            code.block = onward;
        };
        if code.function.op(inst).is_call() {
            code.keep(inst);
            let (has_thrown, exit) =
                (status_is(code, status, THROWN), self.leave(&mut code.function));
            return leave_if(code, has_thrown, exit);
        }
        for (fails, kind) in code.failures(inst) {
            let exit = self.trap(&mut code.function, kind);
            leave_if(code, fails, exit);
        }
        if let Op::Divide(op) = code.function.op(inst) {
            code.function.set_op(inst, Op::DivideUnchecked(op));
            code.keep(inst);
        }
    }

    fn finish(mut self, function: &mut Function) {
        let Some(status) = self.status else { return };
        let mut code = Builder::new(std::mem::replace(function, Function::new("", &[], &[])));
        for (kind, block) in TrapKind::ALL.into_iter().zip(self.traps) {
            let Some(block) = block else { continue };
            let [trap, throw] = [(); 2].map(|()| code.function.add_block());
            code.block = block;
            let is_fatal = status_is(&mut code, status, NO_HANDLER);
            code.branch(is_fatal, trap, throw);
            code.function.terminate(trap, Op::Trap(kind), &[], &[]);
            code.block = throw;
            let (thrown, leave) = (code.int(Type::I8, THROWN), self.leave(&mut code.function));
            code.effect(Op::Store, &[status, thrown]);
            code.jump(leave);
        }
        if let Some(leave) = self.leave {
            let types = code.function.result_types().to_vec();
            let results = Vec::from_iter(
                types.into_iter().map(|ty| code.function.constant(ty, Constant::Unset)),
            );
            code.function.terminate(leave, Op::Return, &results, &[]);
        }
        *function = code.function;
    }
}

fn placeholder(function: &mut Function) -> Block {
    let block = function.add_block();
    function.terminate(block, Op::Unreachable, &[], &[]);
    block
}
