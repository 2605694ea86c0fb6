//! Numbers unnamed values, blocks and symbols without gaps, as LLVM requires up to version 17.

use std::iter::once;

use rustc_hash::FxHashMap;

use crate::{Block, Function, Module, Name, Operand, Part, PartMut, Value, Walk};

/// The new number for each old one.
struct Numbering(FxHashMap<u32, u32>);

fn numbers<'a>(names: impl Iterator<Item = &'a Name>) -> impl Iterator<Item = u32> {
    names.filter_map(|name| if let Name::Numbered(number) = name { Some(*number) } else { None })
}

fn is_in_order<'a>(names: impl Iterator<Item = &'a Name>) -> bool {
    numbers(names).zip(0..).all(|(number, expected)| number == expected)
}

impl Numbering {
    fn new<'a>(definitions: impl Iterator<Item = &'a Name>) -> Numbering {
        Numbering(numbers(definitions).zip(0..).collect())
    }

    fn apply(&self, name: &mut Name) {
        if let Name::Numbered(old) = *name {
            // A use of something that was deleted must not come to mean something else.
            let dangling = || Name::from(format!("deleted.{old}").as_str());
            *name = self.0.get(&old).map_or_else(dangling, |&new| Name::Numbered(new));
        }
    }
}

impl Function {
    /// The names of the parameters, blocks and results, in the order of the text.
    pub fn local_names(&self) -> impl Iterator<Item = &Name> {
        let in_blocks = self.blocks.iter().flat_map(|Block { name, instructions }| {
            once(name).chain(instructions.iter().flat_map(|instruction| &instruction.result))
        });
        self.parameters.iter().map(|parameter| &parameter.name).chain(in_blocks)
    }

    /// Endless names for new values and blocks. None is that of something which was deleted and is still used.
    pub fn fresh_names(&self) -> impl Iterator<Item = Name> + use<> {
        let mut names = Vec::from_iter(self.local_names());
        self.walk(&mut |part| match part {
            Part::Label(name) | Part::Operand(Operand { value: Value::Local(name), .. }) => {
                names.push(name)
            }
            _ => {}
        });
        (numbers(names.into_iter()).max().map_or(0, |last| last + 1)..).map(Name::Numbered)
    }

    fn renumber(&mut self, numbering: &Numbering) {
        self.parameters.iter_mut().for_each(|parameter| numbering.apply(&mut parameter.name));
        self.blocks.iter_mut().for_each(|block| numbering.apply(&mut block.name));
        let results = self.instructions_mut().flat_map(|instruction| &mut instruction.result);
        results.for_each(|name| numbering.apply(name));
        self.walk_mut(&mut |part| match part {
            PartMut::Label(name) => numbering.apply(name),
            PartMut::Operand(Operand { value: Value::Local(name), .. }) => numbering.apply(name),
            _ => {}
        });
    }
}

impl Module {
    /// The names of the globals and the functions, in the order in which they are printed.
    pub fn symbol_names(&self) -> impl Iterator<Item = &Name> {
        let functions = self.functions.iter().map(|function| &function.name);
        self.globals.iter().map(|global| &global.name).chain(functions)
    }

    pub(crate) fn is_numbered_in_order(&self) -> bool {
        is_in_order(self.symbol_names())
            && self.functions.iter().all(|function| is_in_order(function.local_names()))
    }

    /// Gives everything unnamed the number that it is printed with. Printing does this to a copy if it
    /// has to, so calling it first saves that copy.
    pub fn renumber(&mut self) {
        let symbols = Numbering::new(self.symbol_names());
        let mut locals: FxHashMap<Name, Numbering> = FxHashMap::default();
        for function in &mut self.functions {
            if !is_in_order(function.local_names()) {
                let numbering = Numbering::new(function.local_names());
                function.renumber(&numbering);
                locals.insert(function.name.clone(), numbering);
            }
            symbols.apply(&mut function.name);
        }
        self.globals.iter_mut().for_each(|global| symbols.apply(&mut global.name));
        self.walk_mut(&mut |part| {
            let PartMut::Operand(operand) = part else { return };
            match &mut operand.value {
                Value::Global(name) | Value::Marked(_, name) => symbols.apply(name),
                Value::BlockAddress { function, block } => {
                    if let Some(numbering) = locals.get(function) {
                        numbering.apply(block);
                    }
                    symbols.apply(function);
                }
                _ => {}
            }
        });
    }
}
