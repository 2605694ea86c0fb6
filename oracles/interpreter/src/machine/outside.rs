//! Executes a call of one of the world's functions, which is a declared function or an address that the
//! world has given.
//!
//! If the callee may keep state, the call is *observed*: an edit must make it too, in the same order, with
//! the same arguments and memory. Otherwise it is a *query*, whose answer follows from its arguments. Either
//! way, the world's reads and writes pass the same checks as the program's.

use std::sync::Arc;

use phizz_ir::{Acts, Conduct, Escapes, Familiarity, Type};

use super::Machine;
use crate::code::Step;
use crate::memory::Moment;
use crate::unknown::Val;
use crate::vigil::RULED_OUT;
use crate::{
    Answer, Argument, Cell, Dealings, Exit, Limit, Observed, ObservedCall, Occasion, Root, Route,
    Stop, Uncertainty, When,
};

/// The most observed calls, and the most distinct queries, in one run.
const MAX_CALLS: usize = 256;

/// What a run has had to do with the world so far.
#[derive(Default)]
pub(super) struct Outside<'a> {
    pub(super) dealings: Dealings,
    /// In a run of an edit, the dealings of the original.
    pub(super) guide: Option<&'a Dealings>,
    /// Each pointer to an object of the program's that the world may have kept, by call and argument.
    pub(super) kept: Vec<((usize, usize), Val)>,
    /// The object of each [`Seen`](crate::Seen) so far, and their total size.
    pub(super) objects_seen: Vec<usize>,
    pub(super) bytes_seen: usize,
    /// The function that never came back.
    pub(super) holder: Arc<str>,
}

impl Outside<'_> {
    pub(super) fn is_of_edit(&self) -> bool {
        self.guide.is_some()
    }
}

/// A call of one of the world's functions. Its arguments are in `in_flight`.
pub(super) struct Request<'r, 'a> {
    pub(super) step: &'a Step,
    pub(super) callee: Arc<str>,
    pub(super) familiarity: Familiarity,
    /// The promises of the call and of the callee's declaration.
    pub(super) conducts: &'r [&'a Conduct],
    pub(super) types: &'r [Type],
    pub(super) results: &'r [Type],
}

impl Request<'_, '_> {
    pub(super) fn promises(&self, acts: Acts) -> bool {
        self.conducts.iter().any(|conduct| conduct.never.intersects(acts))
    }

    pub(super) fn withholds(&self, index: usize, how: Escapes) -> bool {
        self.conducts.iter().any(|conduct| conduct.param(index).withholds.contains(how))
    }

    pub(super) fn pointers(&self) -> impl Iterator<Item = usize> {
        (0..self.types.len()).filter(|&index| self.types[index] == Type::Ptr)
    }

    pub(super) fn is_familiar(&self) -> bool {
        self.familiarity != Familiarity::None
    }
}

impl<'a, const TRACED: bool> Machine<'a, TRACED> {
    /// Makes the call, and leaves its results in `in_flight`.
    pub(super) fn ask(&mut self, request: &Request<'_, 'a>) -> Result<(), Stop> {
        let observe = |(&ty, value)| self.memory.observe(ty, value, Moment::Call);
        let mut arguments = Vec::from_iter(request.types.iter().zip(&self.in_flight).map(observe));
        // Passes mark the arguments of such a function `noundef`.
        if request.is_familiar() && !self.outside.is_of_edit() {
            self.in_flight
                .iter()
                .try_for_each(|it| it.require("gives {} to the C library").map(drop))?;
        }
        if TRACED {
            self.invent_peek(request)?;
        }
        let peeked = self.peek(request)?;
        let occasion = if self.is_observed(request)? {
            self.observe_call(request, arguments)?
        } else {
            arguments.extend(peeked);
            let when = When::Given(arguments);
            match self.query(request, Occasion { callee: request.callee.clone(), when })? {
                Some(occasion) => occasion,
                None => {
                    let vague = |&ty: &Type| Val::unknown(ty, Uncertainty::Suspect);
                    self.in_flight = request.results.iter().map(vague).collect();
                    return Ok(());
                }
            }
        };
        let mut index = self.world.answers.iter().position(|answer| answer.occasion == occasion);
        if TRACED {
            index = self.invent_answer(request, &occasion, index)?;
        }
        let answer = index
            .map_or_else(|| Answer::plain(occasion), |index| self.world.answers[index].clone());
        let outcome = self.carry_out(request, &answer);
        if TRACED {
            self.note_answer(index);
        }
        outcome
    }

    fn peek(&mut self, request: &Request<'_, 'a>) -> Result<Option<Observed>, Stop> {
        // A function that is defined for any pointer cannot read through it.
        let route =
            self.world.peeks.get(&request.callee).filter(|_| !request.promises(Acts::GO_WRONG));
        let Some(route) = route.cloned() else { return Ok(None) };
        let pointer = self.follow(&route).ok_or(Stop::Undefined("hides what the world reads"))?;
        let byte = self.load(&pointer, Type::I8, None)?;
        Ok(Some(self.memory.observe(Type::I8, &byte, Moment::Call)))
    }

    /// Each of the world's functions either keeps state or does not, whatever an edit says of it.
    fn is_observed(&self, request: &Request<'_, 'a>) -> Result<bool, Stop> {
        let dealings = self.outside.guide.unwrap_or(&self.outside.dealings);
        let was_observed = dealings.calls.iter().any(|call| call.callee == request.callee);
        let was_query = dealings.queries.iter().any(|query| query.callee == request.callee);
        match self.vigils.allow_state() {
            _ if request.is_familiar() => Ok(true),
            false if was_observed => Err(Stop::Undefined(RULED_OUT)),
            is_allowed => Ok(is_allowed && !was_query),
        }
    }

    fn observe_call(
        &mut self,
        request: &Request<'_, 'a>,
        arguments: Vec<Observed>,
    ) -> Result<Occasion, Stop> {
        let (index, callee) = (self.outside.dealings.calls.len(), request.callee.clone());
        let sight = match self.outside.guide {
            Some(guide) => {
                let expected = guide.calls.get(index).map(|call| &call.sight[..]);
                self.look_again(expected.unwrap_or_default(), Moment::Call)
            }
            None => self.look(self.routes_for(request), Moment::Call),
        };
        for argument in request.pointers().filter(|_| !request.is_familiar()) {
            let pointer = self.in_flight[argument];
            let object = self.memory.object_at(pointer.bits as u64);
            let is_news = object.is_some_and(|(object, _)| !self.memory.is_public(object))
                && self.outside.kept.iter().all(|(_, kept)| *kept != pointer);
            let may_keep = !self.vigils.withhold(&pointer, Escapes::ELSEWHERE, &self.memory);
            if is_news && may_keep || self.outside.is_of_edit() {
                self.outside.kept.push(((index, argument), pointer));
            }
        }
        let earlier = self.outside.dealings.calls.iter().filter(|call| call.callee == callee);
        let occasion = Occasion { callee: callee.clone(), when: When::After(earlier.count()) };
        let may_break_captures = request.pointers().any(|argument| {
            !request.withholds(argument, Escapes::ELSEWHERE)
                && self.vigils.withhold(&self.in_flight[argument], Escapes::all(), &self.memory)
        });
        let familiarity = request.familiarity;
        self.record(ObservedCall { callee, arguments, sight, familiarity, may_break_captures })?;
        Ok(occasion)
    }

    /// The routes from which the callee can start. A function of the C library uses only its arguments.
    pub(super) fn routes_for(&self, request: &Request<'_, 'a>) -> Vec<Route> {
        let mut routes = if request.is_familiar() { Vec::new() } else { self.public_routes() };
        routes.extend(request.pointers().map(|index| Route::to(Root::Argument(index))));
        routes
    }

    /// Adds an observed call. If an edit departs from its original here, there is no need to go on.
    fn record(&mut self, call: ObservedCall) -> Result<(), Stop> {
        let index = self.outside.dealings.calls.len();
        let departs = self.outside.guide.is_some_and(|guide| {
            guide.calls.get(index).is_none_or(|expected| expected.departure(&call, index).is_some())
        });
        self.outside.holder = call.callee.clone();
        self.outside.dealings.calls.push(call);
        match index {
            _ if departs => Err(Stop::Held),
            MAX_CALLS => Err(Stop::Exhausted(Limit::Output)),
            _ => Ok(()),
        }
    }

    /// Records a volatile access that has just been made. A pass may change its type, so a store is seen by the bytes that it leaves.
    pub(super) fn observe_volatile(
        &mut self,
        ty: Type,
        address: &Val,
        is_store: bool,
    ) -> Result<(), Stop> {
        self.vigils.touch_hidden()?;
        let (kind, memory) = (if is_store { "store" } else { "load" }, &self.memory);
        let stored = is_store.then(|| {
            memory.observe_from(address.bits as u64, ty.bytes() as usize, Moment::Call).as_value()
        });
        let address = memory.observe(Type::Ptr, address, Moment::Call);
        self.record(ObservedCall {
            callee: format!("volatile.{kind}.i{}", 8 * ty.bytes()).into(),
            arguments: [address].into_iter().chain(stored).collect(),
            sight: Vec::new(),
            familiarity: Familiarity::None,
            may_break_captures: false,
        })
    }

    /// Finds the occasion whose answer a query gets. Returns `None` if an edit makes it speculatively.
    fn query(
        &mut self,
        request: &Request<'_, 'a>,
        own: Occasion,
    ) -> Result<Option<Occasion>, Stop> {
        let (guide, queries) = (self.outside.guide, &mut self.outside.dealings.queries);
        let mut matches =
            guide.into_iter().flat_map(|guide| &guide.queries).filter(|it| it.allows(&own));
        let (expected, is_ambiguous) = (matches.next(), matches.next().is_some());
        let is_new = guide.is_some() && expected.is_none();
        // A real function's answer to poison or `undef` has to allow its answer to any number.
        let overlaps =
            |known: &Occasion| *known != own && (known.allows(&own) || own.allows(known));
        if guide.is_none() && queries.iter().any(overlaps) {
            return Err(Stop::Undecided("makes two calls that may be the same"));
        } else if is_ambiguous {
            return Err(Stop::Undecided(
                "makes a call that may be either of two of the original's",
            ));
        } else if is_new && request.promises(Acts::GO_WRONG) {
            return Ok(None);
        }
        let occasion = expected.unwrap_or(&own).clone();
        if !queries.contains(&occasion) {
            queries.push(occasion.clone());
        }
        self.outside.holder = own.callee;
        match queries.len() {
            _ if is_new => Err(Stop::Held),
            count if count > MAX_CALLS => Err(Stop::Exhausted(Limit::Output)),
            _ => Ok(Some(occasion)),
        }
    }

    fn carry_out(&mut self, request: &Request<'_, 'a>, answer: &Answer) -> Result<(), Stop> {
        for (route, cell) in &answer.writes {
            let pointer =
                self.follow(route).ok_or(Stop::Undefined("hides what the world writes"))?;
            self.store(&pointer, (cell.ty, &self.memory.public(*cell, &self.world)?), None)?;
        }
        let is_query = matches!(answer.occasion.when, When::Given(_));
        self.outside.dealings.is_left_by_library |=
            request.is_familiar() && answer.exit != Exit::Returns;
        match answer.exit {
            Exit::Returns => {}
            Exit::Unwinds => {
                self.outside.dealings.has_stateless_exception |= is_query;
                return Err(Stop::Unwind);
            }
            Exit::Holds => {
                // A function with no state could only stay by spinning.
                let acts = if is_query { Acts::STAY | Acts::SPIN } else { Acts::STAY };
                let breach =
                    Stop::Undefined("calls a function that never returns, against its attributes");
                return Err(if self.vigils.forbid(acts) { breach } else { Stop::Held });
            }
        }
        let mut params =
            request.conducts.iter().flat_map(|conduct| conduct.params.iter().enumerate());
        let promised = params.find(|(_, param)| param.is_returned).map(|(index, _)| index);
        let passed = answer.passes_back.or(promised.filter(|_| answer.results.is_empty()));
        let mut results = Vec::new();
        for (index, &ty) in request.results.iter().enumerate() {
            let value = answer.results.get(index).map_or(Argument::Number(0), |cell| cell.value);
            results.push(
                match (passed.filter(|&index| request.types.get(index) == Some(&ty)), value) {
                    (Some(index), _) => self.in_flight[index],
                    (None, Argument::Address { object, .. })
                        if self.world.objects[object].is_private =>
                    {
                        self.memory.hand_over(object)?;
                        self.memory.given(Cell { ty, value }, &self.world)
                    }
                    (None, Argument::Address { .. }) if request.is_familiar() => {
                        return Err(Stop::Undecided("is given an old object by the C library"));
                    }
                    // Passes mark the result of such a function `noundef`.
                    (None, Argument::Poison | Argument::Undef) if request.is_familiar() => {
                        return Err(Stop::Undecided("is given an unknown value by the C library"));
                    }
                    (None, _) => self.memory.given(Cell { ty, value }, &self.world),
                },
            );
        }
        self.in_flight = results;
        Ok(())
    }
}

impl Answer {
    pub(super) fn plain(occasion: Occasion) -> Answer {
        let (writes, results) = Default::default();
        Answer { occasion, writes, exit: Exit::Returns, results, passes_back: None }
    }
}
