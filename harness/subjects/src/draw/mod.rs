//! Draws a module at any stage, either as text for Graphviz and yComp, or laid out as SVG and TikZ.

mod graph;
mod scene;

use std::fmt::Write;

pub use graph::{Graph, View};
use graph::{Kind, Link};
use layout::core::geometry::Point;
use phizz_support::html::escape;
use scene::{CHARACTER, LINE, Scene};

/// The largest graph that is laid out, since the time for layout grows much faster than the graph.
pub const MAX_LAID_OUT_NODES: usize = 400;

impl Kind {
    /// The colour, by a name that all four formats know.
    fn colour(self) -> &'static str {
        match self {
            Kind::Plain => "black",
            Kind::Memory => "blue",
            Kind::Control => "red",
            Kind::Schedule => "purple",
        }
    }
}

/// Joins `lines` with `separator`, as the inside of a quoted string in DOT or VCG.
fn label_of(lines: &[impl AsRef<str>], separator: &str) -> String {
    let escaped = lines.iter().map(|line| line.as_ref().replace('\\', r"\\").replace('"', "\\\""));
    escaped.collect::<Vec<String>>().join(separator)
}

pub fn dot(graph: &Graph) -> String {
    let mut text = "digraph {\n  node [shape=box, fontname=monospace]\n".to_owned();
    for (number, lines) in graph.nodes.iter().enumerate() {
        let _ = writeln!(text, "  n{number} [label=\"{}\\l\"]", label_of(lines, "\\l"));
    }
    for Link { from, to, label, kind } in &graph.links {
        let label = label_of(&[label], "");
        let _ = writeln!(text, "  n{from} -> n{to} [label=\"{label}\", color={}]", kind.colour());
    }
    text + "}\n"
}

pub fn vcg(graph: &Graph) -> String {
    let mut text = "graph: {\n  title: \"phizz\"\n  display_edge_labels: yes\n".to_owned();
    for (number, lines) in graph.nodes.iter().enumerate() {
        let _ = writeln!(
            text,
            "  node: {{ title: \"n{number}\" label: \"{}\" }}",
            label_of(lines, "\\n")
        );
    }
    for Link { from, to, label, kind } in &graph.links {
        let label = label_of(&[label], "");
        let ends = format!("sourcename: \"n{from}\" targetname: \"n{to}\"");
        let _ = writeln!(text, "  edge: {{ {ends} label: \"{label}\" color: {} }}", kind.colour());
    }
    text + "}\n"
}

/// A picture, unless there are more than [`MAX_LAID_OUT_NODES`] nodes.
pub fn svg(graph: &Graph) -> Option<String> {
    let Scene { boxes, lines, arrows, extent: Point { x: width, y: height } } = Scene::of(graph)?;
    let mut text = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
         viewBox=\"0 0 {width:.0} {height:.0}\" font-family=\"monospace\" font-size=\"12\">\n\
         <marker id=\"head\" markerWidth=\"9\" markerHeight=\"7\" refX=\"9\" refY=\"3.5\" \
         orient=\"auto-start-reverse\"><path d=\"M0 0L9 3.5L0 7z\" fill=\"#555\"/></marker>\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
    );
    for (Point { x, y }, Point { x: width, y: height }) in boxes {
        let place =
            format!("x=\"{x:.0}\" y=\"{y:.0}\" width=\"{width:.0}\" height=\"{height:.0}\"");
        let _ = writeln!(text, "<rect {place} rx=\"4\" fill=\"#f6f8fa\" stroke=\"#555\"/>");
    }
    for arrow in arrows {
        let point = |Point { x, y }| format!("{x:.0} {y:.0}");
        let curves: String =
            arrow.curves.iter().map(|curve| format!("C{}", curve.map(point).join(" "))).collect();
        let (start, colour) = (point(arrow.start), arrow.kind.colour());
        let end = if arrow.is_reversed { "start" } else { "end" };
        let _ = writeln!(
            text,
            "<path d=\"M{start}{curves}\" fill=\"none\" stroke=\"{colour}\" marker-{end}=\"url(#head)\"/>"
        );
    }
    for (Point { x, y }, line) in lines {
        let _ = writeln!(
            text,
            "<text x=\"{x:.0}\" y=\"{y:.0}\" xml:space=\"preserve\">{}</text>",
            escape(&line)
        );
    }
    Some(text + "</svg>\n")
}

/// The same picture, to `\input` in a document that loads `tikz`.
pub fn tikz(graph: &Graph) -> Option<String> {
    /// The width of a character of TeX's typewriter font, as a share of its size.
    const PITCH: f64 = 0.525;
    const FONT_POINTS: f64 = 8.0;
    let Scene { boxes, lines, arrows, .. } = Scene::of(graph)?;
    let unit = FONT_POINTS * PITCH / CHARACTER;
    let font = format!("\\fontsize{{{FONT_POINTS}}}{{{:.1}}}\\ttfamily", LINE * unit);
    let mut text =
        format!("\\begin{{tikzpicture}}[x={unit:.3}pt, y=-{unit:.3}pt, >=stealth, font={font}]\n");
    let point = |Point { x, y }| format!("({x:.0},{y:.0})");
    for (corner, size) in boxes {
        let _ = writeln!(
            text,
            "  \\draw[rounded corners=2pt, fill=black!3] {} rectangle +{};",
            point(corner),
            point(size)
        );
    }
    for arrow in arrows {
        let curve = |&[a, b, end]: &[Point; 3]| {
            format!(" .. controls {} and {} .. {}", point(a), point(b), point(end))
        };
        let curves: String = arrow.curves.iter().map(curve).collect();
        let head = if arrow.is_reversed { "<-" } else { "->" };
        let _ = writeln!(
            text,
            "  \\draw[{head}, {}] {}{curves};",
            arrow.kind.colour(),
            point(arrow.start)
        );
    }
    for (place, line) in lines {
        let _ = writeln!(
            text,
            "  \\node[anchor=base west, inner sep=0] at {} {{{}}};",
            point(place),
            escape_tex(&line)
        );
    }
    Some(text + "\\end{tikzpicture}\n")
}

fn escape_tex(text: &str) -> String {
    let escaped = |character: char| match character {
        ' ' => "\\ ".to_owned(),
        '%' | '$' | '_' | '#' | '&' | '{' | '}' | '^' | '~' | '\\' => {
            format!("\\symbol{{{}}}", u32::from(character))
        }
        _ => character.to_string(),
    };
    text.chars().map(escaped).collect()
}
