//! Shrinks any LLVM module, whether or not phizz knows what it means.
//!
//! A *step* is one kind of edit, such as deleting an instruction, and can be made at many *sites*. Each
//! step is tried at all of its sites at once, and then in chunks that halve. After an edit the module is
//! [mended](mend), so every candidate is valid and no test is spent on one that LLVM would refuse.
//! Between rounds of steps, [`opt`](optimizer) may propose a candidate too.

mod defined;
mod mend;
mod optimizer;
mod steps;
mod sweep;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{anyhow, ensure};
pub use defined::StayingDefined;
use optimizer::{Optimizer, PASSES, PIPELINES};
use phizz_case::Language;
use phizz_llvm::rules::{FAST_MATH, is_one, is_zero};
use phizz_llvm::{Attribute, Module, Operand, Part, Type, Value, Walk};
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
    /// A score for long vectors, wide floats and fast-math flags.
    numerics: u64,
    operands: usize,
    bytes: usize,
    /// The numbers of the metadata nodes and the attribute groups, added up.
    numbers: u64,
}

/// Tells a step at which of its sites to edit. The step asks once for each site, in a fixed order.
struct Sites {
    chosen: Range<usize>,
    count: usize,
}

impl Sites {
    fn all() -> Sites {
        Sites { chosen: 0..usize::MAX, count: 0 }
    }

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

/// Reduces the module in `text`, which must be known to fail. `opt` is the one of the LLVM that the judge
/// uses, if that is known.
pub fn reduce<J: Judge>(
    text: &str,
    opt: Option<&str>,
    options: ReduceOptions<'_>,
    judge: impl FnMut() -> anyhow::Result<J>,
    improved: Improved<'_>,
) -> anyhow::Result<Reduction> {
    let module = phizz_llvm::parse(text).map_err(|error| anyhow!(error.with_line(text)))?;
    let comments = text.lines().map(str::trim).filter(|line| line.starts_with(';'));
    let best = Candidate::new(Case { comments: comments.map(str::to_owned).collect(), module });
    let (crew, optimizer) = (Crew::new(options.jobs, judge)?, opt.map(Optimizer::new));
    let smallest = best.size;
    let mut reducer = Reducer { crew, optimizer, options, best, smallest, sweeps: false, improved };
    reducer.run()?;
    let Candidate { text, size, .. } = reducer.best;
    Ok(Reduction { text, instructions: size.instructions, tests: reducer.crew.tests() })
}

struct Reducer<'a, 'i, J> {
    crew: Crew<J>,
    optimizer: Option<Optimizer<'a>>,
    options: ReduceOptions<'a>,
    best: Candidate,
    /// This is the size of `best`, except on a detour.
    smallest: Size,
    /// Whether an edit takes with it the declarations, types and metadata that nothing uses any more.
    sweeps: bool,
    improved: Improved<'i>,
}

impl<J: Judge> Reducer<'_, '_, J> {
    fn run(&mut self) -> anyhow::Result<()> {
        if !self.round(&[steps::clutter], false)? {
            let judgement = self.crew.alone(|judge| judge.test(&self.best.text, Language::Llvm))?;
            ensure!(matches!(judgement, Judgement::Fails(_)) || self.is_stopped(), DoesNotFail);
        }
        self.sweeps = self.count(sweep::unused) == 0;
        self.round(steps::OPENING, false)?;
        self.optimize()?;
        self.round(steps::CODE, false)?;
        self.round(steps::DETAILS, false)?;
        // Simpler details seldom let code go, but less code often lets details go.
        while self.until_stuck(steps::CODE)? | self.optimize()? {
            let instructions = self.best.size.instructions;
            self.until_stuck(steps::DETAILS)?;
            if self.best.size.instructions == instructions {
                break;
            }
        }
        if self.detour()? {
            self.until_stuck(steps::DETAILS)?;
        }
        if std::mem::take(&mut self.sweeps) && self.round(steps::USERS, true)? {
            self.until_stuck(&[steps::CODE, steps::DETAILS].concat())?;
        }
        self.round(steps::CLOSING, true).map(drop)
    }

    fn is_stopped(&self) -> bool {
        self.options.stop.load(Relaxed)
    }

    /// Tries each of `steps` once, and returns whether there was any progress.
    fn round(&mut self, steps: &[Step], is_repeat: bool) -> anyhow::Result<bool> {
        let size = self.best.size;
        steps.iter().try_for_each(|&step| self.try_step(step, is_repeat))?;
        Ok(self.best.size < size)
    }

    /// Goes round `steps` until none of them makes progress, and returns whether any did.
    fn until_stuck(&mut self, steps: &[Step]) -> anyhow::Result<bool> {
        let (size, mut idle) = (self.best.size, 0);
        for &step in steps.iter().cycle() {
            idle = if self.round(&[step], true)? { 1 } else { idle + 1 };
            if idle == steps.len() {
                break;
            }
        }
        Ok(self.best.size < size)
    }

    /// Tries what `opt` makes of the module, and returns whether that removed instructions.
    fn optimize(&mut self) -> anyhow::Result<bool> {
        let (start, mut is_promising) = (self.best.size.instructions, false);
        for pipeline in PIPELINES {
            let Some(case) = self.shortened_by(pipeline)? else { continue };
            if self.try_cases(1, |_, _| case.clone())?.is_some() {
                return Ok(true);
            }
            is_promising = true;
        }
        for pass in PASSES.into_iter().filter(|_| is_promising) {
            if let Some(case) = self.shortened_by(pass)? {
                self.try_cases(1, |_, _| case.clone())?;
            }
        }
        Ok(self.best.size.instructions < start)
    }

    /// Starts again from what `-O2` makes of the module, if that is longer. The test may
    /// want something that is only in there, and needs little around it. Returns whether that ended smaller.
    fn detour(&mut self) -> anyhow::Result<bool> {
        let longer = self.optimized(PIPELINES[0])?.map(Candidate::new);
        let Some(longer) = longer.filter(|own| own.size.instructions > self.best.size.instructions)
        else {
            return Ok(false);
        };
        let start = std::mem::replace(&mut self.best, longer);
        if self.round(steps::ISOLATING, true)? {
            self.until_stuck(steps::CODE)?;
        }
        let is_smaller = self.best.size < start.size;
        if !is_smaller {
            self.best = start;
        }
        Ok(is_smaller)
    }

    fn shortened_by(&mut self, pipeline: &'static str) -> anyhow::Result<Option<Case>> {
        let case = self.optimized(pipeline)?;
        Ok(case.filter(|case| instruction_count(&case.module) < self.best.size.instructions))
    }

    /// What `opt` makes of the best case.
    fn optimized(&mut self, pipeline: &'static str) -> anyhow::Result<Option<Case>> {
        let Some(optimizer) = &mut self.optimizer else { return Ok(None) };
        let (Case { comments, module }, stop) = (&self.best.case, self.options.stop);
        let module = optimizer.run(pipeline, module, &|| stop.load(Relaxed))?;
        Ok(module.map(|module| Case { comments: comments.clone(), module }))
    }

    /// Chunks are tried from the last site back, so an edit does not move the sites that are yet to come.
    fn try_step(&mut self, step: Step, is_repeat: bool) -> anyhow::Result<()> {
        let mut count = if self.is_stopped() { 0 } else { self.count(step) };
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
        self.try_cases(chunks.len(), |best, index| {
            let mut case = best.clone();
            step(&mut case, &mut Sites { chosen: chunks[index].clone(), count: 0 });
            case
        })
    }

    /// Like [`try_chunks`](Self::try_chunks), for the `count` cases that `edit` makes of the best one.
    fn try_cases(
        &mut self,
        count: usize,
        edit: impl Fn(&Case, usize) -> Case + Sync,
    ) -> anyhow::Result<Option<usize>> {
        let (best, sweeps, stop) = (&self.best, self.sweeps, self.options.stop);
        let build = |index: usize| {
            let mut case = edit(&best.case, index);
            mend::module(&mut case.module);
            if sweeps {
                sweep::unused(&mut case, &mut Sites::all());
            }
            Some(Candidate::new(case)).filter(|candidate| candidate.size < best.size)
        };
        let found = self.crew.first(count, Language::Llvm, || stop.load(Relaxed), build)?;
        let Some((index, candidate, _)) = found else { return Ok(None) };
        self.best = candidate;
        if self.best.size < self.smallest {
            self.smallest = self.best.size;
            (self.improved)(self.best.size.instructions, &self.best.text)?;
        }
        Ok(Some(index))
    }
}

impl Candidate {
    fn new(mut case: Case) -> Candidate {
        case.module.renumber();
        let comments = case.comments.iter().flat_map(|comment| [comment, "\n"]);
        let text = String::from_iter(comments) + &case.module.to_string();
        let (mut operands, mut numerics) = (0, 0);
        case.module.walk(&mut |part| match part {
            Part::Operand(Operand { value, .. }) => {
                operands += match value {
                    _ if is_zero(value) => 1,
                    _ if is_one(value) => 2,
                    Value::Int(_) | Value::Number(_) | Value::Poison => 3,
                    _ => 4,
                }
            }
            Part::Type(Type::Vector { length, .. }) => numerics += (*length).min(u32::MAX.into()),
            Part::Type(Type::Float(kind)) => numerics += u64::from(kind.width() / 16),
            Part::Attributes(list) => numerics += list.iter().map(fast_math_weight).sum::<u64>(),
            _ => {}
        });
        let Module { metadata, attribute_groups, .. } = &case.module;
        let numbers = metadata.keys().chain(attribute_groups.keys()).map(|&id| u64::from(id)).sum();
        let instructions = instruction_count(&case.module);
        let size = Size { instructions, numerics, operands, bytes: text.len(), numbers };
        Candidate { case, text, size }
    }
}

/// `fast` outweighs all the flags that it stands for.
fn fast_math_weight(flag: &Attribute) -> u64 {
    match flag.keyword() {
        "fast" => FAST_MATH.len() as u64 + 1,
        word => FAST_MATH.contains(&word).into(),
    }
}

impl AsRef<str> for Candidate {
    fn as_ref(&self) -> &str {
        &self.text
    }
}
