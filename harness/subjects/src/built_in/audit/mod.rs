//! Checks the compiler's inner workings directly, in a sample of cases.
//!
//! Running the compiled code shows a wrong analysis only if some pass relies on the wrong part, and some
//! input reaches the result. An audit needs neither.

mod alias;
mod back_end;
mod calls;
mod flow;

pub(super) use back_end::{back_end, lifted};
use phizz_case::{Failure, FailureKind, Oracle, Sample, Watch, stage};
use phizz_ir::Module;

/// How many inputs an audit runs. The first are those that reach the most.
pub(super) const INPUTS: usize = 3;

/// An analysis that has broken its definition, and how.
struct Contradiction {
    analysis: &'static str,
    message: String,
}

type Audited = Result<(), Contradiction>;

/// Holds each analysis of `module`, which is in graph form, to its definition or to what the interpreter sees.
pub fn audit_analyses(
    module: &Module,
    samples: &[Sample],
    watch: &Watch<'_>,
) -> Result<(), Failure> {
    let audited = module.functions.values().try_for_each(|function| {
        watch.timed(stage::ANALYSES);
        flow::audit(module, function)
    });
    let audited = audited.and_then(|()| calls::audit(module, samples, watch));
    audited.and_then(|()| alias::audit(module, samples, watch)).map_err(
        |Contradiction { analysis, message }| {
            Failure::new(FailureKind::InvalidIr, Oracle::Verifier, stage::ANALYSES, message)
                .at(analysis)
        },
    )
}
