//! Prints each analysis as text, for `phizz opt --print`.

use phizz_ir::text::Names;
use phizz_ir::{Block, FuncId, Function, Inst, Module, Type, Value};

use super::*;

pub struct Printer {
    pub name: &'static str,
    pub summary: &'static str,
    lines: fn(&Subject<'_>) -> Vec<String>,
}

macro_rules! printers {
    ($($name:literal $lines:ident $summary:literal;)*) => {
        pub const PRINTERS: &[Printer] = &[$(Printer { name: $name, summary: $summary, lines: $lines }),*];
    };
}

printers! {
    "uses" uses "Def-use edges";
    "dominators" dominators "The dominator tree, and each block's frontier";
    "post-dominators" post_dominators "Each block's immediate post-dominator";
    "loops" loops "The tree of natural loops";
    "intervals" intervals "The intervals of each graph in the derived sequence";
    "structure" structure "The tree of sequences, conditionals and loops";
    "frequency" frequency "How often each block is expected to run in a call";
    "liveness" liveness "What is live into and out of each block";
    "alias" alias "For each pair of accesses, whether they touch the same bytes";
    "call-graph" call_graph "What each call may enter";
    "interprocedural" interprocedural "Where parameters and the results of calls come from";
}

impl Printer {
    /// `module` must be verified and in graph form.
    pub fn print(&self, module: &Module) -> String {
        let names =
            Vec::from_iter(module.functions.values().map(|function| Names::new(module, function)));
        let calls = CallGraph::of(module);
        let view = Interprocedural::of(module, &calls);
        let groups = calls.bottom_up().filter(|&(_, is_recursive)| is_recursive);
        let recursive = groups.flat_map(|(group, _)| group).collect();
        let whole = Whole { module, names, calls, view, recursive };
        let mut text = String::new();
        for (id, function) in module.functions.iter() {
            let dominators = Dominators::of(function.cfg());
            let loops = Loops::of(function.cfg(), &dominators);
            let subject = Subject { whole: &whole, id, function, dominators, loops };
            text += &format!("{} of @{}:\n", self.name, function.name);
            text.extend(
                (self.lines)(&subject).iter().map(|line| format!("  {}\n", line.trim_end())),
            );
        }
        text
    }
}

struct Whole<'a> {
    module: &'a Module,
    names: Vec<Names<'a>>,
    calls: CallGraph,
    view: Interprocedural,
    recursive: Vec<FuncId>,
}

/// The function that is being printed, with the analyses that most printers need.
struct Subject<'a> {
    whole: &'a Whole<'a>,
    id: FuncId,
    function: &'a Function,
    dominators: Dominators,
    loops: Loops,
}

impl Subject<'_> {
    fn names_of(&self, id: FuncId) -> &Names<'_> {
        &self.whole.names[id.as_u32() as usize]
    }

    fn block(&self, block: Block) -> &str {
        self.names_of(self.id).block(block)
    }

    fn blocks(&self, blocks: &[Block]) -> String {
        Vec::from_iter(blocks.iter().map(|&block| self.block(block))).join(" ")
    }

    fn value(&self, value: Value) -> String {
        self.names_of(self.id).operand(value)
    }

    /// Names an instruction by its first result, or by its block if it has no result.
    fn inst(&self, inst: Inst) -> String {
        let op = self.function.op(inst).name();
        match (self.function.results(inst).first(), self.function.block_of(inst)) {
            (Some(&result), _) => format!("{op} {}", self.value(result)),
            (None, block) => {
                format!("{op} in {}", block.map_or("no block", |block| self.block(block)))
            }
        }
    }

    /// The reachable blocks, in the order of the text.
    fn reachable(&self) -> impl Iterator<Item = Block> {
        let blocks = self.function.cfg().blocks().iter().copied();
        blocks.filter(|&block| self.dominators.is_reachable(block))
    }

    fn insts(&self) -> Vec<Inst> {
        self.reachable().flat_map(|block| self.function.block_insts(block)).collect()
    }

    fn values(&self) -> impl Iterator<Item = Value> {
        let results = self.insts().into_iter().flat_map(|inst| self.function.results(inst));
        self.function.params().iter().chain(results).copied()
    }
}

/// Indentation stops at this depth, or a deep tree would be mostly spaces.
const DEEPEST_INDENT: usize = 40;

fn indented(depth: usize, text: &str) -> String {
    "  ".repeat(depth.min(DEEPEST_INDENT)) + text
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    Some(Vec::from_iter(items).join(", "))
        .filter(|text| !text.is_empty())
        .unwrap_or("none".to_owned())
}

fn uses(it: &Subject<'_>) -> Vec<String> {
    let uses = Uses::of(it.function, &it.insts());
    let users = |value| list(uses.users(value).iter().rev().map(|&user| it.inst(user)));
    it.values().map(|value| format!("{}: {}", it.value(value), users(value))).collect()
}

fn dominators(it: &Subject<'_>) -> Vec<String> {
    let frontiers = Frontiers::of(it.function.cfg(), &it.dominators);
    let line = |&block: &Block| match frontiers.frontier(block) {
        [] => indented(it.dominators.depth(block), it.block(block)),
        frontier => indented(
            it.dominators.depth(block),
            &format!("{}, with frontier {}", it.block(block), it.blocks(frontier)),
        ),
    };
    it.dominators.preorder().iter().map(line).collect()
}

fn post_dominators(it: &Subject<'_>) -> Vec<String> {
    let tree = PostDominators::of(it.function.cfg(), &it.dominators);
    let parent = |block| tree.immediate(block).map_or("the end", |later| it.block(later));
    it.reachable().map(|block| format!("{}: {}", it.block(block), parent(block))).collect()
}

fn loops(it: &Subject<'_>) -> Vec<String> {
    let mut nest = Vec::from_iter(it.loops.all());
    nest.sort_by_key(|&this| it.loops.rank(this));
    let line = |this: Loop| {
        let mut own = it.loops.blocks(this).to_vec();
        own.retain(|&block| it.loops.innermost(block) == Some(this));
        indented(it.loops.depth(it.loops.header(this)) as usize - 1, &it.blocks(&own))
    };
    nest.into_iter().map(line).collect()
}

fn intervals(it: &Subject<'_>) -> Vec<String> {
    let intervals = Intervals::of(it.function.cfg());
    let line = |level: &Vec<Vec<Block>>| {
        level.iter().map(|interval| format!("[{}] ", it.blocks(interval))).collect()
    };
    let verdict = if intervals.is_reducible() { "reducible" } else { "irreducible" };
    intervals.levels.iter().map(line).chain([verdict.to_owned()]).collect()
}

fn structure(it: &Subject<'_>) -> Vec<String> {
    let tree = Structure::of(it.function.cfg(), &it.dominators, &it.loops);
    let (mut lines, mut pending) = (Vec::new(), vec![(tree.root, 0)]);
    while let Some((region, depth)) = pending.pop() {
        lines.push(match tree.shape(region) {
            Shape::Block(block) => indented(depth, it.block(block)),
            shape => indented(depth, &format!("{shape:?}:")),
        });
        pending.extend(tree.parts(region).rev().map(|part| (part, depth + 1)));
    }
    lines
}

fn frequency(it: &Subject<'_>) -> Vec<String> {
    let frequencies = Frequencies::of(it.function, &it.loops);
    it.reachable()
        .map(|block| format!("{}: {:.3}", it.block(block), frequencies.of_block(block)))
        .collect()
}

fn liveness(it: &Subject<'_>) -> Vec<String> {
    let (check, uses) =
        (LiveCheck::of(it.function.cfg(), &it.dominators), Uses::of(it.function, &it.insts()));
    let values = Vec::from_iter(it.values().filter(|&value| it.function.ty(value) != Type::Mem));
    let line = |block: Block| {
        let [before, after] = [LiveCheck::is_live_in, LiveCheck::is_live_out].map(|is_live| {
            let is_live = |&&value: &&Value| is_live(&check, it.function, &uses, value, block);
            list(values.iter().filter(is_live).map(|&value| it.value(value)))
        });
        format!("{}: in {before}; out {after}", it.block(block))
    };
    it.reachable().map(line).collect()
}

fn alias(it: &Subject<'_>) -> Vec<String> {
    let (aliasing, mut lines) = (Aliasing::of(it.function, &it.dominators), Vec::new());
    let accesses = Vec::from_iter(
        it.insts().into_iter().filter_map(|inst| Some((inst, Access::of(it.function, inst)?))),
    );
    let name = |inst, access: Access| format!("{} at {}", it.inst(inst), it.value(access.address));
    for (index, &(first, a)) in accesses.iter().enumerate() {
        for &(second, b) in &accesses[index + 1..] {
            let answer = format!("{:?}", aliasing.alias(it.function, a, b)).to_lowercase();
            lines.push(format!("{}, {}: {answer}", name(first, a), name(second, b)));
        }
    }
    lines
}

fn call_graph(it: &Subject<'_>) -> Vec<String> {
    let name = |&callee: &FuncId| format!("@{}", it.whole.module.functions[callee].name);
    let calls =
        it.whole.calls.calls(it.id).map(|(call, callees)| {
            format!("{}: {}", it.inst(call), list(callees.iter().map(name)))
        });
    calls.chain(it.whole.recursive.contains(&it.id).then(|| "recursive".to_owned())).collect()
}

fn interprocedural(it: &Subject<'_>) -> Vec<String> {
    let input = |&(id, value): &Node| {
        format!("{} in @{}", it.names_of(id).operand(value), it.whole.module.functions[id].name)
    };
    let line = |value| {
        let inputs = it.whole.view.inputs((it.id, value))?;
        Some(format!("{}: {}", it.value(value), list(inputs.iter().map(input))))
    };
    it.values().filter_map(line).collect()
}
