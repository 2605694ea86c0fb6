//! Decodes the bytes from libFuzzer into a case.
//!
//! Each setting has its own bytes in the tape's header, so changing one setting leaves the others alone.

use arbitrary::Unstructured;
use phizz_case::{CaseFile, Config, Deconstruction, MoveProblem, Reference};
use phizz_generators::{InputSource, parallel_move, tape};
use phizz_passes::construct::Construction;
use phizz_passes::deconstruct::Strategy;
use phizz_passes::optimize::Pass;
use phizz_x64::{Bank, Options, RegSet, Scheduling, Selection};

use super::FuzzTarget;

const MOST_LOCATIONS: usize = 12;

/// Returns `None` for a target that reads text.
pub(super) fn decode(target: FuzzTarget, passes: &[Pass], bytes: &[u8]) -> Option<CaseFile> {
    let header: [u8; tape::HEADER_BYTES] =
        std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
    let whole = config(header, passes);
    let alone = Config {
        passes: Vec::new(),
        phi_edits: false,
        deconstruction: Deconstruction::Late,
        ..whole.clone()
    };
    let config = match target {
        FuzzTarget::Pipeline => whole,
        // The first of the header's pass bytes picks the single pass.
        FuzzTarget::Pass => Config {
            passes: Vec::from_iter(passes.iter().cycle().nth(header[8].into()).copied()),
            ..alone
        },
        FuzzTarget::PhiEdits => Config { phi_edits: true, prove: true, ..alone },
        FuzzTarget::Moves => {
            let wanted = parallel_move(
                &mut Unstructured::new(bytes.get(2..).unwrap_or_default()),
                1 + usize::from(header[0]) % MOST_LOCATIONS,
            );
            let config = Config {
                backend: Options { moves: whole.backend.moves, ..Options::default() },
                passes: Vec::new(),
                ..Config::default()
            };
            return Some(CaseFile {
                config: Some(config),
                move_problems: vec![MoveProblem(wanted)],
                ..CaseFile::default()
            });
        }
        _ => return None,
    };
    Some(CaseFile { module: tape::decode(bytes), config: Some(config), ..CaseFile::default() })
}

pub(super) fn reference(file: &CaseFile) -> Reference<'_> {
    Reference::explore_seeded(&file.module, &InputSource::new(&file.module), 0)
}

fn config(
    [flags, strategy, registers, first_register, a, b, c, back_end, passes @ ..]: [u8; tape::HEADER_BYTES],
    pool: &[Pass],
) -> Config {
    let flag = |bit: u8| flags >> bit & 1 == 1;
    let (all, fewest) = (Vec::from_iter(RegSet::GENERAL.iter()), Options::MIN_REGISTERS);
    let count = if registers % 2 == 0 {
        all.len() - usize::from(registers / 2) % (all.len() - fewest)
    } else {
        fewest + usize::from(registers / 2) % 3
    };
    let chosen =
        Vec::from_iter(all.iter().copied().cycle().skip(first_register.into()).take(count));
    let xmm = if registers % 2 == 0 {
        RegSet::XMM
    } else {
        RegSet::of(&Bank::Xmm.numbered()[usize::from(first_register) % 12..][..count])
    };
    // An even byte, including zero, stands for no pass.
    let passes = passes
        .iter()
        .filter(|&byte| byte % 2 == 1)
        .filter_map(|&byte| pool.iter().cycle().nth(usize::from(byte / 2)));
    Config {
        construction: Construction::ALL
            [usize::from(strategy) / Strategy::ALL.len() % Construction::ALL.len()],
        passes: passes.copied().collect(),
        seed: u32::from_le_bytes([a, b, c, 0]).into(),
        shuffle: flag(0),
        phi_edits: flag(1) && flag(2),
        deconstruction: if flag(3) { Deconstruction::Early } else { Deconstruction::Late },
        backend: Options {
            registers: RegSet::of(&chosen) | xmm,
            frame_pointer: flag(4),
            selection: Selection::ALL[usize::from(flag(5)) + usize::from(flag(5) && flag(6))],
            scheduling: Scheduling::ALL[usize::from(back_end) % Scheduling::ALL.len()],
            layout: back_end & 4 != 0,
            peephole: back_end & 8 != 0,
            reschedule: back_end & 16 != 0,
            moves: Strategy::ALL[usize::from(strategy) % Strategy::ALL.len()],
        },
        ..Config::default()
    }
}
