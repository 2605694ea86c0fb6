//! Lays a graph out as boxes, text and arrows.
//!
//! The layout crate's own writer is not used, because it centres each line and code must be flush left.

use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{self, Element, ShapeKind};
use layout::topo::layout::VisualGraph;

use super::MAX_LAID_OUT_NODES;
use super::graph::{Graph, Kind};

/// The width of a character and the height of a line, in pixels.
pub(super) const CHARACTER: f64 = 7.3;
pub(super) const LINE: f64 = 15.0;
const MARGIN: f64 = 8.0;

/// A graph that has been laid out. The `y` axis points down.
pub(super) struct Scene {
    /// The corner and the size of each box.
    pub(super) boxes: Vec<(Point, Point)>,
    /// Each line of text, and where its baseline starts.
    pub(super) lines: Vec<(Point, String)>,
    pub(super) arrows: Vec<Arrow>,
    pub(super) extent: Point,
}

pub(super) struct Arrow {
    pub(super) start: Point,
    /// The two control points and the end of each Bézier curve.
    pub(super) curves: Vec<[Point; 3]>,
    /// Whether the arrowhead is at the start.
    pub(super) is_reversed: bool,
    pub(super) kind: Kind,
}

impl Scene {
    pub(super) fn of(graph: &Graph) -> Option<Scene> {
        if graph.nodes.len() > MAX_LAID_OUT_NODES {
            return None;
        }
        let mut visual = VisualGraph::new(Orientation::TopToBottom);
        let add_node = |lines: &Vec<String>| {
            let (shape, size) = (
                ShapeKind::new_box(&lines.join("\n")),
                text_size(lines).add(Point::splat(2.0 * MARGIN)),
            );
            visual.add_node(Element::create(
                shape,
                StyleAttr::simple(),
                Orientation::LeftToRight,
                size,
            ))
        };
        let handles = Vec::from_iter(graph.nodes.iter().map(add_node));
        // The crate looks for cycles by trying every path, which can take hours. It has no path to try if each
        // link leads downward, to a node that has no links out of it yet.
        visual.dag.set_validate(false);
        let (depths, mut links) = (depths(graph), Vec::from_iter(&graph.links));
        links.sort_by_key(|link| depths[link.from].min(depths[link.to]));
        for link in links {
            let properties = Some(link.kind.colour().to_owned());
            let arrow = shapes::Arrow { properties, ..shapes::Arrow::simple(&link.label) };
            let (from, to) = (handles[link.from], handles[link.to]);
            match depths[link.from] <= depths[link.to] {
                true => visual.add_edge(arrow, from, to),
                false => visual.add_edge(arrow.reverse(), to, from),
            }
        }
        let mut scene = Scene {
            boxes: Vec::new(),
            lines: Vec::new(),
            arrows: Vec::new(),
            extent: Point::zero(),
        };
        if !handles.is_empty() {
            visual.do_it(false, false, false, &mut scene);
        }
        scene.extent = scene.extent.add(Point::splat(2.0 * MARGIN));
        Some(scene)
    }

    fn reach(&mut self, point: Point) {
        self.extent = Point::new(self.extent.x.max(point.x), self.extent.y.max(point.y));
    }
}

/// The place of each node in reverse post-order. Only a link that closes a cycle leads to an earlier place.
fn depths(graph: &Graph) -> Vec<usize> {
    let mut unvisited = vec![Some(Vec::new()); graph.nodes.len()];
    for link in &graph.links {
        unvisited[link.from].get_or_insert_default().push(link.to);
    }
    let (mut depths, mut places) = (vec![0; graph.nodes.len()], (0..graph.nodes.len()).rev());
    for root in 0..graph.nodes.len() {
        let mut path = Vec::from_iter(unvisited[root].take().map(|targets| (root, targets)));
        while let Some((node, targets)) = path.last_mut() {
            match targets.pop() {
                Some(next) => path.extend(unvisited[next].take().map(|targets| (next, targets))),
                None => {
                    depths[*node] = places.next().expect("each node is finished once");
                    path.pop();
                }
            }
        }
    }
    depths
}

fn text_size(lines: &[impl AsRef<str>]) -> Point {
    let widest = lines.iter().map(|line| line.as_ref().chars().count()).max().unwrap_or(0);
    Point::new(widest as f64 * CHARACTER, lines.len() as f64 * LINE)
}

impl RenderBackend for Scene {
    fn draw_rect(
        &mut self,
        corner: Point,
        size: Point,
        _: &StyleAttr,
        _: Option<String>,
        _: Option<ClipHandle>,
    ) {
        self.reach(corner.add(size));
        self.boxes.push((corner, size));
    }

    fn draw_text(&mut self, centre: Point, text: &str, _: &StyleAttr) {
        let lines = Vec::from_iter(text.lines());
        let half = text_size(&lines).scale(0.5);
        self.reach(centre.add(half));
        let baseline =
            |index: usize| centre.sub(half).add(Point::new(0.0, (index as f64 + 0.75) * LINE));
        self.lines.extend(
            lines.iter().enumerate().map(|(index, &line)| (baseline(index), line.to_owned())),
        );
    }

    /// Each pair in `path` is a point and its control point, with the control point first in all but the
    /// first.
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        _: bool,
        heads: (bool, bool),
        _: &StyleAttr,
        colour: Option<String>,
        _: &str,
    ) {
        let ((start, mut way_out), mut curves) = (path[0], Vec::new());
        for &(way_in, point) in &path[1..] {
            curves.push([way_out, way_in, point]);
            way_out = point.add(point.sub(way_in));
        }
        curves.iter().flatten().for_each(|&point| self.reach(point));
        let kind = Kind::ALL.into_iter().find(|kind| colour.as_deref() == Some(kind.colour()));
        self.arrows.push(Arrow {
            start,
            curves,
            is_reversed: heads.0,
            kind: kind.unwrap_or(Kind::Plain),
        });
    }

    // A graph of boxes and arrows needs none of these.

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
