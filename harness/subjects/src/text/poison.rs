//! Finds out whether a failure rests on poison, and where that poison arose.
//!
//! A machine shows poison as some number, and often the right one. Without this explanation, a reader who
//! runs such a finding would not believe it.

use phizz_case::{Failure, Sample};
use phizz_formats::llvm::printed_name;
use phizz_interpreter::Interpreter;
use phizz_ir::{Constant, Flags, FuncId, Function, Inst, Module, Value};

fn is_poison(function: &Function, value: Value) -> bool {
    function.as_constant(value) == Some(Constant::Poison)
}

pub(super) struct Origin {
    /// The instruction as the pass wrote it, if it has a name to find it by.
    pub(super) line: Option<String>,
    place: String,
    site: String,
}

impl Origin {
    pub(super) fn explain(&self, failure: Failure) -> Failure {
        let message =
            format!("{}; that rests on poison, which arose at {}", failure.message, self.place);
        Failure { message, ..failure }.at(&self.site)
    }
}

/// Finds the source of the poison that makes `module`, read from `text`, fail on `sample`. Sources are
/// disarmed one after another, and the origin is the one whose removal changes the difference.
pub(super) fn origin(module: &Module, sample: &Sample, text: &str) -> Option<Origin> {
    let is_source = |function: &Function, inst: Inst| {
        !function.flags(inst).promises().is_empty()
            || function.operands(inst).iter().any(|&operand| is_poison(function, operand))
    };
    let sources: Vec<(FuncId, Inst)> = (module.functions.iter())
        .flat_map(|(id, function)| {
            function
                .insts()
                .filter(move |&inst| is_source(function, inst))
                .map(move |inst| (id, inst))
        })
        .collect();
    let with_disarmed = |count: usize| {
        let mut module = module.clone();
        sources[..count].iter().for_each(|&(id, inst)| disarm(&mut module.functions[id], inst));
        let callee = sample.input.callee(&module)?;
        sample.behaviour.difference(&sample.rerun(
            &Interpreter::new(&module, 0),
            callee,
            sample.generous_fuel(),
        ))
    };
    let shown = with_disarmed(0);
    if with_disarmed(sources.len()) == shown {
        return None;
    }
    let counts: Vec<usize> = (1..=sources.len()).collect();
    let &(id, inst) =
        sources.get(counts.partition_point(|&count| with_disarmed(count) == shown))?;

    let function = &module.functions[id];
    let (op, name) = (
        function.operation(inst),
        function.results(inst).first().and_then(|&result| function.label(result)),
    );
    let line = name.and_then(|name| line_defining(text, &function.name, name));
    let block =
        function.block_of(inst).and_then(|block| function.block_label(block)).unwrap_or("0");
    Some(Origin {
        line: line.map(str::to_owned),
        place: line.map_or_else(
            || format!("a `{op}` in block {block} of @{}", function.name),
            |line| format!("`{line}`"),
        ),
        site: if op.flags.promises().is_empty() {
            "poison".to_owned()
        } else {
            format!("poison from {op}")
        },
    })
}

/// Stops `inst` from making poison. An attribute is read as a `select` of poison, which gets its other arm.
fn disarm(function: &mut Function, inst: Inst) {
    function.set_flags(inst, function.flags(inst) & Flags::LIBERTIES);
    let operands = function.operands(inst).to_vec();
    for (index, &operand) in operands
        .iter()
        .enumerate()
        .filter(|&(_, &operand)| is_poison(function, operand))
        .collect::<Vec<_>>()
    {
        // A `select` has its sides at 1 and 2.
        let other_side = operands.get(3 - index.min(3)).filter(|&&other| {
            function.op(inst) == phizz_ir::Op::Select && index > 0 && other != operand
        });
        let harmless = other_side.copied().unwrap_or_else(|| function.int(function.ty(operand), 0));
        function.set_operand(inst, index, harmless);
    }
}

fn line_defining<'a>(text: &'a str, function: &str, value: &str) -> Option<&'a str> {
    let (header, definition) = (format!("{}(", printed_name(function)), format!("%{value} = "));
    let body =
        text.lines().skip_while(|line| !(line.starts_with("define") && line.contains(&header)));
    body.take_while(|line| *line != "}").map(str::trim).find(|line| line.starts_with(&definition))
}
