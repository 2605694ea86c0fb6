//! `phizz list` prints the names that flags take.

use clap::{Args, ValueEnum};
use phizz_generators::Feature;
use phizz_ir::{Flags, Op};
use phizz_passes::analysis::print::PRINTERS;
use phizz_passes::optimize::PASSES;
use phizz_passes::plant::Bug;

use super::{Status, print};

#[derive(Args)]
pub(super) struct List {
    what: Topic,
}

#[derive(Clone, Copy, ValueEnum)]
enum Topic {
    /// What `--passes` takes
    Passes,
    /// What `--plant` takes
    Bugs,
    /// What `--without` takes
    Features,
    /// The instructions of the IR, and their flags
    Operations,
    /// What `opt --print` takes
    Analyses,
}

/// Each flag, as it is written after the name of an operation.
const FLAGS: [(&str, &str); Flags::all().bits().count_ones() as usize] = [
    (".bounded", "Poison if a shift's count is the width or more, or if a float does not fit."),
    (".nuw", "Poison if the unsigned result wraps."),
    (".nsw", "Poison if the signed result wraps."),
    (".exact", "Poison if there is a remainder, or a set bit is shifted out."),
    (".disjoint", "Poison if a bit is set in both operands."),
    (".nneg", "Poison if the operand is negative."),
    (".nonzero", "Poison if the operand is zero."),
    (".inbounds", "Poison if the address leaves its object."),
    (".nnan", "Poison if an operand or the result is a NaN."),
    (".ninf", "Poison if an operand or the result is infinite."),
    (".nsz", "A zero may have either sign."),
    (".arcp", "A division may become a product with the reciprocal."),
    (".contract", "It may be fused with another operation, and so not be rounded."),
    (".afn", "It may be approximated."),
    (".reassoc", "It may be rewritten as if floats were real numbers."),
];

/// Adds to a flag's summary the operations that take it.
fn flag_row<'a>(name: &'a str, summary: &str) -> (&'a str, String) {
    let flag = Flags::from_word(&name[1..]).expect("the table names only flags");
    let takers = Op::ALL.iter().filter(|op| op.allowed_flags().contains(flag));
    let takers = match Flags::FAST_MATH.contains(flag) {
        true => "operations on floats".to_owned(),
        false => Vec::from_iter(takers.map(|op| op.name())).join(", ").replace(".unchecked", ""),
    };
    (name, format!("{summary} A flag of {takers}."))
}

impl List {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let rows: Vec<(&str, String)> = match self.what {
            Topic::Passes => PASSES.iter().map(|pass| (pass.name, pass.summary.into())).collect(),
            Topic::Bugs => Bug::ALL
                .iter()
                .map(|bug| bug.info())
                .map(|bug| (bug.name, format!("{:<18}{} ({})", bug.stage, bug.summary, bug.source)))
                .collect(),
            Topic::Features => Feature::ALL
                .iter()
                .map(|feature| (feature.name(), feature.summary().into()))
                .collect(),
            Topic::Analyses => {
                PRINTERS.iter().map(|printer| (printer.name, printer.summary.into())).collect()
            }
            Topic::Operations => {
                let operations = Op::ALL.iter().map(|op| (op.name(), op.info().summary.into()));
                operations.chain(FLAGS.map(|(name, summary)| flag_row(name, summary))).collect()
            }
        };
        let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        print(
            rows.iter()
                .map(|(name, summary)| format!("{name:width$}  {summary}\n"))
                .collect::<String>(),
        )?;
        Ok(Status::Clean)
    }
}
