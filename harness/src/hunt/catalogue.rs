//! Says which checks a hunt of each tool is made of.

use std::hash::Hasher;
use std::path::Path;
use std::str::FromStr;

use anyhow::Context;
use fnv::FnvHasher;
use phizz_subjects::command::on_the_path;
use phizz_subjects::command::opt::option_word;
use phizz_support::files::{quoted, read_bytes};
use serde::{Deserialize, Serialize};

const PASSES: &str = include_str!("passes.txt");

/// Every trial gets this many cases before any gets more.
pub(super) const FIRST_SLICE: u64 = 512;

/// Generated programs are for plain x86-64, unless an option says otherwise.
const OPT_TARGETS: [&str; 4] = [
    "-mattr=+avx2",
    "-mtriple=aarch64-linux-gnu",
    "-mtriple=riscv64-linux-gnu -mattr=+m,+d,+v,+zbb",
    "-mcpu=skylake-avx512",
];
const LEVELS: [&str; 5] = ["-O2", "-O3", "-O1", "-Os", "-Oz"];

/// How many pairs and longer pipelines are drawn for each shard, and how long the latter are.
const PAIRS: usize = 12;
const PIPELINES: usize = 4;
const PIPELINE_LENGTH: usize = 6;

const LLC_TRIALS: [(&str, &str); 17] = [
    ("x86_64", "-O2"),
    ("aarch64", "-O2"),
    ("riscv64", "-O2 -mattr=+m,+f,+d"),
    ("x86_64", "-O2 -mcpu=native"),
    ("aarch64", "-O2 -global-isel -global-isel-abort=0"),
    ("riscv64", "-O2 -mattr=+m,+f,+d,+zba,+zbb,+zbs"),
    ("x86_64", "-O0"),
    ("aarch64", "-O0"),
    ("riscv64", "-O0 -mattr=+m,+f,+d"),
    ("x86_64", "-O2 -mcpu=x86-64-v2"),
    ("aarch64", "-O3 -mattr=+fullfp16,+dotprod"),
    ("riscv64", "-O2 -mattr=+m,+f,+d,+v"),
    ("x86_64", "-O2 -global-isel -global-isel-abort=0"),
    ("riscv64", "-O2 -mattr=+m,+f,+d -global-isel -global-isel-abort=0"),
    ("x86_64", "-O3 -mcpu=x86-64-v3"),
    ("aarch64", "-O2 -mattr=+sve2 -aarch64-sve-vector-bits-min=256"),
    ("x86_64", "-O2 -relocation-model=pic -global-isel -global-isel-abort=0"),
];

const CRANELIFT_TARGETS: [&str; 3] = ["x86_64", "aarch64", "riscv64"];
const CRANELIFT_SETTINGS: [&str; 3] =
    ["opt_level=speed", "opt_level=none", "regalloc_algorithm=single_pass"];

/// A program that can be hunted, by the path that the user gave.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Tool {
    Opt(String),
    Llc(String),
    Cranelift(String),
}

/// One check.
#[derive(Clone)]
pub(super) struct Trial {
    /// The name of its folder.
    pub(super) name: String,
    /// The path of the tool, and the rest of the command.
    pub(super) tool: String,
    pub(super) options: String,
    /// The flags for `phizz check` that say what is checked.
    pub(super) flags: String,
    /// Two findings can be of one bug only if their trials have the same part of a compiler.
    pub(super) part: String,
}

struct Pass {
    spelling: &'static str,
    options: Vec<&'static str>,
    minds_the_target: bool,
    prepares: bool,
}

impl FromStr for Tool {
    type Err = String;

    fn from_str(path: &str) -> Result<Tool, String> {
        let name = path.rsplit('/').next().unwrap_or_default();
        match name.split('-').next() {
            Some("opt") => Ok(Tool::Opt(path.to_owned())),
            Some("llc") => Ok(Tool::Llc(path.to_owned())),
            Some("cranelift") => Ok(Tool::Cranelift(path.to_owned())),
            _ => Err(
                "a hunt knows `opt`, `llc` and `cranelift-tool`; give any other to `phizz check`"
                    .to_owned(),
            ),
        }
    }
}

impl Tool {
    pub(crate) fn path(&self) -> &str {
        let (Tool::Opt(path) | Tool::Llc(path) | Tool::Cranelift(path)) = self;
        path
    }

    /// A digest that changes when the program's file does.
    pub(crate) fn build(&self) -> anyhow::Result<String> {
        let path = self.path();
        let file = if path.contains('/') { Some(path.into()) } else { on_the_path(path) };
        let mut hasher = FnvHasher::default();
        hasher
            .write(&read_bytes(&file.with_context(|| format!("there is no {path} on the PATH"))?)?);
        Ok(format!("{:016x}", hasher.finish()))
    }

    /// Its trials, with the most promising first.
    fn trials(&self, seed: u64, shards: usize) -> Vec<Trial> {
        let trial = |options: &str, format: &str, target: Option<&str>| {
            Trial::new(self.path(), options, format, target)
        };
        match self {
            Tool::Opt(_) => {
                let all = opt_options(&mut fastrand::Rng::with_seed(seed), shards);
                all.iter().map(|options| trial(&format!("-S {options}"), "llvm", None)).collect()
            }
            Tool::Llc(_) => Vec::from(LLC_TRIALS.map(|(target, options)| {
                trial(&format!("{options} -filetype=obj"), "llvm", Some(target))
            })),
            Tool::Cranelift(_) => {
                let back_ends = CRANELIFT_SETTINGS.into_iter().flat_map(|setting| {
                    CRANELIFT_TARGETS.map(|target| {
                        trial(
                            &format!("compile --target {target} --set {setting}"),
                            "clif",
                            Some(target),
                        )
                    })
                });
                [trial("optimize", "clif", None)].into_iter().chain(back_ends).collect()
            }
        }
    }
}

impl Trial {
    /// It checks a back end if there is a `target`.
    fn new(tool: &str, options: &str, format: &str, target: Option<&str>) -> Trial {
        let own = quoted(Path::new(&command(tool, options)));
        let flags = match target {
            Some(target) => format!("--backend {own} --format {format} --target {target}"),
            None => format!("--cmd {own} --format {format} --guided"),
        };
        let part = [tool.rsplit('/').next(), target].into_iter().flatten();
        let part = Vec::from_iter(part).join(" ");
        let words = [&part, options]
            .into_iter()
            .flat_map(|it| it.split(|c: char| !c.is_ascii_alphanumeric()));
        let words = words.filter(|word| !["", "S", "passes", "filetype", "obj"].contains(word));
        let mut hasher = FnvHasher::default();
        hasher.write(flags.as_bytes());
        let name = format!("{:.48}-{:06x}", Vec::from_iter(words).join("-"), hasher.finish() >> 40);
        Trial { name, tool: tool.to_owned(), options: options.to_owned(), flags, part }
    }

    pub(super) fn command(&self) -> String {
        command(&self.tool, &self.options)
    }
}

fn command(tool: &str, options: &str) -> String {
    format!("{} {options}", quoted(Path::new(tool)))
}

fn passes() -> Vec<Pass> {
    let lines = PASSES.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let pass = |line: &'static str| {
        let words = Vec::from_iter(line.split(' '));
        Pass {
            spelling: words[0],
            options: words.iter().copied().filter(|word| word.starts_with('-')).collect(),
            minds_the_target: words.contains(&"targets"),
            prepares: words.contains(&"prepares"),
        }
    };
    lines.map(pass).collect()
}

/// The name of each pass, without its parameters or what it is wrapped in.
pub(super) fn pass_names() -> Vec<&'static str> {
    let name = |pass: Pass| words_of(pass.spelling.rsplit('(').next()?).next();
    passes().into_iter().filter_map(name).collect()
}

/// The words of a command that may be the names of passes.
pub(super) fn words_of(command: &str) -> impl Iterator<Item = &str> {
    let words = command.split(|c: char| !c.is_alphanumeric() && c != '-');
    words.map(|word| word.trim_start_matches('-'))
}

/// The options that run `passes` in order, for the `target` if any of them minds.
fn pipeline(passes: &[&Pass], target: &str) -> String {
    let names = Vec::from_iter(passes.iter().map(|pass| pass.spelling)).join(",");
    // Otherwise the first pass would decide which level the others must have.
    let names = if passes.len() > 1 { format!("module({names})") } else { names };
    let mut words = vec![option_word(&format!("-passes={names}"))];
    for &option in passes.iter().flat_map(|pass| &pass.options) {
        words.extend((!words.iter().any(|word| word == option)).then(|| option.to_owned()));
    }
    words.extend(passes.iter().any(|pass| pass.minds_the_target).then(|| target.to_owned()));
    words.join(" ")
}

/// Single passes, the standard pipelines, and pairs and pipelines that are drawn from `random`.
fn opt_options(random: &mut fastrand::Rng, shards: usize) -> Vec<String> {
    let passes = passes();
    let singles = passes.iter().map(|pass| pipeline(&[pass], OPT_TARGETS[0]));
    let targets = OPT_TARGETS.iter().cycle();
    let levels = LEVELS.iter().zip(targets).map(|(level, target)| format!("{level} {target}"));
    let retargeted = OPT_TARGETS[1..].iter().flat_map(|target| {
        let minding = passes.iter().filter(|pass| pass.minds_the_target);
        minding.map(|pass| pipeline(&[pass], target))
    });
    let preparing = Vec::from_iter(passes.iter().filter(|pass| pass.prepares));
    let lengths = [2; PAIRS].into_iter().chain([PIPELINE_LENGTH; PIPELINES]);
    let drawn = lengths.cycle().take((PAIRS + PIPELINES) * shards).map(|length| {
        let mut chosen = vec![preparing[random.usize(..preparing.len())]];
        // The lesser of two draws favours the passes that do the most.
        let mut draw = || &passes[random.usize(..passes.len()).min(random.usize(..passes.len()))];
        chosen.extend((1..length).map(|_| draw()));
        pipeline(&chosen, OPT_TARGETS[random.usize(..OPT_TARGETS.len())])
    });
    interleaved(vec![singles.collect(), levels.chain(retargeted).collect(), drawn.collect()])
}

/// Merges `lists` so that each keeps its order, and is spread evenly.
fn interleaved<T>(lists: Vec<Vec<T>>) -> Vec<T> {
    let mut all = Vec::from_iter(lists.into_iter().flat_map(|list| {
        let length = list.len() as f64;
        list.into_iter().enumerate().map(move |(index, item)| (index as f64 / length, item))
    }));
    all.sort_by(|one, other| one.0.total_cmp(&other.0));
    all.into_iter().map(|(_, item)| item).collect()
}

/// Every trial of a hunt, in the order in which they get their first slice.
pub(super) fn trials(tools: &[Tool], seed: u64, shards: u32) -> Vec<Trial> {
    let mut trials =
        interleaved(tools.iter().map(|tool| tool.trials(seed, shards as usize)).collect());
    let mut names = rustc_hash::FxHashSet::default();
    trials.retain(|trial| names.insert(trial.name.clone()));
    trials
}
