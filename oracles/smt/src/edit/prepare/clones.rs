//! Gives the original the copies of functions that the edit seems to have made for constant arguments.
//!
//! A copy starts by giving some parameters their constants, and gets only calls that passed just those. So it changes
//! no run. Each of the edit's copies then has a counterpart, even if it is recursive and cannot be inlined.

use phizz_ir::{Constant, FuncId, Function, Inst, Linkage, Module, Op, Semantics, Symbol, Value};
use rustc_hash::FxHashMap;

use super::calls::direct_calls;

/// A function of the original's, and for each parameter the constant that a copy has in its place, if any.
type Specialty = (FuncId, Vec<Option<Constant>>);

/// The original with such copies, if it gets any. Attributes would not follow their parameters, so LLVM IR gets none.
pub(in crate::edit) fn with_clones([original, edit]: [&Module; 2]) -> Option<Module> {
    let origins = FxHashMap::from_iter(
        edit.functions.iter().filter_map(|(id, it)| Some((id, origin(original, &it.name)?))),
    );
    let has_copies =
        origins.iter().any(|(&new, &old)| edit.functions[new].name != original.functions[old].name);
    let mut module =
        (has_copies && original.semantics != Semantics::Llvm).then(|| original.clone())?;
    let mut copies: FxHashMap<FuncId, (FuncId, Specialty)> = FxHashMap::default();
    let paired = |(id, it): (FuncId, &Function)| Some([original.function_named(&it.name)?, id]);
    let mut pending = Vec::from_iter(edit.functions.iter().filter_map(paired));
    while let Some([old, new]) = pending.pop() {
        let (mut ours, edited) =
            (Vec::from_iter(direct_calls(&module, &module.functions[old])), &edit.functions[new]);
        // The calls of one function and of its copies are taken to be in the same order on both sides.
        for (theirs, callee) in direct_calls(edit, edited) {
            let twin = ours.iter().position(|it| Some(&it.1) == origins.get(&callee));
            let Some((call, source)) = twin.map(|index| ours.remove(index)) else { continue };
            let name = &edit.functions[callee].name;
            let constants = dropped([&module.functions[old], edited], [call, theirs]);
            let Some(constants) = constants.filter(|_| *name != module.functions[source].name)
            else {
                continue;
            };
            let specialty = (source, constants);
            let (copy, made_for) = copies.entry(callee).or_insert_with(|| {
                let mut copy = specialized(&original.functions[source], &specialty.1);
                copy.name = name.clone();
                let copy = module.functions.push(copy);
                pending.push([copy, callee]);
                (copy, specialty.clone())
            });
            if *made_for == specialty {
                redirect(&mut module.functions[old], call, *copy, &specialty.1);
            }
        }
    }
    Some(module)
}

/// The original's function of this name, or else the one whose name is this without some suffixes.
fn origin(original: &Module, name: &str) -> Option<FuncId> {
    let mut stems = std::iter::successors(Some(name), |name| Some(name.rsplit_once('.')?.0));
    stems.find_map(|stem| original.function_named(stem))
}

/// For each argument of the original's call, the constant that the edit's call leaves out, if any.
fn dropped([old, new]: [&Function; 2], [ours, theirs]: [Inst; 2]) -> Option<Vec<Option<Constant>>> {
    let mut kept = new.data_operands(theirs)[1..].iter().peekable();
    let fate = |&argument: &Value| {
        let constant = old
            .as_constant(argument)
            .filter(|it| matches!(it, Constant::Int(_) | Constant::Symbol(_)));
        let is_same = |&&other: &&Value| {
            new.ty(other) == old.ty(argument)
                && constant.is_none_or(|_| new.as_constant(other) == constant)
        };
        if kept.next_if(is_same).is_some() { Some(None) } else { constant.map(Some) }
    };
    old.data_operands(ours)[1..].iter().map(fate).collect()
}

fn specialized(function: &Function, constants: &[Option<Constant>]) -> Function {
    let (mut copy, entry) = (function.clone(), function.cfg().entry());
    copy.linkage = Linkage::Internal;
    for (index, constant) in constants.iter().enumerate().rev() {
        let Some(constant) = *constant else { continue };
        let param = function.params()[index];
        let value = copy.constant(function.ty(param), constant);
        copy.remove_param(index);
        copy.append(entry, Op::Copy, &[value], &[param]);
        copy.permute_body(entry, |body| body.rotate_right(1));
    }
    copy
}

fn redirect(caller: &mut Function, call: Inst, copy: FuncId, constants: &[Option<Constant>]) {
    let (old, results) = (caller.operands(call).to_vec(), caller.results(call).to_vec());
    let is_kept = |&(index, _): &(usize, &Value)| constants.get(index).is_none_or(Option::is_none);
    let mut operands =
        vec![caller.constant(caller.ty(old[0]), Constant::Symbol(Symbol::Function(copy)))];
    operands.extend(old[1..].iter().enumerate().filter(is_kept).map(|(_, &it)| it));
    caller.rewrite(call, Op::Call, &operands, &results);
}
