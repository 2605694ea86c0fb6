//! Runs Cranelift's own optimizer as a pass from text to text.

use std::sync::LazyLock;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};

/// Only workers use this, so no fork can happen while it is being made.
static TARGET: LazyLock<OwnedTargetIsa> = LazyLock::new(|| {
    let mut flags = settings::builder();
    flags.set("opt_level", "speed").expect("Cranelift has this setting");
    // What comes out is verified as it is read.
    flags.set("enable_verifier", "false").expect("Cranelift has this setting");
    let host = cranelift_native::builder().expect("Cranelift supports this host");
    host.finish(settings::Flags::new(flags)).expect("the settings suit the host")
});

pub(super) fn optimize(text: &str) -> Result<String, String> {
    let optimize = |function| {
        let mut context = Context::for_function(function);
        context
            .optimize(&**TARGET, &mut ControlPlane::default())
            .map_err(|error| error.to_string())?;
        Ok(context.func.to_string())
    };
    phizz_formats::clif::parse(text)
        .map_err(|error| error.with_line(text))?
        .into_iter()
        .map(optimize)
        .collect()
}
