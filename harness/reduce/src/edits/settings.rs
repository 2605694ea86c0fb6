//! Simplifies everything but the program: inputs, passes, settings and move problems.

use phizz_case::Config;
use phizz_ir::moves::{Location, Move, Source, Width};
use phizz_x64::{Options, Reg, RegSet};

use super::{Context, Edit, edit, simpler};

/// Lists edits that remove by index. They go from last to first, so that each leaves the others'
/// indices valid.
fn backwards(count: usize, change: impl Fn(usize) -> Edit) -> Vec<Edit> {
    (0..count).rev().map(change).collect()
}

fn remove<T>(items: &mut Vec<T>, index: usize) -> Option<()> {
    (index < items.len()).then(|| drop(items.remove(index)))
}

fn edit_config(change: impl Fn(&mut Config) -> Option<()> + Send + Sync + 'static) -> Edit {
    edit(move |file| change(file.config.as_mut()?))
}

/// Removes inputs and move problems, but never the last one. Without an input, nothing would
/// require a candidate to be defined.
pub(super) fn drop_runs(context: &Context<'_>) -> Vec<Edit> {
    let run = |index| {
        edit(move |file| {
            (file.runs.len() + file.move_problems.len() > 1).then(|| drop(file.runs.remove(index)))
        })
    };
    let move_problem = |index| {
        edit(move |file| {
            (file.runs.len() + file.move_problems.len() > 1)
                .then(|| drop(file.move_problems.remove(index)))
        })
    };
    let mut edits = backwards(context.file.runs.len(), run);
    edits.extend(backwards(context.file.move_problems.len(), move_problem));
    edits
}

pub(super) fn drop_passes(context: &Context<'_>) -> Vec<Edit> {
    let count = context.file.config.as_ref().map_or(0, |config| config.passes.len());
    let mut edits = vec![edit_config(|config| std::mem::take(&mut config.phi_edits).then_some(()))];
    edits.extend(backwards(count, |index| {
        edit_config(move |config| remove(&mut config.passes, index))
    }));
    edits
}

/// Resets each setting to its default, except for the registers.
pub(super) fn reset(context: &Context<'_>) -> Vec<Edit> {
    let defaults = Config::default().to_string();
    let default = |options: &String| {
        let key = &options[..=options.find('=')?];
        defaults.split_whitespace().find(|default| default.starts_with(key)).map(str::to_owned)
    };
    let settings = context
        .file
        .config
        .iter()
        .flat_map(Config::notable_settings)
        .skip(1)
        .filter(|options| !options.starts_with("registers="));
    settings
        .filter_map(|options| default(&options))
        .map(|default| edit_config(move |config| config.set(&default, &[]).ok()))
        .collect()
}

/// Removes a register, so that a smaller program is enough to run out of them.
pub(super) fn drop_registers(context: &Context<'_>) -> Vec<Edit> {
    let mut functions = context.file.module.functions.values();
    let has_floats =
        functions.any(|function| function.find_type(|ty| ty.lane().is_float()).is_some());
    let in_use = if has_floats { RegSet::ALL } else { RegSet::GENERAL };
    let sets = context.file.config.iter().map(|config| config.backend.registers & in_use);
    let drop = |reg: Reg| {
        edit_config(move |config| {
            let registers = &mut config.backend.registers;
            (registers.within(reg.bank()).count() > Options::MIN_REGISTERS)
                .then(|| registers.remove(reg))
        })
    };
    sets.flat_map(RegSet::iter).map(drop).collect()
}

pub(super) fn shrink_arguments(context: &Context<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (run, (input, _)) in context.file.runs.iter().enumerate() {
        for (index, &(ty, bits)) in input.arguments.iter().enumerate() {
            let set = move |bits| {
                edit(move |file| {
                    file.runs[run].0.arguments[index].1 = bits;
                    Some(())
                })
            };
            edits.extend(simpler(ty, bits).into_iter().map(set));
        }
    }
    edits
}

pub(super) fn drop_moves(context: &Context<'_>) -> Vec<Edit> {
    let move_problems = context.file.move_problems.iter().enumerate();
    let edits = move_problems.flat_map(|(move_problem, original)| {
        let wanted = backwards(original.0.want.len(), |index| {
            edit(move |file| remove(&mut file.move_problems[move_problem].0.want, index))
        });
        let scratch = backwards(original.0.scratch.len(), |index| {
            edit(move |file| remove(&mut file.move_problems[move_problem].0.scratch, index))
        });
        wanted.into_iter().chain(scratch)
    });
    edits.collect()
}

/// Widens a move to 64 bits, cuts it out of its cycle, or turns its destination into a register.
pub(super) fn simplify_moves(context: &Context<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (move_problem, original) in context.file.move_problems.iter().enumerate() {
        for &chosen in &original.0.want {
            let each = |change: fn(Move, Move) -> Option<Move>| {
                edit(move |file| {
                    let want = &mut file.move_problems[move_problem].0.want;
                    *want = want.iter().filter_map(|&wanted| change(chosen, wanted)).collect();
                    Some(())
                })
            };
            edits.push(each(|chosen, wanted| {
                Some(if wanted == chosen { Move { width: Width::W64, ..wanted } } else { wanted })
            }));
            edits.push(each(|chosen, wanted| {
                let from = if wanted.from == chosen.to.into()
                    && matches!(chosen.from, Source::Location(_))
                {
                    chosen.from
                } else {
                    wanted.from
                };
                (wanted != chosen).then_some(Move { from, ..wanted })
            }));
            edits.push(each(|chosen, wanted| {
                let rename = |location: Location| {
                    if location == chosen.to { Location::Register(u32::MAX) } else { location }
                };
                let from = if let Source::Location(from) = wanted.from {
                    rename(from).into()
                } else {
                    wanted.from
                };
                Some(Move { to: rename(wanted.to), from, ..wanted })
            }));
        }
    }
    edits
}
