//! Shrinks any LLVM module, whether or not phizz knows what it means.
//!
//! A *step* is one kind of edit, such as deleting an instruction, and can be made at many *sites*. Each
//! step is tried at all of its sites at once, and then in chunks that halve. After an edit the module is
//! [mended](mend), so every candidate is valid and no test is spent on one that LLVM would refuse.

mod defined;
mod flow;
mod mend;
mod steps;
mod survey;
mod sweep;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{anyhow, ensure};
pub use defined::StayingDefined;
use phizz_case::Language;
use phizz_llvm::{Module, Part, Value, Walk};
use steps::Step;

use crate::crew::Crew;
use crate::{Judge, Judgement, ReduceOptions};

/// A step that has been tried before goes straight to single sites if it has no more than this many.
const FEW: usize = 24;

/// A callback that receives the number of instructions and the text of each smaller module.
pub type Improved<'a> = &'a mut dyn FnMut(usize, &str) -> anyhow::Result<()>;

pub struct Reduction {
    pub text: String,
    pub instructions: usize,
    pub tests: u64,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the module does not fail as phizz prints it, so the test depends on its layout, or on a comment after code"
)]
pub struct DoesNotFail;

/// A module with the comments of its file, on which a test may depend too.
#[derive(Clone)]
struct Case {
    comments: Vec<String>,
    module: Module,
}

struct Candidate {
    case: Case,
    text: String,
    size: Size,
}

/// Sizes are compared field by field. An edit must lower the size, so a reduction ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Size {
    instructions: usize,
    operands: usize,
    bytes: usize,
}

/// Tells a step at which of its sites to edit. The step asks once for each site, in a fixed order.
struct Sites {
    chosen: Range<usize>,
    count: usize,
}

impl Sites {
    fn next_is_chosen(&mut self) -> bool {
        self.count += 1;
        self.chosen.contains(&(self.count - 1))
    }

    /// Makes a site of each item that `is_site` accepts, and removes the chosen ones.
    fn thin<T>(&mut self, items: &mut Vec<T>, mut is_site: impl FnMut(&T) -> bool) {
        items.retain(|item| !(is_site(item) && self.next_is_chosen()));
    }

    fn clear<T>(&mut self, option: &mut Option<T>) {
        option.take_if(|_| self.next_is_chosen());
    }
}

pub fn instruction_count(module: &Module) -> usize {
    module.functions.iter().map(|function| function.instructions().count()).sum()
}

/// Reduces the module in `text`, which must be known to fail.
pub fn reduce<J: Judge>(
    text: &str,
    options: ReduceOptions<'_>,
    judge: impl FnMut() -> anyhow::Result<J>,
    improved: Improved<'_>,
) -> anyhow::Result<Reduction> {
    let module = phizz_llvm::parse(text).map_err(|error| anyhow!(error.with_line(text)))?;
    let comments = text.lines().map(str::trim).filter(|line| line.starts_with(';'));
    let best = Candidate::new(Case { comments: comments.map(str::to_owned).collect(), module });
    let crew = Crew::new(options.jobs, judge)?;
    let judgement = crew.alone(|judge| judge.test(&best.text, Language::Llvm))?;
    ensure!(matches!(judgement, Judgement::Fails(_)) || options.stop.load(Relaxed), DoesNotFail);
    let mut reducer = Reducer { crew, options, best, sweeps: false, improved };
    reducer.run()?;
    let Candidate { text, size, .. } = reducer.best;
    Ok(Reduction { text, instructions: size.instructions, tests: reducer.crew.tests() })
}

struct Reducer<'a, 'i, J> {
    crew: Crew<J>,
    options: ReduceOptions<'a>,
    best: Candidate,
    /// Whether an edit takes with it the declarations, types and metadata that nothing uses any more.
    sweeps: bool,
    improved: Improved<'i>,
}

impl<J: Judge> Reducer<'_, '_, J> {
    fn run(&mut self) -> anyhow::Result<()> {
        for step in steps::WHOLESALE {
            self.try_chunks(*step, &[0..usize::MAX])?;
        }
        self.sweeps = self.count(sweep::unused) == 0;
        self.until_stuck(false)?;
        // The test may want a declaration, and not the code that uses it.
        if std::mem::take(&mut self.sweeps) {
            self.until_stuck(true)?;
        }
        Ok(())
    }

    /// Goes round the steps until none of them makes progress.
    fn until_stuck(&mut self, is_repeat: bool) -> anyhow::Result<()> {
        let mut idle = 0;
        for (turn, step) in steps::ALL.iter().cycle().enumerate() {
            let size = self.best.size;
            self.try_step(*step, is_repeat || turn >= steps::ALL.len())?;
            idle = if self.best.size < size { 0 } else { idle + 1 };
            if idle == steps::ALL.len() || self.options.stop.load(Relaxed) {
                break;
            }
        }
        Ok(())
    }

    /// Chunks are tried from the last site back, so an edit does not move the sites that are yet to come.
    fn try_step(&mut self, step: Step, is_repeat: bool) -> anyhow::Result<()> {
        let mut count = self.count(step);
        let mut length = if is_repeat && count <= FEW { 1 } else { count };
        while count > 0 {
            let mut end = count;
            loop {
                let ends = (1..=end).rev().step_by(length);
                let chunks = Vec::from_iter(ends.map(|end| end.saturating_sub(length)..end));
                let Some(adopted) = self.try_chunks(step, &chunks)? else { break };
                count = self.count(step);
                end = chunks[adopted].start.min(count);
            }
            if length == 1 {
                break;
            }
            length = length.min(count).div_ceil(2);
        }
        Ok(())
    }

    fn count(&self, step: Step) -> usize {
        let mut sites = Sites { chosen: 0..0, count: 0 };
        step(&mut self.best.case.clone(), &mut sites);
        sites.count
    }

    /// Adopts the first of `chunks` that gives a smaller failing module, and returns its index.
    fn try_chunks(&mut self, step: Step, chunks: &[Range<usize>]) -> anyhow::Result<Option<usize>> {
        let (best, sweeps, stop) = (&self.best, self.sweeps, self.options.stop);
        let build = |index: usize| {
            let mut case = best.case.clone();
            step(&mut case, &mut Sites { chosen: chunks[index].clone(), count: 0 });
            mend::module(&mut case.module);
            if sweeps {
                sweep::unused(&mut case, &mut Sites { chosen: 0..usize::MAX, count: 0 });
            }
            Some(Candidate::new(case)).filter(|candidate| candidate.size < best.size)
        };
        let found = self.crew.first(chunks.len(), Language::Llvm, || stop.load(Relaxed), build)?;
        let Some((index, candidate, _)) = found else { return Ok(None) };
        self.best = candidate;
        (self.improved)(self.best.size.instructions, &self.best.text)?;
        Ok(Some(index))
    }
}

impl Candidate {
    fn new(mut case: Case) -> Candidate {
        case.module.renumber();
        let comments = case.comments.iter().flat_map(|comment| [comment, "\n"]);
        let text = String::from_iter(comments) + &case.module.to_string();
        let mut operands = 0;
        case.module.walk(&mut |part| {
            let Part::Operand(operand) = part else { return };
            operands += match operand.value {
                Value::Int(0) | Value::Null | Value::Zero => 1,
                Value::Int(1) => 2,
                Value::Int(_) | Value::Number(_) => 3,
                _ => 4,
            };
        });
        let size =
            Size { instructions: instruction_count(&case.module), operands, bytes: text.len() };
        Candidate { case, text, size }
    }
}

impl AsRef<str> for Candidate {
    fn as_ref(&self) -> &str {
        &self.text
    }
}
