//! Models the world of an LLVM function: the caller's objects, its own, and the code that it calls.
//!
//! An object that the run makes is *private* at first, with a memory of its own. So calls and stores
//! through other pointers cannot touch it, and it needs no counterpart on the other side. Once its
//! address may get out, it is *exposed*, and joins the one *shared* memory that holds the caller's
//! objects. The two sides must agree on the shared memory whenever the world can see it.

mod agreement;
mod calls;
mod effects;
mod heap;
mod history;
mod vows;

use std::collections::BTreeMap;
use std::rc::Rc;

use calls::Answered;
use phizz_ir::{Binary, Cond, Foreign, FuncId, Linkage, Op, Symbol, Type};
use vows::Vows;

use super::Scene;
use super::caller::{Caller, initialized, roots};
use super::plan::Plan;
use super::run::{Meeting, Run, Step, World};
use crate::edit::object::{Object, Role};
use crate::edit::pairing::{AFTER, BEFORE};
use crate::edit::term::{Certainty, Kind, Life, Pedigree, Term, Terms};
use crate::edit::walk::{Effect, Stop};

#[derive(Clone)]
pub(super) struct Open<'a> {
    scene: &'a Scene<'a>,
    side: usize,
    /// What the function under proof promises, if this is the original.
    vows: Option<Rc<Vows<'a>>>,
    /// The shared memory as the caller left it.
    initial: Term,
    shared: Term,
    /// Says which of the objects in the shared memory are alive.
    heap: Term,
    /// The globals that the run has used, and the objects that it has made.
    objects: BTreeMap<Object, State>,
    /// The live slots, and where each call's start.
    stack: Vec<Object>,
    frames: Vec<usize>,
    /// The result of each `stack.save`, and how many slots it keeps.
    marks: Vec<(Term, usize)>,
    /// The run's own objects that the world has seen, in order.
    shown: Vec<Object>,
    /// Whether the world may hold a pointer that is not [foreign](Pedigree::Foreign).
    is_entangled: bool,
    /// The calls so far that wrote nothing.
    answered: Vec<Answered>,
    /// How often the world's hidden state may have changed.
    epoch: u32,
    is_partial: bool,
}

#[derive(Clone)]
struct State {
    /// Its own memory, unless its contents are in the shared one.
    contents: Option<Term>,
    /// The objects that its own memory may point to.
    holds: Vec<Object>,
    size: Term,
    life: Life,
    change: Change,
    is_exposed: bool,
}

/// Whether an object's contents can change.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Free,
    Undefined,
    /// The proof takes it to have its declared contents at each call, so it must keep them.
    Unmodelled,
}

impl<'a> World<'a> for Open<'a> {
    fn start(
        scene: &'a Scene<'a>,
        entry: [FuncId; 2],
        arguments: &[Term],
        terms: &mut Terms,
    ) -> [Self; 2] {
        let pairing = scene.pairing;
        let [initial, heap] = [(); 2].map(|()| terms.variable(Type::Mem, Certainty::Any));
        terms.set_pedigree(initial, Pedigree::Foreign);
        // What a `noalias` parameter reaches is as good as an object of its own. That holds for the
        // edit too, since it is required to access only what the original does.
        let conduct = &pairing.modules[BEFORE].functions[entry[BEFORE]].notes.conduct;
        let is_sole = |index: usize| pairing.tracks_accesses && conduct.param(index).is_exclusive;
        for (index, &argument) in arguments.iter().enumerate() {
            if terms[argument].ty == Type::Ptr && terms.constant(argument).is_none() {
                terms.set_pedigree(
                    argument,
                    if is_sole(index) { Pedigree::Sole } else { Pedigree::Foreign },
                );
            }
        }
        [BEFORE, AFTER].map(|side| {
            let (objects, stack, frames, marks, shown, answered) = Default::default();
            let mut world = Open {
                scene,
                side,
                vows: (side == BEFORE)
                    .then(|| Rc::new(Vows { conduct, arguments: arguments.to_vec() })),
                initial,
                shared: initial,
                heap,
                objects,
                stack,
                frames,
                marks,
                shown,
                is_entangled: (0..arguments.len()).any(is_sole),
                answered,
                epoch: 0,
                is_partial: false,
            };
            // Both sides go in one order, so that they build the same memory.
            for symbol in pairing.symbols.iter().filter_map(|symbols| symbols[side]) {
                let object = pairing.object(side, symbol);
                let is_export = pairing.modules[side].linkage(symbol) == Linkage::Exported
                    && pairing.symbol(BEFORE, object).is_some();
                if is_export || scene.arbitrary.contains(&object) {
                    world.expose(object, terms);
                }
            }
            world
        })
    }

    fn size(&self) -> usize {
        4 * self.objects.len() + 16 * self.answered.len()
    }

    fn is_partial(&self) -> bool {
        self.is_partial
    }

    fn enter(&mut self, slots: &[Object], terms: &mut Terms) {
        self.frames.push(self.stack.len());
        for &slot in slots {
            self.create(slot, terms.int(Type::I64, slot.size.unwrap_or(0).into()), terms);
        }
    }

    fn leave(&mut self, terms: &mut Terms) {
        let height = self.frames.pop().expect("a call is in progress");
        self.unwind_stack(height, terms);
    }

    fn access(&mut self, address: Term, bytes: Term, writes: bool, terms: &mut Terms) -> Term {
        let zero = terms.int(Type::I64, 0);
        let is_empty = terms.compare(Cond::Eq, bytes, zero);
        if terms.constant(is_empty) == Some(1) {
            return is_empty;
        }
        let is_allowed = self.allows(address, bytes, writes, terms);
        if terms.constant(is_empty).is_some() {
            is_allowed
        } else {
            terms.binary(Binary::Or, is_empty, is_allowed)
        }
    }

    fn load(&mut self, address: Term, ty: Type, terms: &mut Terms) -> Term {
        let object = self.locate(address, terms);
        let memory = self.memory_of(object, terms);
        let value = history::read(Kind::Load, ty, memory, address, terms);
        // The load may give a pointer, or some of its bits, that nothing would know the object of.
        if let Some(object) = object
            && history::may_hide_a_pointer(value, terms)
        {
            self.expose_held(object, terms);
        }
        value
    }

    fn store(&mut self, address: Term, value: Term, terms: &mut Terms) {
        let held = if terms[value].ty == Type::Ptr { roots(terms, value).0 } else { Vec::new() };
        self.write(address, held, terms, |memory, terms| {
            terms.make(Kind::Store, Type::Mem, &[memory, address, value])
        });
    }

    fn reveal(&mut self, pointer: Term, terms: &mut Terms) {
        if terms[pointer].ty == Type::Ptr {
            roots(terms, pointer).0.into_iter().for_each(|object| self.expose(object, terms));
        }
    }

    fn are_distinct(&self, pointers: [Term; 2], terms: &Terms) -> bool {
        let inside = |pointer: Term| {
            let (object, offset) = terms.place(pointer)?;
            let is_alive = self.objects.get(&object).is_none_or(|state| {
                state.life == Life::Live && !(state.is_exposed && object.role == Role::Heap)
            });
            (is_alive && object.holds(offset, 1)).then_some(object)
        };
        matches!(pointers.map(inside), [Some(a), Some(b)] if a != b && (a.is_local() || b.is_local()))
    }

    fn perform(
        runs: &mut [Run<'a, Self>; 2],
        side: usize,
        effect: &Effect,
        terms: &mut Terms,
    ) -> Step {
        match effect.op {
            Op::Call if runs[side].callee(runs[side].world.scene, effect, terms).is_none() => {
                calls::unseen(runs, side, effect, terms)
            }
            _ => effects::perform(&mut runs[side], effect, terms),
        }
    }

    fn meet(
        runs: &mut [Run<'a, Self>; 2],
        effects: [&Effect; 2],
        terms: &mut Terms,
    ) -> Option<Meeting> {
        match effects[BEFORE].op {
            Op::Call => calls::seen(runs, effects, terms),
            _ => effects::volatile(runs, effects, terms),
        }
    }

    fn agreement(
        mut worlds: [&mut Self; 2],
        endings: [&Stop; 2],
        terms: &mut Terms,
    ) -> Option<Vec<Term>> {
        for (world, ending) in worlds.iter_mut().zip(endings) {
            ending.terms().iter().for_each(|&result| world.reveal(result, terms));
        }
        if let (Stop::Return(_), Some(vows)) = (endings[BEFORE], &worlds[BEFORE].vows) {
            worlds[BEFORE].shared = vows.after_return(worlds[BEFORE].shared, terms);
        }
        // The handlers of an `exit` may still see a slot.
        let has_left = matches!(endings[BEFORE], Stop::Return(_) | Stop::Exit(Foreign::Resume, _));
        let worlds = worlds.map(|world| &*world);
        let sight =
            agreement::Sight::new(worlds, worlds.map(|world| world.view(&[], terms)), has_left);
        Some(sight.everything(terms))
    }

    fn slots_to_match([old, new]: [&Self; 2]) -> Option<[Object; 2]> {
        let mut pairs =
            old.shown.iter().flat_map(|&old| new.shown.iter().map(move |&new| [old, new]));
        pairs.find(|&pair| Plan::can_match(pair))
    }
}

impl Open<'_> {
    /// The state of `object`. That of a symbol is made when it is first needed.
    fn state(&mut self, object: Object, terms: &mut Terms) -> &mut State {
        let Open { scene, side, initial, .. } = *self;
        self.objects.entry(object).or_insert_with(|| {
            let (pairing, module) = (scene.pairing, scene.pairing.modules[side]);
            let size = terms.int(Type::I64, object.size.unwrap_or(0).into());
            let mut state = State::new(None, size);
            let Some(symbol @ Symbol::Global(id)) = pairing.symbol(side, object) else {
                return state;
            };
            let notes = module.notes(symbol);
            state.holds = module
                .mentions(symbol)
                .into_iter()
                .map(|held| pairing.object(side, held))
                .collect();
            if notes.is_declared {
                state.contents = notes.is_constant.then_some(initial);
            } else if !scene.arbitrary.contains(&object) {
                let blank = terms.make(Kind::Unset, Type::Mem, &[]);
                state.contents = Some(initialized(blank, pairing, side, id, terms));
                if scene.premises.caller == Caller::Any && object.size != Some(0) {
                    state.change = Change::Unmodelled;
                }
            }
            if notes.is_constant {
                state.change = Change::Undefined;
            }
            state
        })
    }

    fn create(&mut self, object: Object, size: Term, terms: &mut Terms) -> Term {
        let blank = terms.make(Kind::Unset, Type::Mem, &[]);
        self.objects.insert(object, State::new(Some(blank), size));
        self.stack.extend(object.is_slot().then_some(object));
        terms.address(object)
    }

    /// Ends the life of all but the first `height` slots.
    fn unwind_stack(&mut self, height: usize, terms: &mut Terms) {
        for slot in self.stack.split_off(height) {
            self.set_life(slot, Life::Dead, terms);
        }
        self.marks.retain(|&(_, kept)| kept <= height);
    }

    fn set_life(&mut self, object: Object, life: Life, terms: &mut Terms) {
        let state = self.state(object, terms);
        state.life = life;
        if state.is_exposed {
            let start = terms.address(object);
            self.heap = terms.make(Kind::Mark(life), Type::Mem, &[self.heap, start]);
        }
    }

    /// The one object that `address` belongs to, if that is plain. Otherwise each object that it may
    /// belong to is exposed, so that the shared memory holds them all.
    fn locate(&mut self, address: Term, terms: &mut Terms) -> Option<Object> {
        if let (objects, false) = roots(terms, address)
            && let [object] = objects[..]
        {
            return Some(object);
        }
        self.reveal(address, terms);
        None
    }

    /// A term that says whether an access of at least one byte is allowed.
    fn allows(&mut self, address: Term, bytes: Term, writes: bool, terms: &mut Terms) -> Term {
        if writes && self.vows.as_ref().is_some_and(|vows| vows.forbid_writing(address, terms)) {
            return terms.truth(false);
        }
        let Some(object) = self.locate(address, terms) else {
            let is_null = terms.constant(terms.base(address)) == Some(0);
            return if is_null {
                terms.truth(false)
            } else {
                terms.valid(self.heap, address, bytes, writes)
            };
        };
        let State { size, life, change, is_exposed, .. } = *self.state(object, terms);
        if life == Life::Dead || writes && (life == Life::Dormant || change == Change::Undefined) {
            return terms.truth(false);
        }
        self.is_partial |= writes && change == Change::Unmodelled;
        let offset = match terms.place(address) {
            Some((_, offset)) => terms.int(Type::I64, offset as u128),
            None => terms.offset_in(address, object),
        };
        let fits = terms.fits(offset, bytes, size);
        // The world may have freed the object, or made it larger than it is declared.
        if is_exposed && object.role == Role::Heap
            || object.is_open_ended && terms.constant(fits) != Some(1)
        {
            return terms.valid(self.heap, address, bytes, writes);
        }
        fits
    }

    fn memory_of(&mut self, object: Option<Object>, terms: &mut Terms) -> Term {
        object.and_then(|object| self.state(object, terms).contents).unwrap_or(self.shared)
    }

    /// Applies `change` to the memory that holds `address`. What it writes may point to `held`.
    fn write(
        &mut self,
        address: Term,
        held: Vec<Object>,
        terms: &mut Terms,
        change: impl FnOnce(Term, &mut Terms) -> Term,
    ) {
        if let Some(object) = self.locate(address, terms)
            && let State { contents: Some(contents), holds, .. } = self.state(object, terms)
        {
            *contents = change(*contents, terms);
            holds.extend(Vec::from_iter(held.into_iter().filter(|object| !holds.contains(object))));
        } else {
            held.into_iter().for_each(|object| self.expose(object, terms));
            self.shared = change(self.shared, terms);
        }
    }

    fn expose_held(&mut self, object: Object, terms: &mut Terms) {
        let held = std::mem::take(&mut self.state(object, terms).holds);
        held.into_iter().for_each(|object| self.expose(object, terms));
    }

    /// Moves `object`, and all that it points to, into the shared memory.
    fn expose(&mut self, object: Object, terms: &mut Terms) {
        let mut pending = vec![object];
        while let Some(object) = pending.pop() {
            let state = self.state(object, terms);
            if std::mem::replace(&mut state.is_exposed, true) {
                continue;
            }
            pending.extend(state.holds.drain(..).rev());
            let (change, life) = (state.change, state.life);
            // The shared memory is arbitrary, so it stands for a constant as it is.
            if let Some(contents) = state.contents.take_if(|_| change != Change::Undefined) {
                let start = terms.address(object);
                self.shared = terms.make(Kind::Adopt, Type::Mem, &[self.shared, start, contents]);
            }
            if object.is_local() {
                self.show(object);
                self.set_life(object, life, terms);
            } else {
                self.is_partial |= change == Change::Unmodelled || !self.publish(object);
            }
        }
    }

    fn show(&mut self, object: Object) {
        self.is_entangled = true;
        if !self.shown.contains(&object) {
            self.shown.push(object);
        }
    }

    /// Lets the world have a symbol. Returns whether it is sure to find the same there on both sides.
    fn publish(&self, object: Object) -> bool {
        let pairing = self.scene.pairing;
        let symbols = [BEFORE, AFTER].map(|side| pairing.symbol(side, object));
        match symbols {
            _ if symbols[self.side]
                .is_some_and(|symbol| pairing.modules[self.side].notes(symbol).is_declared) =>
            {
                true
            }
            [Some(Symbol::Global(old)), Some(Symbol::Global(new))] => {
                pairing.start_alike([old, new])
            }
            [Some(Symbol::Function(old)), Some(Symbol::Function(new))] => {
                let mut entries = self.scene.entries.borrow_mut();
                let can_be_called_again = self.scene.premises.caller == Caller::Any;
                if can_be_called_again && !entries.contains(&[old, new]) {
                    entries.push([old, new]);
                }
                entries.contains(&[old, new])
            }
            _ => false,
        }
    }
}

impl State {
    fn new(contents: Option<Term>, size: Term) -> State {
        let (life, change) = (Life::Live, Change::Free);
        State { contents, holds: Vec::new(), size, life, change, is_exposed: false }
    }
}
