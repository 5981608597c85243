//! The entry points that run a space's scripts: `run_scripts` for a step, `run_director`, and `deliver` for an event
//! from Rust.
//!
//! Each takes the VM out of the space's resources and moves the space into the VM, where scripts can reach it. Both are
//! put back afterwards, even after a panic.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use super::backlog;
use super::behaviour::Behaviour;
use super::config::Config;
use super::inbox::{Due, Inbox};
use super::timers;
use super::vm::Vm;
use super::world::Abroad;
use crate::{Component, Error, Space, Spaces, Value};

const NOT_INSTALLED: &str =
    "the space has behaviours that cannot run: it lacks the plug-in of Scripts::plugin";

/// The resource that holds a space's VM. It is `derived`, so forks and saves leave its value out: cloning a `Lua` would
/// make two forks share one VM.
#[derive(Component, Default)]
#[component(derived, name = "spaces::ScriptVm")]
pub(super) struct Machine(Option<Box<Vm>>);

/// The system that runs behaviours, in a space that has [the scripts' plug-in](super::Scripts::plugin).
///
/// It calls these, in order: the handlers that were postponed because the last step's budget ran out; `on_spawn` of the
/// new behaviours; the handlers of timers and of [broadcast](super::Scripts::broadcast) events; every `on_step`; and
/// `on_spawn` of the behaviours that those handlers have spawned. A failure is [reported](Space::report) as a
/// [`ScriptError`](super::ScriptError), and stops that behaviour.
///
/// A reload that drops a script together with its entity does not call `on_despawn`.
///
/// Scripts give the same result at any thread count and after a rollback, unless they depend on one of these:
///
/// - The address of a table or a function, through `tostring` or the order of a table that has such keys.
/// - When garbage is collected within a handler, which happens only if it allocates over a quarter of the memory limit.
///   That empties its weak tables, and may change the iteration order of a table whose keys are removed and inserted
///   again.
/// - Where exactly they run out of memory.
/// - Between platforms, the last digits of `math.sin`, `math.pow` and the like, which are the C library's.
pub fn run_scripts(space: &mut Space) {
    let routes = space.provided::<Arc<Config>>().cloned();
    let routes = routes.as_ref().map_or(&[][..], |config| &config.broadcast);
    // Events are read even if no script handles them, so that they do not pile up.
    let mut heard = Vec::new();
    for route in routes {
        match (route.read)(space) {
            Ok(events) => heard.extend((!events.is_empty()).then_some((&route.handler, events))),
            Err(error) => space.report(Error::other(error)),
        }
    }
    let seconds = Value::from(space.time().delta());
    if !space.view::<&Behaviour>().is_empty() || !backlog::is_empty(space) {
        let mut timed = timers::advance(space);
        enter(space, |vm| {
            vm.catch_up(&mut timed);
            vm.start_all();
            timed.into_iter().for_each(|(target, handler)| vm.ring(target, handler));
            heard.iter().for_each(|(handler, events)| vm.send_all(handler, events));
            vm.run_all("on_step", &seconds);
            vm.start_all();
        });
    }
}

/// Calls `on_direct` of the behaviours in the space `name`, and lets them reach all the `spaces`.
///
/// Call it between steps. A *director* is an ordinary behaviour that has an `on_direct` handler, so its state lives in
/// components of its own space, and rolls back with that space. The result is the errors that have been
/// [reported](Space::report) in that space. `Err` means that no space has the name.
///
/// ```
/// use spaces_ecs::prefab::Content;
/// use spaces_ecs::script::{Behaviour, Scripts, run_director};
/// use spaces_ecs::{Space, Spaces, Types};
///
/// let script = r#"function on_direct(self) spaces.get("town"):spawn() end"#;
/// let mut content = Content::embedded([("director.luau", script)], &Types::new());
/// let scripts = Scripts::new(&mut content);
/// content.load(["director.luau"])?;
///
/// let (mut spaces, mut booth) = (Spaces::new(), Space::new("booth"));
/// booth.install(&scripts.plugin());
/// booth.spawn(Behaviour::new("director.luau"));
/// spaces.insert(booth);
/// spaces.insert(Space::new("town"));
///
/// let problems = run_director(&mut spaces, "booth")?;
/// assert!(problems.is_empty());
/// assert_eq!(spaces.get("town")?.len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn run_director(spaces: &mut Spaces, name: &str) -> Result<Vec<Error>, Error> {
    let mut home = std::mem::replace(spaces.get_mut(name)?, Space::new(name));
    let mut mail = Vec::new();
    let direct = |vm: &mut Vm| {
        vm.sandbox.world.lock().abroad.spaces = Some(std::mem::take(spaces));
        let run = || {
            if !backlog::has_timers(&vm.sandbox.world.lock().home) {
                vm.catch_up(&mut Vec::new());
            }
            vm.start_all();
            vm.run_all("on_direct", &Value::None);
        };
        let outcome = catch_unwind(AssertUnwindSafe(run));
        let abroad: Abroad = std::mem::take(&mut vm.sandbox.world.lock().abroad);
        (*spaces, mail) = (abroad.spaces.unwrap_or_default(), abroad.mail);
        outcome.unwrap_or_else(|panic| resume_unwind(panic));
    };
    let outcome = catch_unwind(AssertUnwindSafe(|| enter(&mut home, direct)));
    *spaces.get_mut(name)? = home;
    outcome.unwrap_or_else(|panic| resume_unwind(panic));
    for (name, due) in mail {
        let Ok(space) = spaces.get_mut(&name) else { continue };
        if !space.view::<&Behaviour>().is_empty() {
            deliver(space, due);
        }
    }
    Ok(spaces.get_mut(name)?.take_problems())
}

/// The bytes that a space's VM holds now, garbage included; 0 if it has none.
pub fn script_memory(space: &Space) -> usize {
    let vm = space.resource::<Machine>().and_then(|machine| machine.0.as_ref());
    vm.map_or(0, |vm| vm.sandbox.lua.used_memory())
}

/// Runs a handler now or, if one is running, when its turn comes.
pub(super) fn deliver(space: &mut Space, due: Due) {
    match space.resource_mut::<Inbox>() {
        Some(inbox) if inbox.busy => inbox.queue.push_back(due),
        _ => enter(space, |vm| {
            vm.handle(due);
            vm.drain();
        }),
    }
}

fn enter(space: &mut Space, work: impl FnOnce(&mut Vm)) {
    if space.resource::<Inbox>().is_some_and(|inbox| inbox.busy) {
        return space
            .report(Error::other("scripts cannot be run by an action that a script called"));
    }
    let machine = space.remove_resource::<Machine>();
    let Some(config) = space.provided::<Arc<Config>>() else {
        if machine.is_none() {
            space.report(Error::other(NOT_INSTALLED));
        }
        space.insert_resource(Machine(None));
        return;
    };
    let mut vm =
        machine.and_then(|machine| machine.0).unwrap_or_else(|| Box::new(Vm::new(config.clone())));
    let inbox = space.remove_resource::<Inbox>().unwrap_or_default();
    space.insert_resource(Inbox { busy: true, ..inbox });

    vm.begin(space.cascade_id());
    std::mem::swap(space, &mut vm.sandbox.world.lock().home);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        work(&mut vm);
        vm.end();
    }));
    std::mem::swap(space, &mut vm.sandbox.world.lock().home);

    if let Some(inbox) = space.resource_mut::<Inbox>() {
        inbox.busy = false;
        inbox.queue.clear();
    }
    space.insert_resource(Machine(outcome.is_ok().then_some(vm)));
    outcome.unwrap_or_else(|panic| resume_unwind(panic));
}
