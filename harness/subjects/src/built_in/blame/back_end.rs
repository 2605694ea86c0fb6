//! Finds the stage of the back end that turned correct IR into wrong machine code.
//!
//! The machine form is interpreted after each stage in turn. If it is still right after the last of
//! those, the fault is in a later stage, whose rewrites are bisected by running the real code.

use std::io;

use phizz_case::{
    Config, Deconstruction, Failure, FailureKind, Oracle, Sample, Watch, WrongValue, stage,
};
use phizz_execute::{Image, Runner};
use phizz_interpreter::{Event, Interpreter, Point, first_divergence};
use phizz_ir::{Binary, Module, Op, Unary};
use phizz_passes::meter;
use phizz_passes::optimize::SPLIT_EDGES;
use phizz_x64::inspect::{self, Lifted, Origin};
use phizz_x64::{Objection, Stage};

use super::{ORDERS, describe, fault, first_fault, guilty_rewrite};
use crate::built_in::machine::Loaded;

/// How many steps of lifted code one step of IR may take.
const EXPANSION: u64 = 25;

/// Machine code that misbehaves on one input.
struct Suspect<'a> {
    module: &'a Module,
    sample: &'a Sample,
    config: &'a Config,
    watch: &'a Watch<'a>,
}

/// Blames a stage for the machine code of `module` misbehaving on `sample`. Returns `None` if that cannot
/// be done without running the code again.
pub(crate) fn explain(
    original: &Module,
    module: &Module,
    sample: &Sample,
    failure: &Failure,
    config: &Config,
    watch: &Watch<'_>,
) -> Option<Failure> {
    // An earlier stage may be guilty, because the interpreter leaves a `freeze` open where a machine
    // picks a value. The back end also starts by splitting edges, with the optimizer's own pass.
    let splitting = Config { passes: vec![SPLIT_EDGES], ..Config::default() };
    // The back end's schedule may be the first order that exposes a wrong fork of memory.
    let orders = if module.forks_memory() { ORDERS } else { 1 };
    let earlier = match fault(module, "", Some(sample), config, orders, watch) {
        Some(_) => first_fault(original, Some(sample), config, orders, watch).ok(),
        None if config.deconstruction == Deconstruction::Late => {
            first_fault(module, Some(sample), &splitting, 1, watch).ok()
        }
        None => None,
    };
    let (suspect, failure) = (Suspect { module, sample, config, watch }, failure.clone());
    match earlier {
        Some(Failure { stage, site, wrong_value, .. }) => {
            Some(Failure { stage, site, wrong_value, ..failure })
        }
        None => suspect.examine_stages(failure),
    }
}

/// Blames a stage for the lifted machine form of `module` misbehaving in the interpreter.
pub(crate) fn machine_form(
    module: &Module,
    sample: &Sample,
    failure: Failure,
    config: &Config,
    watch: &Watch<'_>,
) -> Failure {
    Suspect { module, sample, config, watch }.examine_stages(failure.clone()).unwrap_or(failure)
}

/// Blames a fault that [`explain`] could not, which must be in the layout or in the real instructions.
pub(crate) fn expansion(
    runner: &mut Runner,
    module: &Module,
    sample: &Sample,
    failure: Failure,
    config: &Config,
    watch: &Watch<'_>,
) -> io::Result<Failure> {
    let (suspect, image) = (Suspect { module, sample, config, watch }, Image::new(module));
    let mut trouble = Ok(());
    let mut is_wrong = |stage: Stage, limit: u32| {
        let compiled = phizz_x64::compile(
            module,
            &config.backend,
            &image.addresses,
            suspect.metering(stage, Some(limit)),
        );
        watch.untimed(stage::BACK_END);
        let program = Loaded { module, image: &image, executable: &compiled.executable };
        let behaviours = program
            .run_like(runner, std::slice::from_ref(sample), false)
            .map_err(|error| trouble = Err(error));
        behaviours.is_ok_and(|behaviours| {
            sample.failure(Oracle::MachineCode, "", &behaviours[0]).is_some()
        })
    };
    let mut suspects = Stage::ALL
        .into_iter()
        .filter(|&stage| stage >= Stage::Layout && config.backend.runs(stage));
    let guilty =
        suspects.find_map(|stage| Some((stage, guilty_rewrite(|limit| is_wrong(stage, limit))?)));
    let (stage, site) = guilty.unwrap_or((
        Stage::Encode,
        if failure.kind == FailureKind::Corruption { "frame" } else { "expansion" },
    ));
    trouble.map(|()| Failure { stage: stage.name().to_owned(), ..failure }.at(site))
}

fn explained(failure: Failure, Objection { site, message }: Objection) -> Failure {
    Failure { message: format!("{}; {message}", failure.message), ..failure }.at(site)
}

impl Suspect<'_> {
    fn examine_stages(&self, failure: Failure) -> Option<Failure> {
        let (module, options) = (self.module, &self.config.backend);
        let addresses = Image::new(module).addresses;
        // The interpreter cannot see a layout.
        for stage in
            Stage::ALL.into_iter().filter(|&stage| options.runs(stage) && stage != Stage::Layout)
        {
            let blamed = Failure { stage: stage.name().to_owned(), ..failure.clone() };
            self.watch.timed(stage.name());
            let objection = inspect::verify(module, options, &addresses, stage).err();
            if !stage.has_machine_form() {
                match objection {
                    Some(objection) => return Some(explained(blamed, objection)),
                    None => continue,
                }
            }
            let lifted = self.lift(stage, None);
            if objection.is_none() && !self.misbehaves(&lifted) {
                continue;
            }
            let (wrong_value, op) = self.wrong_value(&lifted).unzip();
            let blamed = Failure { wrong_value: wrong_value.map(Box::new), ..blamed };
            return Some(match (stage, objection) {
                (_, Some(objection)) => explained(blamed, objection),
                (Stage::Select, _) => blamed
                    .at(guilty_rewrite(|limit| self.misbehaves(&self.lift(stage, Some(limit))))
                        .unwrap_or(family(op))),
                (Stage::Schedule, _) => blamed.at("order"),
                (Stage::Allocate, _) => blamed.at("spill code"),
                (Stage::Deconstruct, _) => blamed.at("after allocation"),
                _ => blamed.at("scratch in use"),
            });
        }
        None
    }

    /// Returns a callback that reports each stage to the watchdog and limits the rewrites of `metered`.
    /// Under a limit, later stages make no rewrites.
    fn metering(&self, metered: Stage, limit: Option<u32>) -> impl Fn(Stage) {
        move |stage| {
            self.watch.timed(stage.name());
            meter::set_limit(
                limit
                    .filter(|_| stage >= metered)
                    .map(|limit| if stage == metered { limit } else { 0 }),
            );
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

    fn misbehaves(&self, lifted: &Lifted) -> bool {
        let actual = self
            .call(lifted, |interpreter, entry, arguments, fuel| {
                interpreter.run(entry, arguments, fuel)
            })
            .behaviour;
        self.sample.failure(Oracle::Interpreter, "", &actual.without_choices()).is_some()
    }

    /// Finds the first wrong value, and the operation that computes it or branches on it.
    fn wrong_value(&self, lifted: &Lifted) -> Option<(WrongValue, Op)> {
        let input = &self.sample.input;
        let expected = Interpreter::new(self.module, self.config.seed).trace(
            input.callee(self.module)?,
            &input.bits(),
            self.sample.modest_fuel(),
            &|_, point| !matches!(point, Point::Read(_, 1..)),
        );
        let is_noted = |function, point| matches!(point, Point::Assigned(value) if lifted.origins.contains_key(&(function, value)));
        let actual = self.call(lifted, |interpreter, entry, arguments, fuel| {
            interpreter.trace(entry, arguments, fuel, &is_noted)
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
        // A variable may have many definitions. The one that ran is the one that just read its operands.
        let inst = match (divergence.expected.point, divergence.earlier.last()) {
            (Point::Read(inst, _), _) => Some(inst),
            (
                Point::Assigned(value),
                Some(&Event { point: Point::Read(inst, _), function: id, .. }),
            ) if id == divergence.expected.function => {
                Some(inst).filter(|&inst| function.results(inst).contains(&value))
            }
            _ => None,
        };
        Some((describe(self.module, &divergence), inst.map_or(Op::Call, |inst| function.op(inst))))
    }
}

/// Names the group of operations that are selected by the same code as `op`. If no value was wrong, the
/// fault is in an effect.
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
        Some(Op::Float(_)) => "float arithmetic",
        Some(Op::FloatCompare(_)) => "float conditions",
        Some(Op::FloatConvert(_) | Op::Bitcast) => "float conversions",
        Some(Op::Load | Op::PtrAdd) => "memory",
        Some(Op::Call | Op::CallIndirect) => "calls",
        _ => "effects",
    }
}
