//! Spaces' side of each timed row of `spaces-compare`, under criterion.

use criterion::Criterion;
use spaces_benches::{ROWS, SPACES};

fn main() {
    spaces_benches::prepare().expect("nothing has used rayon yet");
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    for row in ROWS.iter().filter(|row| row.measure.is_time()) {
        // Set up on first use, so that a row that is filtered out costs nothing.
        let mut trial = None;
        criterion.bench_function(row.name, |bencher| {
            let trial = trial.get_or_insert_with(|| (SPACES.trials)(row.work).swap_remove(0));
            bencher.iter_custom(|runs| trial.time(row.work.job, runs));
        });
    }
    criterion.final_summary();
}
