//! Plots figures over time, as inline SVG that takes its colours from the page.

use indicatif::HumanCount;
use phizz_support::html::escape;

const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 240.0;
/// Room for the labels of the axes.
const LEFT: f64 = 60.0;
const BOTTOM: f64 = 26.0;
const MARGIN: f64 = 14.0;

/// Each unit of time, and its length in seconds.
const UNITS: [(&str, f64); 4] = [("d", 86_400.0), ("h", 3600.0), ("min", 60.0), ("s", 1.0)];

pub(super) struct Series {
    pub(super) name: &'static str,
    /// Each point is a time in seconds and a value.
    pub(super) points: Vec<(f64, f64)>,
}

/// The largest unit of time that fits at least twice into `seconds`.
fn unit(seconds: f64) -> (&'static str, f64) {
    UNITS.into_iter().find(|&(_, length)| seconds >= 2.0 * length).unwrap_or(UNITS[3])
}

fn short(number: f64) -> f64 {
    (number * 1000.0).round() / 1000.0
}

pub(super) fn time(seconds: f64) -> String {
    let (name, length) = unit(seconds);
    format!("{:.1} {name}", seconds / length)
}

/// A round step that gives three to six marks up to `most`.
fn step(most: f64) -> f64 {
    let power = 10_f64.powf((most / 5.0).log10().floor());
    [1.0, 2.0, 5.0]
        .map(|times| times * power)
        .into_iter()
        .find(|step| most / step <= 5.0)
        .unwrap_or(10.0 * power)
}

fn marks(step: f64, most: f64) -> impl Iterator<Item = f64> {
    (0..=(most / step + 1e-9) as u32).map(move |index| f64::from(index) * step)
}

pub(super) fn plot(id: &str, caption: &str, series: &[Series]) -> String {
    let points = series.iter().flat_map(|series| &series.points);
    let (end, highest) = points.fold((0.001_f64, 5.0_f64), |(end, highest), &(seconds, figure)| {
        (end.max(seconds), highest.max(figure))
    });
    let (top, (unit_name, unit)) = ((highest / step(highest)).ceil() * step(highest), unit(end));
    let x = |seconds: f64| LEFT + (WIDTH - LEFT - 2.0 * MARGIN) * seconds / end;
    let y = |figure: f64| HEIGHT - BOTTOM - (HEIGHT - BOTTOM - MARGIN) * figure / top;

    let level = |figure: f64| {
        format!(
            "<path class=\"grid\" d=\"M{LEFT} {0:.1}H{1:.1}\"/><text x=\"{2}\" y=\"{0:.1}\" class=\"figure\">{3}</text>\n",
            y(figure),
            x(end),
            LEFT - 6.0,
            HumanCount(figure as u64)
        )
    };
    let moment = |units: f64| {
        format!(
            "<text x=\"{:.1}\" y=\"{}\" class=\"time\">{} {unit_name}</text>\n",
            x(units * unit),
            HEIGHT - 6.0,
            short(units)
        )
    };
    let line = |(index, series): (usize, &Series)| {
        let points: String = series
            .points
            .iter()
            .map(|&(seconds, figure)| format!("{:.1},{:.1} ", x(seconds), y(figure)))
            .collect();
        format!("<polyline class=\"series{index}\" points=\"{points}\"/>\n")
    };
    let shapes: String = marks(step(highest), top)
        .map(level)
        .chain(marks(step(end / unit), end / unit).map(moment))
        .chain(series.iter().enumerate().map(line))
        .collect();
    let named = series.iter().enumerate().filter(|(_, series)| !series.name.is_empty());
    let legend: String = named
        .map(|(index, series)| {
            format!("<span class=\"series{index}\">{}</span> ", escape(series.name))
        })
        .collect();
    let caption = escape(caption);
    format!(
        "<figure id=\"{id}\"><figcaption>{caption}</figcaption>\n<svg viewBox=\"0 0 {WIDTH} {HEIGHT}\" role=\"img\" aria-label=\"{caption}\">\n{shapes}</svg>\n<div class=\"legend\">{legend}</div></figure>\n"
    )
}
