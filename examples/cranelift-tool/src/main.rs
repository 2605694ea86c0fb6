//! Reads Cranelift IR on standard input, and writes it optimized, or compiled to an ELF object.

use std::io::{self, Write};

use anyhow::{Context as _, anyhow, bail};
use clap::Parser;
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{ExternalName, Function, UserExternalName};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_module::{Linkage, Module, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};

/// What holds unless `--set` says otherwise.
const DEFAULTS: [&str; 2] = ["opt_level=speed", "enable_multi_ret_implicit_sret"];

#[derive(Parser)]
#[command(display_name = "Cranelift version", version = cranelift_codegen::VERSION)]
struct Arguments {
    job: Job,
    /// x86_64, aarch64 or riscv64
    #[arg(long, default_value = std::env::consts::ARCH)]
    target: String,
    /// Cranelift's settings, and those of the target, such as `opt_level=none,has_avx`
    #[arg(long, value_name = "NAME[=VALUE],...", value_delimiter = ',')]
    set: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Job {
    /// For `phizz check --cmd`
    Optimize,
    /// For `phizz check --backend`
    Compile,
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let isa = target(&arguments)?;
    let functions = cranelift_reader::parse_functions(&io::read_to_string(io::stdin())?)?;
    let output = match arguments.job {
        Job::Optimize => optimize(functions, &isa)?.into_bytes(),
        Job::Compile => compile(functions, isa)?,
    };
    Ok(io::stdout().write_all(&output)?)
}

fn target(Arguments { target, set, .. }: &Arguments) -> anyhow::Result<OwnedTargetIsa> {
    let mut isa = isa::lookup_by_name(&format!("{target}-unknown-linux-gnu"))?;
    let mut shared = settings::builder();
    // Without these, Cranelift cannot compile vectors for the target.
    let needed: &[&str] = match &**target {
        "x86_64" => &["nehalem"],
        "riscv64" => &["has_v"],
        _ => &[],
    };
    for setting in DEFAULTS.iter().chain(needed).copied().chain(set.iter().map(String::as_str)) {
        let apply = |flags: &mut dyn Configurable| match setting.split_once('=') {
            Some((name, value)) => flags.set(name, value),
            None => flags.enable(setting),
        };
        apply(&mut shared)
            .or_else(|_| apply(&mut isa))
            .with_context(|| format!("cannot set `{setting}`"))?;
    }
    Ok(isa.finish(settings::Flags::new(shared))?)
}

fn optimize(functions: Vec<Function>, isa: &OwnedTargetIsa) -> anyhow::Result<String> {
    let optimize = |function: Function| {
        let mut context = Context::for_function(function);
        context.optimize(&**isa, &mut ControlPlane::default())?;
        Ok(context.func.to_string())
    };
    functions.into_iter().map(optimize).collect()
}

fn compile(functions: Vec<Function>, isa: OwnedTargetIsa) -> anyhow::Result<Vec<u8>> {
    let mut module = ObjectModule::new(ObjectBuilder::new(isa, "module", default_libcall_names())?);
    for mut function in functions {
        let name = function.name.to_string();
        let id = module.declare_function(symbol(&name), Linkage::Export, &function.signature)?;
        declare_callees(&mut function, &mut module)?;
        let defined = module.define_function(id, &mut Context::for_function(function));
        defined.map_err(|error| anyhow!("{error} in {name}"))?;
    }
    Ok(module.finish().emit()?)
}

/// The text calls a function by its name, and a module by its number.
fn declare_callees(function: &mut Function, module: &mut ObjectModule) -> anyhow::Result<()> {
    for callee in Vec::from_iter(function.dfg.ext_funcs.keys()) {
        let data = &function.dfg.ext_funcs[callee];
        let ExternalName::TestCase(name) = &data.name else { bail!("a callee has no name") };
        let signature =
            function.dfg.signatures.get(data.signature).context("a callee has no signature")?;
        let id = module.declare_function(symbol(&name.to_string()), Linkage::Import, signature)?;
        let name = function.declare_imported_user_function(UserExternalName::new(0, id.as_u32()));
        function.dfg.ext_funcs[callee].name = ExternalName::user(name);
    }
    Ok(())
}

fn symbol(name: &str) -> &str {
    name.trim_start_matches('%')
}
