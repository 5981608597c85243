//! Compares Spaces with bevy_animation on the benchmark `crowd`, in the way that `spaces-compare` runs the other
//! benchmarks. With `--json` it prints the same format as that program.

#[expect(dead_code, reason = "this program measures no shapes")]
#[path = "../../src/bin/spaces-compare/race.rs"]
mod race;
#[path = "../../src/bin/spaces-compare/report.rs"]
mod report;
mod with_bevy;

use anyhow::{Context, bail};
use spaces_benches::ROWS;
use spaces_workloads::heap;

#[global_allocator]
static ALLOCATOR: heap::Counting = heap::Counting;

fn main() -> anyhow::Result<()> {
    let as_json = match &Vec::from_iter(std::env::args().skip(1))[..] {
        [] => false,
        [flag] if flag == "--json" => true,
        _ => bail!("the only option is --json"),
    };
    let row = ROWS.iter().find(|row| row.name == "crowd").context("there is no such row")?;
    spaces_benches::join_pool(row.threads)?;
    let outcome =
        report::Outcome::new(row, race::run(row.work, row.measure, &[row.ours, with_bevy::BEVY])?);
    if as_json {
        println!("{:#}", serde_json::json!([outcome.to_json()]));
    } else {
        println!("{}", report::table(&[outcome]));
    }
    Ok(())
}
