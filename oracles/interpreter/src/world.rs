//! Describes the input of one call: its arguments and the contents of exported globals.

use std::collections::BTreeMap;
use std::sync::Arc;

use phizz_ir::{Function, Module, Semantics};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct World {
    pub arguments: Vec<Argument>,
    /// Bytes that are written over the start of exported globals, by name.
    pub globals: BTreeMap<Arc<str>, Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    Number(u128),
    Poison,
    Undef,
}

impl World {
    /// A call with these arguments, and with every global as it is declared.
    pub fn of(arguments: &[u128]) -> World {
        World {
            arguments: arguments.iter().copied().map(Argument::Number).collect(),
            ..World::default()
        }
    }

    /// The arguments as numbers, with zero for poison and `undef`.
    pub fn numbers(&self) -> Vec<u128> {
        self.arguments
            .iter()
            .map(|&argument| if let Argument::Number(bits) = argument { bits } else { 0 })
            .collect()
    }

    /// Writes `bytes` at `offset` in the global `name`. Earlier bytes not yet given become zero.
    pub fn write(&mut self, name: &Arc<str>, offset: usize, bytes: &[u8]) {
        let contents = self.globals.entry(name.clone()).or_default();
        contents.resize(contents.len().max(offset + bytes.len()), 0);
        contents[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Variants of this call that pass `argument`, which is poison or `undef`: one for each
    /// parameter that may take it, and one for all such parameters together.
    pub fn with_each(
        &self,
        argument: Argument,
        module: &Module,
        function: &Function,
    ) -> Vec<World> {
        let may_be_vague = |&index: &usize| {
            module.semantics == Semantics::Llvm && !function.notes.conduct.param(index).is_known
        };
        let indices: Vec<usize> = (0..self.arguments.len()).filter(may_be_vague).collect();
        let all = (indices.len() > 1).then_some(&indices[..]);
        let with = |indices: &[usize]| {
            let mut world = self.clone();
            indices.iter().for_each(|&index| world.arguments[index] = argument);
            world
        };
        indices.chunks(1).chain(all).map(with).collect()
    }
}
