//! What the libFuzzer targets run, without libFuzzer.

use clap::ValueEnum;
use phizz::internals::{FuzzTarget, Fuzzer, InputResult, cross_tapes, mutate_tape};
use phizz_generators::tape;
use phizz_passes::optimize::PASSES;
use phizz_passes::plant::{Bug, Plants};

use crate::binary::{phizz, root};
use crate::folder::contents;

fn random_bytes(seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..random.usize(..1200)).map(|_| random.u8(..)).collect()
}

#[test]
fn any_bytes_are_a_defined_case_that_passes() {
    for (target, count) in [
        (FuzzTarget::Pipeline, 500),
        (FuzzTarget::Pass, 200),
        (FuzzTarget::Moves, 300),
        (FuzzTarget::PhiEdits, 20),
    ] {
        let mut fuzzer = Fuzzer::new(target, PASSES, Plants::default());
        for bytes in (0..count).map(random_bytes).chain([vec![], vec![0; 5000], vec![255; 5000]]) {
            let outcome = fuzzer.check(&bytes);
            assert!(matches!(outcome, InputResult::Passed), "{target} on {bytes:?}: {outcome:?}");
        }
    }
}

#[test]
fn a_changed_byte_is_a_small_change_to_the_program() {
    let operations =
        |bytes: &[u8]| tape::decode(bytes).ops().map(|op| op.name()).collect::<Vec<_>>();
    let mut distances: Vec<usize> = (0..500)
        .map(|seed| {
            let (mut bytes, mut random) =
                ([vec![0; 100], random_bytes(seed)].concat(), fastrand::Rng::with_seed(!seed));
            let (before, place) =
                (operations(&bytes), random.usize(tape::HEADER_BYTES..bytes.len()));
            bytes[place] = random.u8(..);
            let edits = similar::capture_diff_slices(
                similar::Algorithm::Myers,
                &before,
                &operations(&bytes),
            );
            edits
                .iter()
                .filter(|edit| edit.tag() != similar::DiffTag::Equal)
                .map(|edit| edit.old_range().len().max(edit.new_range().len()))
                .sum()
        })
        .collect();
    distances.sort_unstable();
    assert!(distances[475] <= 8 && distances[499] > 0, "{distances:?}");
}

#[test]
fn the_mutators_keep_within_their_room_and_lead_to_a_finding() {
    let mut fuzzer = Fuzzer::new(FuzzTarget::Pipeline, PASSES, Plants::from_iter([Bug::LostCopy]));
    let (mut buffer, mut size) = (vec![0; 700], 0);
    let has_failed = (0..5000).any(|seed| {
        size = if seed % 16 == 15 {
            cross_tapes(&buffer.clone()[..size], &random_bytes(seed.into()), &mut buffer, seed)
        } else {
            mutate_tape(&mut buffer, size, 700, seed)
        };
        matches!(fuzzer.check(&buffer[..size]), InputResult::Failed(_))
    });
    assert!(has_failed);

    let folder = tempfile::tempdir().unwrap();
    let artifact = folder.path().join("crash-1");
    std::fs::write(&artifact, &buffer[..size]).unwrap();
    let triage =
        format!("triage {0} {0} --json --out {1}", artifact.display(), folder.path().display());
    let finding = &phizz(&format!("{triage} --plant lost-copy")).expect(1).json()["findings"][0];
    assert!(
        finding["pass"] == "deconstruct"
            && finding["count"] == 2
            && finding["instructions"].as_u64() <= Some(12),
        "{finding}"
    );
    phizz(finding["reproduce"].as_str().unwrap().strip_prefix("phizz ").unwrap()).expect(1);
    phizz(&triage).expect(0).says("does not fail");
}

#[test]
fn every_target_has_a_shim_and_seeds_that_pass() {
    for &target in FuzzTarget::value_variants() {
        assert!(root().join(format!("fuzz/targets/{target}.rs")).exists());
        let seeds = contents(&root().join(format!("fuzz/corpus/{target}")))
            .into_keys()
            .map(|path| path.display().to_string());
        let seeds: Vec<String> = seeds.filter(|path| path.contains("/seed-")).collect();
        phizz(&format!("triage {}", seeds.join(" ")))
            .expect(0)
            .says(&format!("as an input of `{target}`"));
    }
}
