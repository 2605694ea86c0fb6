//! The resolvers, and the prover that checks them.

use std::collections::VecDeque;

use arbitrary::Unstructured;
use phizz::moves::{Location, Move, Sequence, Source, Step, Verdict, Width, prove};
use phizz_case::MoveProblem;
use phizz_generators::{damage_sequence, parallel_move};
use phizz_passes::deconstruct::Strategy;
use phizz_smt::moves::MoveProver;

use crate::bytes;
use crate::simulate::{fails_a_test, fails_from};

const LOCATIONS: u32 = 6;

/// Each location is written from one of the six, or not at all.
const CHOICES: u32 = LOCATIONS + 1;

fn digit(number: u32, place: u32) -> u32 {
    number / CHOICES.pow(place) % CHOICES
}

fn all_moves(
    place: impl Fn(u32) -> Location,
    free: &[Location],
) -> impl Iterator<Item = MoveProblem> {
    (0..CHOICES.pow(LOCATIONS)).map(move |number| {
        let written = (0..LOCATIONS).filter(|&to| digit(number, to) < LOCATIONS);
        let want = written.map(|to| Move::new(place(to), place(digit(number, to)))).collect();
        MoveProblem(Sequence { want, scratch: free.to_vec(), steps: Vec::new() })
    })
}

fn prove_all(place: impl Fn(u32) -> Location, free: &[Location]) {
    let (mut prover, mut proved) = (MoveProver::default(), 0);
    for move_problem in all_moves(place, free) {
        for sequence in Strategy::ALL.map(|strategy| move_problem.resolve(strategy)) {
            assert_eq!(prover.prove(&sequence), Ok(Verdict::Proved), "\n{sequence}");
            proved += 1;
        }
    }
    assert_eq!(proved, 117_649 * Strategy::ALL.len());
}

#[test]
fn every_move_over_six_registers_is_proved_for_every_strategy() {
    prove_all(Location::Register, &[Location::Register(LOCATIONS)]);
}

#[test]
fn so_is_every_move_over_three_registers_and_three_slots_with_no_register_free() {
    prove_all(
        |index| {
            if index < 3 { Location::Register(index) } else { Location::Stack(8 * index as i32) }
        },
        &[],
    );
}

#[test]
fn so_is_every_move_over_two_registers_of_each_class_and_two_slots() {
    let place = |index: u32| match index / 2 {
        0 => Location::Register(index),
        1 => Location::Vector(index),
        _ => Location::Stack(8 * index as i32),
    };
    prove_all(place, &[Location::Vector(LOCATIONS)]);
}

/// The fewest `mov`s that reach each state of six locations and a temporary, by breadth-first search.
/// A state has a digit for each, which says whose old value it holds.
fn fewest_movs() -> Vec<u8> {
    let mut distances = vec![u8::MAX; CHOICES.pow(CHOICES) as usize];
    let start: u32 = (0..CHOICES).map(|place| place * CHOICES.pow(place)).sum();
    distances[start as usize] = 0;
    let mut queue = VecDeque::from([start]);
    while let Some(state) = queue.pop_front() {
        let held: Vec<u32> = (0..CHOICES).map(|place| digit(state, place)).collect();
        for (to, &old) in (0..).zip(&held) {
            for next in held.iter().map(|new| state - old * CHOICES.pow(to) + new * CHOICES.pow(to))
            {
                if distances[next as usize] == u8::MAX {
                    distances[next as usize] = distances[state as usize] + 1;
                    queue.push_back(next);
                }
            }
        }
    }
    distances
}

#[test]
fn one_temporary_takes_the_fewest_moves_possible() {
    let distances = fewest_movs();
    for (number, move_problem) in
        (0..).zip(all_moves(Location::Register, &[Location::Register(LOCATIONS)]))
    {
        let holds =
            |to: u32| Some(digit(number, to)).filter(|&from| from < LOCATIONS).unwrap_or(to);
        let goal: u32 = (0..LOCATIONS).map(|to| holds(to) * CHOICES.pow(to)).sum();
        let fewest = (0..CHOICES)
            .map(|temporary| distances[(goal + temporary * CHOICES.pow(LOCATIONS)) as usize])
            .min();
        let sequence = move_problem.resolve(Strategy::OneTemporary);
        assert!(sequence.steps.iter().all(|step| matches!(step, Step::Mov(_))));
        assert_eq!(Some(sequence.steps.len() as u8), fewest, "\n{sequence}");
    }
}

#[test]
fn a_copy_stands_in_for_the_temporary() {
    let want = (0..)
        .zip([2, 0, 1, 0])
        .map(|(to, from)| Move::new(Location::Register(to), Location::Register(from)));
    let move_problem = MoveProblem(Sequence { want: want.collect(), ..Sequence::default() });
    assert_eq!(
        move_problem.resolve(Strategy::OneTemporary).to_string(),
        "want r0=r2 r1=r0 r2=r1 r3=r0\nmov r3, r0\nmov r0, r2\nmov r2, r1\nmov r1, r3\n"
    );
}

fn generated(seed: u64) -> Sequence {
    let move_problem =
        MoveProblem(parallel_move(&mut Unstructured::new(&bytes(seed)), 1 + seed as usize % 12));
    move_problem.resolve(Strategy::ALL[seed as usize % Strategy::ALL.len()])
}

fn is_one_instruction(step: Step) -> bool {
    let operands = step.operands();
    match (step, operands.to, operands.from) {
        (_, Location::Stack(_), Source::Location(Location::Stack(_))) => false,
        _ if !operands.is_vector() => true,
        _ if operands.width < Width::W32 => false,
        (Step::Mov(_), _, Source::Constant(bits)) => bits == 0,
        (Step::Mov(_), ..)
        | (Step::Xor(_), Location::Vector(_), Source::Location(Location::Vector(_))) => true,
        _ => false,
    }
}

#[test]
fn generated_moves_are_proved_and_each_step_is_one_instruction() {
    for sequence in (0..5000).map(generated) {
        assert_eq!(prove(&sequence), Ok(Verdict::Proved), "\n{sequence}");
        assert!(!fails_a_test(&sequence));
        assert!(sequence.steps.iter().copied().all(is_one_instruction), "\n{sequence}");
    }
}

#[test]
fn damage_that_testing_shows_is_refuted_with_and_without_the_cache() {
    let (mut prover, mut refuted) = (MoveProver::default(), 0);
    for seed in 0..1000 {
        let mut sequence = generated(seed);
        assert_eq!(prover.prove(&sequence), Ok(Verdict::Proved));
        damage_sequence(&mut sequence, &mut Unstructured::new(&bytes(!seed)));
        let verdict = prove(&sequence).unwrap();
        assert_eq!(prover.prove(&sequence).unwrap() == Verdict::Proved, verdict == Verdict::Proved);
        match verdict {
            Verdict::Refuted(refutation) => {
                assert!(fails_from(&sequence, &refutation.start), "\n{sequence}");
                refuted += 1;
            }
            other => assert!(other == Verdict::Proved && !fails_a_test(&sequence), "\n{sequence}"),
        }
    }
    assert!(refuted > 500);
}
