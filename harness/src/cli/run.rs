//! `phizz run` runs one program, and compares the engines on it.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use clap::{Args, ValueEnum};
use phizz_case::{
    Allowance, CaseFile, Config, Failure, FailureKind, Input, Oracle, Reference, Watch, isolated,
    stage, with_ending,
};
use phizz_cranelift::{MAX_LOOPS, has_too_many_loops};
use phizz_formats::llvm;
use phizz_interpreter::{Behaviour, Ending, Interpreter, Limit, Observed};
use phizz_ir::runtime::{MAX_OUTPUT_BYTES, check_supported};
use phizz_ir::{Linkage, Module};
use phizz_subjects::built_in::{Compiler, Differential, Scope};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::flags::{CONSTRUCT, PlantFlag, pass_parser, passes};
use super::load::Source;
use super::{Status, print, print_json, say};

pub(super) const DEFAULT_FUEL: u64 = 200_000_000;

/// Machine code has no fuel, so it gets this much processor time for each unit.
const NANOSECONDS_PER_FUEL: u64 = 10;

#[derive(Args)]
pub(super) struct RunCommand {
    #[command(flatten)]
    source: Source,

    /// The function to call [default: that of the file's first `run:` line, `main`, or the only one]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,

    /// What runs the program
    #[arg(long, default_value = "all")]
    engine: Engine,

    /// The passes for native code [default: what the file states, or else all]
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', value_parser = pass_parser(&[CONSTRUCT]))]
    passes: Option<Vec<String>>,

    #[command(flatten)]
    plant: PlantFlag,
    /// Give up after this many instructions
    #[arg(long, value_name = "N", default_value_t = DEFAULT_FUEL)]
    fuel: u64,

    /// Print the output, results and trap as one JSON object
    #[arg(long)]
    json: bool,

    /// The function's arguments, in decimal or hex, with one for each lane of a vector; put `--` before `-inf` or `-1e-9` [default: those of the file's first `run:` line]
    #[arg(value_name = "ARGS", allow_negative_numbers = true)]
    arguments: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Engine {
    /// The reference interpreter
    Interp,
    /// Cranelift's JIT
    Cranelift,
    /// Our own pipeline and x86-64 back end
    Native,
    /// All three, compared
    All,
}

/// How one engine's run ended, in a form that can leave the worker.
#[derive(Default, Serialize, Deserialize)]
struct Shown {
    output: Vec<u8>,
    results: Vec<String>,
    trap: Option<String>,
    /// Why the run says nothing about the program.
    inconclusive: Option<String>,
    failures: Vec<Failure>,
}

impl Shown {
    fn of(behaviour: &Behaviour, input: &Input, stage: &str) -> Shown {
        let mut shown = Shown { output: behaviour.output.clone(), ..Shown::default() };
        let message = format!("{input} {}", behaviour.ending);
        match &behaviour.ending {
            Ending::Returned(results) => {
                shown.results = results.iter().map(Observed::to_string).collect()
            }
            Ending::Trapped(kind) => shown.trap = Some(kind.name().to_owned()),
            Ending::Exhausted(Limit::Fuel) => {
                shown.inconclusive = Some(message + "; --fuel raises the limit")
            }
            Ending::Exited(_)
            | Ending::Aborted
            | Ending::Unwound
            | Ending::Held(_)
            | Ending::Endless
            | Ending::Exhausted(_)
            | Ending::Undefined(_)
            | Ending::Undecided(_) => shown.inconclusive = Some(message),
            Ending::Crashed(_) => shown.failures.push(Failure::new(
                FailureKind::Crash,
                Oracle::MachineCode,
                stage,
                message,
            )),
            Ending::Corrupted(_) => shown.failures.push(Failure::new(
                FailureKind::Corruption,
                Oracle::MachineCode,
                stage,
                message,
            )),
        }
        shown
    }
}

impl RunCommand {
    pub(super) fn run(mut self) -> anyhow::Result<Status> {
        let mut file = self.source.load()?;
        // For C's `main`, the arguments are its command line.
        let words: Vec<&str> = self.arguments.iter().map(String::as_str).collect();
        let runs_main =
            self.function.as_deref().is_none_or(|name| name.trim_start_matches('@') == "main");
        if runs_main && llvm::set_command_line(&mut file.module, &words) {
            self.arguments.clear();
        }
        let input = self.input(&file)?;
        // Whatever is called from outside has to survive the passes.
        let callee = input.callee(&file.module).expect("the input was read for this module");
        file.module.functions[callee].linkage = Linkage::Exported;
        let mut config = file.config.clone().unwrap_or_default();
        if let Some(names) = &self.passes {
            config.passes = passes(names);
        }
        match (self.engine, check_supported(&file.module)) {
            (Engine::All, Err(why)) => {
                say(format_args!("note: left out cranelift and native code, since {why}"))
            }
            (Engine::Cranelift | Engine::Native, Err(why)) => {
                bail!("only --engine interp can run this program, since {why}")
            }
            (Engine::Cranelift | Engine::Native, _) if !phizz_execute::is_available() => {
                bail!("machine code runs only on x86-64 Linux; give --engine interp or all")
            }
            (Engine::All, _) => note_host(),
            _ => {}
        }
        if matches!(self.engine, Engine::Cranelift | Engine::All)
            && let Some(function) = file.module.functions.values().find(|f| has_too_many_loops(f))
        {
            say(format_args!(
                "note: Cranelift's optimizer is off, since @{} has more than {MAX_LOOPS} loops",
                function.name
            ));
        }
        let shown = isolated(&file.module, self.plant.plants(), |watch| {
            self.execute(&file.module, &input, &config, watch)
        })?;
        self.show(
            shown.unwrap_or_else(|failure| Shown { failures: vec![failure], ..Shown::default() }),
        )
    }

    fn input(&self, file: &CaseFile) -> anyhow::Result<Input> {
        let asked = self.function.as_deref().map(|name| name.strip_prefix('@').unwrap_or(name));
        let stated = file
            .runs
            .iter()
            .map(|(input, _)| input)
            .find(|input| asked.is_none_or(|name| name == &*input.function));
        if let Some(stated) = stated.filter(|_| self.arguments.is_empty()) {
            return Ok(stated.clone());
        }
        let name = asked
            .or_else(|| default_function(&file.module))
            .or(stated.map(|input| &*input.function));
        let name = name.with_context(|| match file.module.functions.len() {
            0 => "the file has no function to run",
            _ => "there is no `@main`; choose a function with --function",
        })?;
        let arguments: Vec<&str> = self.arguments.iter().map(String::as_str).collect();
        Input::parse(&file.module, name, &arguments).map_err(|message| anyhow!(message))
    }

    fn execute(
        &self,
        module: &Module,
        input: &Input,
        config: &Config,
        watch: &Watch<'_>,
    ) -> anyhow::Result<Shown> {
        let mut differential = Differential::default();
        let (compiler, module) = match self.engine {
            Engine::Interp | Engine::All => {
                return self.interpret(module, input, config, watch);
            }
            Engine::Cranelift => (Compiler::Cranelift, module),
            Engine::Native => {
                (Compiler::Native, &differential.optimize(module, &[], config, watch)?)
            }
        };
        let compiled = differential.compile(compiler, module, config, watch)?;
        watch.untimed(compiler.stage());
        let time = Duration::from_nanos(self.fuel.saturating_mul(NANOSECONDS_PER_FUEL));
        let behaviour = differential.engines.run_alone(
            module,
            &compiled,
            input,
            Allowance { time, output: MAX_OUTPUT_BYTES },
        )?;
        Ok(Shown::of(&behaviour, input, compiler.stage()))
    }

    fn interpret(
        &self,
        module: &Module,
        input: &Input,
        config: &Config,
        watch: &Watch<'_>,
    ) -> anyhow::Result<Shown> {
        watch.untimed(stage::INTERPRETER);
        let callee = input.callee(module).expect("the input was read for this module");
        let run =
            Interpreter::of_original(module, config.seed).run(callee, &input.bits(), self.fuel);
        let mut shown = Shown::of(&run.behaviour, input, stage::INTERPRETER);
        if self.engine == Engine::All && run.behaviour.is_defined() {
            shown.failures = Differential::default().check(
                Scope::Everything,
                &Reference::of(module, [(input.clone(), run)]),
                config,
                watch,
            )?;
        }
        Ok(shown)
    }

    fn show(&self, shown: Shown) -> anyhow::Result<Status> {
        let Shown { output, results, trap, inconclusive, failures } = shown;
        if self.json {
            let findings: Vec<_> = failures
                .iter()
                .map(|f| json!({"kind": f.kind, "pass": f.stage, "message": f.message}))
                .collect();
            let output = String::from_utf8_lossy(&output);
            print_json(
                &json!({"output": output, "results": results, "trap": trap, "inconclusive": inconclusive, "findings": findings}),
            )?;
        } else {
            let ending =
                trap.map(|kind| format!("trap {kind}")).unwrap_or_else(|| results.join(", "));
            print(with_ending(output, &ending))?;
        }
        failures.iter().for_each(say);
        inconclusive.iter().for_each(|why| say(format_args!("inconclusive: {why}")));
        Ok(match (&failures[..], inconclusive) {
            ([], None) => Status::Clean,
            ([], Some(_)) => Status::Inconclusive,
            _ => Status::Finding,
        })
    }
}

/// Says what is left out, on a host that cannot run x86-64 code.
pub(super) fn note_host() {
    if !phizz_execute::is_available() {
        say(
            "note: this host cannot run x86-64 code, so Cranelift is left out, and our back end's code is lifted and interpreted",
        );
    }
}

/// `main`, or else the only exported function, or else the only function.
fn default_function(module: &Module) -> Option<&str> {
    let only = |ids: Vec<_>| <[_; 1]>::try_from(ids).ok().map(|[id]| id);
    let id = (module.function_named("main"))
        .or_else(|| only(module.exported_functions().map(|(id, _)| id).collect()))
        .or_else(|| only(module.functions.keys().collect()))?;
    Some(&module.functions[id].name)
}

/// The call of [`default_function`], if it takes no arguments.
pub(super) fn default_input(module: &Module) -> Option<Input> {
    Input::parse(module, default_function(module)?, &[]).ok()
}
