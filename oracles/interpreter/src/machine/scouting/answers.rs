//! Invents what the world's functions do, within the attributes of their calls.

use phizz_ir::{Access, Acts, Escapes, Familiarity, Op, Type};

use crate::machine::Machine;
use crate::machine::outside::Request;
use crate::scout::Origin;
use crate::{Answer, Argument, Cell, Deed, Exit, Lent, Occasion, Place, Root, Route, Stop};

/// The most bytes that are written to keep an `initializes`.
const MAX_INITIALIZED: i64 = 1024;

impl<'a, const TRACED: bool> Machine<'a, TRACED> {
    /// At the first call of a function, may choose a byte for it to read.
    pub(in crate::machine) fn invent_peek(
        &mut self,
        request: &Request<'_, 'a>,
    ) -> Result<(), Stop> {
        let is_known = self.world.answers.iter().any(|it| it.occasion.callee == request.callee);
        if self.scout.is_none() || request.is_familiar() {
            return Ok(());
        } else if !is_known && let Some(route) = self.dare_route(request, Deed::Peek) {
            self.world.to_mut().peeks.insert(request.callee.clone(), route);
        }
        let route = self.world.peeks.get(&request.callee).cloned();
        match route.and_then(|route| self.follow(&route)) {
            Some(pointer) => self.stretch(pointer.bits as u64, 1, false),
            None => {
                self.world.to_mut().peeks.remove(&request.callee);
                Ok(())
            }
        }
    }

    fn dare_route(&mut self, request: &Request<'_, 'a>, deed: Deed) -> Option<Route> {
        self.scout().inventor.dare(deed, 1)?;
        let access = if deed == Deed::Peek { Access::READ } else { Access::WRITE };
        let mut routes = self.routes_for(request);
        routes.retain(|route| {
            self.follow(route).is_some_and(|pointer| {
                let address = pointer.bits as u64;
                let is_there = self.memory.lent_at(address).is_some()
                    || self.memory.check(address, 1, access == Access::WRITE).is_ok();
                is_there && self.vigils.would_allow(&pointer, access, &self.memory)
            })
        });
        let count = routes.len();
        let index = (count > 0).then(|| self.scout().inventor.dare(deed, count)).flatten()?;
        Some(routes.swap_remove(index))
    }

    /// Returns the index of the answer for `occasion`, which is invented unless it is `known`.
    pub(in crate::machine) fn invent_answer(
        &mut self,
        request: &Request<'_, 'a>,
        occasion: &Occasion,
        known: Option<usize>,
    ) -> Result<Option<usize>, Stop> {
        if self.scout.is_none() {
            return Ok(known);
        }
        let index = known.unwrap_or(self.world.answers.len());
        if known.is_none() {
            let answer = self.new_answer(request, occasion.clone())?;
            self.world.to_mut().answers.push(answer);
        }
        // A function of the C library writes only what passes take it to write.
        if request.familiarity != Familiarity::Effects {
            let routes = self.reachable(self.routes_for(request), Access::WRITE).into_iter();
            let exposed = routes.filter_map(|(route, pointer)| {
                let address = pointer.bits as u64;
                Some((self.memory.object_at(address)?.0, route, address))
            });
            let exposed = exposed.collect();
            self.scout().shadow.expose(index, exposed);
        }
        for (nth, (route, cell)) in self.world.answers[index].writes.clone().iter().enumerate() {
            let Some(pointer) = self.follow(route) else { continue };
            let (address, size) = (pointer.bits as u64, cell.ty.bytes().into());
            self.stretch(address, size, true)?;
            let origins =
                self.scout().add(Origin::Place(Place::Write { answer: index, index: nth }));
            self.scout().shadow.mark(address, size, origins);
        }
        Ok(Some(index))
    }

    fn new_answer(
        &mut self,
        request: &Request<'_, 'a>,
        occasion: Occasion,
    ) -> Result<Answer, Stop> {
        let mut answer = Answer { exit: self.invent_exit(request), ..Answer::plain(occasion) };
        for index in request.pointers() {
            let ranges = request.conducts.iter().flat_map(|it| &it.param(index).initializes);
            for offset in ranges.flat_map(|range| {
                range.start..range.end.min(range.start.saturating_add(MAX_INITIALIZED))
            }) {
                answer
                    .writes
                    .push((Route::to(Root::Argument(index)).moved(offset), self.invent(Type::I8)?));
            }
        }
        if !request.is_familiar()
            && let Some(route) = self.dare_route(request, Deed::Write)
        {
            answer.writes.push((route, self.invent(Type::I8)?));
        }
        let is_fresh = request.is_familiar() || request.promises(Acts::SHARE_RESULT);
        for &ty in request.results {
            let mut cell = self.invent(ty)?;
            if is_fresh && matches!(cell.value, Argument::Address { .. }) {
                let value = self.world.to_mut().lend(Lent { is_private: true, ..Lent::default() });
                self.memory.shape(&self.world, self.world.objects.len() - 1)?;
                cell = Cell { ty, value };
            }
            answer.results.push(cell);
        }
        let is_promised =
            |index: &usize| request.conducts.iter().any(|it| it.param(*index).is_returned);
        let may_pass = |&index: &usize| !is_fresh && !request.withholds(index, Escapes::RESULT);
        let passable = Vec::from_iter(request.pointers().filter(may_pass));
        answer.passes_back = (0..request.types.len()).find(is_promised);
        if answer.passes_back.is_none() && request.results == [Type::Ptr] && !passable.is_empty() {
            let choice = self.scout().inventor.dare(Deed::PassBack, passable.len());
            answer.passes_back = choice.map(|choice| passable[choice]);
        }
        Ok(answer)
    }

    fn invent_exit(&mut self, request: &Request<'_, 'a>) -> Exit {
        let exits = [(Exit::Holds, Acts::STAY), (Exit::Unwinds, Acts::UNWIND)];
        let exits = exits.into_iter().filter(|&(_, act)| !self.vigils.forbid(act));
        let exits: Vec<Exit> = exits.map(|(exit, _)| exit).collect();
        let must_leave = self.cannot_go_on(request);
        if exits.is_empty() || request.is_familiar() && !must_leave {
            return Exit::Returns;
        }
        let choice = self.scout().inventor.dare(Deed::Leave, exits.len());
        choice.or(must_leave.then_some(0)).map_or(Exit::Returns, |choice| exits[choice])
    }

    /// Whether the caller is evidently undefined if the call returns, as it is after `noreturn`.
    fn cannot_go_on(&self, request: &Request<'_, 'a>) -> bool {
        let function = &self.code.module.functions[self.frame.function];
        let (cfg, mut block) = (function.cfg(), request.step.block);
        if self.catches(&self.frame)
            && let [_, normal] = cfg.out_edges(block)
        {
            block = cfg.target(*normal);
        }
        let mut later =
            function.body(block).iter().rev().take_while(|&&inst| inst != request.step.inst);
        function.op(function.terminator(block)) == Op::Unreachable
            && later.all(|&inst| !function.op(inst).is_call())
    }

    /// Gives the results in `in_flight` their origins.
    pub(in crate::machine) fn note_answer(&mut self, answer: Option<usize>) {
        let (Some(scout), Some(answer)) = (&mut self.scout, answer) else { return };
        let Answer { results, passes_back, exit, .. } = &self.world.answers[answer];
        scout.last_answer = Some(answer);
        scout.latest = scout.add(Origin::Place(Place::Exit { answer }));
        if passes_back.is_none() && *exit == Exit::Returns {
            for (index, value) in self.in_flight.iter_mut().enumerate().take(results.len()) {
                value.origins = scout.add(Origin::Place(Place::Result { answer, index }));
            }
        }
    }
}
