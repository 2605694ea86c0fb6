//! Mutants of LLVM text, and the checks that are steered by what a pass tells or by a patch.

use arbitrary::Unstructured;
use phizz_case::Language;
use phizz_generators::{Feature, Features, Unit, Vocabulary};
use phizz_validate::edit::Side;

use crate::scratch::Scratch;

const SEEDS: &str = include_str!("../modules/seeds.ll");

/// Each generation has a mutant of each seed, bred from the one before.
fn mutants(vocabulary: Vocabulary, families: u64, generations: usize) -> Vec<Unit> {
    let seeds = Unit::all_in(phizz_llvm::parse(SEEDS).unwrap());
    let mut mutants = Vec::new();
    for family in 0..families {
        let (mut random, mut bytes) = (fastrand::Rng::with_seed(family), [0; 1024]);
        for mut unit in seeds.clone() {
            for _ in 0..generations {
                random.fill(&mut bytes);
                let donor = random.choice(&seeds).unwrap();
                unit.mutate(donor, vocabulary, &mut Unstructured::new(&bytes));
                mutants.push(unit.clone());
            }
        }
    }
    mutants
}

fn everything(release: u32) -> Vocabulary {
    Vocabulary { release, allowed: Features::all() }
}

#[test]
fn every_mutant_is_well_formed() {
    for mutant in mutants(everything(20), 60, 4) {
        let text = mutant.to_string();
        if let Err(error) = Side::read(&text, Language::Llvm) {
            panic!("{}\n{text}", error.with_line(&text));
        }
    }
}

#[test]
#[ignore = "needs LLVM 19 and 22"]
fn llvm_finds_every_mutant_valid() {
    for (release, opt) in [(19, "opt-19"), (20, "opt-22")] {
        let mutants = mutants(everything(release), 400, 5);
        let linked = Unit::link(&Vec::from_iter(&mutants)).0.to_string();
        Scratch::with(&[("all.ll", &linked)])
            .run(&format!("{opt} -disable-output all.ll"))
            .expect(0);
    }
}

#[test]
fn mutants_keep_what_they_do_not_change_and_gain_what_their_seeds_lack() {
    let texts = Vec::from_iter(mutants(everything(20), 150, 1).iter().map(Unit::to_string));
    let count = |word: &str| texts.iter().filter(|text| text.contains(word)).count();
    for kept in ["!tbaa", "\"frame-pointer\"", "section \".hot\"", "load atomic", "landingpad"] {
        assert!(count(kept) > 120, "{kept}");
    }
    let gained = [
        "samesign",
        "range(",
        "nofpclass",
        "noundef",
        "volatile",
        "@llvm.assume",
        "@observe",
        "<2 x i8>",
        " i4 ",
        "freeze",
        "llvm.umax",
        "llvm.cttz",
        "i1 false\n",
    ];
    for word in gained {
        assert!(!SEEDS.contains(word) && count(word) > 0, "{word}");
    }
}

#[test]
fn mutants_gain_nothing_that_was_left_out() {
    let unwanted = [Feature::Vectors, Feature::Promises, Feature::Calls];
    let allowed = unwanted.into_iter().fold(Features::all(), Features::without);
    for mutant in mutants(Vocabulary { release: 20, allowed }, 40, 3) {
        let text = mutant.to_string();
        assert!(
            ["samesign", "noundef", "@observe", "<2 x"].iter().all(|word| !text.contains(word))
        );
    }
}

const NEAR_MISS: &str =
    "define i8 @f(i8 noundef %x) noinline {\n  %y = lshr i8 %x, 3\n  ret i8 %y\n}\n";

#[test]
fn a_mistake_that_needs_an_attribute_and_a_mutation_is_found() {
    let scratch = Scratch::with(&[("seed.ll", NEAR_MISS)]);
    let pass = "sed '/noinline/,/^}/s/ashr/lshr/'";
    let line = format!(
        "phizz check --cmd \"{pass}\" --format llvm --from seed.ll --seed 1 --cases 512 --size 5 --max-findings 1 --json"
    );
    let finding = scratch.run(&line).expect(1).json()["findings"][0].take();
    let reduced = scratch.read(finding["path"].as_str().unwrap());
    assert!(reduced.contains("noinline") && reduced.contains("ashr"), "{reduced}");
}

/// The programs that a guided check of `command` keeps, and which have `word`.
fn kept_with(scratch: &Scratch, command: &str, word: &str) -> usize {
    let others = "structured,variables,ssa,sheets,kernels,miniatures,front-end";
    let line = format!(
        "rm -rf out; phizz check --cmd '{command}' --format llvm --from seed.ll --guided --seed 1 --cases 256 --without {others} --out out"
    );
    scratch.run(&line).expect(3);
    let kept =
        scratch.contents().into_iter().filter(|(path, _)| path.iter().any(|it| it == "corpus"));
    kept.filter(|(_, text)| String::from_utf8_lossy(text).contains(word)).count()
}

#[test]
fn a_program_is_kept_for_what_the_pass_says_of_it() {
    let talker = "awk '/ashr/ && !said++ { print \"remark: shifted\" > \"/dev/stderr\" } 1'";
    let scratch = Scratch::with(&[("seed.ll", NEAR_MISS), ("talker", talker)]);
    assert_eq!(kept_with(&scratch, "cat", "ashr"), 0);
    assert_eq!(kept_with(&scratch, "sh talker", "ashr"), 1);
}

#[test]
fn a_program_is_kept_for_the_counters_that_it_reaches() {
    let source = r#"fn main() {
        let text = std::io::read_to_string(std::io::stdin()).unwrap();
        if text.contains("ashr") { print!("; shifted\n") }
        print!("{text}");
    }"#;
    let scratch = Scratch::with(&[("seed.ll", NEAR_MISS), ("copy.rs", source)]);
    scratch.run("rustc -C instrument-coverage copy.rs").expect(0);
    assert_eq!(kept_with(&scratch, "./copy", "ashr"), 1);
}

fn check_of_patch(before: &str, after: &str) -> String {
    format!(
        "phizz check --before \"{before}\" --cmd \"{after}\" --format llvm --seed 1 --cases 256 --json"
    )
}

#[test]
fn only_what_a_patch_broke_is_reported() {
    let (scratch, old) = (Scratch::with(&[]), "sed 's/ = udiv/ = sdiv/'");
    let verdict = scratch
        .run(&check_of_patch(old, &format!("{old} | sed 's/ = xor/ = or/'")))
        .expect(1)
        .json();
    for finding in verdict["findings"].as_array().unwrap() {
        assert!(scratch.read(finding["path"].as_str().unwrap()).contains("xor"), "{finding}");
    }
    assert!(verdict["failed_before"].as_u64() > Some(0), "{verdict}");
}

#[test]
fn a_patch_that_no_case_reaches_is_inconclusive() {
    let (scratch, old) = (Scratch::with(&[]), "sed 's/ = udiv/ = sdiv/'");
    let verdict = scratch.run(&check_of_patch(old, &format!("{old} | cat"))).expect(3).json();
    assert!(verdict["reason"].as_str().unwrap().contains("differ on none"), "{verdict}");
}

#[test]
fn a_crash_before_a_patch_hides_nothing_in_another_function() {
    let functions = "define i8 @old(i8 %x) cold {\n  ret i8 %x\n}\ndefine i8 @new(i8 %x) {\n  %y = xor i8 %x, 3\n  ret i8 %y\n}\n";
    let line =
        check_of_patch("awk '/cold/ { exit 1 } 1'", "sed 's/ = xor/ = or/'").replace("256", "3");
    let verdict =
        Scratch::with(&[("own.ll", functions)]).run(&(line + " --from own.ll")).expect(1).json();
    let findings = verdict["findings"].as_array().unwrap();
    assert!(findings.iter().any(|finding| finding["function"] == "new"), "{verdict}");
}
