//! Which stage of the back end made right IR into wrong machine code.
//!
//! The machine form is interpreted after each stage in turn. If it is right after the last, the fault
//! is in what follows: the frame, the expansion into real instructions, or their bytes.

use std::io;

use phizz_ir::{Binary, Module, Op, Unary};
use phizz_oracles::Ending;
use phizz_oracles::interpreter::{Event, Interpreter, Point, first_divergence};
use phizz_passes::optimize::SPLIT_EDGES;
use phizz_passes::rules;
use phizz_sandbox::Image;
use phizz_x64::inspect::{self, Lifted, Origin};
use phizz_x64::{Objection, Stage};

use super::{describe, first_fault, guilty_rule};
use crate::case::{Config, Deconstruction};
use crate::check::machine::Loaded;
use crate::check::{Checker, Failure, Kind, Oracle, Sample, Watch, WrongValue, stage};

/// How many steps of lifted code one step of IR may take.
const EXPANSION: u64 = 25;

/// Machine code that misbehaves on one input.
struct Inquiry<'a> {
    module: &'a Module,
    sample: &'a Sample,
    config: &'a Config,
    watch: &'a Watch<'a>,
}

impl Checker {
    /// `module` is right on `sample`, and its machine code is not.
    pub(in crate::check) fn blame_back_end(
        &mut self,
        module: &Module,
        sample: &Sample,
        failure: Failure,
        config: &Config,
        watch: &Watch<'_>,
    ) -> io::Result<Failure> {
        // The back end starts by splitting edges, with the optimizer's own pass.
        let splitting = Config { passes: vec![SPLIT_EDGES], ..Config::default() };
        if config.deconstruction == Deconstruction::Late
            && let Ok(found) = first_fault(module, Some(sample), &splitting, watch)
        {
            return Ok(Failure { oracle: failure.oracle, ..found });
        }
        let inquiry = Inquiry { module, sample, config, watch };
        let mut forms = Stage::ALL
            .into_iter()
            .filter(|&stage| stage != Stage::Encode)
            .map(|stage| (stage, inquiry.lift(stage, None)));
        let Some((stage, lifted)) = forms.find(|(_, lifted)| inquiry.misbehaves(lifted)) else {
            return self.blame_encoding(
                &inquiry,
                Failure { stage: Stage::Encode.name().to_owned(), ..failure },
            );
        };
        let (wrong_value, op) = inquiry.wrong_value(&lifted).unzip();
        let failure = Failure { stage: stage.name().to_owned(), wrong_value, ..failure };
        Ok(match stage {
            Stage::Select => failure
                .at(guilty_rule(|limit| inquiry.misbehaves(&inquiry.lift(stage, Some(limit))))
                    .unwrap_or(family(op))),
            Stage::Allocate => match inspect::check_assignment(module, &config.backend) {
                Ok(()) => failure.at("spill code"),
                Err(objection) => explained(failure, objection),
            },
            Stage::Deconstruct => failure.at("after allocation"),
            Stage::Moves | Stage::Encode => failure.at("scratch in use"),
        })
    }

    fn blame_encoding(&mut self, inquiry: &Inquiry<'_>, failure: Failure) -> io::Result<Failure> {
        let Inquiry { module, sample, config, watch } = *inquiry;
        let image = Image::new(module);
        watch.timed(Stage::Encode.name());
        if let Err(objection) = inspect::check_encoding(module, &config.backend, &image.addresses) {
            return Ok(explained(failure, objection));
        }
        let mut trouble = Ok(());
        let rule = guilty_rule(|limit| {
            let executable = &phizz_x64::compile(
                module,
                &config.backend,
                &image.addresses,
                inquiry.metering(Stage::Encode, Some(limit)),
            )
            .executable;
            watch.untimed(stage::BACK_END);
            let behaviours = Loaded { module, image: &image, executable }.run_like(
                &mut self.runner,
                std::slice::from_ref(sample),
                true,
            );
            let behaviours = behaviours.map_err(|error| trouble = Err(error));
            behaviours.is_ok_and(|behaviours| {
                sample.failure(Oracle::MachineCode, "", &behaviours[0]).is_some()
            })
        });
        let fallback = if failure.kind == Kind::Corruption { "frame" } else { "expansion" };
        trouble.map(|()| failure.at(rule.unwrap_or(fallback)))
    }
}

fn explained(failure: Failure, Objection { site, message }: Objection) -> Failure {
    Failure { message: format!("{}; {message}", failure.message), ..failure }.at(site)
}

impl Inquiry<'_> {
    /// Tells the watchdog of each stage, and limits the rewrites of one.
    fn metering(&self, metered: Stage, limit: Option<u32>) -> impl Fn(Stage) {
        move |stage| {
            self.watch.timed(stage.name());
            rules::meter(limit.filter(|_| stage == metered));
        }
    }

    fn lift(&self, stage: Stage, limit: Option<u32>) -> Lifted {
        inspect::lift(self.module, &self.config.backend, stage, self.metering(stage, limit))
    }

    fn call<T>(
        &self,
        lifted: &Lifted,
        call: impl FnOnce(&Interpreter<'_>, phizz_ir::FuncId, &[u128], u64) -> T,
    ) -> T {
        self.watch.untimed(stage::INTERPRETER);
        let entry = self.sample.input.callee(self.module).and_then(|callee| lifted.entries[callee]);
        let fuel = self.sample.modest_fuel().saturating_mul(EXPANSION);
        call(
            &Interpreter::new(&lifted.module, 0),
            entry.expect("the module has been interpreted"),
            &self.sample.input.bits(),
            fuel,
        )
    }

    /// The sample does not depend on addresses, so lifted code that does is wrong too.
    fn misbehaves(&self, lifted: &Lifted) -> bool {
        let actual = self
            .call(lifted, |interpreter, entry, arguments, fuel| {
                interpreter.run(entry, arguments, fuel)
            })
            .behaviour;
        matches!(actual.ending, Ending::Undecided(_))
            || self.sample.failure(Oracle::Interpreter, "", &actual).is_some()
    }

    /// The first value to go wrong, and the operation that makes it or decides on it.
    fn wrong_value(&self, lifted: &Lifted) -> Option<(WrongValue, Op)> {
        let input = &self.sample.input;
        let expected = Interpreter::new(self.module, self.config.seed).trace(
            input.callee(self.module)?,
            &input.bits(),
            self.sample.modest_fuel(),
        );
        let actual = self.call(lifted, |interpreter, entry, arguments, fuel| {
            interpreter.trace(entry, arguments, fuel)
        });
        let like = |event: &Event| {
            let Point::Assigned(value) = event.point else { return None };
            Some(match *lifted.origins.get(&(event.function, value))? {
                Origin::Value(value) => Point::Assigned(value),
                Origin::Subject(inst) => Point::Read(inst, 0),
            })
        };
        let divergence = first_divergence(&expected, &actual, like)?;
        let function = &self.module.functions[divergence.expected.function];
        let inst = match divergence.expected.point {
            Point::Assigned(value) => function.definition(value),
            Point::Read(inst, _) => Some(inst),
        };
        Some((describe(self.module, &divergence), inst.map_or(Op::Call, |inst| function.op(inst))))
    }
}

/// Operations that are selected by much the same code. With no wrong value, the fault is in an effect.
fn family(op: Option<Op>) -> &'static str {
    match op {
        Some(Op::Binary(
            Binary::Shl | Binary::Lshr | Binary::Ashr | Binary::Rotl | Binary::Rotr,
        )) => "shifts",
        Some(Op::Binary(_) | Op::Unary(Unary::Neg | Unary::Not)) => "arithmetic",
        Some(Op::Divide(_) | Op::DivideUnchecked(_) | Op::Convert(_) | Op::Unary(_)) => {
            "extended operands"
        }
        Some(Op::Compare(_) | Op::Select | Op::Branch) => "conditions",
        Some(Op::Load | Op::PtrAdd) => "memory",
        Some(Op::Call | Op::CallIndirect) => "calls",
        _ => "effects",
    }
}
