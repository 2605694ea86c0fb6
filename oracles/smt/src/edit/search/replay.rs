//! Runs the solver's models in the interpreter, which alone can refute an edit.

use phizz_interpreter::{
    Answer, Argument, Cell, Counterexample, Exit, Lent, Occasion, Ruling, Trial, When, World,
};
use phizz_ir::{FuncId, Linkage, Semantics, Symbol, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use super::caller::is_surely_callable;
use crate::edit::pairing::{AFTER, BEFORE, Pairing};
use crate::edit::term::{Kind, Term, Terms};

/// The size of the object that a replay gives to each pointer of the world's.
const OBJECT_BYTES: i64 = 1024;
/// How many of a pointer's low bits a replay keeps, for the sake of its alignment.
const LOW_BITS: u128 = 63;

/// Values for the terms that [`Inputs::among`] lists.
pub(super) type Model = Vec<(Term, u128)>;

/// What the world has supplied on one path.
#[derive(Clone)]
pub(super) struct Inputs {
    pub(super) arguments: Vec<Term>,
    /// The callee and the results of each call that it has seen.
    pub(super) answers: Vec<(Term, Vec<Term>)>,
}

impl Inputs {
    /// The arguments, the answers, and then each of the terms `used` that reads the world's memory.
    pub(super) fn among(&self, used: &[Term], terms: &Terms) -> Vec<Term> {
        let is_given = |term: Term| matches!(terms[term].kind, Kind::Variable { .. });
        let results =
            self.answers.iter().flat_map(|(_, results)| results).filter(|&&it| is_given(it));
        let loads = used.iter().filter(|&&term| {
            matches!(terms[term].kind, Kind::Load | Kind::Byte) && is_given(terms[term].args[0])
        });
        self.arguments.iter().chain(results).chain(loads).copied().collect()
    }
}

pub(super) struct Replayer<'a> {
    pairing: &'a Pairing<'a>,
    entry: [FuncId; 2],
    /// Whether the world can surely make the call. Otherwise a difference in it shows nothing.
    is_callable: bool,
    trial: Option<Trial<'a>>,
    replayed: FxHashSet<World>,
}

impl<'a> Replayer<'a> {
    pub(super) fn new(pairing: &'a Pairing<'a>, entry: [FuncId; 2]) -> Replayer<'a> {
        Replayer {
            pairing,
            entry,
            is_callable: is_surely_callable(pairing, entry),
            trial: None,
            replayed: FxHashSet::default(),
        }
    }

    /// A model does not say which arguments are poison or `undef`, so each is tried. No run gets much more than
    /// `fuel`.
    pub(super) fn replay(
        &mut self,
        model: &Model,
        inputs: &Inputs,
        terms: &Terms,
        fuel: u64,
    ) -> Option<Box<Counterexample>> {
        self.is_callable.then_some(())?;
        let (module, world) = (self.pairing.replayed[BEFORE], self.world(model, inputs, terms));
        let function = &module.functions[self.entry[BEFORE]];
        let vague = [Argument::Poison, Argument::Undef]
            .map(|argument| world.with_each(argument, module, function));
        let as_declared = World { globals: Default::default(), ..world.clone() };
        let mut worlds = [vec![as_declared, world], vague.concat()].concat();
        worlds.retain(|world| self.replayed.insert(world.clone()));
        let trial =
            self.trial.get_or_insert_with(|| Trial::new(module, self.pairing.replayed[AFTER]));
        worlds.iter().find_map(|world| {
            let original = trial.run_original(self.entry[BEFORE], world, fuel);
            match trial.judge(self.entry, world, &original, fuel) {
                Ruling::Differs(found) => Some(found),
                _ => None,
            }
        })
    }

    /// The steps that all replays have taken.
    pub(super) fn spent(&self) -> u64 {
        self.trial.as_ref().map_or(0, Trial::spent)
    }

    /// A world that is as near to `model` as can be told from the values of its inputs.
    fn world(&self, model: &Model, inputs: &Inputs, terms: &Terms) -> World {
        let (mut world, mut objects, mut cells) =
            (World::default(), FxHashMap::default(), FxHashMap::default());
        for &(term, bits) in model {
            let value = match terms[term].ty {
                Type::Ptr if bits == 0 || terms.semantics != Semantics::Llvm => Argument::Number(0),
                Type::Ptr => *objects.entry(bits).or_insert_with(|| lend(bits, &mut world)),
                _ => Argument::Number(bits),
            };
            let cell = Cell { ty: terms[term].ty, value };
            cells.insert(term, cell);
            if let [_, address] = terms[term].args[..] {
                self.plant(cell, address, &cells, &mut world, terms);
            }
        }
        world.arguments = inputs.arguments.iter().map(|argument| cells[argument].value).collect();
        for (callee, results) in &inputs.answers {
            let symbol =
                terms.place(*callee).and_then(|(object, _)| self.pairing.symbol(BEFORE, object));
            let Some(symbol @ Symbol::Function(_)) = symbol else { continue };
            let callee = format!("@{}", self.pairing.modules[BEFORE].name(symbol)).into();
            let earlier = world.answers.iter().filter(|answer| answer.occasion.callee == callee);
            world.answers.push(Answer {
                occasion: Occasion { when: When::After(earlier.count()), callee },
                writes: Vec::new(),
                exit: Exit::Returns,
                results: results.iter().map_while(|result| cells.get(result).copied()).collect(),
                passes_back: None,
            });
        }
        world
    }

    /// Puts `cell` at `address`, if that is a fixed place in an exported global or in one of `pointers`.
    fn plant(
        &self,
        cell: Cell,
        address: Term,
        pointers: &FxHashMap<Term, Cell>,
        world: &mut World,
        terms: &Terms,
    ) {
        let (module, (stem, step), bytes) =
            (self.pairing.modules[BEFORE], terms.stem(address), cell.ty.bytes());
        if let Some(Argument::Address { object, offset }) =
            pointers.get(&stem).map(|cell| cell.value)
            && let offset = offset.wrapping_add(step as i64)
            && (0..=OBJECT_BYTES - i64::from(bytes)).contains(&offset)
        {
            world.objects[object].cells.entry(offset).or_insert(cell);
        } else if let Some((object, offset)) = terms.place(address)
            && let Some(symbol) = self.pairing.symbol(BEFORE, object)
            && let Argument::Number(bits) = cell.value
            && module.linkage(symbol) == Linkage::Exported
            && cell.ty != Type::Ptr
            && object.holds(offset, bytes)
        {
            world.write(
                module.name(symbol),
                offset as usize,
                &bits.to_le_bytes()[..bytes as usize],
            );
        }
    }
}

/// Adds an object, and returns an address in it that is as aligned as `address`.
fn lend(address: u128, world: &mut World) -> Argument {
    match world.lend(Lent { extent: 0..OBJECT_BYTES, is_writable: true, ..Lent::default() }) {
        Argument::Address { object, .. } => {
            Argument::Address { object, offset: (address & LOW_BITS) as i64 }
        }
        null => null,
    }
}
