//! Holds the prover to edits of LLVM IR whose answers are known, with no testing to refute them first.
//!
//! Each file in `llvm_edits/` starts with declarations that its cases share. A case starts with `;; right:` or
//! `;; wrong:` and a reason. `<<a|b>>` stands for `a` in the original and `b` in the edit. A wrong edit
//! that is marked `;; refuted:` must be shown to be wrong by the solver's own model, and a right one that is
//! marked `;; undecided:` need not be proved.

use phizz_formats::{Reading, llvm};
use phizz_ir::Module;
use phizz_smt::Budget;
use phizz_smt::edit::{EditVerdict, Options, Step, prove, prove_in_steps};

const OPTIONS: Options = Options { budget: Budget(2_000_000), bound: 500, keep_queries: false };

fn sides(text: &str) -> [Module; 2] {
    [0, 1].map(|side| {
        let choose = |piece: &str| match piece.split_once(">>") {
            Some((both, rest)) => both.split('|').nth(side).unwrap().to_owned() + rest,
            None => piece.to_owned(),
        };
        let text: String = text.split("<<").map(choose).collect();
        llvm::read(&text, Reading::Exact).unwrap_or_else(|why| panic!("{why}\n{text}")).module
    })
}

/// Describes what is amiss with the prover's answer, if anything is.
fn fault(label: &str, [before, after]: &[Module; 2]) -> Option<String> {
    let attempt = prove(before, after, &OPTIONS).unwrap();
    let is_proved = matches!(attempt.verdict, EditVerdict::Proved(_));
    let is_refuted = matches!(attempt.verdict, EditVerdict::Refuted(_));
    // If even the original were not proved against itself, a wrong edit would test nothing.
    let is_modelled =
        || matches!(prove(before, before, &OPTIONS).unwrap().verdict, EditVerdict::Proved(_));
    let is_fine = match label.split_once(':').unwrap().0 {
        "right" => is_proved,
        "wrong" => !is_proved && is_modelled(),
        "refuted" => is_refuted,
        "undecided" => !is_refuted,
        other => panic!("`{other}` is no answer"),
    };
    let why = attempt.unmodelled.or(attempt.obstacle).unwrap_or_default();
    (!is_fine).then(|| format!("{label}\n  proved: {is_proved}, refuted: {is_refuted}; {why}"))
}

fn check(file: &str) {
    let (shared, cases) = file.split_once("\n;; ").unwrap();
    let faults = Vec::from_iter(cases.split("\n;; ").filter_map(|case| {
        let (label, text) = case.split_once('\n').unwrap();
        fault(label, &sides(&format!("{shared}\n{text}")))
    }));
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn attributes() {
    check(include_str!("llvm_edits/attributes.ll"));
}

#[test]
fn calls() {
    check(include_str!("llvm_edits/calls.ll"));
}

#[test]
fn choices() {
    check(include_str!("llvm_edits/choices.ll"));
}

#[test]
fn constants() {
    check(include_str!("llvm_edits/constants.ll"));
}

#[test]
fn floats() {
    check(include_str!("llvm_edits/floats.ll"));
}

#[test]
fn heap() {
    check(include_str!("llvm_edits/heap.ll"));
}

#[test]
fn idioms() {
    check(include_str!("llvm_edits/idioms.ll"));
}

#[test]
fn inferred() {
    check(include_str!("llvm_edits/inferred.ll"));
}

#[test]
fn inlining() {
    check(include_str!("llvm_edits/inlining.ll"));
}

#[test]
fn loops() {
    check(include_str!("llvm_edits/loops.ll"));
}

#[test]
fn memory() {
    check(include_str!("llvm_edits/memory.ll"));
}

#[test]
fn paces() {
    check(include_str!("llvm_edits/paces.ll"));
}

#[test]
fn progress() {
    check(include_str!("llvm_edits/progress.ll"));
}

#[test]
fn queries() {
    check(include_str!("llvm_edits/queries.ll"));
}

#[test]
fn recursion() {
    check(include_str!("llvm_edits/recursion.ll"));
}

#[test]
fn slots() {
    check(include_str!("llvm_edits/slots.ll"));
}

#[test]
fn stores() {
    check(include_str!("llvm_edits/stores.ll"));
}

#[test]
fn type_tags() {
    check(include_str!("llvm_edits/type_tags.ll"));
}

#[test]
fn nobuiltin_takes_away_what_the_c_library_promises() {
    let verdict = |attribute: &str| {
        let [before, after] = sides(&format!(
            "declare i32 @atoi(ptr)
            define void @f(ptr noundef %p) {{\n <<%n = call i32 @atoi(ptr %p) {attribute}|>>\n ret void\n}}"
        ));
        prove(&before, &after, &OPTIONS).unwrap().verdict
    };
    assert!(matches!(verdict(""), EditVerdict::Proved(_)));
    assert!(!matches!(verdict("nobuiltin"), EditVerdict::Proved(_)));
}

#[test]
fn a_chain_proves_only_what_its_two_ends_allow() {
    let version = |instruction: &str| {
        let text = format!("define i8 @f(i8 noundef %x) {{\n %r = {instruction}\n ret i8 %r\n}}");
        llvm::read(&text, Reading::Exact).unwrap().module
    };
    let obstacle = |between: &[&str], last: &str| {
        let steps = between.iter().map(|&it| Step { name: it.to_owned(), module: version(it) });
        let attempt = prove_in_steps([&version("mul i8 %x, 2"), &version(last)], steps, &OPTIONS);
        assert_eq!(matches!(attempt.verdict, EditVerdict::Proved(_)), attempt.obstacle.is_none());
        attempt.obstacle
    };
    let (shift, sum, wrong) = ("shl i8 %x, 1", "add i8 %x, %x", "shl nsw i8 %x, 1");
    assert_eq!(obstacle(&[shift], sum), None);
    assert_eq!(obstacle(&[wrong, shift], sum), None, "a wrong guess is skipped");
    assert!(obstacle(&[shift, wrong], wrong).unwrap().starts_with(&format!("at {wrong}:")));
    assert!(obstacle(&[shift, sum], wrong).unwrap().starts_with("at the last step:"));
}

#[test]
fn no_attribute_is_taken_on_trust() {
    let text = "declare FUNCTION_RESULT ptr @g(ptr FUNCTION_PARAM) FUNCTION_WHOLE
        define OWN_RESULT ptr @f(ptr OWN_PARAM %p) OWN_WHOLE {
          %r = call CALL_RESULT ptr @g(ptr CALL_PARAM %p) CALL_WHOLE
          ret ptr %r
        }";
    let of_values = "noundef;nonnull;align 2;dereferenceable(1);dereferenceable_or_null(1);noalias";
    let of_params = "readonly;writeonly;readnone;captures(none);captures(address);nofree;returned;\
        captures(address, read_provenance);dead_on_return;dead_on_unwind;initializes((0, 1));\
        writable;byval(i8)";
    let of_calls = "nounwind;willreturn;mustprogress;noreturn;nofree;nosync;norecurse;speculatable;\
        memory(none);memory(read);memory(write);memory(argmem: readwrite);\
        memory(inaccessiblemem: readwrite);memory(readwrite, argmem: none)";
    let lists =
        [("RESULT", of_values), ("PARAM", of_values), ("PARAM", of_params), ("WHOLE", of_calls)];
    let places =
        Vec::from_iter(["FUNCTION", "OWN", "CALL"].into_iter().flat_map(|owner| {
            lists.map(|(part, attributes)| (format!("{owner}_{part}"), attributes))
        }));
    for (place, attributes) in &places {
        for attribute in attributes.split(';') {
            let text = text.replace(place, &format!("<<|{attribute}>>"));
            let text = places.iter().fold(text, |text, (other, _)| text.replace(other, ""));
            assert_eq!(fault("wrong:", &sides(&text)), None, "{text}");
        }
    }
}
