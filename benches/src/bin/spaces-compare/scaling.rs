//! How time and memory grow with entities, spaces and threads, as tables and as SVG charts.

use std::path::Path;

use anyhow::Context;
use indicatif::ProgressBar;
use plotters::prelude::*;
use serde::Serialize;
use spaces_benches::{Measure, SPACES};
use spaces_peers::HECS;
use spaces_workloads::{Contender, Job, Work};

use crate::race;
use crate::report::{markdown, rounded};

const CONTENDERS: [Contender; 2] = [SPACES, HECS];
const COLORS: [RGBColor; 2] = [RGBColor(0, 102, 204), RGBColor(213, 94, 0)];

#[derive(Serialize)]
pub(crate) struct Chart {
    name: String,
    title: String,
    axis: &'static str,
    unit: &'static str,
    points: Vec<Point>,
}

#[derive(Serialize)]
struct Point {
    at: usize,
    ours: f64,
    hecs: f64,
}

/// One quantity that is varied, and what is held still meanwhile.
struct Axis {
    name: &'static str,
    setting: &'static str,
    values: Vec<usize>,
    /// Maps a value on the axis to the number of spaces, the entities in each, and the number of
    /// threads (`None` for all).
    size: fn(usize) -> (usize, usize, Option<usize>),
}

/// Measures, and writes a chart of each series into `folder`.
pub(crate) fn run(folder: &Path, progress: &ProgressBar) -> anyhow::Result<Vec<Chart>> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let powers = |range: std::ops::RangeInclusive<u32>| range.map(|n| 10_usize.pow(n)).collect();
    let cores = rayon::current_num_threads();
    let entities = Axis {
        name: "entities",
        setting: "one space",
        values: powers(3..=7),
        size: |entities| (1, entities, None),
    };
    let spaces = Axis {
        name: "spaces",
        setting: "100 entities a space",
        values: powers(0..=5),
        size: |spaces| (spaces, 100, None),
    };
    let threads = Axis {
        name: "threads",
        setting: "10,000 spaces of 100",
        values: (1..=cores).filter(|&n| n.is_power_of_two() || n == cores).collect(),
        size: |threads| (10_000, 100, Some(threads)),
    };
    let time = ("time", "A step of three systems", Job::Step, Measure::PerEntity);
    let memory = ("memory", "Memory beyond the components", Job::Hold, Measure::EntityBytes);
    let series = [
        (time, &entities),
        (memory, &entities),
        (time, &spaces),
        (memory, &spaces),
        (time, &threads),
    ];
    progress.set_length(series.iter().map(|(_, axis)| axis.values.len() as u64).sum());

    let mut charts = Vec::new();
    for ((quantity, title, job, measure), axis) in series {
        let point = |&at: &usize| {
            progress.set_message(format!("{quantity}, {at} {}", axis.name));
            let (spaces, entities, threads) = (axis.size)(at);
            let race = || race::run(Work { job, spaces, entities }, measure, &CONTENDERS);
            let figures = match threads {
                Some(n) => rayon::ThreadPoolBuilder::new().num_threads(n).build()?.install(race)?,
                None => race()?,
            };
            progress.inc(1);
            Ok(Point { at, ours: figures[0].value, hecs: figures[1].value })
        };
        let chart = Chart {
            name: format!("{quantity}-by-{}", axis.name),
            title: format!("{title}: {}", axis.setting),
            axis: axis.name,
            unit: measure.unit(),
            points: axis.values.iter().map(point).collect::<anyhow::Result<_>>()?,
        };
        let file = folder.join(&chart.name).with_extension("svg");
        draw(&chart, &file).with_context(|| format!("cannot write {}", file.display()))?;
        charts.push(chart);
    }
    Ok(charts)
}

pub(crate) fn tables(charts: &[Chart]) -> String {
    let table = |chart: &Chart| {
        let heads = [chart.axis, SPACES.name, HECS.name].map(String::from).into();
        let line =
            |point: &Point| vec![grouped(point.at), rounded(point.ours), rounded(point.hecs)];
        let table = markdown(heads, chart.points.iter().map(line));
        format!("{}, in {} ({}.svg)\n\n{table}", chart.title, chart.unit, chart.name)
    };
    charts.iter().map(table).collect::<Vec<_>>().join("\n")
}

/// Draws a chart as SVG. The points are evenly spaced, and their values are powers of ten or of two, so the X axis is
/// logarithmic.
fn draw(chart: &Chart, file: &Path) -> anyhow::Result<()> {
    let points = &chart.points;
    let highest = points.iter().map(|point| point.ours.max(point.hecs)).fold(0.0, f64::max);
    let area = SVGBackend::new(file, (560, 340)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut plot = ChartBuilder::on(&area)
        .caption(&chart.title, ("sans-serif", 19))
        .margin(12)
        .margin_right(40)
        .x_label_area_size(44)
        .y_label_area_size(54)
        .build_cartesian_2d(0..(points.len() - 1).max(1), 0.0..highest * 1.45)?;
    plot.configure_mesh()
        // This must not be 0, which sends plotters into an endless loop.
        .max_light_lines(1)
        .light_line_style(TRANSPARENT)
        .label_style(("sans-serif", 15))
        .x_label_formatter(&|&i| points.get(i).map(|point| grouped(point.at)).unwrap_or_default())
        .x_desc(chart.axis)
        .y_labels(6)
        .y_desc(chart.unit)
        .draw()?;
    for (i, (contender, color)) in CONTENDERS.iter().zip(COLORS).enumerate() {
        let line = points.iter().map(|point| [point.ours, point.hecs][i]).enumerate();
        let style = color.filled().stroke_width(2);
        plot.draw_series(LineSeries::new(line, style).point_size(3))?
            .label(contender.name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
    }
    plot.configure_series_labels()
        .position(SeriesLabelPosition::UpperRight)
        .label_font(("sans-serif", 15))
        .background_style(WHITE)
        .draw()?;
    Ok(area.present()?)
}

fn grouped(number: usize) -> String {
    indicatif::HumanCount(number as u64).to_string()
}
