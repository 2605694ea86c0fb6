//! Builds the graph to draw: blocks and their edges, or instructions and their dependences.

use cranelift_entity::SecondaryMap;
use phizz_ir::text::Names;
use phizz_ir::{Block, Edge, Function, Module, Op, Type, Value};
use phizz_passes::analysis::{reverse_postorder, unreachable_blocks};
use phizz_x64::inspect::Listing;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum View {
    /// A node for each block
    Cfg,
    /// A node for each instruction, with an arrow to each that depends on it
    Dependences,
}

#[derive(Default)]
pub struct Graph {
    /// The lines of text in each node.
    pub(super) nodes: Vec<Vec<String>>,
    pub(super) links: Vec<Link>,
}

pub(super) struct Link {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) label: String,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Plain,
    Memory,
    Control,
    Schedule,
}

impl Kind {
    pub(super) const ALL: [Kind; 4] = [Kind::Plain, Kind::Memory, Kind::Control, Kind::Schedule];
}

impl Graph {
    pub fn of(module: &Module, view: View) -> Graph {
        let mut graph = Graph::default();
        for function in module.functions.values() {
            let names = Names::new(module, function);
            match view {
                View::Cfg => graph.add_blocks(function, &names),
                View::Dependences => graph.add_dependences(function, &names),
            }
        }
        graph
    }

    pub fn of_machine(Listing { blocks, edges, flows }: Listing, view: View) -> Graph {
        let mut graph = Graph::default();
        if view == View::Cfg {
            edges
                .into_iter()
                .for_each(|(from, to)| graph.link(from, to, String::new(), Kind::Plain));
            graph.nodes = blocks;
            return graph;
        }
        let mut spans = Vec::new();
        for lines in blocks {
            let first = graph.nodes.len();
            graph.nodes.extend(lines.iter().map(|line| vec![line.trim_start().to_owned()]));
            (first + 1..graph.nodes.len())
                .for_each(|node| graph.link(node - 1, node, String::new(), Kind::Schedule));
            spans.push(first..graph.nodes.len());
        }
        edges.into_iter().for_each(|(from, to)| {
            graph.link(spans[from].end - 1, spans[to].start, String::new(), Kind::Control)
        });
        for flow in flows {
            let [from, to] = flow.map(|(block, line)| spans[block].start + line);
            graph.link(from, to, String::new(), Kind::Plain);
        }
        graph
    }

    fn node(&mut self, lines: impl IntoIterator<Item = String>) -> usize {
        self.nodes.push(lines.into_iter().collect());
        self.nodes.len() - 1
    }

    fn link(&mut self, from: usize, to: usize, label: String, kind: Kind) {
        self.links.push(Link { from, to, label, kind });
    }

    fn add_blocks(&mut self, function: &Function, names: &Names<'_>) {
        let (cfg, mut nodes) = (function.cfg(), SecondaryMap::<Block, usize>::new());
        for (&block, lines) in cfg.blocks().iter().zip(names.blocks_as_lines()) {
            nodes[block] = self.node(
                heading(function, names, block)
                    .chain(lines.into_iter().map(|line| format!("  {line}"))),
            );
        }
        for (edge, label) in labelled_edges(function, names) {
            self.link(nodes[cfg.source(edge)], nodes[cfg.target(edge)], label, Kind::Plain);
        }
    }

    /// A block is a node too, which its Φs and its terminator depend on. In ordered form a read depends on each
    /// assignment of its variable.
    fn add_dependences(&mut self, function: &Function, names: &Names<'_>) {
        let cfg = function.cfg();
        let (mut starts, mut definitions) =
            (SecondaryMap::<Block, usize>::new(), SecondaryMap::<Value, Vec<usize>>::new());
        for (&block, lines) in cfg.blocks().iter().zip(names.blocks_as_lines()) {
            starts[block] = self.node(heading(function, names, block));
            for (inst, line) in function.block_insts(block).zip(lines) {
                let node = self.node([format!("{}: {line}", names.block(block))]);
                function.results(inst).iter().for_each(|&result| definitions[result].push(node));
                if function.op(inst) == Op::Phi || function.op(inst).is_terminator() {
                    self.link(starts[block], node, String::new(), Kind::Control);
                }
            }
        }
        function.params().iter().for_each(|&param| definitions[param].push(starts[cfg.entry()]));
        for (edge, label) in labelled_edges(function, names) {
            let terminator =
                starts[cfg.source(edge)] + function.block_insts(cfg.source(edge)).count();
            self.link(terminator, starts[cfg.target(edge)], label, Kind::Control);
        }
        for &block in cfg.blocks() {
            for (inst, node) in function.block_insts(block).zip(starts[block] + 1..) {
                for &operand in function.operands(inst) {
                    let kind =
                        if function.ty(operand) == Type::Mem { Kind::Memory } else { Kind::Plain };
                    definitions[operand]
                        .iter()
                        .for_each(|&definition| self.link(definition, node, String::new(), kind));
                }
            }
        }
    }
}

fn heading(function: &Function, names: &Names<'_>, block: Block) -> impl Iterator<Item = String> {
    let header = (block == function.cfg().entry()).then(|| names.header());
    header.into_iter().chain([format!("{}:", names.block(block))])
}

/// Lists the edges in reverse post-order, so that the layout breaks cycles at the backward ones.
fn labelled_edges(function: &Function, names: &Names<'_>) -> Vec<(Edge, String)> {
    let (cfg, mut edges) = (function.cfg(), Vec::new());
    for block in reverse_postorder(cfg).into_iter().chain(unreachable_blocks(cfg)) {
        let terminator = function.terminator(block);
        let label = |index: usize| match (function.op(terminator), index) {
            (Op::Branch, _) => (index == 0).to_string(),
            (Op::Try, _) => ["regular", "exception"][index].to_owned(),
            (Op::Switch, 0) => "default".to_owned(),
            (Op::Switch, _) => names.operand(function.operands(terminator)[index]),
            _ => String::new(),
        };
        edges.extend(
            cfg.out_edges(block).iter().enumerate().map(|(index, &edge)| (edge, label(index))),
        );
    }
    edges
}
