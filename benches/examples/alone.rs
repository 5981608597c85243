//! Quickly prints Spaces' median time for the benchmarks named on the command line. It is short so that it can be run
//! alternately with another program that is being compared.

use spaces_benches::ROWS;

fn main() {
    spaces_benches::join_pool(0).expect("nothing has used rayon yet");
    for row in ROWS.iter().filter(|row| std::env::args().any(|name| name == row.name)) {
        let mut trial = (row.ours.trials)(row.work).swap_remove(0);
        let runs = (0..)
            .map(|power| 1 << power)
            .find(|&runs| trial.time(runs).as_millis() >= 2)
            .unwrap_or(1);
        let mut times = [0; 41].map(|_| trial.time(runs));
        times.sort_unstable();
        let figure = row.measure.figure(row.work, times[20].as_nanos() as f64 / runs as f64);
        println!("{}: Spaces from Rust {figure:.4} {}", row.name, row.measure.unit());
    }
}
