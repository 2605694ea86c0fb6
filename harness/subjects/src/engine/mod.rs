//! Makes an external compiler or interpreter a subject. It is given programs and calls, and returns results.

mod tester;

use std::path::Path;

use phizz_case::{Expectation, Reduction};
use phizz_generators::{Feature, Options};
use phizz_ir::Type;
use serde::{Deserialize, Serialize};
use tester::{EngineTester, TaskResult};

use crate::dialect::Dialect;
use crate::exhibit::{Column, Exhibit, library_command};
use crate::subject::{Description, Subject, Tester};

/// Runs programs, in any way: it may compile them, interpret them, or send them to another process.
///
/// It runs in a forked process, so it may panic or never return. Any `Fn(&Task) -> Result<Vec<Reply>, String>`
/// is an engine.
pub trait Engine: Send + Sync + 'static {
    /// Gives a reply for each of the task's calls.
    ///
    /// # Errors
    ///
    /// If the engine refuses the program. That is a finding, since the program is valid.
    fn run(&self, task: &Task) -> Result<Vec<Reply>, String>;

    /// The names of its passes, in the order that they run. To find the guilty one, phizz sends tasks
    /// that ask for only the first few.
    fn passes(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether its programs may have floats. By default they have none.
    fn takes_floats(&self) -> bool {
        false
    }

    /// Whether its programs may have vectors. By default they have none.
    fn takes_vectors(&self) -> bool {
        false
    }

    /// What findings call it. By default this is the name of the type.
    fn name(&self) -> &str {
        phizz_support::wording::short_type_name::<Self>()
    }
}

impl<F: Fn(&Task) -> Result<Vec<Reply>, String> + Send + Sync + 'static> Engine for F {
    fn run(&self, task: &Task) -> Result<Vec<Reply>, String> {
        self(task)
    }
}

/// A program, and the calls to make of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    /// The program's text, in the format that the check was made with.
    pub program: String,
    /// The program is defined, and ends, on each of these.
    pub calls: Vec<Call>,
    /// The [passes](Engine::passes) to run.
    pub passes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// The function's name, without its `@` or `%`.
    pub function: String,
    /// The arguments as signed numbers. Their types are in the function's signature. A float is given as the
    /// number with its bits, and a vector as one number for each lane.
    pub arguments: Vec<i128>,
}

/// The outcome of one call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    /// Results take the form of [arguments](Call::arguments), and only as many low bits of one are compared as
    /// its type has. `output` is what the call printed.
    Returned {
        results: Vec<i128>,
        output: Vec<u8>,
    },
    Trapped,
    /// The engine cannot run this, for the given reason. That makes the check inconclusive.
    Unsupported(String),
}

impl Call {
    fn of(input: &phizz_case::Input) -> Call {
        let number = |&(ty, bits): &(Type, u128)| ty.to_number(bits);
        Call {
            function: input.function.to_string(),
            arguments: input.arguments.iter().map(number).collect(),
        }
    }
}

pub struct EngineSubject {
    description: Description,
    engine: Box<dyn Engine>,
}

impl EngineSubject {
    pub fn new(name: &str, dialect: Dialect, engine: impl Engine) -> EngineSubject {
        let description =
            Description { runs_programs: true, ..Description::of_text(name, dialect, 1) };
        EngineSubject { description, engine: Box::new(engine) }
    }

    fn name(&self) -> &'static str {
        self.description.name.unwrap_or_default()
    }
}

impl Subject for EngineSubject {
    fn description(&self) -> &Description {
        &self.description
    }

    /// A reply does not report the contents of globals, so programs are generated without any.
    fn restrict(&self, options: &mut Options) {
        self.description.dialect.restrict(options);
        let wanted = [
            (Feature::Globals, false),
            (Feature::Floats, self.engine.takes_floats()),
            (Feature::Vectors, self.engine.takes_vectors()),
        ];
        for (feature, _) in wanted.into_iter().filter(|&(_, is_wanted)| !is_wanted) {
            options.allowed = options.allowed.without(feature);
        }
    }

    fn tester(&self) -> Box<dyn Tester + '_> {
        Box::new(EngineTester::new(self))
    }

    fn exhibit(&self, reduction: &Reduction, note: &str, folder: &Path) -> anyhow::Result<Exhibit> {
        let (dialect, failure) = (&self.description.dialect, &reduction.failure);
        let case = dialect.adapted(&reduction.file);
        let header = dialect.saved_language().comment(&format!("{note}\n{}", failure.message));
        let mut exhibit = Exhibit {
            test: header + &dialect.write_case(&case)?,
            command: library_command("engine(format, engine)", &dialect.reduced_path(folder)),
            ..Exhibit::default()
        };
        exhibit.dossier.columns =
            vec![Column::drawn("input", dialect.write(&case.module)?, dialect.language)];
        let TaskResult { evidence, .. } = EngineTester::new(self).judge(&case, usize::MAX, true)?;
        if let Some([expected, actual]) =
            evidence.map(|pair| Expectation::describe(pair.each_ref()))
        {
            exhibit.compare(expected, self.name(), actual, &failure.message);
        }
        Ok(exhibit)
    }
}
