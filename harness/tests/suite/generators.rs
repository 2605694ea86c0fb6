//! What the generators promise, for any bytes at all.

use std::sync::Arc;

use arbitrary::Unstructured;
use phizz_campaign::Plan;
use phizz_case::{Language, Reference, SsaStyle};
use phizz_generators::{Feature, Features, Options, generate};
use phizz_interpreter::Ending;
use phizz_ir::{Function, Module, Op, Target, text, verify};
use phizz_subjects::{BackEnd, BuiltIn, TextPass};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// Random bytes, and the long runs of one byte that a fuzzer soon tries.
fn bytes() -> impl Strategy<Value = Vec<u8>> {
    let runs = prop::collection::vec((any::<u8>(), 1..400_usize), 0..40);
    let runs = runs
        .prop_map(|runs| runs.into_iter().flat_map(|(byte, length)| vec![byte; length]).collect());
    prop_oneof![prop::collection::vec(any::<u8>(), 0..6000), runs]
}

fn numbering(function: &Function) -> String {
    let blocks = function.cfg().blocks().iter().map(|&block| function.cfg().in_edges(block));
    let insts =
        function.insts().map(|inst| (inst, function.operands(inst), function.results(inst)));
    format!("{:?} {:?}", blocks.collect::<Vec<_>>(), insts.collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn programs_are_well_formed_defined_and_terminating(bytes in bytes()) {
        let module = generate(&mut Unstructured::new(&bytes), &Options::default()).module;
        verify(&module).unwrap();
        let reference = Reference::explore(&module, &mut Unstructured::new(&bytes));
        prop_assert!(reference.discarded == 0 && !reference.samples.is_empty(), "{module}");
    }

    #[test]
    fn so_are_those_for_each_outside_format(bytes in bytes(), format in 0..3_usize) {
        let pass = TextPass::command("cat", [Language::Llvm, Language::Bril, Language::Clif][format], SsaStyle::Ssa);
        let mut options = Plan::of(0, pass).generator;
        options.allowed = options.allowed.without(Feature::FrontEnd);
        let module = generate(&mut Unstructured::new(&bytes), &options).module;
        verify(&module).unwrap();
        let reference = Reference::explore(&module, &mut Unstructured::new(&bytes));
        prop_assert!(reference.discarded == 0 && !reference.samples.is_empty(), "{module}");
        prop_assert!(reference.samples.iter().all(|sample| !sample.behaviour.ending.to_string().contains("unknown")), "{module}");
    }

    #[test]
    fn so_are_those_for_a_back_end(bytes in bytes(), format in 0..2_usize) {
        let back_end = BackEnd::new("cat", [Language::Llvm, Language::Clif][format], SsaStyle::Ssa, Target::Riscv64).unwrap();
        let module = generate(&mut Unstructured::new(&bytes), &Plan::of(0, back_end).generator).module;
        verify(&module).unwrap();
        let reference = Reference::explore(&module, &mut Unstructured::new(&bytes));
        prop_assert!(reference.discarded == 0 && !reference.samples.is_empty(), "{module}");
    }

    #[test]
    fn text_gives_back_the_very_same_program(bytes in bytes()) {
        let program = generate(&mut Unstructured::new(&bytes), &Options::default());
        let reread = text::parse(&program.module.to_string()).unwrap();
        prop_assert_eq!(reread.to_string(), program.module.to_string());
        prop_assert!(reread.functions.values().map(numbering).eq(program.module.functions.values().map(numbering)));
        if let Some(source) = program.source {
            let reread = phizz_tiger::lower(&phizz_tiger::parse(&source.to_string()).unwrap()).unwrap();
            prop_assert_eq!(reread.to_string(), program.module.to_string());
        }
    }
}

fn has_op(module: &Module, wanted: fn(Op) -> bool) -> bool {
    module.functions.values().any(|function| function.insts().any(|inst| wanted(function.op(inst))))
}

fn plan_without(feature: Feature) -> Plan {
    Plan::with_only(3, Arc::new(BuiltIn::default()), Features::all().without(feature))
}

#[test]
fn what_is_left_out_never_appears() {
    type Shows = fn(&Reference<'_>) -> bool;
    let signs: [(Feature, Shows); 7] = [
        (Feature::Memory, |r| {
            has_op(r.module, |op| matches!(op, Op::Load | Op::Store | Op::Alloc | Op::PtrAdd))
        }),
        (Feature::Calls, |r| has_op(r.module, |op| matches!(op, Op::Call | Op::CallIndirect))),
        (Feature::Division, |r| {
            has_op(r.module, |op| matches!(op, Op::Divide(_) | Op::DivideUnchecked(_)))
        }),
        (Feature::Output, |r| has_op(r.module, |op| matches!(op, Op::Output(_)))),
        (Feature::Switches, |r| has_op(r.module, |op| op == Op::Switch)),
        (Feature::Loops, |r| r.iterates),
        (Feature::Traps, |r| {
            r.samples.iter().any(|sample| matches!(sample.behaviour.ending, Ending::Trapped(_)))
        }),
    ];
    for (feature, shows) in signs {
        let appears_in =
            |plan: Plan| (0..150).any(|program| shows(&plan.draft(program).reference()));
        assert!(
            appears_in(Plan::new(3)) && !appears_in(plan_without(feature)),
            "{}",
            feature.name()
        );
    }
}

#[test]
fn every_operation_of_ordered_form_is_generated() {
    let mut missing: Vec<Op> = Op::ALL
        .iter()
        .copied()
        .filter(|op| op.is_basic() && !matches!(op, Op::Sync | Op::Unreachable))
        // No machine has `frem`, so it is only in the snippets for LLVM.
        .filter(|&op| op != Op::Float(phizz_ir::FloatOp::Rem))
        .collect();
    for program in 0..6000 {
        for function in Plan::new(1).draft(program).program.module.functions.values() {
            function.insts().for_each(|inst| missing.retain(|&op| op != function.op(inst)));
        }
    }
    assert_eq!(missing, []);
}
