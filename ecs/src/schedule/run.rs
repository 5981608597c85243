//! The schedule, and how it spreads spaces over threads.

use std::any::Any;
use std::fmt;
use std::time::Duration;

use super::batch::{Batch, MOST_SPACES};
use super::mail;
use super::param::SharedValue;
use super::plan::Plan;
use super::plugin::{self, Plugin};
use super::report::{Panicked, Problem, Report};
use super::step::LARGE_SPACE;
use super::system::IntoSystem;
use crate::error::Error;
use crate::space::{Ahead, Space, Time};
use crate::util::label::Label;
use parking_lot::Mutex;
use rayon::prelude::*;

/// A space's *weight* estimates the cost of its step, in entities. It is the number of its entities plus this fixed cost.
const BASE_WEIGHT: usize = 16;
/// More tasks spread the work more evenly over the threads, but each task costs a `rayon::join`.
const TASKS_PER_THREAD: usize = 16;
/// A run whose spaces weigh more than this is *cold*: each space has mostly left the CPU cache since its last step, so
/// the run prefetches it.
const COLD_WEIGHT: usize = 1 << 17;

/// The spaces of a batch weigh no more than this together, so that they stay in the CPU cache from one system to the next.
const BATCH_WEIGHT: usize = 4096;
/// Spaces that fit in one batch stay together though they weigh this many tasks, since splitting them would call each
/// system once more.
const TASKS_IN_BATCH: usize = 4;

/// An ordered list of systems, which can be run on any number of spaces.
///
/// A run uses the current rayon pool: across spaces, across the systems of a large space, and
/// inside [`par_for_each`](crate::Query::par_for_each). Threads only make it faster. The result is
/// the same, bit for bit, as on one thread.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// struct Height(f32);
/// struct Gravity(f32);
///
/// fn fall(mut bodies: Query<&mut Height>, gravity: Shared<Gravity>, time: Res<Time>) {
///     let drop = gravity.0 * time.delta();
///     bodies.for_each(|height| height.0 -= drop);
/// }
///
/// let mut rooms: Vec<_> = (0..1000).map(|i| Space::new(format!("room {i}"))).collect();
/// let ball = rooms[7].spawn(Height(10.0));
/// let schedule = Schedule::new().share(Gravity(4.0)).with(fall);
/// schedule.run(&mut rooms, 0.5)?;
/// assert_eq!(rooms[7].get::<Height>(ball)?.0, 8.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
pub struct Schedule {
    pub(super) plan: Plan,
    keeps_mail: bool,
    /// Empty vectors for a run's spaces and their weights. They are kept so that later runs allocate nothing.
    spare: Mutex<(Vec<&'static mut Space>, Vec<usize>)>,
}

/// What the threads of one run share.
struct Run<'a> {
    plan: &'a Plan,
    /// The length of each space's step, or one length for all spaces.
    seconds: &'a [f32],
    keeps_mail: bool,
    /// Running totals of the spaces' weights. Entry `n` is the weight of the first `n` spaces.
    weights: &'a [usize],
    /// Spaces that weigh no more than this together are left to one thread.
    task: usize,
    problems: Mutex<Vec<Problem>>,
    /// The positions of the spaces that have parcels in their outboxes.
    senders: Mutex<Vec<usize>>,
}

impl Schedule {
    /// A schedule with no systems.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a system after the others, or [before](IntoSystem::before) one of them.
    ///
    /// # Panics
    /// If its parameters could borrow one value twice, at least once to write, or if it needs a
    /// [`Shared`](crate::Shared) value that the schedule does not have yet, or if the labels that it is
    /// placed by are unknown or contradict each other.
    #[must_use]
    #[track_caller]
    pub fn with<Marker>(mut self, system: impl IntoSystem<Marker>) -> Self {
        if let Err(error) = self.plan.add(vec![system.convert()]) {
            panic!("{error}");
        }
        self
    }

    /// Adds the systems of some plug-ins, which may be placed by each other's labels and by those that the
    /// schedule has. Fails if a label is unknown, if the order that they ask for has a cycle, or if one plug-in is
    /// added twice with different rates or states.
    ///
    /// # Panics
    /// As [`with`](Self::with) does, for a system's parameters.
    #[track_caller]
    pub fn with_plugins<'a>(
        mut self,
        plugins: impl IntoIterator<Item = &'a Plugin>,
    ) -> Result<Self, Error> {
        let (plan, mut systems) = (&mut self.plan, Vec::new());
        for plugin in plugins {
            plugin.merge_into(&mut plan.plugins, &mut systems)?;
            for value in plugin.shared.iter().map(|make| make()) {
                let kind = |value: &SharedValue| <dyn Any>::type_id(&**value);
                if plan.shared.iter().all(|other| kind(other) != kind(&value)) {
                    plan.shared.push(value);
                }
            }
        }
        plan.setups = plan.plugins.iter().filter(|setup| !setup.is_empty()).cloned().collect();
        plan.add(systems).map(|()| self)
    }

    /// [Installs](Space::install) the schedule's plug-ins in a space now, as its first run there would. This is for
    /// code that has a schedule but not its plug-ins. A plug-in that was [uninstalled](Space::uninstall) is not
    /// installed again.
    pub fn prepare(&self, space: &mut Space) {
        for setup in &self.plan.setups {
            if setup.is_in(space).is_none() {
                setup.install(space);
            }
        }
    }

    /// Whether a space's hooks, observers, actions and provided values are just those of this schedule's plug-ins.
    /// A save holds none of them, so only then does a loaded copy of the space get them all back.
    pub fn can_restore_callbacks(&self, space: &Space) -> bool {
        plugin::can_restore_callbacks(&self.plan.setups, space)
    }

    /// Makes runs leave parcels in the outboxes, until [`deliver_mail`](crate::deliver_mail) is called.
    #[must_use]
    pub fn keep_mail(self) -> Self {
        Self { keeps_mail: true, ..self }
    }

    /// Makes runs time each system, for [`take_times`](Self::take_times). The systems of one space then
    /// run one after another, and each costs two readings of the clock. No result changes.
    #[must_use]
    pub fn timed(mut self) -> Self {
        self.plan.times.get_or_insert_default();
        self
    }

    /// Each system's label, and the time that it has taken in all spaces since the last call. It is empty
    /// unless the schedule is [`timed`](Self::timed) and has run since then.
    pub fn take_times(&self) -> Vec<(&str, Duration)> {
        let times = self.plan.times.as_ref().map(|times| std::mem::take(&mut *times.lock()));
        self.labels().zip(times.unwrap_or_default()).collect()
    }

    /// The labels of the systems, in their order. Exits and entries of states are listed where they were placed.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.plan.systems().map(|system| system.label.text.as_str())
    }

    /// Adds a value that systems in all spaces can read as [`Shared<T>`](crate::Shared), replacing
    /// any of the same type.
    #[must_use]
    pub fn share<T: Any + Send + Sync>(mut self, value: T) -> Self {
        self.plan.shared.retain(|other| !other.is::<T>());
        self.plan.shared.push(Box::new(value));
        self
    }

    /// A [shared](Self::share) value, to change between runs.
    pub fn shared_mut<T: Any>(&mut self) -> Option<&mut T> {
        self.plan.shared.iter_mut().find_map(|value| value.downcast_mut())
    }

    /// Takes each space through one step of `seconds`, then delivers the parcels that they posted.
    ///
    /// A panic ends its own space's step, and the others finish theirs.
    ///
    /// # Panics
    /// If `seconds` is negative or not finite.
    #[track_caller]
    pub fn run<'a>(
        &self,
        spaces: impl IntoIterator<Item = &'a mut Space>,
        seconds: f32,
    ) -> Result<Report, Panicked> {
        check_step(seconds);
        self.run_all(spaces, &[seconds])
    }

    /// Like [`run`](Self::run), with a length of step for each space.
    #[track_caller]
    pub fn run_each<'a>(
        &self,
        steps: impl IntoIterator<Item = (&'a mut Space, f32)>,
    ) -> Result<Report, Panicked> {
        let (spaces, seconds): (Vec<_>, Vec<_>) = steps.into_iter().unzip();
        for &seconds in &seconds {
            check_step(seconds);
        }
        self.run_all(spaces, &seconds)
    }

    /// Takes one space through one step of this schedule from within a system of another. Problems are
    /// [reported](Space::report), and no mail is delivered.
    ///
    /// The systems see a clock of their own, which each call moves on by `seconds`. The space's clock stays as it is.
    /// For a fixed rate prefer [`every`](IntoSystem::every): the outer schedule knows nothing of this one, so events
    /// are kept for this schedule's readers only from the first call on.
    ///
    /// ```
    /// # use spaces_ecs::prelude::*;
    /// const PERIOD: f32 = 0.25;
    /// let physics = Schedule::new().with(|time: Res<Time>| assert_eq!(time.delta(), PERIOD));
    /// let frame = Schedule::new().with(move |space: &mut Space| {
    ///     (0..space.time().fixed_steps(PERIOD)).for_each(|_| physics.run_inside(space, PERIOD));
    /// });
    /// frame.run([&mut Space::new("pool")], 1.0)?;
    /// # Ok::<(), spaces_ecs::Panicked>(())
    /// ```
    ///
    /// # Panics
    /// If a system does, or `seconds` is negative or not finite.
    #[track_caller]
    pub fn run_inside(&self, space: &mut Space, seconds: f32) {
        check_step(seconds);
        let time = space.advance_inner_clock(self.plan.inner_clock_key(space), seconds);
        self.run_nested(space, time).into_iter().for_each(|(_, problem)| space.report(problem));
    }

    /// Runs the systems with `time` as their clock. Returns the problems, each with whether it came from a system.
    #[track_caller]
    fn run_nested(&self, space: &mut Space, time: Time) -> Vec<(bool, Error)> {
        let problems = Mutex::new(Vec::new());
        let sink = |_, _: &Space, system: Option<&Label>, error| {
            problems.lock().push((system.cloned(), error))
        };
        space.push_clock(time, true);
        let (ahead, split) = (&mut Ahead::default(), rayon::current_num_threads() > 1);
        Batch { spaces: &mut [&mut *space], ahead, split, sink: &sink }.run_systems(&self.plan);
        space.pop_clock();
        let rethrow_panic = |(system, error)| match (system, error) {
            (Some(Label { text, .. }), Error::Panic { message }) => panic!("in {text}: {message}"),
            (system, error) => (system.is_some(), error),
        };
        problems.into_inner().into_iter().map(rethrow_panic).collect()
    }

    fn run_all<'a>(
        &self,
        spaces: impl IntoIterator<Item = &'a mut Space>,
        seconds: &[f32],
    ) -> Result<Report, Panicked> {
        let mut spaces = spaces.into_iter().fuse();
        let (first, second) = match (spaces.next(), spaces.next()) {
            (Some(only), None) => {
                let weights = [0, BASE_WEIGHT + only.len()];
                return self.run_list(&mut [only], &weights, seconds).into_result();
            }
            several => several,
        };
        let (list, mut weights) = std::mem::take(&mut *self.spare.lock());
        let mut list = recycle(list);
        list.extend(first.into_iter().chain(second));
        list.extend(spaces);
        weigh(&list, &mut weights);
        let report = self.run_list(&mut list, &weights, seconds);
        weights.clear();
        *self.spare.lock() = (recycle(list), weights);
        report.into_result()
    }

    fn run_list(&self, spaces: &mut [&mut Space], weights: &[usize], seconds: &[f32]) -> Report {
        let task = match rayon::current_num_threads() {
            1 => usize::MAX,
            threads => weights[spaces.len()] / (threads * TASKS_PER_THREAD),
        };
        let mut run = Run {
            plan: &self.plan,
            seconds,
            keeps_mail: self.keeps_mail,
            weights,
            task,
            problems: Mutex::default(),
            senders: Mutex::default(),
        };
        let lone_but_large = matches!(spaces, [space] if space.len() >= LARGE_SPACE && self.plan.has_parallel_stage());
        // Handing work to rayon's pool from another thread costs microseconds, so the whole run is handed over at once.
        let enter = task < usize::MAX
            && (spaces.len() > 1 || lone_but_large)
            && rayon::current_thread_index().is_none();
        let delivered = if enter { rayon::scope(|_| run.all(spaces)) } else { run.all(spaces) };
        let mut problems = run.problems.into_inner();
        problems.sort_by_key(|problem| problem.position);
        Report { problems, delivered, senders: run.senders.into_inner() }
    }
}

/// Fills `weights` with the running totals of the spaces' weights, starting with 0.
fn weigh(spaces: &[&mut Space], weights: &mut Vec<usize>) {
    const SPACES_PER_TASK: usize = 8192;
    let weight = |space: &&mut Space| BASE_WEIGHT + space.len();
    weights.push(0);
    if spaces.len() >= 4 * SPACES_PER_TASK {
        weights.par_extend(spaces.par_iter().with_min_len(SPACES_PER_TASK).map(weight));
    } else {
        weights.extend(spaces.iter().map(weight));
    }
    let mut total = 0;
    for weight in weights {
        total += *weight;
        *weight = total;
    }
}

#[track_caller]
fn check_step(seconds: f32) {
    assert!(seconds.is_finite() && seconds >= 0.0, "a step of {seconds} seconds is not possible");
}

impl Space {
    /// Runs a system once, now, without starting a step. Returns the first problem that it has, and
    /// [reports](Self::report) any others. If the system reads events, the space keeps later events until the system
    /// runs again or is [forgotten](Self::forget_reader).
    ///
    /// # Panics
    /// If the system does, or as [`Schedule::with`] does.
    #[track_caller]
    pub fn run<Marker>(&mut self, system: impl IntoSystem<Marker>) -> Result<(), Error> {
        let system = system.convert();
        if !system.applies(self) {
            return Err(Error::other(format!(
                "the system {system:?} needs a resource that the space lacks"
            )));
        }
        let schedule = Schedule { plan: Plan::one_off(), ..Schedule::new() }.with(system);
        let mut problems = schedule.run_nested(self, *self.time());
        let first = problems.iter().position(|(is_own, _)| *is_own).map(|at| problems.remove(at).1);
        problems.into_iter().for_each(|(_, problem)| self.report(problem));
        first.map_or(Ok(()), Err)
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.plan.systems()).finish()
    }
}

impl Run<'_> {
    /// Steps all the spaces, and then delivers their parcels. Returns how many were delivered.
    fn all(&mut self, spaces: &mut [&mut Space]) -> usize {
        self.divide(spaces, 0);
        let senders = self.senders.get_mut();
        senders.sort_unstable();
        if senders.is_empty() || self.keeps_mail {
            return 0;
        }
        let receipts = mail::deliver(spaces, senders, false);
        for position in receipts.concerned {
            for error in spaces[position].take_problems() {
                self.note(position, spaces[position], None, error);
            }
        }
        receipts.delivered
    }

    /// Steps some spaces, splitting them in two by weight until each part is light enough for one task. `first` is the
    /// position of the first of them in the run.
    fn divide(&self, spaces: &mut [&mut Space], first: usize) {
        let weights = &self.weights[first..=first + spaces.len()];
        let weight = weights[spaces.len()] - weights[0];
        let is_one_batch = spaces.len() <= MOST_SPACES && weight <= BATCH_WEIGHT;
        let most = self.task.saturating_mul(if is_one_batch { TASKS_IN_BATCH } else { 1 });
        if spaces.len() > 1 && weight > most {
            let middle = weights.partition_point(|&before| before - weights[0] < weight / 2);
            let (earlier, later) = spaces.split_at_mut(middle.clamp(1, spaces.len() - 1));
            let middle = first + earlier.len();
            rayon::join(|| self.divide(earlier, first), || self.divide(later, middle));
        } else {
            // A single space that weighs more than a task may still be running when the other threads have finished, so
            // its systems may use those threads.
            let split = spaces.len() == 1 && weight > self.task;
            self.step_in_batches(spaces, first, split);
        }
    }

    fn step_in_batches(&self, mut spaces: &mut [&mut Space], mut first: usize, split: bool) {
        let total = self.weights[self.weights.len() - 1];
        let is_cold = self.weights.len() > 2 && total > COLD_WEIGHT;
        // Some systems follow many pointers in each space. In a cold run it is then faster to step one space at a time,
        // and meanwhile to prefetch the next space's trail: the list of cache lines that its step will read.
        let uses_trails = is_cold && (self.plan.has_demanding_system || self.plan.root.has_rates());
        let most = if uses_trails || cfg!(feature = "trace") { 1 } else { MOST_SPACES };
        while !spaces.is_empty() {
            let weights = &self.weights[first..=first + most.min(spaces.len())];
            let count = weights[2..].partition_point(|&end| end - weights[0] <= BATCH_WEIGHT) + 1;
            let (members, rest) = spaces.split_at_mut(count);

            let mut ahead = match (is_cold, uses_trails) {
                (false, _) => Ahead::default(),
                (true, false) => Ahead::of_batch(members, rest),
                (true, true) => Ahead::by_trails(rest),
            };
            let sink = |member, space: &Space, system: Option<&Label>, error| {
                self.note(first + member, space, system, error)
            };
            let mut batch = Batch { spaces: members, ahead: &mut ahead, split, sink: &sink };
            match *self.seconds {
                [seconds] => batch.step(self.plan, |_| seconds),
                _ => batch.step(self.plan, |member| self.seconds[first + member]),
            }
            for member in 0..count {
                if !batch.spaces[member].is_idle_for(self.plan.id) {
                    batch.tidy(member);
                    if !batch.spaces[member].state().2.outbox.is_empty() {
                        self.senders.lock().push(first + member);
                    }
                }
            }
            if uses_trails {
                ahead.finish();
                members[0].keep_trail(first);
            }
            (spaces, first) = (rest, first + count);
        }
    }

    /// Records a problem for the run's report.
    fn note(&self, position: usize, space: &Space, system: Option<&Label>, error: Error) {
        let (space, system) = (space.name.clone(), system.map(|label| label.text.clone()));
        self.problems.lock().push(Problem { position, space, system, error });
    }
}

/// Empties a vector and changes the lifetime in its type. Collecting a vector's own iterator reuses its allocation.
fn recycle<'new>(mut list: Vec<&mut Space>) -> Vec<&'new mut Space> {
    list.clear();
    list.into_iter().map(|_| unreachable!()).collect()
}
