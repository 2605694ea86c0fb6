//! Generates a few classes, and objects whose class changes as the program runs.
//!
//! The methods of the classes are the functions that have been written so far.

use phizz_ir::{Class, Datum, Global, GlobalId, Linkage, Module, Op, Symbol, Type, Value};

use super::Plan;
use super::function::Writer;
use crate::Feature;
use crate::dice::Dice;

/// Classes are identified by their index in `classes`, and methods by their index in `Plan::callees`.
#[derive(Default)]
pub(super) struct Hierarchy {
    classes: Vec<Member>,
    /// A global that is initialized as an object, and its declared class.
    resident: Option<(GlobalId, usize)>,
}

struct Member {
    id: GlobalId,
    /// The class itself, followed by its ancestors.
    line: Vec<usize>,
    methods: Vec<usize>,
    /// Whether an object may have exactly this class.
    is_concrete: bool,
}

impl Hierarchy {
    pub(super) fn draw(dice: &mut Dice<'_, '_>, plan: &Plan, module: &mut Module) -> Hierarchy {
        let (mut classes, callees) = (Vec::<Member>::new(), &plan.callees);
        let count = dice.range(2..=4);
        for index in 0..count {
            let parent = index
                .checked_sub(1)
                .map(|last| if dice.chance(60) { last } else { dice.below(index) });
            let mut methods = parent.map_or(Vec::new(), |parent| classes[parent].methods.clone());
            for method in methods.iter_mut() {
                let twins = (0..callees.len()).filter(|&other| {
                    other != *method && callees[other].signature == callees[*method].signature
                });
                *method = dice.among(twins).filter(|_| dice.chance(60)).unwrap_or(*method);
            }
            if methods.is_empty() || dice.chance(35) {
                methods.push(dice.below(callees.len()));
            }
            let class = Class {
                parent: parent.map(|parent| classes[parent].id),
                methods: methods.iter().map(|&method| callees[method].id).collect(),
            };
            let id = module.globals.push(Global {
                class: Some(class),
                ..Global::new(format!("C{index}"), Linkage::Internal, Vec::new())
            });
            let line = [index]
                .into_iter()
                .chain(parent.into_iter().flat_map(|parent| classes[parent].line.clone()))
                .collect();
            classes.push(Member {
                id,
                line,
                methods,
                is_concrete: index + 1 == count || dice.chance(55),
            });
        }
        let mut hierarchy = Hierarchy { classes, resident: None };
        if dice.chance(60) && plan.features.has(Feature::Globals) {
            let (declared, class) = hierarchy.declaration(dice);
            let data = vec![Datum::Address(Symbol::Global(class), 0)];
            hierarchy.resident = Some((
                module.globals.push(Global::new("object", Linkage::Internal, data)),
                declared,
            ));
        }
        hierarchy
    }

    /// Draws a declared class for an object, and a concrete class that is that one or a subclass.
    fn declaration(&self, dice: &mut Dice<'_, '_>) -> (usize, GlobalId) {
        let class = self.concrete(dice, 0);
        (dice.pick(&class.line), class.id)
    }

    fn concrete(&self, dice: &mut Dice<'_, '_>, declared: usize) -> &Member {
        dice.among(self.subclasses(declared).filter(|class| class.is_concrete))
            .expect("an object is declared as an ancestor of one")
    }

    fn subclasses(&self, declared: usize) -> impl Iterator<Item = &Member> + Clone {
        self.classes.iter().filter(move |class| class.line.contains(&declared))
    }
}

impl Writer<'_, '_, '_> {
    pub(super) fn add_instances(&mut self) {
        if self.plan.classes.classes.is_empty() {
            return;
        }
        let resident = self
            .plan
            .classes
            .resident
            .map(|(id, declared)| (self.code.address_of(Symbol::Global(id)), declared));
        self.instances.extend(resident);
        if resident.is_some() && self.dice.chance(50) {
            return;
        }
        let ((declared, class), object) =
            (self.plan.classes.declaration(self.dice), self.code.slot(Type::Ptr.bytes()));
        let class = self.code.address_of(Symbol::Global(class));
        self.code.effect(Op::Store, &[object, class]);
        self.instances.push((object, declared));
    }

    /// Calls a method of an object, sometimes after changing the object's class.
    pub(super) fn call_method(&mut self) {
        let (object, declared) = self.dice.pick(&self.instances);
        if self.dice.chance(35) {
            let [a, b] = [(); 2].map(|()| {
                self.code
                    .address_of(Symbol::Global(self.plan.classes.concrete(self.dice, declared).id))
            });
            let condition = self.condition(0);
            let class: Value = self.code.select(condition, a, b);
            self.code.effect(Op::Store, &[object, class]);
        }
        let hierarchy = &self.plan.classes;
        let named = &hierarchy.classes[self.dice.pick(&hierarchy.classes[declared].line)];
        let number = self.dice.below(named.methods.len());
        let costs = hierarchy
            .subclasses(declared)
            .map(|class| self.plan.callees[class.methods[number]].cost);
        let (cost, method, class) = (costs.max().unwrap_or(0), named.methods[number], named.id);
        if self.can_afford(cost) {
            let operands = [
                object,
                self.code.address_of(Symbol::Global(class)),
                self.code.int(Type::I64, number as i128),
            ];
            let address = self.code.value(Op::Method, Type::Ptr, &operands);
            self.cost += cost * self.frequency;
            self.call_through(
                Op::CallIndirect,
                address,
                &self.plan.callees[method].signature.clone(),
            );
        }
    }
}
