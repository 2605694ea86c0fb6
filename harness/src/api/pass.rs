//! A pass that is written in Rust, on phizz's own IR.

use phizz_ir::Claims;
use phizz_passes::analysis::Analyses;
use phizz_passes::optimize;
use phizz_support::wording::short_type_name;

use super::{Check, ir, own_name};

/// A transform of one function, which must not change what the program does.
///
/// It runs in a forked process, so it may panic or never return, and whatever it changes outside the
/// function is lost. Any `Fn(&mut Function)` is a pass.
pub trait Pass: Send + Sync + 'static {
    fn run(&self, function: &mut ir::Function<'_>);

    /// What findings call it. By default it is the name of the type.
    fn name(&self) -> &str {
        short_type_name::<Self>()
    }
}

impl<F: Fn(&mut ir::Function<'_>) + Send + Sync + 'static> Pass for F {
    fn run(&self, function: &mut ir::Function<'_>) {
        self(function);
    }
}

/// Panics with the report unless the default [`Check`] of `pass` is [clean](crate::Verdict::Clean).
///
/// ```
/// use phizz::ir::{Binary, Function, Op};
///
/// /// `x + 0` is `x`.
/// fn drop_zero(function: &mut Function) {
///     for inst in function.insts() {
///         if let (Op::Binary(Binary::Add), &[x, zero]) = (function.op(inst), function.operands(inst))
///             && function.as_int(zero) == Some(0)
///         {
///             function.replace(inst, x);
///         }
///     }
/// }
///
/// phizz::assert_pass(drop_zero);
/// ```
#[track_caller]
pub fn assert_pass(pass: impl Pass) {
    Check::new(pass).assert_clean();
}

/// Makes `pass` one that phizz's pipeline can run.
pub(super) fn register(pass: impl Pass) -> optimize::Pass {
    // Every case names its passes, for as long as the process lasts.
    let name = own_name(pass.name()).leak();
    let run =
        Box::leak(Box::new(move |function: &mut phizz_ir::Function, analyses: &mut Analyses| {
            pass.run(&mut ir::Function::new(function, analyses));
            // It may have added vectors and operations that the passes after it do not take.
            function.split_vectors();
            function.expand(Claims::Dropped);
        }));
    optimize::Pass {
        name,
        summary: "",
        rewrite_kinds: Vec::new,
        run: optimize::Run::EachFunction(run),
    }
}
