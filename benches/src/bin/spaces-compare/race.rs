//! Measuring several contenders on one piece of work.
//!
//! They take turns, a short sample each, so that whatever disturbs the machine disturbs them alike.

use std::time::{Duration, Instant};

use anyhow::ensure;
use spaces_benches::Measure;
use spaces_workloads::{Contender, Job, Trial, Work, heap};

/// Short runs are repeated until a sample takes this long.
const SAMPLE: Duration = Duration::from_millis(4);
/// A run that takes this long gains nothing from a warm cache.
const LONG: Duration = Duration::from_millis(30);
/// Rounds go on for this long, within the bounds of `ROUNDS`.
const BUDGET: Duration = Duration::from_secs(2);
const ROUNDS: std::ops::Range<usize> = 7..41;

/// The best median of one contender's ways, or that of one of its asides.
pub(crate) struct Figure {
    pub contender: &'static str,
    pub aside: Option<&'static str>,
    pub value: f64,
}

struct Runner {
    contender: &'static str,
    trial: Trial,
    runs: u64,
    /// The untimed runs before each sample, since the others have had the caches meanwhile.
    warm_up: u64,
    samples: Vec<f64>,
}

/// Fails unless every way of every contender reaches the same result.
pub(crate) fn run(work: Work, measure: Measure, all: &[Contender]) -> anyhow::Result<Vec<Figure>> {
    heap::set_fresh(work.job == Job::InsertFresh);
    let (mut runners, mut first) = (Vec::new(), None);
    for contender in all {
        for mut trial in (contender.trials)(work) {
            let (name, result) = (contender.name, trial.result());
            let (other, expected) = *first.get_or_insert((name, result));
            ensure!(result == expected, "{name} and {other} reach different results for {work:?}");
            runners.push(Runner {
                contender: name,
                trial,
                runs: 1,
                warm_up: 0,
                samples: Vec::new(),
            });
        }
    }

    if measure.is_time() {
        runners.iter_mut().for_each(Runner::calibrate);
        let start = Instant::now();
        for _ in (0..ROUNDS.end).take_while(|&done| done < ROUNDS.start || start.elapsed() < BUDGET)
        {
            runners.iter_mut().for_each(Runner::sample);
        }
    } else {
        runners.iter_mut().for_each(|runner| runner.samples.push(runner.trial.weigh() as f64));
    }

    let mut figures: Vec<Figure> = Vec::new();
    for Runner { contender, trial: Trial { aside, .. }, mut samples, .. } in runners {
        samples.sort_by(f64::total_cmp);
        let value = measure.figure(work, samples[samples.len() / 2]);
        match figures.iter_mut().find(|it| (it.contender, it.aside) == (contender, aside)) {
            Some(figure) => figure.value = figure.value.min(value),
            None => figures.push(Figure { contender, aside, value }),
        }
    }
    Ok(figures)
}

impl Runner {
    fn calibrate(&mut self) {
        // By the clock on the wall, since what happens between runs may take far longer than they do.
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
