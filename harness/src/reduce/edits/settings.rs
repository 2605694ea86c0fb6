//! Edits to everything but the program: inputs, passes, settings and drills.

use phizz_ir::moves::{Location, Move, Source, Width};
use phizz_x64::{Options, RegSet};

use super::{Context, Edit, edit, simpler};
use crate::case::Config;

/// Edits that remove by index go from last to first, so that they leave each other's indices alone.
fn backwards(count: usize, change: impl Fn(usize) -> Edit) -> Vec<Edit> {
    (0..count).rev().map(change).collect()
}

fn remove<T>(items: &mut Vec<T>, index: usize) -> Option<()> {
    (index < items.len()).then(|| drop(items.remove(index)))
}

fn edit_config(change: impl Fn(&mut Config) -> Option<()> + Send + Sync + 'static) -> Edit {
    edit(move |file| change(file.config.as_mut()?))
}

/// One input always stays, since it is what holds candidates to being defined.
pub(super) fn drop_runs(context: &Context<'_>) -> Vec<Edit> {
    let run = |index| {
        edit(move |file| {
            (file.runs.len() + file.drills.len() > 1).then(|| drop(file.runs.remove(index)))
        })
    };
    let drill = |index| {
        edit(move |file| {
            (file.runs.len() + file.drills.len() > 1).then(|| drop(file.drills.remove(index)))
        })
    };
    let mut edits = backwards(context.file.runs.len(), run);
    edits.extend(backwards(context.file.drills.len(), drill));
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

/// Each setting but the registers goes back to its default.
pub(super) fn reset(context: &Context<'_>) -> Vec<Edit> {
    let defaults = Config::default().to_string();
    let default = |setting: &String| {
        let key = &setting[..=setting.find('=')?];
        defaults.split_whitespace().find(|default| default.starts_with(key)).map(str::to_owned)
    };
    let settings = context
        .file
        .config
        .iter()
        .flat_map(Config::notable_settings)
        .skip(1)
        .filter(|setting| !setting.starts_with("registers="));
    settings
        .filter_map(|setting| default(&setting))
        .map(|default| edit_config(move |config| config.set(&default, &[]).ok()))
        .collect()
}

/// With fewer registers, a smaller program runs out of them.
pub(super) fn drop_registers(context: &Context<'_>) -> Vec<Edit> {
    let sets = context.file.config.iter().map(|config| config.backend.registers);
    let drop = |reg| {
        edit_config(move |config| {
            let registers = &mut config.backend.registers;
            (registers.count() > Options::MIN_REGISTERS).then(|| registers.remove(reg))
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
            edits.extend(simpler(ty, bits).map(set));
        }
    }
    edits
}

pub(super) fn drop_moves(context: &Context<'_>) -> Vec<Edit> {
    let drills = context.file.drills.iter().enumerate();
    let edits = drills.flat_map(|(drill, original)| {
        let wanted = backwards(original.0.want.len(), |index| {
            edit(move |file| remove(&mut file.drills[drill].0.want, index))
        });
        let scratch = backwards(original.0.scratch.len(), |index| {
            edit(move |file| remove(&mut file.drills[drill].0.scratch, index))
        });
        wanted.into_iter().chain(scratch)
    });
    edits.collect()
}

/// A move is widened, is cut out of its cycle, or has its slot become a register.
pub(super) fn simplify_moves(context: &Context<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (drill, original) in context.file.drills.iter().enumerate() {
        for &chosen in &original.0.want {
            let each = |change: fn(Move, Move) -> Option<Move>| {
                edit(move |file| {
                    let want = &mut file.drills[drill].0.want;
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
