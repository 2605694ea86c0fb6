//! Proposes arguments that are likely to matter to a program, such as the constants that it compares
//! against and their neighbours, and those that bring a later value to such a number.

mod aim;

use std::sync::OnceLock;

use aim::Aim;
use arbitrary::Unstructured;
use phizz_ir::{FloatKind, FuncId, Module, Op, Type};

use crate::constants;
use crate::dice::Dice;

const AIMED_PERCENT: usize = 40;

/// Proposes calls of a module's exported functions. It takes any module, not only generated ones.
pub struct InputSource<'a> {
    module: &'a Module,
    callable: Vec<FuncId>,
    /// The constants that the program compares against. `mentioned` holds all of its constants.
    compared: Vec<i128>,
    mentioned: Vec<i128>,
    floats: Vec<(FloatKind, u128)>,
    aims: OnceLock<Vec<Aim>>,
}

#[derive(Clone, Copy)]
enum Origin {
    Compared,
    Mentioned,
    EarlierArgument,
    Fresh,
}

impl<'a> InputSource<'a> {
    pub fn new(module: &'a Module) -> InputSource<'a> {
        let takes_numbers = module
            .exported_functions()
            .filter(|(_, function)| function.param_types().all(|ty| ty != Type::Ptr));
        let callable = takes_numbers.map(|(id, _)| id).collect();
        let mut source = InputSource {
            module,
            callable,
            compared: Vec::new(),
            mentioned: Vec::new(),
            floats: Vec::new(),
            aims: OnceLock::new(),
        };
        for function in module.functions.values() {
            for inst in function.insts() {
                let constants = (function.operands(inst).iter())
                    .filter_map(|&operand| Some((function.ty(operand), function.as_int(operand)?)));
                source.floats.extend(
                    constants.clone().filter_map(|(ty, bits)| Some((ty.float_kind()?, bits))),
                );
                let numbers = constants
                    .filter(|(ty, _)| ty.float_kind().is_none())
                    .map(|(ty, bits)| ty.to_number(bits));
                if matches!(function.op(inst), Op::Compare(_) | Op::Switch | Op::CheckBounds) {
                    source.compared.extend(numbers.clone());
                }
                // A checked division implicitly compares its operands with 0, -1 and MIN.
                if let (Op::Divide(op), &[dividend, ..]) =
                    (function.op(inst), function.operands(inst))
                {
                    let lowest = !((function.ty(dividend).mask() / 2) as i128);
                    source.compared.extend([0, -1, lowest].into_iter().take(if op.is_signed() {
                        3
                    } else {
                        1
                    }));
                }
                source.mentioned.extend(numbers);
            }
        }
        for numbers in [&mut source.compared, &mut source.mentioned] {
            numbers.sort_unstable();
            numbers.dedup();
        }
        source
    }

    /// Restricts the proposals to calls of `function`.
    #[must_use]
    pub fn only(mut self, function: FuncId) -> InputSource<'a> {
        self.callable.retain(|&callable| callable == function);
        self
    }

    /// Proposes a function and its arguments. Returns `None` if no exported function takes only numbers.
    /// A vector is passed lane by lane.
    pub fn propose(&self, bytes: &mut Unstructured<'_>) -> Option<(FuncId, Vec<u128>)> {
        let dice = &mut Dice::new(bytes);
        // Prefer the last function, since it is the one that calls the others.
        let last = *self.callable.last()?;
        let function = if dice.chance(25) { dice.pick(&self.callable) } else { last };
        let mut numbers: Vec<(Type, i128)> = Vec::new();
        let aims = self.aims.get_or_init(|| aim::aims(self.module));
        let first_of =
            |index| aims.partition_point(|it| (it.function, it.parameter) < (function, index));
        for (index, whole) in self.module.functions[function].param_types().enumerate() {
            let own = aims[first_of(index)..first_of(index + 1)].iter();
            let aim = dice.chance(AIMED_PERCENT).then(|| dice.among(own)).flatten();
            for ty in whole.lanes() {
                let aimed = aim.map(|aim| aim.argument(dice) as i128);
                numbers.push((ty, aimed.unwrap_or_else(|| self.number(dice, ty, &numbers))));
            }
        }
        Some((
            function,
            numbers.into_iter().map(|(ty, number)| number as u128 & ty.mask()).collect(),
        ))
    }

    /// Draws one number, which may be near one of the `earlier` ones.
    pub(crate) fn number(
        &self,
        dice: &mut Dice<'_, '_>,
        ty: Type,
        earlier: &[(Type, i128)],
    ) -> i128 {
        if let Type::Float(kind) = ty {
            return self.float(dice, kind, earlier) as i128;
        }
        let known = match dice.weighted(&[
            (6, Origin::Compared),
            (1, Origin::Mentioned),
            (1, Origin::EarlierArgument),
            (8, Origin::Fresh),
        ]) {
            Origin::Compared => dice.among(self.compared.iter()),
            Origin::Mentioned => dice.among(self.mentioned.iter()),
            Origin::EarlierArgument => dice
                .among(earlier.iter().filter(|(ty, _)| !ty.is_float()).map(|(_, number)| number)),
            Origin::Fresh => None,
        };
        match known {
            Some(number) => number.wrapping_add(dice.pick(&[0, 0, 0, 1, -1])),
            None if dice.chance(35) => constants::random(dice),
            None if dice.chance(20) => constants::extreme(dice, ty),
            None => constants::interesting(dice, ty),
        }
    }

    fn float(&self, dice: &mut Dice<'_, '_>, kind: FloatKind, earlier: &[(Type, i128)]) -> u128 {
        let known = match dice.below(8) {
            0 | 1 => dice
                .among(self.floats.iter().filter(|&&(own, _)| own == kind))
                .map(|&(_, bits)| bits),
            2 => dice
                .among(earlier.iter().filter(|&&(ty, _)| ty == Type::Float(kind)))
                .map(|&(_, bits)| bits as u128),
            _ => None,
        };
        match known {
            Some(bits) => {
                constants::neighbour(dice, kind, bits) ^ dice.pick(&[0, 0, kind.sign_bit()])
            }
            None => constants::float(dice, kind),
        }
    }
}
