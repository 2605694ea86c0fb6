//! Compiles a program with Cranelift's JIT, as a second opinion on what the program does.
//!
//! Cranelift gets the program as written and builds SSA with its own front end, so it shares no
//! pass with our compiler. The JIT links into a plain buffer rather than into executable pages, so
//! that its code can run in the same sandbox as ours.

mod buffer;
mod loops;
mod lower;
mod numeric;
mod operations;

use std::borrow::Cow;
use std::fmt;

use buffer::CodeBuffer;
use cranelift_codegen::Context;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_entity::PrimaryMap;
use cranelift_frontend::FunctionBuilderContext;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::Module as _;
pub use loops::{MAX_LOOPS, has_too_many_loops};
use phizz_formats::clif::numeric::{Passing, fit_vectors};
use phizz_ir::runtime::{Addresses, Executable};
use phizz_ir::{Claims, FuncId, Module, Type};

/// The version of Cranelift that is built in.
pub const VERSION: &str = cranelift_codegen::VERSION;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptLevel {
    None,
    Speed,
    SpeedAndSize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocator {
    SinglePass,
    Backtracking,
}

/// How Cranelift compiles. The names are those of its own settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    pub opt_level: OptLevel,
    pub allocator: Allocator,
}

impl OptLevel {
    pub const ALL: [OptLevel; 3] = [OptLevel::None, OptLevel::Speed, OptLevel::SpeedAndSize];

    pub fn name(self) -> &'static str {
        ["none", "speed", "speed_and_size"][self as usize]
    }
}

impl Allocator {
    pub const ALL: [Allocator; 2] = [Allocator::SinglePass, Allocator::Backtracking];

    pub fn name(self) -> &'static str {
        ["single_pass", "backtracking"][self as usize]
    }
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { opt_level: OptLevel::Speed, allocator: Allocator::Backtracking }
    }
}

/// Cranelift rejected a function or a setting that it should accept.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

fn failed(error: impl fmt::Debug) -> Error {
    Error(format!("{error:?}"))
}

/// Compiles one module after another, reusing its allocations.
pub struct Compiler {
    targets: Vec<(Settings, OwnedTargetIsa)>,
    context: Context,
    builder_context: FunctionBuilderContext,
    buffer: CodeBuffer,
}

impl Default for Compiler {
    fn default() -> Compiler {
        Compiler {
            targets: Vec::new(),
            context: Context::new(),
            builder_context: FunctionBuilderContext::new(),
            buffer: CodeBuffer::new(),
        }
    }
}

impl Compiler {
    /// Compiles a [supported](phizz_ir::runtime::check_supported) module that is
    /// [lowered](phizz_interpreter::lowered), in either form. Its functions take and return vectors lane by lane.
    pub fn compile(
        &mut self,
        module: &Module,
        mut settings: Settings,
        addresses: &Addresses,
    ) -> Result<Executable, Error> {
        let mut module = Cow::Borrowed(module);
        if module.has_type(Type::is_vector) {
            for function in module.to_mut().functions.values_mut() {
                fit_vectors(function, Passing::ByLanes);
                // The steps of a reduction may be derived operations.
                function.expand(Claims::Dropped);
            }
        }
        if module.functions.values().any(has_too_many_loops) {
            settings.opt_level = OptLevel::None;
        }
        let mut builder =
            JITBuilder::with_isa(self.target(settings)?, cranelift_module::default_libcall_names());
        builder.memory_provider(Box::new(self.buffer.emptied()));
        let mut jit = JITModule::new(builder);

        let mut ids: PrimaryMap<FuncId, cranelift_module::FuncId> = PrimaryMap::new();
        for function in module.functions.values() {
            let signature = lower::signature(function.param_types(), function.result_types());
            ids.push(jit.declare_anonymous_function(&signature).map_err(failed)?);
        }
        for (id, function) in module.functions.iter() {
            jit.clear_context(&mut self.context);
            let linker = lower::Linker { jit: &mut jit, functions: &ids, addresses };
            lower::lower(function, linker, &mut self.context.func, &mut self.builder_context);
            jit.define_function(ids[id], &mut self.context).map_err(failed)?;
        }
        jit.finalize_definitions().map_err(failed)?;

        let mut executable = Executable { code: self.buffer.contents(), ..Executable::default() };
        for (id, &compiled) in ids.iter() {
            executable.entries[id] = self.buffer.offset_of(jit.get_finalized_function(compiled));
        }
        Ok(executable)
    }

    fn target(&mut self, wanted: Settings) -> Result<OwnedTargetIsa, Error> {
        if let Some((_, target)) = self.targets.iter().find(|(settings, _)| *settings == wanted) {
            return Ok(target.clone());
        }
        let mut flags = settings::builder();
        flags.set("opt_level", wanted.opt_level.name()).map_err(failed)?;
        flags.set("regalloc_algorithm", wanted.allocator.name()).map_err(failed)?;
        flags.set("unwind_info", "false").map_err(failed)?;
        // Cranelift's verifier costs 40% more, and would only check our lowering, which the tests do.
        flags.set("enable_verifier", &cfg!(debug_assertions).to_string()).map_err(failed)?;
        let target = cranelift_native::builder()
            .map_err(failed)?
            .finish(settings::Flags::new(flags))
            .map_err(failed)?;
        self.targets.push((wanted, target.clone()));
        Ok(target)
    }
}
