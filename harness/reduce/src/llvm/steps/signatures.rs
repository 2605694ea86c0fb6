//! Steps that change what a function takes and returns.

use phizz_llvm::rules::{Uses, callee, is_ordinary, plain_return, starts_a_block};
use phizz_llvm::{
    Block, Call, Function, Instruction, Module, Op, Operand, Part, Type, Value, Walk,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::control::keep_only;
use crate::llvm::mend::{self, StandIn, Substitution};
use crate::llvm::{Case, Sites};

pub(super) fn unused_parameters(Case { module, .. }: &mut Case, sites: &mut Sites) {
    remove_parameters(module, |function| {
        let mut used = FxHashSet::default();
        function.walk(&mut |part| {
            if let Part::Operand(Operand { value: Value::Local(name), .. }) = part {
                used.insert(name);
            }
        });
        function
            .parameters
            .iter()
            .map(|parameter| !used.contains(&parameter.name) && sites.next_is_chosen())
            .collect()
    });
}

/// Replaces a parameter by the one before it of the same type.
pub(super) fn twin_parameters(Case { module, .. }: &mut Case, sites: &mut Sites) {
    remove_parameters(module, |function| {
        let (mut latest, mut substitution) = (FxHashMap::default(), Substitution::default());
        let removed = Vec::from_iter(function.parameters.iter().map(|parameter| {
            let twin = latest.insert(&parameter.ty, Value::Local(parameter.name.clone()));
            twin.is_some_and(|twin| {
                !function.is_declaration()
                    && sites.next_is_chosen()
                    && substitution.add(&parameter.name, &twin)
            })
        }));
        substitution.apply(function);
        removed
    });
}

/// `choose` says of each of a function's parameters whether it goes. The arguments for it go too.
fn remove_parameters(module: &mut Module, mut choose: impl FnMut(&mut Function) -> Vec<bool>) {
    fn remove<T>(items: &mut Vec<T>, removed: &[bool]) {
        let mut removed = removed.iter();
        items.retain(|_| removed.next() != Some(&true));
    }
    let (uses, mut edits) = (Uses::of(module), FxHashMap::default());
    for function in module.functions.iter_mut().filter(|function| uses.may_retype(function)) {
        let removed = choose(function);
        remove(&mut function.parameters, &removed);
        edits.insert(function.name.clone(), removed);
    }
    for call in module
        .functions
        .iter_mut()
        .flat_map(Function::instructions_mut)
        .filter_map(|instruction| instruction.op.call_mut())
    {
        let Some(removed) = callee(call).and_then(|name| edits.get(name)) else { continue };
        remove(&mut call.arguments, removed);
        if let Type::Function(ty) = &mut call.ty {
            remove(&mut ty.parameters, removed);
        }
    }
}

/// Makes a function return nothing.
pub(super) fn results(Case { module, .. }: &mut Case, sites: &mut Sites) {
    let (uses, mut edited) = (Uses::of(module), FxHashSet::default());
    for function in &mut module.functions {
        if function.result != Type::Void
            && function.name.as_str() != "main"
            && uses.may_retype(function)
            && sites.next_is_chosen()
        {
            set_result(function, Type::Void);
            edited.insert(function.name.clone());
        }
    }
    for caller in &mut module.functions {
        let mut has_lost_values = false;
        for Instruction { op, result, flags, attachments, .. } in caller.instructions_mut() {
            if let Some(call) =
                op.call_mut().filter(|call| callee(call).is_some_and(|name| edited.contains(name)))
            {
                return_nothing(call);
                flags.clear();
                attachments.retain(|attachment| &*attachment.kind == "dbg");
                has_lost_values |= result.take().is_some();
            }
        }
        if has_lost_values {
            mend::function(caller, StandIn::Zero);
        }
    }
}

fn return_nothing(call: &mut Call) {
    match &mut call.ty {
        Type::Function(ty) => ty.result = Type::Void,
        result => *result = Type::Void,
    }
    call.leading.retain(|attribute| is_convention(attribute.keyword()));
    call.arguments.iter_mut().for_each(|argument| {
        argument.attributes.retain(|attribute| attribute.keyword() != "returned")
    });
}

fn is_convention(keyword: &str) -> bool {
    keyword.ends_with("cc") || keyword == "addrspace"
}

/// Gives a function another type of result, and drops the attributes that were about the old one.
fn set_result(function: &mut Function, ty: Type) {
    function.leading.retain(|attribute| is_convention(attribute.keyword()));
    for parameter in &mut function.parameters {
        parameter
            .attributes
            .retain(|attribute| !matches!(attribute.keyword(), "returned" | "sret"));
    }
    for instruction in
        function.instructions_mut().filter(|instruction| matches!(instruction.op, Op::Ret(_)))
    {
        instruction.op = plain_return(&ty).op;
    }
    function.result = ty;
}

/// Returns a value as soon as it is made. That keeps a wrong value in sight, without the code that it
/// used to pass through.
pub(super) fn earlier_results(Case { module, .. }: &mut Case, sites: &mut Sites) {
    return_early(module, sites, |function, _| mend::delete_unreachable_blocks(function));
}

/// The same, and only the value's own block stays, with parameters for its phis. That takes it out of a loop.
pub(super) fn lone_results(Case { module, .. }: &mut Case, sites: &mut Sites) {
    return_early(module, sites, keep_only);
}

/// Of several chosen sites in one function, the first counts. `prune` gets the block that now returns.
fn return_early(module: &mut Module, sites: &mut Sites, prune: fn(&mut Function, usize)) {
    let uses = Uses::of(module);
    for position in 0..module.functions.len() {
        let function = &module.functions[position];
        if !uses.is_free(function) {
            continue;
        }
        let mut first: Option<(usize, usize, Operand)> = None;
        for (block, Block { instructions, .. }) in function.blocks.iter().enumerate() {
            let head = instructions.iter().take_while(|own| starts_a_block(own)).count();
            for (index, Instruction { result, op, .. }) in instructions.iter().enumerate() {
                if let (Some(name), Some(ty)) = (result, module.result_type(op).filter(is_ordinary))
                    && !op.is_terminator()
                    && sites.next_is_chosen()
                {
                    let value = Operand::new(ty, Value::Local(name.clone()));
                    first.get_or_insert((block, head.max(index + 1), value));
                }
            }
        }
        let Some((block, length, value)) = first else { continue };
        let function = &mut module.functions[position];
        set_result(function, value.ty.clone());
        let instructions = &mut function.blocks[block].instructions;
        instructions.truncate(length);
        instructions.push(Instruction::new(None, Op::Ret(Some(value))));
        prune(function, block);
        mend::function(function, StandIn::Parameter);
    }
}
