//! Invents worlds for a function: its arguments, the memory that they lead to, and what the functions that
//! it calls do.
//!
//! Nothing is known of what the function expects. So values are invented only as a
//! [scouting run](phizz_interpreter::Interpreter::scout) asks for them, and are then [steered](steer).

mod steer;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use arbitrary::Unstructured;
use phizz_interpreter::{Argument, Cell, Deed, EarlierCall, Inventor, Lent, World};
use phizz_ir::{FuncId, Function, Linkage, Module, Semantics, Symbol, Type};

use crate::dice::Dice;
use crate::{InputSource, constants};

/// The most globals whose contents a world decides.
const MAX_GLOBALS: usize = 256;
/// The most exports that a world may call beforehand.
const MAX_SETTERS: usize = 16;
/// After this many new objects in one run, most pointers are null, so that lists and trees end. In a world
/// that has no nulls they lead to old objects, so that a table of pointers fits.
const MANY_OBJECTS: usize = 12;
/// What is worked out once for a function and its edit.
pub struct WorldSource<'a> {
    /// The constants of the original and of the edit.
    numbers: [InputSource<'a>; 2],
    /// The type of each parameter, and whether it may be poison or `undef`.
    params: Vec<(Type, bool)>,
    globals: Vec<Lent>,
    /// The exports that may leave something behind in an internal global.
    setters: Vec<&'a Function>,
    semantics: Semantics,
}

/// Makes the choices for one world.
pub struct WorldMaker<'s, 'a, 'data> {
    source: &'s WorldSource<'s>,
    dice: Dice<'a, 'data>,
    /// The percentage of choices that are unusual. With few, the function is more often defined.
    daring: usize,
    /// The percentage of pointers that are null.
    nulls: usize,
    earlier: Vec<(Type, i128)>,
    objects_made: usize,
}

impl<'a> WorldSource<'a> {
    /// `function` is in the first of `modules`, which is the original.
    pub fn new(modules: [&'a Module; 2], function: FuncId) -> WorldSource<'a> {
        let (module, semantics) = (modules[0], modules[0].semantics);
        let conduct = &module.functions[function].notes.conduct;
        let params = module.functions[function].param_types().enumerate();
        let param =
            |(index, ty)| (ty, semantics == Semantics::Llvm && !conduct.param(index).is_known);
        // A lone `main` is called once, on the globals as they are declared.
        let is_closed = module.exported_functions().all(|(_, function)| &*function.name == "main");
        let used: HashSet<&str> = modules.into_iter().flat_map(names_mentioned).collect();
        let open = module.globals.values().filter(|global| {
            global.notes.is_declared
                || global.linkage == Linkage::Exported && !global.notes.is_constant && !is_closed
        });
        let lent = open.filter(|global| used.contains(&*global.name)).map(|global| Lent {
            symbol: Some(global.name.clone()),
            extent: 0..global.least_size() as i64,
            is_writable: !global.notes.is_constant,
            ..Lent::default()
        });
        let pointed_to = modules.into_iter().flat_map(declared_functions_pointed_to);
        let pointed_to = BTreeSet::from_iter(pointed_to).into_iter();
        let functions =
            pointed_to.map(|name| Lent { symbol: Some(name.clone()), ..Lent::default() });
        let exports =
            module.exported_functions().filter(|&(id, _)| !is_closed && uses_state(module, id));
        WorldSource {
            setters: exports.map(|(_, setter)| setter).take(MAX_SETTERS).collect(),
            numbers: modules.map(InputSource::new),
            params: params.map(param).collect(),
            globals: lent.chain(functions).take(MAX_GLOBALS).collect(),
            semantics,
        }
    }

    pub fn maker<'s, 'b, 'data>(
        &'s self,
        bytes: &'b mut Unstructured<'data>,
    ) -> WorldMaker<'s, 'b, 'data> {
        let mut dice = Dice::new(bytes);
        let (daring, nulls) = (dice.pick(&[5, 30, 60, 100]), dice.pick(&[0, 0, 3, 10, 15, 40]));
        WorldMaker { source: self, dice, daring, nulls, earlier: Vec::new(), objects_made: 0 }
    }
}

fn names_mentioned(module: &Module) -> impl Iterator<Item = &str> {
    let mentioned = module.symbols().flat_map(|symbol| module.mentions(symbol));
    mentioned.map(|symbol| &**module.name(symbol))
}

/// Whether `function` can reach a variable that only its module can.
fn uses_state(module: &Module, function: FuncId) -> bool {
    module.reached_from([Symbol::Function(function)]).into_iter().any(|symbol| {
        let notes = module.notes(symbol);
        let is_internal = module.linkage(symbol) == Linkage::Internal && !notes.is_declared;
        matches!(symbol, Symbol::Global(_)) && is_internal && !notes.is_constant
    })
}

/// The declared functions that are used other than by being called.
fn declared_functions_pointed_to(module: &Module) -> impl Iterator<Item = &Arc<str>> {
    let used = module.functions.values().flat_map(|function| {
        let operands =
            |inst| function.operands(inst).iter().skip(function.op(inst).is_call().into());
        function.insts().flat_map(operands).filter_map(|&operand| function.as_function(operand))
    });
    used.map(|id| &module.functions[id]).filter(|it| it.notes.is_declared).map(|it| &it.name)
}

impl WorldMaker<'_, '_, '_> {
    /// A world with new arguments.
    pub fn fresh(&mut self) -> World {
        let mut world = World {
            filler: self.dice.range(1..=255) as u8,
            objects: self.source.globals.clone(),
            ..World::default()
        };
        for &(ty, may_be_vague) in &self.source.params {
            let value = match may_be_vague && self.is_daring(25) {
                true => self.dice.pick(&[Argument::Poison, Argument::Undef]),
                false => self.definite(ty, &mut world),
            };
            world.arguments.push(value);
        }
        while self.is_daring(40)
            && let Some(setter) = self.dice.among(self.source.setters.iter())
        {
            let arguments = setter
                .param_types()
                .map(|ty| Cell { ty, value: self.definite(ty, &mut world) })
                .collect();
            world.earlier_calls.push(EarlierCall { function: setter.name.clone(), arguments });
        }
        world
    }

    /// Decides on something unusual, with a chance of `percent` in the most daring worlds.
    fn is_daring(&mut self, percent: usize) -> bool {
        self.dice.chance((percent * self.daring).div_ceil(100))
    }

    /// A value that is neither poison nor `undef`.
    fn definite(&mut self, ty: Type, world: &mut World) -> Argument {
        if ty != Type::Ptr {
            return Argument::Number(self.number(ty) as u128 & ty.mask());
        }
        let is_crowded = self.objects_made > MANY_OBJECTS;
        if self.dice.chance(if is_crowded && self.nulls > 0 { 75 } else { self.nulls }) {
            return Argument::Number(0);
        }
        let public = (0..world.objects.len()).filter(|&index| !world.objects[index].is_private);
        let must_share = self.objects_made > 2 * MANY_OBJECTS;
        match (must_share || self.is_daring(35)).then(|| self.dice.among(public)).flatten() {
            Some(object) => {
                let offset =
                    if must_share { 0 } else { self.dice.pick(&[0, 0, 0, 0, 8, 4, 1, 16, -8]) };
                Argument::Address { object, offset }
            }
            None if self.is_daring(10) => {
                steer::moved(self.object(world), self.dice.pick(&[1, 2, 4, 8]))
            }
            None => self.object(world),
        }
    }

    fn object(&mut self, world: &mut World) -> Argument {
        self.objects_made += 1;
        // It becomes writable anyway if the function writes it. Until then this decides whether callees can.
        world.lend(Lent { is_writable: self.dice.chance(60), ..Lent::default() })
    }

    /// Small numbers keep an index in range and a loop short, and others reach more bits.
    fn number(&mut self, ty: Type) -> i128 {
        let numbers = &self.source.numbers[self.dice.below(2)];
        let number = match self.is_daring(90) || ty == Type::I8 && self.dice.chance(50) {
            true => numbers.number(&mut self.dice, ty, &self.earlier),
            false if let Type::Float(kind) = ty => {
                constants::tame_float(&mut self.dice, kind) as i128
            }
            false => self.small(),
        };
        self.earlier.push((ty, number));
        number
    }

    fn small(&mut self) -> i128 {
        self.dice.pick(&[0, 1, 2, 0, 1, 3, 4, 5, 6, 7, 8, 9, 12, 16, 17, 33])
    }
}

impl Inventor for WorldMaker<'_, '_, '_> {
    fn value(&mut self, ty: Type, world: &mut World) -> Argument {
        if self.source.semantics == Semantics::Llvm
            && self.daring == 100
            && self.objects_made < MANY_OBJECTS
            && self.dice.chance(4)
        {
            return Argument::Poison;
        }
        self.definite(ty, world)
    }

    fn dare(&mut self, deed: Deed, ways: usize) -> Option<usize> {
        let percent = match deed {
            Deed::Peek | Deed::Write | Deed::Choose => 60,
            Deed::Overwrite => 50,
            Deed::PassBack => 25,
            Deed::Leave => 15,
        };
        self.is_daring(percent).then(|| self.dice.below(ways))
    }
}
