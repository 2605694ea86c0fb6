//! Holds the edit's calls and accesses to what they claim, where only the original can vouch for it.
//!
//! Nothing is known of a declared function, or of the types and aliases of the caller's memory,
//! except what the original promises. So the edit may claim of a call or an access no more than the
//! original claims of the same one.

use phizz_ir::{
    Access, Acts, Conduct, Foreign, FuncId, Function, Inst, Module, Op, ParamConduct, Symbol,
    TypeTag,
};

use super::object::Role;
use super::pairing::{AFTER, BEFORE, Pairing};
use super::term::{Kind, Term, Terms};
use super::walk::Effect;

/// The promises that bear on a call whose callee the module may not have.
pub(super) struct Site<'a> {
    function: &'a Function,
    inst: Inst,
    declaration: Option<&'a Conduct>,
    /// What the callee promises, whether the module has it or not.
    own: Option<&'a Conduct>,
    /// Whether the callee is another module's, and not one of this module's that has been declared in its place.
    is_foreign: bool,
    /// What the callee evidently keeps to, if the module has it.
    evident: Option<&'a Conduct>,
}

impl<'a> Site<'a> {
    pub(super) fn new(
        pairing: &Pairing<'a>,
        side: usize,
        function: &'a Function,
        call: &Effect,
        terms: &Terms,
    ) -> Site<'a> {
        let callee = terms.place(call.operands[0]).filter(|&(_, offset)| offset == 0);
        let callee = callee.and_then(|(object, _)| pairing.symbol(side, object));
        let notes = callee.filter(|symbol| matches!(symbol, Symbol::Function(_)));
        let notes = notes.map(|symbol| pairing.modules[side].notes(symbol));
        let declaration = notes.filter(|notes| notes.is_declared).map(|notes| &notes.conduct);
        let is_foreign = notes.is_some_and(|notes| notes.is_declared && !notes.is_judged_apart);
        let evident = match (callee, pairing.evident) {
            (Some(Symbol::Function(id)), Some(all)) if declaration.is_none() => {
                Some(&all[side][id])
            }
            _ => None,
        };
        Site {
            function,
            inst: call.inst,
            declaration,
            own: notes.map(|it| &it.conduct),
            is_foreign,
            evident,
        }
    }

    /// All that the callee may be assumed to promise, if this call is the original's.
    pub(super) fn promised(&self) -> Conduct {
        let claims = [self.own, self.evident, self.function.notes.calls.get(&self.inst)];
        let claims = claims.into_iter().flatten();
        let mut all = claims.fold(Conduct::default(), |all, next| both(&all, next));
        // A callee that did these would make its caller do them.
        let passed_on =
            if catches(self.function, self.inst) { Acts::STAY } else { Acts::STAY | Acts::UNWIND };
        all.never |= self.function.notes.conduct.never & passed_on;
        with_implied(all)
    }

    /// Whether the callee is known, and always gives the same answer to the same question.
    pub(super) fn is_consistent(&self) -> bool {
        self.is_foreign || self.promised().never.contains(Acts::VARY)
    }

    /// Whether a callee that keeps the promises `given` keeps all that the call claims. The
    /// [declaration](Pairing::doubtful_declaration) is checked apart, and so is `tail`, which is about the
    /// [caller](super::conduct).
    pub(super) fn is_kept_by(&self, given: &Conduct) -> bool {
        let mut known = both(given, self.declaration.unwrap_or(given));
        known.never |= Acts::REACH_UP;
        let claimed = self.function.notes.calls.get(&self.inst);
        claimed.is_none_or(|claimed| known.lacks(claimed).is_none())
    }
}

/// `conduct`, and the promises that follow from it.
pub(super) fn with_implied(mut conduct: Conduct) -> Conduct {
    let spared = conduct.spares_everywhere();
    if spared.contains(Access::WRITE) {
        conduct.never |= Acts::FREE;
    }
    if spared == Access::all() {
        conduct.never |= Acts::SYNCHRONIZE;
    }
    if conduct.never.contains(Acts::STAY) {
        conduct.never |= Acts::SPIN;
    }
    conduct
}

/// The promises of `a` together with those of `b`.
pub(super) fn both(a: &Conduct, b: &Conduct) -> Conduct {
    let param = |index: usize| {
        let (a, b) = (a.param(index), b.param(index));
        ParamConduct {
            spares: a.spares | b.spares,
            withholds: a.withholds | b.withholds,
            lends_reading: a.lends_reading || b.lends_reading,
            is_never_freed: a.is_never_freed || b.is_never_freed,
            is_exclusive: a.is_exclusive || b.is_exclusive,
            is_writable: a.is_writable || b.is_writable,
            dead_bytes: a.dead_bytes.max(b.dead_bytes),
            dies_on_unwind: a.dies_on_unwind || b.dies_on_unwind,
            is_returned: a.is_returned || b.is_returned,
            is_known: a.is_known || b.is_known,
            initializes: [&a.initializes[..], &b.initializes].concat(),
        }
    };
    Conduct {
        never: a.never | b.never,
        spares_arguments: a.spares_arguments | b.spares_arguments,
        spares_hidden: a.spares_hidden | b.spares_hidden,
        spares_other: a.spares_other | b.spares_other,
        spares_errno: a.spares_errno | b.spares_errno,
        params: (0..a.params.len().max(b.params.len())).map(param).collect(),
        finite_loops: a.finite_loops.max(b.finite_loops),
    }
}

/// The function that the call `inst` names, if the module defines it.
pub(super) fn own_callee(module: &Module, function: &Function, inst: Inst) -> Option<FuncId> {
    let callee = function.as_function(function.operands(inst)[0]);
    callee.filter(|&id| !module.functions[id].notes.is_declared)
}

/// Whether `function` goes on if the call `inst` unwinds.
pub(super) fn catches(function: &Function, inst: Inst) -> bool {
    let body = function.block_of(inst).map_or(&[][..], |block| function.body(block));
    let mut rest = body.iter().skip_while(|&&other| other != inst);
    rest.nth(1).is_some_and(|&next| function.op(next) == Op::Foreign(Foreign::Unwound))
}

/// Whether `inst` is an indirect call with promises. Those are checked only where the two sides make the
/// same call, and so not if the search follows it into the module.
pub(super) fn has_indirect_claims(function: &Function, inst: Inst) -> bool {
    let is_direct = function.as_function(function.operands(inst)[0]).is_some();
    let claims = function.notes.calls.get(&inst).filter(|_| !is_direct);
    let tail = Conduct { never: Acts::REACH_UP, ..Conduct::default() };
    claims.is_some_and(|claimed| tail.lacks(claimed).is_some())
}

/// Whether the edit's type tags on a volatile access or a call follow from the original's.
pub(super) fn keeps_tags(functions: [&Function; 2], insts: [Inst; 2]) -> bool {
    let [old, new] = [BEFORE, AFTER].map(|side| {
        let (notes, inst) = (&functions[side].notes, &insts[side]);
        let whole = notes.type_tags.get(inst).map(|tag| (0..u64::MAX, tag.clone()));
        Vec::from_iter(notes.field_tags.get(inst).into_iter().flatten().cloned().chain(whole))
    });
    new.iter().all(|(bytes, tag)| {
        old.iter().any(|(own, given)| {
            own.start <= bytes.start && bytes.end <= own.end && given.0.ends_with(&tag.0)
        })
    })
}

/// The facts that an access of a length at an address gives, if it is the original's, and otherwise
/// needs.
///
/// `!tbaa` and `noalias` each forbid some pairs of accesses. If each access of the edit is also one of
/// the original's, then the edit has no pair that the original lacks. That also keeps it to the memory
/// that the original's attributes allow.
pub(super) fn access_claims(
    pairing: &Pairing<'_>,
    side: usize,
    tag: Option<&TypeTag>,
    span: [Term; 2],
    writes: bool,
    terms: &mut Terms,
) -> Vec<Term> {
    let path = tag.map_or(&[][..], |tag| &tag.0);
    // A tag implies the more general ones on its path, and a write claims more than a read.
    let (tags, ways) =
        if side == BEFORE { (path.len(), &[false, true][..]) } else { (1, &[writes][..]) };
    let tags = (0..path.len().min(tags)).map(|start| &path[start..]);
    let tags = tags.filter_map(|path| pairing.tag_numbers.get(path).copied().map(Some));
    // No attribute is about a constant, or about the function's own objects.
    let is_exempt = matches!(terms[terms.base(span[0])].kind, Kind::Address(object)
        if object.role == Role::Constant || pairing.symbol(side, object).is_none());
    let is_tracked = pairing.tracks_accesses && (side == BEFORE || !is_exempt);
    let ways = ways.iter().copied().filter(|&way| way <= writes);
    let tagged =
        tags.flat_map(|tag| ways.clone().map(move |writes| Kind::Accessed { tag, writes }));
    let claims = tagged.chain(is_tracked.then_some(Kind::Accessed { tag: None, writes }));
    claims.map(|claim| terms.fact(claim, &span)).collect()
}
