//! Performs calls of declared functions and through unknown pointers.
//!
//! The callee does anything that the original's attributes allow. Most calls are *seen*: both sides
//! must make them in the same order, and then get the same arbitrary answer. A call that writes nothing
//! gives the same answer when it is repeated. If it is also sure to return, it is not seen at all. The
//! edit may then drop or move it, but may make only calls that the original has made.

use phizz_ir::{Access, Acts, Cond, Conduct, Escapes, Type};

use super::Open;
use super::agreement::{Sight, View};
use crate::edit::claims::Site;
use crate::edit::object::Object;
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::search::caller::roots;
use crate::edit::search::run::{Halt, Meeting, Run, Step, World};
use crate::edit::term::{Certainty, Kind, Pedigree, Term, Terms};
use crate::edit::walk::Effect;

type Runs<'a> = [Run<'a, Open<'a>>; 2];

/// All that a callee is given.
#[derive(Clone)]
struct Request {
    /// The callee and then the arguments.
    operands: Vec<Term>,
    types: Vec<Type>,
    view: View,
    /// The private objects that the callee gets, but may not keep.
    lent: Vec<Object>,
    epoch: u32,
}

/// A call that wrote nothing.
#[derive(Clone)]
pub(super) struct Answered {
    request: Request,
    conduct: Conduct,
    results: Vec<Term>,
    /// Whether the edit has made the call too.
    is_matched: bool,
}

/// Performs a call that the world does not see, if this is one.
pub(super) fn unseen(runs: &mut Runs<'_>, side: usize, effect: &Effect, terms: &mut Terms) -> Step {
    let site = site(&runs[side], effect, terms);
    let ([old, new], promised) = (runs, site.promised());
    let run = if side == BEFORE { &mut *old } else { &mut *new };
    if side == BEFORE && terms.place(effect.operands[0]).is_none() {
        run.requirements.push(terms.fact(Kind::IsNot(0), &effect.operands[..1]));
    }
    if side == BEFORE && !writes_nothing(&promised) {
        return Err(Halt::Seen);
    }
    let is_alike = |made: &Answered| {
        made.request.operands[0] == effect.operands[0]
            && (side == BEFORE || site.is_kept_by(&made.conduct))
    };
    let earlier = run.world.answered.iter().filter(|made| is_alike(made)).cloned();
    for made in Vec::from_iter(earlier) {
        if made.is_repeated_by(&run.world.request(effect, &made.conduct, terms)) {
            // Each call may take `undef` for another number.
            for &operand in effect.operands.iter().filter(|_| side == AFTER) {
                if terms.certainty(operand) == Certainty::Any {
                    run.requirements.push(terms.fact(Kind::Known, &[operand]));
                }
            }
            return Ok(made.results);
        }
    }
    if side == BEFORE {
        (is_sure_to_return(&promised)).then_some(()).ok_or(Halt::Seen)?;
        let request = run.world.request(effect, &promised, terms);
        let results = answer(&request.types, run.world.pedigree(), terms);
        let results = with_returned(results, &request, &promised, terms);
        let made =
            Answered { request, conduct: promised, results: results.clone(), is_matched: false };
        run.world.answered.push(made);
        run.frozen.clear();
        run.wishes.clear();
        return Ok(results);
    }
    // Any choice is sound, because the edit is then required to have passed what the original did.
    let open = old
        .world
        .answered
        .iter()
        .enumerate()
        .filter(|(_, made)| !made.is_matched && is_alike(made));
    let mut fitting = Vec::from_iter(open.filter_map(|(index, made)| {
        let request = new.world.request(effect, &made.conduct, terms);
        let is_in_time = request.epoch == made.request.epoch || !reads_hidden(&made.conduct);
        (is_in_time && have_same_types(&made.request, &request, terms))
            .then_some((index, made, request))
    }));
    fitting.sort_by_key(|(_, made, request)| {
        (!made.is_repeated_by(request), made.request.operands != request.operands)
    });
    let (index, made, request) = fitting.into_iter().next().ok_or(Halt::Seen)?;
    let goals =
        agreement([&old.world, &new.world], [&made.request, &request], &made.conduct, terms);
    let results = with_returned(made.results.clone(), &request, &made.conduct, terms);
    new.requirements.extend(goals);
    new.world.answered.push(Answered { request, results: results.clone(), ..made.clone() });
    old.world.answered[index].is_matched = true;
    Ok(results)
}

/// Performs a call on both sides.
pub(super) fn seen(
    runs: &mut Runs<'_>,
    effects: [&Effect; 2],
    terms: &mut Terms,
) -> Option<Meeting> {
    let conduct = site(&runs[BEFORE], effects[BEFORE], terms).promised();
    site(&runs[AFTER], effects[AFTER], terms).is_kept_by(&conduct).then_some(())?;
    let requests =
        [BEFORE, AFTER].map(|side| runs[side].world.request(effects[side], &conduct, terms));
    have_same_types(&requests[BEFORE], &requests[AFTER], terms).then_some(())?;
    let goals =
        agreement(runs.each_ref().map(|run| &run.world), requests.each_ref(), &conduct, terms);
    runs[AFTER].requirements.extend(goals);

    let is_fresh =
        conduct.never.contains(Acts::SHARE_RESULT) && requests[BEFORE].types == [Type::Ptr];
    let is_entangled = is_fresh || runs.iter().any(|run| run.world.is_entangled);
    runs.iter_mut().for_each(|run| run.world.is_entangled = is_entangled);
    let pedigree = runs[BEFORE].world.pedigree();
    let results = answer(
        &requests[BEFORE].types,
        if is_fresh { Some(Pedigree::Sole) } else { pedigree },
        terms,
    );
    let results =
        requests.each_ref().map(|request| with_returned(results.clone(), request, &conduct, terms));
    let [written, freed] = answer(&[Type::Mem; 2], pedigree, terms)[..] else {
        unreachable!("there are two")
    };
    for ((run, request), results) in runs.iter_mut().zip(requests).zip(&results) {
        if writes_nothing(&conduct) {
            let (conduct, results) = (conduct.clone(), results.clone());
            run.world.answered.push(Answered { request, conduct, results, is_matched: true });
        } else {
            run.world.suffer(&request, &conduct, [written, freed], terms);
        }
    }
    let may_unwind = !conduct.never.contains(Acts::UNWIND);
    Some(Meeting { results, may_unwind, may_be_last: !is_sure_to_return(&conduct) })
}

fn site<'a>(run: &Run<'a, Open<'a>>, effect: &Effect, terms: &Terms) -> Site<'a> {
    Site::new(run.world.scene.pairing, run.side, run.function(), effect, terms)
}

impl Open<'_> {
    /// What is known of the pointers that the world can come up with.
    fn pedigree(&self) -> Option<Pedigree> {
        (!self.is_entangled).then_some(Pedigree::Foreign)
    }

    /// Hands the operands of a call to the world.
    fn request(&mut self, effect: &Effect, conduct: &Conduct, terms: &mut Terms) -> Request {
        let mut lent = Vec::new();
        self.reveal(effect.operands[0], terms);
        for (index, argument) in pointers(&effect.operands, terms) {
            let param = conduct.param(index);
            let is_borrowed = param.withholds.contains(Escapes::RESULT | Escapes::ELSEWHERE)
                && !(param.is_returned || param.lends_reading);
            match roots(terms, argument) {
                (objects, false)
                    if let [slot] = objects[..]
                        && slot.is_slot()
                        && is_borrowed =>
                {
                    self.show(slot);
                    self.expose_held(slot, terms);
                    lent.extend((!lent.contains(&slot)).then_some(slot));
                }
                _ => self.reveal(argument, terms),
            }
        }
        lent.retain(|slot| !self.objects[slot].is_exposed);
        let (operands, types) = (effect.operands.to_vec(), effect.results.to_vec());
        Request { operands, types, view: self.view(&lent, terms), lent, epoch: self.epoch }
    }

    /// Lets a call change what it may. The variables say what it has `written` and `freed`.
    fn suffer(
        &mut self,
        request: &Request,
        conduct: &Conduct,
        [written, freed]: [Term; 2],
        terms: &mut Terms,
    ) {
        let writes_anywhere = !conduct.spares_elsewhere().contains(Access::WRITE);
        if writes_anywhere {
            self.shared = written;
        }
        for (index, argument) in pointers(&request.operands, terms) {
            if conduct.spares_through(index).contains(Access::WRITE) {
                continue;
            } else if let Some(slot) =
                self.locate(argument, terms).filter(|slot| request.lent.contains(slot))
            {
                self.state(slot, terms).contents = Some(written);
            } else if !writes_anywhere {
                self.shared = terms.make(Kind::Adopt, Type::Mem, &[self.shared, argument, written]);
            }
        }
        if !conduct.never.contains(Acts::FREE) {
            self.heap = terms.make(Kind::Aged, Type::Mem, &[self.heap, freed]);
        }
        self.epoch += u32::from(!conduct.spares_hidden.contains(Access::WRITE));
    }
}

impl Answered {
    fn is_repeated_by(&self, request: &Request) -> bool {
        let (own, conduct) = (&self.request, &self.conduct);
        let reads_memory =
            !(conduct.spares_arguments & conduct.spares_elsewhere()).contains(Access::READ);
        (&own.operands, &own.types) == (&request.operands, &request.types)
            && (own.view == request.view || !reads_memory)
            && (own.epoch == request.epoch || !reads_hidden(conduct))
    }
}

/// Facts that together say that a callee can tell no difference between the two requests.
fn agreement(
    worlds: [&Open<'_>; 2],
    requests: [&Request; 2],
    conduct: &Conduct,
    terms: &mut Terms,
) -> Vec<Term> {
    let [old, new] = requests.map(|request| &request.operands);
    let refines = |(&old, &new): (&Term, &Term)| terms.fact(Kind::Refines, &[old, new]);
    let mut goals = Vec::from_iter(old.iter().zip(new).skip(1).map(refines));
    // Only its address says which function is called.
    if old[0] != new[0] {
        goals.extend([terms.fact(Kind::Known, &new[..1]), terms.compare(Cond::Eq, old[0], new[0])]);
    }
    let sight = Sight::new(worlds, requests.map(|request| request.view), false);
    // What a callee may write must agree too, since it may leave some of that as it is.
    if conduct.spares_elsewhere() != Access::all() || !conduct.never.contains(Acts::UNWIND) {
        goals.extend(sight.everything(terms));
    } else {
        let mut reached = [pointers(old, terms), pointers(new, terms)].concat();
        reached.retain(|&(index, _)| conduct.spares_through(index) != Access::all());
        goals.extend(
            sight.objects_of(&Vec::from_iter(reached.into_iter().map(|pair| pair.1)), terms),
        );
    }
    goals
}

/// The arguments that are pointers, with their positions.
fn pointers(operands: &[Term], terms: &Terms) -> Vec<(usize, Term)> {
    operands[1..]
        .iter()
        .copied()
        .enumerate()
        .filter(|&(_, term)| terms[term].ty == Type::Ptr)
        .collect()
}

fn have_same_types(old: &Request, new: &Request, terms: &Terms) -> bool {
    let [ours, theirs] =
        [old, new].map(|request| request.operands.iter().map(|&term| terms[term].ty));
    old.types == new.types && ours.eq(theirs)
}

/// A new variable of each type.
fn answer(types: &[Type], pedigree: Option<Pedigree>, terms: &mut Terms) -> Vec<Term> {
    let variable = |&ty: &Type| {
        let variable = terms.variable(ty, Certainty::Any);
        pedigree.into_iter().for_each(|pedigree| terms.set_pedigree(variable, pedigree));
        variable
    };
    types.iter().map(variable).collect()
}

/// `results`, unless the callee promises to return one of its arguments.
fn with_returned(
    results: Vec<Term>,
    request: &Request,
    conduct: &Conduct,
    terms: &Terms,
) -> Vec<Term> {
    let mut arguments = request.operands[1..].iter().enumerate();
    let returned = arguments.find(|&(index, &argument)| {
        conduct.param(index).is_returned && request.types == [terms[argument].ty]
    });
    returned.map_or(results, |(_, &argument)| vec![argument])
}

fn writes_nothing(conduct: &Conduct) -> bool {
    conduct.spares_everywhere().contains(Access::WRITE)
        && !conduct.never.contains(Acts::SHARE_RESULT)
}

fn reads_hidden(conduct: &Conduct) -> bool {
    !conduct.spares_hidden.contains(Access::READ)
}

fn is_sure_to_return(conduct: &Conduct) -> bool {
    conduct.never.contains(Acts::STAY | Acts::UNWIND)
}
