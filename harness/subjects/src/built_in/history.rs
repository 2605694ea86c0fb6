//! Tells which stages created, changed or replaced a value.
//!
//! A value keeps its number through the stages, so its history comes from comparing the module after each
//! one. Its name can change when another value takes or gives up the same name, so it is looked up by the
//! last name that it had.

use std::fmt::Write;
use std::sync::Mutex;

use phizz_case::Config;
use phizz_ir::text::Names;
use phizz_ir::{Block, FuncId, Function, Inst, Module, Op, Value, did_you_mean};

use crate::pipeline::{Pipeline, Stage};

/// The input, and the module after each stage.
pub struct Snapshots(Vec<(&'static str, Module)>);

/// A value of some function.
#[derive(Clone, Copy)]
pub struct Node {
    function: FuncId,
    value: Value,
}

/// The block, the operation and the operands of an instruction.
type Definition<'a> = (Option<Block>, Op, &'a [Value]);

impl Snapshots {
    /// `enter` is told as each stage starts.
    pub fn take(module: &Module, config: &Config, enter: impl Fn(&'static str)) -> Snapshots {
        let mut pipeline = Pipeline::new(module, config);
        let mut snapshots = vec![("input", pipeline.module.clone())];
        for stage in Stage::all(config) {
            enter(stage.name());
            pipeline.run(stage);
            snapshots.push((stage.name(), pipeline.module.clone()));
        }
        Snapshots(snapshots)
    }

    /// Finds the value called `%name` or `@function:%name`, at the last stage that has one.
    pub fn find(&self, typed: &str) -> Result<Node, String> {
        let (scope, name) = typed
            .split_once(':')
            .map_or((None, typed), |(scope, name)| (Some(scope.trim_start_matches('@')), name));
        let (name, mut known) = (format!("%{}", name.trim_start_matches('%')), Vec::new());
        for (_, module) in self.0.iter().rev() {
            let mut found = Vec::new();
            for (id, function) in module
                .functions
                .iter()
                .filter(|(_, function)| scope.is_none_or(|scope| scope == &*function.name))
            {
                let names = Names::new(module, function);
                for &value in function.insts().flat_map(|inst| function.results(inst)) {
                    known.push(names.operand(value));
                    if known.last() == Some(&name)
                        && found.last().is_none_or(|node: &Node| node.function != id)
                    {
                        found.push(Node { function: id, value });
                    }
                }
            }
            let qualified =
                |node: &Node| format!("@{}:{name}", module.functions[node.function].name);
            match found[..] {
                [] => {}
                [node] => return Ok(node),
                _ => {
                    return Err(format!(
                        "`{name}` may be {}",
                        Vec::from_iter(found.iter().map(qualified)).join(" or ")
                    ));
                }
            }
        }
        Err(format!(
            "no instruction yields `{typed}` at any stage{}",
            did_you_mean(&name, known.iter().map(String::as_str))
        ))
    }

    pub fn history(&self, Node { function: id, value }: Node) -> String {
        let (mut text, mut earlier) = (String::new(), None::<&Function>);
        let width = self.0.iter().map(|(stage, _)| stage.len()).max().unwrap_or(0);
        for (stage, module) in &self.0 {
            let Some(function) = module.functions.get(id) else { continue };
            let names = Names::new(module, function);
            let (before, after) = (
                earlier.map_or(Vec::new(), |earlier| assignments(earlier, value)),
                assignments(function, value),
            );
            let line = |&inst: &Inst| {
                format!(
                    "{}: {}",
                    function.block_of(inst).map_or("", |block| names.block(block)),
                    names.line(inst)
                )
            };
            let (verb, lines): (&str, Vec<String>) = match earlier {
                Some(earlier) if definitions(earlier, &before) == definitions(function, &after) => {
                    ("", Vec::new())
                }
                Some(earlier) if after.is_empty() => {
                    match successors(earlier, function, value, &before) {
                        others if others.is_empty() => ("removed", vec![String::new()]),
                        others => (
                            "replaced by",
                            others.into_iter().map(|other| names.operand(other)).collect(),
                        ),
                    }
                }
                Some(_) if before.is_empty() => ("created", after.iter().map(line).collect()),
                Some(_) => ("changed", after.iter().map(line).collect()),
                None => ("had", after.iter().map(line).collect()),
            };
            for line in lines {
                let _ = writeln!(text, "{}", format!("{stage:width$}  {verb} {line}").trim_end());
            }
            earlier = Some(function);
        }
        text
    }

    /// Runs the stages again in this process, and stops in a debugger at each edit of the instruction
    /// that last yielded the value.
    pub fn stop_at_edits(&self, Node { function: id, value }: Node, config: &Config) {
        let last = self
            .0
            .iter()
            .rev()
            .find_map(|(_, module)| assignments(module.functions.get(id)?, value).pop());
        let mut pipeline = Pipeline::new(&self.0[0].1, config);
        for stage in Stage::all(config) {
            *STAGE.lock().expect("no edit panics") = Some((stage.name(), pipeline.module.clone()));
            if let Some((function, inst)) = pipeline.module.functions.get_mut(id).zip(last) {
                function.watch(inst, stop);
            }
            pipeline.run(stage);
        }
    }
}

fn assignments(function: &Function, value: Value) -> Vec<Inst> {
    function.insts().filter(|&inst| function.results(inst).contains(&value)).collect()
}

fn definitions<'a>(function: &'a Function, insts: &[Inst]) -> Vec<Definition<'a>> {
    insts
        .iter()
        .map(|&inst| (function.block_of(inst), function.op(inst), function.operands(inst)))
        .collect()
}

/// The values that are now read where `value` was read, or assigned where `assigners` assigned it.
fn successors(before: &Function, after: &Function, value: Value, assigners: &[Inst]) -> Vec<Value> {
    let survives = |&inst: &Inst| {
        (inst.as_u32() as usize) < after.inst_capacity()
            && after.block_of(inst).is_some()
            && after.op(inst) == before.op(inst)
    };
    let is_intact =
        |&inst: &Inst| before.data_operands(inst).len() == after.data_operands(inst).len();
    let reads = before
        .insts()
        .filter(survives)
        .filter(is_intact)
        .map(|inst| (before.operands(inst), after.operands(inst)));
    let writes = assigners
        .iter()
        .copied()
        .filter(survives)
        .map(|inst| (before.results(inst), after.results(inst)));
    let pairs = writes.chain(reads).flat_map(|(old, new)| old.iter().zip(new));
    let mut found = Vec::from_iter(pairs.filter(|&(&old, _)| old == value).map(|(_, &new)| new));
    found.sort_unstable();
    found.dedup();
    found
}

/// The stage that is running, and the module as the stage found it.
static STAGE: Mutex<Option<(&str, Module)>> = Mutex::new(None);

fn stop(function: &Function, inst: Inst) {
    let Some((stage, module)) = &*STAGE.lock().expect("no edit panics") else { return };
    let names = Names::new(module, function);
    if function.block_of(inst).is_some() {
        eprintln!("{stage} has edited {}", names.line(inst));
    } else {
        eprintln!("{stage} has taken it out of its block");
    }
    phizz_process::stop_in_debugger(&|number| {
        let lines =
            assignments(function, Value::from_u32(number)).into_iter().map(|inst| names.line(inst));
        lines
            .reduce(|a, b| a + "\n" + &b)
            .unwrap_or_else(|| format!("nothing in @{} yields value {number}", function.name))
    });
}
