//! Runs the timed benchmarks of the program `spaces-compare` under criterion, for Spaces alone. Each benchmark is one
//! *row* of that program's table.

use criterion::Criterion;
use spaces_benches::ROWS;
use spaces_workloads::{Job, heap};

fn main() {
    spaces_benches::join_pool(0).expect("nothing has used rayon yet");
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    for row in ROWS.iter().filter(|row| row.measure.is_time()) {
        heap::set_fresh(row.work.job == Job::InsertFresh);
        // Set up on first use, so that a row that is filtered out costs nothing.
        let mut trial = None;
        criterion.bench_function(row.name, |bencher| {
            let trial = trial.get_or_insert_with(|| (row.ours.trials)(row.work).swap_remove(0));
            bencher.iter_custom(|runs| trial.time(runs));
        });
    }
    criterion.final_summary();
}
