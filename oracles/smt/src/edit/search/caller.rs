//! Models what a caller may do during a search, and which state it can see after a call.
//!
//! A proof for any caller is an induction on the sequence of calls. The invariant has two parts.
//! Each *shared* global, one that can change between calls, has the same contents on both sides.
//! Every other global still has its declared contents.

use phizz_ir::{
    Constant, Datum, Flags, FuncId, GlobalId, Linkage, Module, Op, Symbol, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::edit::object::Object;
use crate::edit::pairing::{AFTER, BEFORE, Pairing};
use crate::edit::term::{Kind, Term, Terms};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Caller {
    /// Calls once with integers and null pointers, on the globals as declared. This can find
    /// counterexamples, but proves nothing.
    Test,
    /// Calls once, as happens to a module whose only exported function is `main`.
    Only,
    Any,
}

impl Caller {
    /// The caller that a proof about `module` must cover.
    pub(super) fn of(module: &Module) -> Caller {
        if module.exported_functions().all(|(_, function)| &*function.name == "main") {
            Caller::Only
        } else {
            Caller::Any
        }
    }
}

/// Whether the world can call `entry` whatever else happens: it is an export, an exported global holds its
/// address, or the first thing that an export does is to return that address.
pub(super) fn is_surely_callable(pairing: &Pairing<'_>, entry: [FuncId; 2]) -> bool {
    let (before, symbol) = (pairing.modules[BEFORE], Symbol::Function(entry[BEFORE]));
    let is_exported = |symbol: Symbol| before.linkage(symbol) == Linkage::Exported;
    let holds_it = |pair: [GlobalId; 2]| {
        let global = Symbol::Global(pair[BEFORE]);
        is_exported(global)
            && before.mentions(global).contains(&symbol)
            && pairing.start_alike(pair)
    };
    let returns_it = |ids: &[FuncId; 2]| {
        is_exported(Symbol::Function(ids[BEFORE]))
            && [BEFORE, AFTER].into_iter().all(|side| {
                let function = &pairing.modules[side].functions[ids[side]];
                let first = function.block_insts(function.cfg().entry()).next();
                first.is_some_and(|inst| {
                    matches!((function.op(inst), function.operands(inst)),
                        (Op::Return, &[result]) if function.as_function(result) == Some(entry[side]))
                })
            })
    };
    is_exported(symbol)
        || pairing.globals().any(holds_it)
        || pairing.functions.iter().any(returns_it)
}

/// The paired globals that can change from one call to the next.
pub(super) fn shared_globals(pairing: &Pairing<'_>) -> Vec<[GlobalId; 2]> {
    let exposed = pairing.modules.map(more_than_loaded);
    let can_change = |pair: &[GlobalId; 2]| {
        [BEFORE, AFTER].into_iter().any(|side| {
            let global = &pairing.modules[side].globals[pair[side]];
            !global.notes.is_constant
                && global.size() > 0
                && (global.linkage == Linkage::Exported || exposed[side].contains(&pair[side]))
        })
    };
    pairing.globals().filter(can_change).collect()
}

/// The globals whose address is used for anything but loading from it.
fn more_than_loaded(module: &Module) -> FxHashSet<GlobalId> {
    let mut exposed = FxHashSet::default();
    for datum in module.globals.values().flat_map(|global| &global.data) {
        if let Datum::Address(Symbol::Global(id), _) = *datum {
            exposed.insert(id);
        }
    }
    for function in module.functions.values() {
        let mut users: FxHashMap<Value, Vec<_>> = FxHashMap::default();
        for inst in function.insts() {
            let pointers = function
                .data_operands(inst)
                .iter()
                .filter(|&&value| function.ty(value) == Type::Ptr);
            pointers.for_each(|&value| users.entry(value).or_default().push(inst));
        }
        for &start in users.keys() {
            let Some(Constant::Symbol(Symbol::Global(id))) = function.as_constant(start) else {
                continue;
            };
            let (mut seen, mut pending) = (FxHashSet::default(), vec![start]);
            while let Some(value) = pending.pop() {
                for &inst in users.get(&value).into_iter().flatten() {
                    match function.op(inst) {
                        Op::Load | Op::Foreign(phizz_ir::Foreign::IsAligned) => {}
                        Op::PtrAdd | Op::Copy | Op::Phi | Op::Select => pending.extend(
                            Some(function.result(inst)).filter(|&result| seen.insert(result)),
                        ),
                        _ => drop(exposed.insert(id)),
                    }
                }
            }
        }
    }
    exposed
}

/// Returns `memory` with the declared contents of a global written to it.
pub(super) fn initialized(
    mut memory: Term,
    pairing: &Pairing<'_>,
    side: usize,
    id: GlobalId,
    terms: &mut Terms,
) -> Term {
    let (global, object) =
        (&pairing.modules[side].globals[id], pairing.object(side, Symbol::Global(id)));
    let mut offset = 0;
    for &datum in &global.data {
        let address = terms.address_in(object, offset);
        offset += datum.size() as i64;
        let store = |value: Term, terms: &mut Terms| {
            terms.make(Kind::Store, Type::Mem, &[memory, address, value])
        };
        memory = match datum {
            Datum::Int(ty, bits) => store(terms.int(ty, bits), terms),
            Datum::Address(symbol, by) => {
                store(terms.address_in(pairing.object(side, symbol), by), terms)
            }
            Datum::Zero(size) => terms.fill(memory, address, size, Kind::Int(0)),
            Datum::Unset(size) => terms.fill(memory, address, size, Kind::Unset),
        };
    }
    global.notes.poisoned.iter().fold(memory, |memory, range| {
        let start = terms.address_in(object, range.start as i64);
        terms.fill(memory, start, range.len() as u32, Kind::Poison)
    })
}

/// The objects that `address` is computed from, and whether it may be computed from anything else.
pub(super) fn roots(terms: &Terms, address: Term) -> (Vec<Object>, bool) {
    let (mut objects, mut is_open, mut seen, mut pending) =
        (Vec::new(), false, FxHashSet::default(), vec![address]);
    while let Some(term) = pending.pop() {
        match (terms[term].kind, &terms[term].args[..]) {
            _ if !seen.insert(term) => {}
            (Kind::Address(object), _) => objects.push(object),
            _ if terms.base(term) != term => pending.push(terms.base(term)),
            (Kind::Pure(Op::Select, Flags::NONE), &[_, then, otherwise]) => {
                pending.extend([then, otherwise])
            }
            (Kind::Freeze, &[frozen, _]) => {
                is_open = true;
                pending.push(frozen);
            }
            (Kind::Unset | Kind::Poison, _) => {}
            _ => is_open = true,
        }
    }
    (objects, is_open)
}

/// The objects whose addresses the caller may have after a run of the original: all that are
/// reachable from `results` or from the `visible` objects.
pub(super) fn escaped(
    pairing: &Pairing<'_>,
    terms: &Terms,
    memory: Term,
    results: &[Term],
    visible: &[Object],
) -> Vec<Object> {
    let mentioned = |values: &[Term]| {
        // A loaded value may hold a stored address, but it does not reveal the address it was
        // loaded from.
        let mut found = FxHashSet::default();
        let mut pending = values.to_vec();
        while let Some(term) = pending.pop() {
            match terms[term].kind {
                _ if !found.insert(term) => {}
                Kind::Load | Kind::Byte => {
                    let (address, bytes) = (terms[term].args[1], terms[term].ty.bytes());
                    let met = terms
                        .writes(terms[term].args[0])
                        .filter(|write| !terms.misses(write, address, bytes));
                    pending.extend(met.map(|write| write.value));
                }
                _ => pending.extend(&terms[term].args),
            }
        }
        let objects = found.into_iter().filter_map(|term| {
            if let Kind::Address(object) = terms[term].kind { Some(object) } else { None }
        });
        objects.collect::<Vec<Object>>()
    };
    let mut stores: Vec<_> =
        terms.writes(memory).map(|write| (roots(terms, write.start), write.value)).collect();
    let (mut reached, mut pending) =
        (FxHashSet::default(), [mentioned(results), visible.to_vec()].concat());
    while let Some(object) = pending.pop() {
        if object.is_slot() || !reached.insert(object) {
            continue;
        }
        let stored =
            stores.extract_if(.., |((targets, is_open), _)| *is_open || targets.contains(&object));
        pending.extend(mentioned(&stored.map(|(_, value)| value).collect::<Vec<Term>>()));
        if let Some(global @ Symbol::Global(_)) = pairing.symbol(BEFORE, object) {
            pending.extend(
                pairing.modules[BEFORE]
                    .mentions(global)
                    .into_iter()
                    .map(|symbol| pairing.object(BEFORE, symbol)),
            );
        }
    }
    let mut reached = Vec::from_iter(reached);
    reached.sort_unstable();
    reached
}
