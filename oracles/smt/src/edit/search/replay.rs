//! Runs the solver's models in the interpreter, which alone can refute an edit.

use phizz_interpreter::{Argument, Counterexample, Ruling, Trial, World};
use phizz_ir::{FuncId, Linkage};
use rustc_hash::FxHashSet;

use crate::edit::pairing::{AFTER, BEFORE, Pairing};
use crate::edit::term::{Term, Terms};

/// Values for the inputs: first the arguments, then the loads from globals that the caller set.
pub(super) type Model = Vec<(Term, u128)>;

pub(super) struct Replayer<'a> {
    pairing: &'a Pairing<'a>,
    entry: [FuncId; 2],
    trial: Option<Trial<'a>>,
    replayed: FxHashSet<World>,
}

impl<'a> Replayer<'a> {
    pub(super) fn new(pairing: &'a Pairing<'a>, entry: [FuncId; 2]) -> Replayer<'a> {
        Replayer { pairing, entry, trial: None, replayed: FxHashSet::default() }
    }

    /// Runs a model with so many `arguments` in the interpreter. A model does not say which arguments are poison or `undef`,
    /// so each is tried.
    pub(super) fn replay(
        &mut self,
        model: &Model,
        arguments: usize,
        terms: &Terms,
    ) -> Option<Box<Counterexample>> {
        let (pairing, (arguments, cells)) = (self.pairing, model.split_at(arguments));
        let (module, number) =
            (
                pairing.modules[BEFORE],
                |&(term, bits): &(Term, u128)| if terms[term].ty.is_int() { bits } else { 0 },
            );
        let declared = World::of(&arguments.iter().map(number).collect::<Vec<u128>>());
        let mut changed = declared.clone();
        for &(load, bits) in cells.iter().filter(|&&(load, _)| terms[load].ty.is_int()) {
            if let Some((object, offset)) = terms.place(terms[load].args[1])
                && let Some(symbol) = pairing
                    .symbol(BEFORE, object)
                    .filter(|&symbol| module.linkage(symbol) == Linkage::Exported)
                && let bytes = terms[load].ty.bytes()
                && object.holds(offset, bytes)
            {
                changed.write(
                    module.name(symbol),
                    offset as usize,
                    &bits.to_le_bytes()[..bytes as usize],
                );
            }
        }
        let function = &module.functions[self.entry[BEFORE]];
        let vague = [Argument::Poison, Argument::Undef]
            .map(|argument| changed.with_each(argument, module, function));
        let mut worlds = [vec![declared, changed], vague.concat()].concat();
        worlds.retain(|world| self.replayed.insert(world.clone()));
        let trial = self.trial.get_or_insert_with(|| Trial::new(module, pairing.modules[AFTER]));
        worlds.iter().find_map(|world| match trial.run(self.entry, world) {
            Ruling::Differs(found) => Some(found),
            _ => None,
        })
    }
}
