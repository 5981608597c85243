//! The scripts that one space has loaded, and how their handlers are run, charged and stopped.
//!
//! Handlers never nest. A handler that another triggers waits in a queue, the `Inbox`, which is emptied when the first
//! returns.
//!
//! Budgets are counted in *ticks*, units of work, and last for a *round*: one call of `run_scripts` or `run_director`,
//! or all that one operation from Rust, such as an `emit`, triggers. So no budget is half spent when a space is forked
//! or saved. Once the space's budget is spent, timers and events go to the `backlog`, a queue that is kept until the
//! next step, and later ones queue behind them.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use ahash::HashMap;
use smol_str::SmolStr;
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

use super::backlog::{self, Event, MAX_WAITING, Turn, WaitingEvents};
use super::behaviour::Behaviour;
use super::config::Config;
use super::error::{Fault, ScriptError};
use super::inbox::{Due, Inbox};
use super::modules;
use super::remains::Remains;
use super::sandbox::{Loaded, Sandbox};
use super::timers;
use super::world::Access;
use crate::prefab::{Factory, Origin, resolve};
use crate::{Entity, Error, Space, Value};

struct Script {
    file: SmolStr,
    /// A hash of the script's text and that of its modules, or 0 if no such file is loaded.
    hash: u64,
    /// What its top level has defined; `None` until that is needed.
    loaded: Option<Result<Loaded, Fault>>,
    /// The entity that it last ran for.
    last_ran: Entity,
}

impl Script {
    /// A hash of this script and of the version of the prefab that an entity was spawned from. A stopped behaviour
    /// stores it, and runs again once an edit to either has changed it.
    fn stamp(&self, origin: Option<&Origin>) -> u32 {
        let mut hasher = Xxh3::with_seed(self.hash);
        origin.iter().for_each(|origin| origin.hash(&mut hasher));
        hasher.finish() as u32
    }
}

#[derive(Default)]
struct Round {
    number: u64,
    /// If an operation from Rust started this round, the id of that operation, from `Space::cascade_id`.
    cascade: Option<u64>,
    spent: u64,
    /// How many `on_step`s were skipped because the budget was spent.
    left_out: u64,
    /// How many events were dropped because the backlog was full.
    lost: u64,
    /// Whether the running handler has waited since an earlier step.
    is_late: bool,
    /// For each entity index: the latest round in which it ran, the entity, and the ticks that it spent.
    ledger: Vec<(u64, Entity, u32)>,
}

impl Round {
    /// The ticks that an entity's behaviour has spent in this round.
    fn account(&mut self, entity: Entity) -> &mut u32 {
        let index = entity.index() as usize;
        if index >= self.ledger.len() {
            self.ledger.resize(index + 1, (0, Entity::DANGLING, 0));
        }
        let entry = &mut self.ledger[index];
        if (entry.0, entry.1) != (self.number, entity) {
            *entry = (self.number, entity, 0);
        }
        &mut entry.2
    }
}

#[derive(PartialEq, Eq)]
enum Call {
    Finished,
    Failed,
}

/// The space's inbox. It is made again if a Rust function that a script called has cleared the space's resources.
fn inbox_of(space: &mut Space) -> &mut Inbox {
    if space.resource::<Inbox>().is_none() {
        space.insert_resource(Inbox { busy: true, ..Inbox::default() });
    }
    space.resource_mut().expect("it was just inserted")
}

pub(super) struct Vm {
    pub sandbox: Sandbox,
    config: Arc<Config>,
    factory: Factory,
    scripts: Vec<Script>,
    positions: HashMap<SmolStr, usize>,
    /// The script that was looked up last, since consecutive entities mostly have the same script.
    recent: usize,
    round: Round,
}

impl Vm {
    pub fn new(config: Arc<Config>) -> Self {
        let (sandbox, factory) =
            (Sandbox::new(&config.limits, &config.functions), config.content.get());
        sandbox.world.lock().access =
            Some(Access { config: config.clone(), factory: factory.clone() });
        let (scripts, positions, round) = Default::default();
        Self { sandbox, config, factory, scripts, positions, recent: 0, round }
    }

    /// Switches to the latest content, and starts a round unless the current one was started by the same operation from
    /// Rust, whose id is `cascade`.
    pub fn begin(&mut self, cascade: Option<u64>) {
        if cascade.is_none() || cascade != self.round.cascade {
            self.round.number += 1;
            (self.round.cascade, self.round.spent) = (cascade, 0);
        }
        self.sandbox.world.lock().called.clear();
        let factory = self.config.content.get();
        if factory == self.factory {
            return;
        }
        for script in &mut self.scripts {
            let latest = Self::script(&factory, &script.file);
            if latest.hash != script.hash || latest.hash == 0 {
                *script = latest;
            }
        }
        self.sandbox.forget_types();
        self.sandbox.world.lock().access =
            Some(Access { config: self.config.clone(), factory: factory.clone() });
        self.factory = factory;
    }

    pub fn end(&mut self) {
        let mut world = self.sandbox.world.lock();
        world.due_timers.clear();
        if let count @ 1.. = std::mem::take(&mut self.round.left_out) {
            let budget = self.config.limits.space_budget;
            world.home.report(Error::other(format!(
                "{count} handlers were left out: the space's scripts used up {budget} ticks"
            )));
        }
        if let count @ 1.. = std::mem::take(&mut self.round.lost) {
            world.home.report(Error::other(format!(
                "{count} events for scripts were lost: more than {MAX_WAITING} events are waiting"
            )));
        }
    }

    /// Runs the handlers that have waited since an earlier step, before any that they trigger. `due_timers` has
    /// the timers that have run out, and is left with those that were not waiting already.
    pub fn catch_up(&mut self, due_timers: &mut Vec<(Entity, SmolStr)>) {
        let mut world = self.sandbox.world.lock();
        world.due_timers.extend(due_timers.iter().cloned());
        let turns = backlog::take(&mut world.home, due_timers);
        inbox_of(&mut world.home).queue.extend(turns.into_iter().map(Due::Late));
        drop(world);
        self.drain();
    }

    /// Runs `on_spawn` for the behaviours that have not had it, until the budget is spent.
    pub fn start_all(&mut self) {
        for entity in self.behaviours(|behaviour| !behaviour.started) {
            if self.is_spent() {
                return;
            }
            self.started(entity);
            self.drain();
        }
    }

    /// Runs a handler such as `on_step` for every behaviour that has it. Once the budget is spent, the remaining calls
    /// are skipped and not postponed.
    pub fn run_all(&mut self, handler: &str, argument: &Value) {
        for entity in self.behaviours(|_| true) {
            if self.is_spent() {
                self.round.left_out += u64::from(self.hears(entity, handler));
            } else {
                self.run(entity, handler, argument);
                self.drain();
            }
        }
    }

    /// Sends some events of one kind to every behaviour.
    pub fn send_all(&mut self, handler: &SmolStr, events: &[Value]) {
        for entity in self.behaviours(|_| true) {
            for data in events {
                let is_heard = self.send(entity, handler, data);
                self.drain();
                if !is_heard {
                    break;
                }
            }
        }
    }

    /// Runs the handler of a timer that has run out in this step, or makes it wait.
    pub fn ring(&mut self, target: Entity, handler: SmolStr) {
        self.take_turn(Turn::Timer(target, handler));
        self.drain();
    }

    /// Runs the handlers that are due, and those that they make due.
    pub fn drain(&mut self) {
        loop {
            let mut world = self.sandbox.world.lock();
            let due = world.home.resource_mut::<Inbox>().and_then(|inbox| inbox.queue.pop_front());
            drop(world);
            let Some(due) = due else { return };
            self.handle(due);
        }
    }

    pub fn handle(&mut self, due: Due) {
        match due {
            Due::Event { target, handler, data } => _ = self.send(target, &handler, &data),
            Due::Broadcast { handler, data } => {
                for entity in self.behaviours(|_| true) {
                    self.send(entity, &handler, &data);
                }
            }
            Due::Despawn(remains) => self.take_turn(Turn::Despawn(remains)),
            Due::Timer { target, handler } => self.take_turn(Turn::Timer(target, handler)),
            Due::Late(turn) => {
                self.round.is_late = true;
                self.take_turn(turn);
                self.round.is_late = false;
            }
        }
    }

    fn is_spent(&self) -> bool {
        self.round.spent >= self.config.limits.space_budget
    }

    /// Runs an event's handler, or queues the event. Returns whether the entity has a running behaviour with
    /// that handler.
    fn send(&mut self, target: Entity, handler: &SmolStr, data: &Value) -> bool {
        let is_behind = {
            let home = &self.sandbox.world.lock().home;
            !backlog::is_empty(home) || home.has::<WaitingEvents>(target)
        };
        if !is_behind && !self.is_spent() {
            return self.run(target, handler, data);
        }
        let is_heard = self.hears(target, handler);
        if is_heard {
            let event = Event { handler: handler.clone(), data: data.clone() };
            let is_kept = backlog::push_event(&mut self.sandbox.world.lock().home, target, event);
            self.round.lost += u64::from(!is_kept);
        }
        is_heard
    }

    /// Runs the handler that `turn` describes. If the budget is spent or others are waiting, it goes to the backlog
    /// instead.
    fn take_turn(&mut self, turn: Turn) {
        let mut world = self.sandbox.world.lock();
        if self.is_spent() || !backlog::is_empty(&world.home) {
            // If the queue is full, only a despawn is lost. A timer or a waiting event is still on its entity,
            // and is queued in the next step.
            let is_only_copy = matches!(turn, Turn::Despawn(_));
            let is_kept = backlog::push(&mut world.home, turn);
            self.round.lost += u64::from(is_only_copy && !is_kept);
            return;
        }
        drop(world);
        match turn {
            Turn::Event(target) => {
                let event = backlog::pop_event(&mut self.sandbox.world.lock().home, target);
                if let Some(Event { handler, data }) = event {
                    self.run(target, &handler, &data);
                }
            }
            Turn::Timer(target, handler) => self.ring_now(target, handler),
            Turn::Despawn(remains) => self.bury(remains),
        }
    }

    /// Calls the handler of a timer that had run out, unless an earlier handler has cancelled the timer or set it
    /// again.
    fn ring_now(&mut self, target: Entity, handler: SmolStr) {
        let is_heard = self.hears(target, &handler);
        let mut world = self.sandbox.world.lock();
        if !world.due_timers.remove(&(target, handler.clone())) {
            return;
        }
        let Some(ring) = timers::ring(&mut world.home, target, &handler, is_heard) else { return };
        if ring.is_due_again {
            world.due_timers.insert((target, handler.clone()));
        }
        drop(world);
        self.run(target, &handler, &ring.data);
        if ring.is_due_again {
            let again = match self.round.is_late {
                true => Due::Late(Turn::Timer(target, handler)),
                false => Due::Timer { target, handler },
            };
            inbox_of(&mut self.sandbox.world.lock().home).queue.push_back(again);
        }
    }

    /// Whether the entity has a running behaviour with this handler, or one whose script fails to load.
    fn hears(&mut self, entity: Entity, handler: &str) -> bool {
        let Some((script, _)) = self.running(entity) else { return false };
        self.ensure_loaded(script);
        !matches!(&self.scripts[script].loaded, Some(Ok(loaded)) if !loaded.handlers.contains_key(handler))
    }

    fn behaviours(&self, keep: impl Fn(&Behaviour) -> bool) -> Vec<Entity> {
        let world = self.sandbox.world.lock();
        let all = world.home.view::<(Entity, &Behaviour)>().into_iter();
        all.filter(|(_, behaviour)| keep(behaviour)).map(|(entity, _)| entity).collect()
    }

    /// Runs a handler, and returns whether the entity has a running behaviour with that handler.
    fn run(&mut self, entity: Entity, handler: &str, argument: &Value) -> bool {
        self.started(entity)
            .and_then(|script| self.call(entity, script, handler, argument))
            .is_some()
    }

    fn bury(&mut self, remains: Box<Remains>) {
        let (entity, script) = (remains.entity, self.position(&remains.behaviour.script));
        let stamp = || self.scripts[script].stamp(remains.origin.as_ref());
        // An edit that removes an entity may have removed the last mention of its script too.
        let is_gone = self.scripts[script].hash == 0;
        if is_gone || remains.behaviour.stopped.is_some_and(|stopped| stopped == stamp()) {
            return;
        }
        self.sandbox.world.lock().remains = Some(remains);
        self.call(entity, script, "on_despawn", &Value::None);
        self.sandbox.world.lock().remains = None;
    }

    /// Calls `on_spawn` if the behaviour has not started yet, and returns its script if it is running.
    fn started(&mut self, entity: Entity) -> Option<usize> {
        let (script, started) = self.running(entity)?;
        if started {
            return Some(script);
        }
        self.set_started(entity, true);
        if self.call(entity, script, "on_spawn", &Value::None) == Some(Call::Failed) {
            // `on_spawn` is run again once the script is fixed.
            self.set_started(entity, false);
        }
        self.running(entity).filter(|&(_, started)| started).map(|(script, _)| script)
    }

    fn set_started(&self, entity: Entity, started: bool) {
        if let Ok(behaviour) = self.sandbox.world.lock().home.get_mut::<Behaviour>(entity) {
            behaviour.started = started;
        }
    }

    /// The script of a behaviour that is not stopped, and whether it has started.
    fn running(&mut self, entity: Entity) -> Option<(usize, bool)> {
        // A query, unlike `get`, skips a disabled entity.
        let behaviour =
            self.sandbox.world.lock().home.view::<&Behaviour>().get(entity).ok()?.clone();
        let script = self.position(&behaviour.script);
        if let Some(stopped) = behaviour.stopped {
            let home = &mut self.sandbox.world.lock().home;
            if stopped == self.scripts[script].stamp(home.get(entity).ok()) {
                return None;
            }
            home.get_mut::<Behaviour>(entity).ok()?.stopped = None;
        }
        Some((script, behaviour.started))
    }

    fn position(&mut self, file: &SmolStr) -> usize {
        if self.scripts.get(self.recent).is_none_or(|script| script.file != *file) {
            self.recent = *self.positions.entry(file.clone()).or_insert_with(|| {
                self.scripts.push(Self::script(&self.factory, file));
                self.scripts.len() - 1
            });
        }
        self.recent
    }

    fn script(factory: &Factory, file: &SmolStr) -> Script {
        let name = resolve("", file).unwrap_or_default();
        let sources = modules::closure(&name, |name| factory.source(name).ok().cloned());
        let hash = sources.values().fold(0, |hash, text| xxh3_64_with_seed(text.as_bytes(), hash));
        Script { file: file.clone(), hash, loaded: None, last_ran: Entity::DANGLING }
    }

    #[inline]
    fn ensure_loaded(&mut self, script: usize) {
        if self.scripts[script].loaded.is_none() {
            self.scripts[script].loaded = Some(self.load(&self.scripts[script].file.clone()));
        }
    }

    fn load(&mut self, file: &SmolStr) -> Result<Loaded, Fault> {
        let bytecode =
            self.config.bytecode(file, self.factory.source(file).map_err(Fault::new)?)?;
        let (config, factory) = (self.config.clone(), self.factory.clone());
        let finder = Box::new(move |from: &str, path: &str| {
            let name = modules::locate(&from.replace('\\', "/"), path, |name| {
                factory.source(name).is_ok()
            })?;
            let source = factory.source(&name).map_err(|error| error.to_string())?;
            let bytecode = config.bytecode(&name, source).map_err(|fault| fault.in_file(&name))?;
            Ok((name, bytecode))
        });
        self.sandbox.load(file, &bytecode, finder)
    }

    /// Calls a handler on the entity's budget. `None` if the script has none of this name.
    fn call(
        &mut self,
        entity: Entity,
        script: usize,
        handler: &str,
        argument: &Value,
    ) -> Option<Call> {
        self.ensure_loaded(script);
        let outcome = match self.scripts[script].loaded.as_ref()? {
            Ok(loaded) => {
                let function = (&*self.scripts[script].file, loaded, loaded.handlers.get(handler)?);
                // A handler from the backlog gets a fresh budget. The events of several steps may have piled up, and
                // their total cost must not stop the behaviour.
                let spent = if self.round.is_late { &mut 0 } else { self.round.account(entity) };
                let before = *spent;
                let outcome = self.sandbox.call_handler(function, entity, argument, spent);
                let cost = *spent - before;
                self.round.spent += u64::from(cost);
                outcome
            }
            Err(fault) => Err(fault.clone()),
        };
        self.scripts[script].last_ran = entity;
        let call = if outcome.is_ok() { Call::Finished } else { Call::Failed };
        outcome.unwrap_or_else(|fault| self.stop(entity, script, fault));
        if self.sandbox.meter.is_over() {
            self.evict(script);
        }
        Some(call)
    }

    /// Brings the heap back under its limit by unloading scripts, beginning with the `suspect`. It then finds the
    /// script whose unloading freed the most memory, and stops the behaviour that ran that script last.
    #[cold]
    fn evict(&mut self, suspect: usize) {
        let Sandbox { lua, meter, .. } = &self.sandbox;
        let (mut kept, mut worst) = (meter.collect(lua), (0, suspect));
        if !meter.is_over() {
            return;
        }
        for script in (suspect..self.scripts.len()).chain(0..suspect) {
            if kept > meter.memory / 2 && self.scripts[script].loaded.take().is_some() {
                let before = std::mem::replace(&mut kept, meter.collect(lua));
                worst = worst.max((before.saturating_sub(kept), script));
            }
        }
        let (entity, script) = (self.scripts[worst.1].last_ran, worst.1);
        if self.running(entity).is_some() || !self.sandbox.world.lock().home.contains(entity) {
            self.stop(entity, script, Fault::new(self.sandbox.out_of_memory()));
        }
    }

    #[cold]
    fn stop(&mut self, entity: Entity, script: usize, fault: Fault) {
        let (world, script) = (&mut *self.sandbox.world.lock(), &self.scripts[script]);
        let stamp = script.stamp(world.home.get(entity).ok());
        if let Ok(behaviour) = world.home.get_mut::<Behaviour>(entity) {
            behaviour.stopped = Some(stamp);
        }
        let subject = match &world.remains {
            Some(remains) if remains.entity == entity => remains.subject(),
            _ => world.home.subject(entity),
        };
        world.home.report(Error::other(ScriptError { file: script.file.clone(), fault, subject }));
    }
}
