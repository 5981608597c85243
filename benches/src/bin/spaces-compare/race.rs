//! Measuring several *contenders* (libraries) on one piece of work, or the two sides of a `Shape`: an awkward workload,
//! and a plain *twin* that does the same useful work.
//!
//! They are timed in rotation, a short sample each, so that whatever disturbs the machine disturbs them alike.

use std::time::{Duration, Instant};

use anyhow::ensure;
use spaces_benches::{Gauge, Measure, Shape};
use spaces_workloads::{Contender, Job, Trial, Work, heap};

/// Short runs are repeated until a sample takes this long.
const SAMPLE: Duration = Duration::from_millis(4);
/// A run that takes this long gains nothing from a warm CPU cache, so it gets no warm-up.
const LONG: Duration = Duration::from_millis(30);
/// Sampling goes on for this long. `ROUNDS` gives the least and the greatest number of rounds.
const BUDGET: Duration = Duration::from_secs(2);
const ROUNDS: std::ops::Range<usize> = 7..41;
/// How many times a `Gauge::WorstOf` shape is set up anew and run through all its steps.
const GAMES: usize = 3;

/// One result of a contender: the best median among its implementations, or the median of an *aside*, a variant that is
/// reported but is left out of the comparison between Spaces and the best other library.
pub(crate) struct Figure {
    pub contender: &'static str,
    pub aside: Option<&'static str>,
    pub value: f64,
}

struct Runner {
    contender: &'static str,
    trial: Trial,
    runs: u64,
    /// The number of untimed runs before each sample. They refill the CPU caches, which the other
    /// runners have used meanwhile.
    warm_up: u64,
    samples: Vec<f64>,
}

/// Measures every contender. Fails unless all implementations of all contenders reach the same
/// result.
pub(crate) fn run(work: Work, measure: Measure, all: &[Contender]) -> anyhow::Result<Vec<Figure>> {
    heap::set_fresh(work.job == Job::InsertFresh);
    let (mut runners, mut first) = (Vec::new(), None);
    for contender in all {
        for mut trial in (contender.trials)(work) {
            let (name, result) = (contender.name, trial.result());
            let (other, expected) = *first.get_or_insert((name, result));
            ensure!(result == expected, "{name} and {other} reach different results for {work:?}");
            runners.push(Runner::new(name, trial));
        }
    }
    take_turns(&mut runners, measure.is_time());

    let mut figures: Vec<Figure> = Vec::new();
    for mut runner in runners {
        let (contender, aside) = (runner.contender, runner.trial.aside);
        let value = measure.figure(work, runner.median());
        match figures
            .iter_mut()
            .find(|figure| (figure.contender, figure.aside) == (contender, aside))
        {
            Some(figure) => figure.value = figure.value.min(value),
            None => figures.push(Figure { contender, aside, value }),
        }
    }
    Ok(figures)
}

/// The nanoseconds or bytes of a shape's awkward case and of its twin. Fails unless their results agree.
pub(crate) fn twins(shape: &Shape, size: usize) -> anyhow::Result<[f64; 2]> {
    heap::set_fresh(false);
    let mut runners = (shape.twins)(size).map(|trial| Runner::new(shape.name, trial));
    let [awkward, plain] = runners.each_mut().map(|runner| runner.trial.result());
    ensure!(awkward == plain, "the two sides of {} reach different results", shape.name);
    if let Gauge::WorstOf(steps) = shape.gauge {
        drop(runners);
        return Ok(worst_and_median(shape, size, steps));
    }
    take_turns(&mut runners, shape.gauge == Gauge::Time);
    Ok(runners.each_mut().map(Runner::median))
}

/// The awkward case's slowest step and the twin's median step, in nanoseconds. Each step takes its best time over
/// `GAMES` repetitions of the whole sequence, to filter out spikes that the machine causes.
fn worst_and_median(shape: &Shape, size: usize, steps: usize) -> [f64; 2] {
    let mut times = [(); 2].map(|()| vec![Duration::MAX; steps]);
    for _ in 0..GAMES {
        for (mut trial, times) in (shape.twins)(size).into_iter().zip(&mut times) {
            times.iter_mut().for_each(|best| *best = trial.time(1).min(*best));
        }
    }
    let [awkward, plain] = times.each_mut().map(|times| {
        times[2..].sort();
        &times[2..]
    });
    [awkward[awkward.len() - 1], plain[plain.len() / 2]].map(|time| time.as_secs_f64() * 1e9)
}

fn take_turns(runners: &mut [Runner], timed: bool) {
    if timed {
        runners.iter_mut().for_each(Runner::calibrate);
        let start = Instant::now();
        for _ in (0..ROUNDS.end).take_while(|&done| done < ROUNDS.start || start.elapsed() < BUDGET)
        {
            runners.iter_mut().for_each(Runner::sample);
        }
    } else {
        runners.iter_mut().for_each(|runner| runner.samples.push(runner.trial.weigh() as f64));
    }
}

impl Runner {
    fn new(contender: &'static str, trial: Trial) -> Self {
        Self { contender, trial, runs: 1, warm_up: 0, samples: Vec::new() }
    }

    fn median(&mut self) -> f64 {
        self.samples.sort_by(f64::total_cmp);
        self.samples[self.samples.len() / 2]
    }

    fn calibrate(&mut self) {
        // Calibrate by total elapsed time and not by the trial's own result, since the untimed work between runs may
        // take far longer than the runs.
        loop {
            let start = Instant::now();
            self.trial.time(self.runs);
            let took = start.elapsed();
            if took >= SAMPLE {
                self.warm_up = if took < LONG { self.runs.div_ceil(2) } else { 0 };
                return;
            }
            self.runs *= 2;
        }
    }

    fn sample(&mut self) {
        self.trial.time(self.warm_up);
        let time = self.trial.time(self.runs);
        self.samples.push(time.as_secs_f64() * 1e9 / self.runs as f64);
    }
}
