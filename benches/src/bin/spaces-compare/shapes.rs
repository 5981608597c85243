//! `--shapes`: measures each *shape*, which is an awkward workload that real games have, beside a plain one that does
//! the same useful work. A shape's *ceiling* is the largest acceptable ratio of the two.

use indicatif::ProgressBar;
use serde::Serialize;
use spaces_benches::{Gauge, Shape};

use crate::race;
use crate::report::{markdown, rounded};

#[derive(Serialize)]
pub(crate) struct Outcome {
    row: &'static str,
    size: usize,
    unit: &'static str,
    awkward: f64,
    plain: f64,
    ratio: f64,
    ceiling: f64,
}

pub(crate) fn run(
    shapes: &[&Shape],
    scale: f64,
    progress: &ProgressBar,
) -> anyhow::Result<Vec<Outcome>> {
    progress.set_length(shapes.len() as u64);
    let outcome = |shape: &&Shape| {
        progress.set_message(shape.name);
        let size = (shape.size as f64 * scale).round() as usize;
        let [awkward, plain] = race::twins(shape, size)?;
        progress.inc(1);
        let (unit, ratio) =
            (if shape.gauge == Gauge::Heap { "bytes" } else { "ns" }, awkward / plain);
        Ok(Outcome { row: shape.name, size, unit, awkward, plain, ratio, ceiling: shape.ceiling })
    };
    shapes.iter().map(outcome).collect()
}

pub(crate) fn table(outcomes: &[Outcome]) -> String {
    let heads = ["Row", "Size", "Unit", "Awkward", "Plain", "Ratio", "Ceiling"];
    let line = |outcome: &Outcome| {
        vec![
            outcome.row.into(),
            outcome.size.to_string(),
            outcome.unit.into(),
            rounded(outcome.awkward),
            rounded(outcome.plain),
            format!("{:.1$}", outcome.ratio, if outcome.ratio < 0.1 { 4 } else { 2 }),
            format!(
                "{}{}",
                outcome.ceiling,
                if outcome.ratio > outcome.ceiling { " missed" } else { "" }
            ),
        ]
    };
    markdown(heads.map(String::from).into(), outcomes.iter().map(line))
}
