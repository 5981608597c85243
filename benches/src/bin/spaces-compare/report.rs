//! The outcome of one benchmark (a *row*), as a line of the table or as JSON. A *peer* is a library that Spaces is
//! compared with, and the *ratio* is the best peer's figure divided by ours. The *limit* is a hand-written baseline
//! without an ECS.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spaces_benches::{Row, SPACES};
use spaces_workloads::{LIMIT, SPARSE_SET_PEERS};

use crate::race::Figure;

#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    row: String,
    unit: String,
    ours: f64,
    /// The peers' figures, including those that do not count towards the ratio.
    peers: serde_json::Map<String, Value>,
    limit: Option<f64>,
    ratio: f64,
    target: f64,
    best: String,
    others: Vec<String>,
}

impl Outcome {
    pub(crate) fn to_json(&self) -> Value {
        let Self { row, unit, ours, peers, limit, ratio, .. } = self;
        json!({ "row": row, "unit": unit, "ours": ours, "peers": peers, "limit": limit, "ratio": ratio })
    }

    pub(crate) fn new(row: &Row, mut figures: Vec<Figure>) -> Self {
        let mut take = |name| {
            let at = figures
                .iter()
                .position(|figure| figure.contender == name && figure.aside.is_none())?;
            Some(figures.remove(at).value)
        };
        let (ours, limit) = (take(SPACES.name).expect("Spaces is in every row"), take(LIMIT.name));
        figures.sort_by(|a, b| a.value.total_cmp(&b.value));

        let name = |figure: &Figure| match figure.aside {
            Some(aside) => format!("{} {aside}", figure.contender),
            None => figure.contender.to_owned(),
        };
        let counts = |figure: &Figure| {
            figure.aside.is_none()
                && !(row.is_among_archetypes() && SPARSE_SET_PEERS.contains(&figure.contender))
        };
        let peers = figures.iter().filter(|figure| figure.contender != SPACES.name);
        let peers = peers.map(|figure| (name(figure), figure.value.into())).collect();
        let best = figures.remove(figures.iter().position(counts).expect("every row has a peer"));
        let show = |figure: &Figure| {
            let text = format!("{} {}", name(figure), rounded(figure.value));
            if counts(figure) { text } else { format!("({text})") }
        };
        Self {
            row: row.name.into(),
            unit: row.measure.unit().into(),
            ours,
            peers,
            limit,
            ratio: best.value / ours,
            target: row.target(),
            best: show(&best),
            others: figures.iter().map(show).collect(),
        }
    }
}

pub(crate) fn table(outcomes: &[Outcome]) -> String {
    let heads = ["Row", "Unit", "Spaces", "Best peer", "Ratio", "Target", "Limit", "Others"];
    let line = |outcome: &Outcome| {
        vec![
            outcome.row.clone(),
            outcome.unit.clone(),
            rounded(outcome.ours),
            outcome.best.clone(),
            format!("{:.2}×", outcome.ratio),
            format!(
                "{}×{}",
                outcome.target,
                if outcome.ratio < outcome.target { " missed" } else { "" }
            ),
            outcome.limit.map(rounded).unwrap_or_default(),
            outcome.others.join(", "),
        ]
    };
    let table = markdown(heads.map(String::from).into(), outcomes.iter().map(line));
    format!("{table}\nLower is better. Figures in brackets do not count towards the ratio.")
}

/// Formats a Markdown table, padded so that its columns line up in a terminal too.
pub(crate) fn markdown(heads: Vec<String>, lines: impl Iterator<Item = Vec<String>>) -> String {
    let mut lines: Vec<_> = std::iter::once(heads).chain(lines).collect();
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<usize> = (0..lines[0].len()).filter_map(width).collect();
    lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let text = |line: &Vec<String>| {
        let cells = line.iter().zip(&widths).map(|(cell, &width)| format!("| {cell:width$} "));
        cells.collect::<String>() + "|\n"
    };
    lines.iter().map(text).collect()
}

/// Formats a value to three significant digits, or to a whole number if it is larger.
pub(crate) fn rounded(value: f64) -> String {
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{value:.decimals$}")
}
