//! Measures Spaces beside its *peers*, the libraries that it is compared with. docs/performance.md gives the method and
//! the results.
//!
//! By default it runs *rows*: the benchmarks of the comparison table. Two other modes measure Spaces alone. `--shapes`
//! compares awkward workloads with plain ones that do the same useful work. `--matrix` checks that idle entities
//! (*bystanders*) do not slow down a small change (an *activity*) or the feature that processes it (a *consumer*).

mod matrix;
mod race;
mod report;
#[cfg(feature = "peers")]
mod scaling;
mod shapes;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;

use anyhow::ensure;
use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressStyle};
use spaces_benches::{ROWS, Row, SHAPES, Shape};
#[cfg(feature = "peers")]
use spaces_peers::PEERS;
use spaces_workloads::{Job, LIMIT, heap};

use crate::report::Outcome;

/// `--shapes` and `--matrix` need no other library, so the program also builds without the peers, which is much
/// quicker.
#[cfg(not(feature = "peers"))]
const PEERS: &[spaces_workloads::Contender] = &[];

#[global_allocator]
static ALLOCATOR: heap::Counting = heap::Counting;

/// Measures Spaces beside its peers. A ratio is the best peer's figure over ours.
#[derive(Parser)]
#[command(name = "spaces-compare", version)]
struct Options {
    /// The rows to run; all of them if none is given
    #[arg(value_name = "ROW", value_parser = row_parser())]
    rows: Vec<&'static Row>,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Measure how time and memory grow with entities, spaces and threads, and draw charts
    #[arg(long, conflicts_with = "rows")]
    scaling: bool,
    /// Measure shapes that real games have beside their plain twins; all of them if none is given
    #[arg(long, value_name = "SHAPE", num_args = 0.., value_parser = shape_parser())]
    #[arg(conflicts_with_all = ["rows", "scaling"])]
    shapes: Option<Vec<&'static Shape>>,
    /// Cross bystanders with activities and consumers, at two sizes; all of each sort if none is given
    #[arg(long, value_name = "KIND", num_args = 0.., value_parser = PossibleValuesParser::new(matrix::names()))]
    #[arg(conflicts_with_all = ["rows", "scaling", "shapes"])]
    matrix: Option<Vec<String>>,
    /// How large the shapes are, from 0.1 to 10 times their usual size
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, requires = "shapes")]
    size: f64,
    /// The folder for the charts of --scaling
    #[arg(long, value_name = "FOLDER", default_value = "docs/images", requires = "scaling")]
    charts: PathBuf,
    /// Run one row in this process, for another that reads the outcome
    #[arg(long, hide = true, exclusive = true, value_parser = row_parser())]
    worker: Option<&'static Row>,
}

fn row_parser() -> impl TypedValueParser<Value = &'static Row> {
    PossibleValuesParser::new(ROWS.iter().map(|row| row.name))
        .map(|name| ROWS.iter().find(|row| row.name == name).expect("clap has checked it"))
}

fn shape_parser() -> impl TypedValueParser<Value = &'static Shape> {
    PossibleValuesParser::new(SHAPES.iter().map(|shape| shape.name))
        .map(|name| SHAPES.iter().find(|shape| shape.name == name).expect("clap has checked it"))
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    spaces_benches::join_pool(options.worker.map_or(0, |row| row.threads))?;
    if let Some(row) = options.worker {
        let figures = race::run(row.work, row.measure, &[&[row.ours, LIMIT][..], PEERS].concat())?;
        return Ok(serde_json::to_writer(io::stdout(), &Outcome::new(row, figures))?);
    }
    if cfg!(debug_assertions) {
        eprintln!("warning: this build is not optimised, so its times say nothing; use --release");
    }
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {msg}")?;
    let progress = ProgressBar::new(0).with_style(style);

    let needs_peers = options.shapes.is_none() && options.matrix.is_none();
    ensure!(
        cfg!(feature = "peers") || !needs_peers,
        "the rows and --scaling need --features peers"
    );
    #[cfg(feature = "peers")]
    if options.scaling {
        let charts = scaling::run(&options.charts, &progress)?;
        let text = if options.json {
            serde_json::to_string_pretty(&charts)?
        } else {
            scaling::tables(&charts)
        };
        return finish(&progress, &text);
    }
    let text = if let Some(names) = options.matrix {
        let cells = matrix::run(&names, &progress);
        if options.json { serde_json::to_string_pretty(&cells)? } else { matrix::tables(&cells) }
    } else if let Some(chosen) = options.shapes {
        ensure!((0.1..=10.0).contains(&options.size), "--size is from 0.1 to 10");
        let chosen = if chosen.is_empty() { SHAPES.iter().collect() } else { chosen };
        let outcomes = shapes::run(&chosen, options.size, &progress)?;
        if options.json {
            serde_json::to_string_pretty(&outcomes)?
        } else {
            shapes::table(&outcomes)
        }
    } else {
        let has_peer_here = |row: &&Row| row.work.job != Job::Crowd;
        ensure!(
            options.rows.iter().all(has_peer_here),
            "the peer of `crowd` is slow to build, so that row has a program of its own: \
             cargo run --release --manifest-path benches/crowd/Cargo.toml"
        );
        let all = ROWS.iter().filter(has_peer_here);
        let rows = if options.rows.is_empty() { all.collect() } else { options.rows };
        let outcomes = compare(&rows, &progress)?;
        if options.json {
            serde_json::to_string_pretty(&Vec::from_iter(outcomes.iter().map(Outcome::to_json)))?
        } else {
            report::table(&outcomes)
        }
    };
    finish(&progress, &text)
}

fn finish(progress: &ProgressBar, text: &str) -> anyhow::Result<()> {
    progress.finish_and_clear();
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

/// Runs each row in a process of its own. Otherwise one row would inherit the heap of those before it, with its holes
/// and its huge pages, and would measure differently when run alone.
fn compare(rows: &[&'static Row], progress: &ProgressBar) -> anyhow::Result<Vec<Outcome>> {
    let program = std::env::current_exe()?;
    progress.set_length(rows.len() as u64);
    let outcome = |&row: &&'static Row| {
        progress.set_message(row.name);
        let output = Command::new(&program).args(["--worker", row.name]).output()?;
        let (status, errors) = (output.status, String::from_utf8_lossy(&output.stderr));
        ensure!(status.success(), "the row {} failed ({status})\n{errors}", row.name);
        progress.inc(1);
        Ok(serde_json::from_slice(&output.stdout)?)
    };
    rows.iter().map(outcome).collect()
}
