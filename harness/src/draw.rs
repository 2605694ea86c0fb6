//! A module's control-flow graphs, as Graphviz source or as SVG.

use std::fmt::Write;

use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use phizz_ir::text::Names;
use phizz_ir::{Function, Module, Op};
use phizz_passes::analysis::{reverse_postorder, unreachable_blocks};
use phizz_x64::inspect::Listing;

/// Layout takes time that grows much faster than the graph.
pub(crate) const MAX_SVG_BLOCKS: usize = 400;

const CHARACTER: f64 = 7.3;
const LINE: f64 = 15.0;
const MARGIN: f64 = 8.0;

/// The text of each block, and each edge with its label.
#[derive(Default)]
pub(crate) struct Graph {
    nodes: Vec<Vec<String>>,
    edges: Vec<(usize, usize, String)>,
}

impl From<Listing> for Graph {
    fn from(Listing { blocks, edges }: Listing) -> Graph {
        Graph {
            nodes: blocks,
            edges: edges.into_iter().map(|(from, to)| (from, to, String::new())).collect(),
        }
    }
}

impl Graph {
    pub(crate) fn of(module: &Module) -> Graph {
        let mut graph = Graph::default();
        module.functions.values().for_each(|function| graph.add(module, function));
        graph
    }

    fn add(&mut self, module: &Module, function: &Function) {
        let (cfg, names) = (function.cfg(), Names::new(module, function));
        let mut numbers = vec![0; cfg.block_capacity()];
        for (&block, lines) in cfg.blocks().iter().zip(names.blocks_as_lines()) {
            numbers[block.as_u32() as usize] = self.nodes.len();
            let header = (block == cfg.entry()).then(|| names.header());
            let body = lines.into_iter().map(|line| format!("  {line}"));
            self.nodes.push(
                header
                    .into_iter()
                    .chain([format!("{}:", names.block(block))])
                    .chain(body)
                    .collect(),
            );
        }
        // In this order, the edges that layout turns round to break cycles are the backward ones.
        for block in reverse_postorder(cfg).into_iter().chain(unreachable_blocks(cfg)) {
            let terminator = function.terminator(block);
            for (index, target) in cfg.successors(block).enumerate() {
                let label = match (function.op(terminator), index) {
                    (Op::Branch, _) => (index == 0).to_string(),
                    (Op::Switch, 0) => "default".to_owned(),
                    (Op::Switch, _) => names.operand(function.operands(terminator)[index]),
                    _ => String::new(),
                };
                self.edges.push((
                    numbers[block.as_u32() as usize],
                    numbers[target.as_u32() as usize],
                    label,
                ));
            }
        }
    }
}

/// No IR text holds a quote or a backslash, so nothing needs escaping.
pub(crate) fn dot(module: &Module) -> String {
    let graph = Graph::of(module);
    let mut text = "digraph {\n  node [shape=box, fontname=monospace]\n".to_owned();
    for (number, lines) in graph.nodes.iter().enumerate() {
        let _ = writeln!(text, "  n{number} [label=\"{}\\l\"]", lines.join("\\l"));
    }
    for (from, to, label) in &graph.edges {
        let _ = writeln!(text, "  n{from} -> n{to} [label=\"{label}\"]");
    }
    text + "}\n"
}

/// A picture, unless there are more than [`MAX_SVG_BLOCKS`] blocks.
pub(crate) fn svg(graph: &Graph) -> Option<String> {
    (graph.nodes.len() <= MAX_SVG_BLOCKS).then_some(())?;
    let mut visual = VisualGraph::new(Orientation::TopToBottom);
    let handles: Vec<_> = (graph.nodes.iter())
        .map(|lines| {
            let size = text_size(lines).add(Point::splat(2.0 * MARGIN));
            let shape = ShapeKind::new_box(&lines.join("\n"));
            visual.add_node(Element::create(
                shape,
                StyleAttr::simple(),
                Orientation::LeftToRight,
                size,
            ))
        })
        .collect();
    for (from, to, label) in &graph.edges {
        visual.add_edge(Arrow::simple(label), handles[*from], handles[*to]);
    }
    let mut canvas = Canvas { shapes: String::new(), extent: Point::zero() };
    if !handles.is_empty() {
        visual.do_it(false, false, false, &mut canvas);
    }
    let Point { x: width, y: height } = canvas.extent.add(Point::splat(2.0 * MARGIN));
    Some(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
         viewBox=\"0 0 {width:.0} {height:.0}\" font-family=\"monospace\" font-size=\"12\">\n\
         <marker id=\"head\" markerWidth=\"9\" markerHeight=\"7\" refX=\"9\" refY=\"3.5\" \
         orient=\"auto-start-reverse\"><path d=\"M0 0L9 3.5L0 7z\" fill=\"#555\"/></marker>\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}</svg>\n",
        canvas.shapes
    ))
}

fn text_size(lines: &[impl AsRef<str>]) -> Point {
    let widest = lines.iter().map(|line| line.as_ref().chars().count()).max().unwrap_or(0);
    Point::new(widest as f64 * CHARACTER, lines.len() as f64 * LINE)
}

pub(crate) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// The layout crate's own writer centres each line, and code has to be flush left.
struct Canvas {
    shapes: String,
    extent: Point,
}

impl Canvas {
    fn reach(&mut self, point: Point) {
        self.extent = Point::new(self.extent.x.max(point.x), self.extent.y.max(point.y));
    }
}

impl RenderBackend for Canvas {
    fn draw_rect(
        &mut self,
        corner: Point,
        size: Point,
        _: &StyleAttr,
        _: Option<String>,
        _: Option<ClipHandle>,
    ) {
        self.reach(corner.add(size));
        let (Point { x, y }, Point { x: width, y: height }) = (corner, size);
        let _ = writeln!(
            self.shapes,
            "<rect x=\"{x:.0}\" y=\"{y:.0}\" width=\"{width:.0}\" height=\"{height:.0}\" rx=\"4\" fill=\"#f6f8fa\" stroke=\"#555\"/>"
        );
    }

    fn draw_text(&mut self, centre: Point, text: &str, _: &StyleAttr) {
        let lines: Vec<&str> = text.lines().collect();
        let half = text_size(&lines).scale(0.5);
        self.reach(centre.add(half));
        let corner = centre.sub(half);
        for (index, line) in lines.iter().enumerate() {
            let (x, y) = (corner.x, corner.y + (index as f64 + 0.75) * LINE);
            let _ = writeln!(
                self.shapes,
                "<text x=\"{x:.0}\" y=\"{y:.0}\" xml:space=\"preserve\">{}</text>",
                escape(line)
            );
        }
    }

    /// The first pair is a point and its way out; each later one is a way in and its point.
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        _: bool,
        heads: (bool, bool),
        _: &StyleAttr,
        _: Option<String>,
        _: &str,
    ) {
        let mut commands = String::new();
        for (index, &(first, second)) in path.iter().enumerate() {
            self.reach(first);
            self.reach(second);
            let (before, between) = [("M", "C"), (" ", " "), ("S", " ")][index.min(2)];
            let _ = write!(
                commands,
                "{before}{:.0} {:.0}{between}{:.0} {:.0}",
                first.x, first.y, second.x, second.y
            );
        }
        let head = |wanted: bool, end: &str| {
            if wanted { format!(" marker-{end}=\"url(#head)\"") } else { String::new() }
        };
        let heads = head(heads.0, "start") + &head(heads.1, "end");
        let _ =
            writeln!(self.shapes, "<path d=\"{commands}\" fill=\"none\" stroke=\"#555\"{heads}/>");
    }

    // A graph of boxes and arrows needs none of these.

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
