//! Changes LLVM IR a little, and keeps everything that it does not change.
//!
//! A pass is most often wrong on what is nearly the pattern that it was written for. So each mutation makes one small
//! change, of a kind that the author of a test may not have thought of. It knows LLVM's rules for valid IR, and nothing of
//! what the code means: the oracle finds out on which inputs a mutant is defined.

mod code;
mod control;
mod editor;
mod numbers;
mod operations;
mod promises;
mod retype;
mod vocabulary;

use editor::Editor;
use phizz_llvm::Module;
use phizz_llvm::rules::{Uses, is_rigid};
pub use vocabulary::Vocabulary;

use crate::Feature;
use crate::dice::Dice;

/// It gives `None` if it finds no place to make its change. Whatever it has done is then undone.
type Mutation = fn(&mut Editor<'_, '_, '_>) -> Option<()>;

/// Each mutation has a weight, and may need a feature.
const MUTATIONS: &[(usize, Mutation, Option<Feature>)] = &[
    (16, promises::toggle_flag, Some(Feature::Promises)),
    (7, promises::toggle_attribute, Some(Feature::Promises)),
    (4, promises::change_access, Some(Feature::Promises)),
    (2, promises::assume, Some(Feature::Promises)),
    (16, numbers::change_constant, None),
    (2, numbers::change_mask, None),
    (8, operations::change_predicate, None),
    (9, operations::change_operation, None),
    (6, operations::swap_operands, None),
    (8, operations::replace_operand, None),
    (2, operations::respell_logic, None),
    (8, code::insert, None),
    (3, code::add_use, Some(Feature::Calls)),
    (4, code::delete, None),
    (3, code::repeat, None),
    (2, code::move_instruction, None),
    (3, code::splice, None),
    (2, control::wrap_in_branch, None),
    (2, control::wrap_in_loop, Some(Feature::Loops)),
    (6, retype::change_width, None),
    (3, retype::change_length, Some(Feature::Vectors)),
];

/// How many mutations may find no place, before the rest are given up.
const MOST_MISSES: usize = 20;

pub(super) fn mutate(
    module: &mut Module,
    donor: &Module,
    vocabulary: Vocabulary,
    dice: &mut Dice<'_, '_>,
) {
    let weighted = Vec::from_iter(MUTATIONS.iter().map(|&(weight, mutation, feature)| {
        (feature.map_or(weight, |feature| vocabulary.allowed.weigh(feature, weight)), mutation)
    }));
    let (mut wanted, mut misses) = (dice.pick(&[1, 1, 1, 2, 2, 2, 3, 3, 4, 6]), 0);
    while wanted > 0 && misses < MOST_MISSES {
        let Some(index) = choose_function(module, dice) else { return };
        let (mutation, function) = (dice.weighted(&weighted), &module.functions[index]);
        let may_retype = Uses::of(module).is_free(function);
        let function = function.clone();
        let mut editor = Editor { dice, module, donor, vocabulary, function, may_retype };
        if mutation(&mut editor).is_some() {
            module.functions[index] = editor.function;
            vocabulary::declare_callees(module);
            wanted -= 1;
        } else {
            misses += 1;
        }
    }
}

/// The entry is the likeliest, since its callees have mutants of their own.
fn choose_function(module: &Module, dice: &mut Dice<'_, '_>) -> Option<usize> {
    let indices = (0..module.functions.len()).filter(|&index| {
        !module.functions[index].is_declaration() && !is_rigid(&module.functions[index])
    });
    if dice.chance(50) { dice.among(indices) } else { indices.min() }
}
