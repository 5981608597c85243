//! `--matrix`: checks that the cost of a small change does not grow with the size of the world. Each *cell* of the
//! matrix combines one kind of *bystander* (idle entities, spaces or systems), one *activity* (the change) and one
//! *consumer* (a feature that must process the change, such as replication).

use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use serde::Serialize;
use spaces_benches::matrix::{ACTIVITIES, Activity, BYSTANDERS, CONSUMERS, Setting};

use crate::report::markdown;

/// The two numbers of bystanders that are compared. In both cases the activity affects
/// `SMALL_ACTIVITY` entities.
const BYSTANDER_COUNTS: [usize; 2] = [20_000, 200_000];
const SMALL_ACTIVITY: usize = 4;
/// The two activity sizes that are compared, among the larger number of bystanders.
const ACTIVITY_SIZES: [usize; 2] = [200, 2_000];

/// The largest allowed slowdown when there are ten times as many bystanders, and when the activity affects ten times as
/// many entities.
const CEILINGS: [f64; 2] = [2.0, 20.0];

/// The two sizes in a comparison are timed alternately for this long. `ROUNDS` gives the least and the greatest number
/// of rounds.
const BUDGET: Duration = Duration::from_millis(15);
const ROUNDS: std::ops::Range<usize> = 3..41;

#[derive(Serialize)]
pub(crate) struct Cell {
    bystander: &'static str,
    activity: &'static str,
    consumer: &'static str,
    /// The time in nanoseconds with the smaller and with the larger number of bystanders.
    by_bystanders: [f64; 2],
    /// The time in nanoseconds of the smaller and of the larger activity.
    by_activity: [f64; 2],
}

impl Cell {
    fn ratios(&self) -> [f64; 2] {
        [self.by_bystanders, self.by_activity].map(|[small, large]| large / small)
    }

    fn holds(&self) -> bool {
        self.ratios().iter().zip(CEILINGS).all(|(&ratio, ceiling)| ratio <= ceiling)
    }
}

/// The names of all bystanders, activities and consumers.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    let bystanders = BYSTANDERS.iter().map(|kind| kind.name);
    bystanders
        .chain(ACTIVITIES.iter().map(|kind| kind.name))
        .chain(CONSUMERS.iter().map(|kind| kind.name))
}

/// The items of `all` that `names` mentions, or every item if it mentions none.
fn chosen<T>(all: &'static [T], names: &[String], name: fn(&T) -> &str) -> Vec<&'static T> {
    let named =
        Vec::from_iter(all.iter().filter(|kind| names.iter().any(|given| given == name(kind))));
    if named.is_empty() { all.iter().collect() } else { named }
}

pub(crate) fn run(names: &[String], progress: &ProgressBar) -> Vec<Cell> {
    let bystanders = chosen(BYSTANDERS, names, |kind| kind.name);
    let activities = chosen(ACTIVITIES, names, |kind| kind.name);
    let consumers = chosen(CONSUMERS, names, |kind| kind.name);
    progress.set_length((bystanders.len() * consumers.len()) as u64);
    let mut cells = Vec::new();
    for &consumer in &consumers {
        for &bystander in &bystanders {
            progress.set_message(format!("{} among {}", consumer.name, bystander.name));
            let mut settings =
                BYSTANDER_COUNTS.map(|count| Setting::new(bystander, consumer, count));
            // Time the large activities last, because after them the spatial index takes many updates to rebuild its
            // trees, which would disturb the small ones.
            let small = |activity: &&Activity| {
                medians(|side| settings[side].time(activity, SMALL_ACTIVITY))
            };
            let by_bystanders = Vec::from_iter(activities.iter().map(small));
            for (activity, by_bystanders) in activities.iter().zip(by_bystanders) {
                let by_activity = medians(|side| settings[1].time(activity, ACTIVITY_SIZES[side]));
                let (bystander, activity, consumer) =
                    (bystander.name, activity.name, consumer.name);
                cells.push(Cell { bystander, activity, consumer, by_bystanders, by_activity });
            }
            progress.inc(1);
        }
    }
    cells
}

/// Calls `time(0)` and `time(1)` alternately, and returns the median of each in nanoseconds.
fn medians(mut time: impl FnMut(usize) -> Duration) -> [f64; 2] {
    // An untimed first turn creates the tables that the activity needs.
    _ = [0, 1].map(&mut time);
    let (start, mut times) = (Instant::now(), [Vec::new(), Vec::new()]);
    for round in 0..ROUNDS.end {
        if round >= ROUNDS.start && start.elapsed() > BUDGET {
            break;
        }
        times.iter_mut().enumerate().for_each(|(side, times)| times.push(time(side)));
    }
    times.map(|mut times| {
        times.sort_unstable();
        times[times.len() / 2].as_secs_f64() * 1e9
    })
}

/// A table for each consumer. A cell has the two ratios, in bold if either is over its limit in `CEILINGS`.
pub(crate) fn tables(cells: &[Cell]) -> String {
    let mut text = String::new();
    for of_consumer in cells.chunk_by(|a, b| a.consumer == b.consumer) {
        let lines = Vec::from_iter(of_consumer.chunk_by(|a, b| a.bystander == b.bystander));
        let heads = std::iter::once(of_consumer[0].consumer)
            .chain(lines[0].iter().map(|cell| cell.activity));
        let line = |cells: &&[Cell]| {
            let shown = cells.iter().map(|cell| {
                let ([bystanders, activity], bold) =
                    (cell.ratios(), if cell.holds() { "" } else { "**" });
                format!("{bold}{bystanders:.1}; {activity:.0}{bold}")
            });
            std::iter::once(cells[0].bystander.to_owned()).chain(shown).collect()
        };
        text += &markdown(heads.map(String::from).collect(), lines.iter().map(line));
        text += "\n\n";
    }
    let held = cells.iter().filter(|cell| cell.holds()).count();
    let [bystanders, activity] = CEILINGS;
    text + &format!(
        "Each cell has what ten times the bystanders multiply its time by (at most {bystanders}), and ten times the \
         activity (at most {activity}). {held} of {} hold.",
        cells.len()
    )
}
