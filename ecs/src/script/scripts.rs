//! Setting scripts up: for the content once, and then for each space.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use smol_str::SmolStr;

use super::api::SPACE_METHODS;
use super::backlog::{Backlog, WaitingEvents};
use super::behaviour::Behaviour;
use super::checker::Checker;
use super::config::{AimedRoute, BroadcastRoute, Config};
use super::host::Call;
use super::inbox::{Due, Inbox, handler_of};
use super::limits::Limits;
use super::remains::Remains;
use super::run::{Machine, deliver};
use super::timers::Timers;
use crate::prefab::Content;
use crate::{Cause, Component, ComponentType, Error, Hook, Plugin, Space, Types, Value};

/// The scripts' label as a reader of events. A space records under it which broadcast events they have read.
const READER: &str = "spaces::scripts";

/// The scripts of some content: their limits, and the Rust events that they hear and send.
///
/// ```
/// use spaces_ecs::prefab::Content;
/// use spaces_ecs::prelude::*;
/// use spaces_ecs::script::Scripts;
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Hit {
///     damage: u32,
/// }
///
/// let scene = r#"<scene>
///   <component name="Health"><field name="hp" type="float" default="10"/></component>
///   <prefab name="Troll"><Health/><Behaviour script="troll.luau"/></prefab>
/// </scene>"#;
/// let troll = r#"
///   function on_step(self, dt) self.Health.hp += dt end
///   function on_hit(self, hit)
///       self.Health.hp -= hit.damage
///       if self.Health.hp <= 0 then self:despawn() end
///   end"#;
/// let mut content = Content::embedded([("cave.xml", scene), ("troll.luau", troll)], &Types::new());
/// let scripts = Scripts::new(&mut content).event::<Hit>("hit");
/// content.load(["cave.xml"])?;
///
/// let mut cave = Space::new("cave");
/// let troll = content.factory().spawn(&mut cave, "Troll")?;
/// Schedule::new().with_plugins([&scripts.plugin()])?.run([&mut cave], 1.0)?;
///
/// cave.emit(troll, Hit { damage: 10 })?;
/// assert!(cave.contains(troll));
/// cave.emit(troll, Hit { damage: 1 })?;
/// assert!(!cave.contains(troll));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Scripts(Arc<Config>);

impl Scripts {
    /// Makes the content load, check and watch the `.luau` files that its [`Behaviour`]s name. Call it before loading.
    /// After a reload, each space switches to the new scripts automatically, the next time one of its handlers is due.
    pub fn new(content: &mut Content) -> Self {
        // A save lists every type by name, even a `derived` one whose values it leaves out. A loader that is given the
        // content's types must therefore know all of these.
        content.add_type(ComponentType::of::<Machine>());
        content.add_type(ComponentType::of::<Inbox>());
        content.add_type(ComponentType::of::<Timers>());
        content.add_type(ComponentType::of::<WaitingEvents>());
        content.add_type(ComponentType::of::<Backlog>());
        // The check here accepts every file, because `Checker` checks scripts once their modules are read too.
        content.link_sources(ComponentType::of::<Behaviour>(), "script", "luau", |_, _| Ok(()));
        content.mark_progress(ComponentType::of::<Behaviour>(), &["started", "stopped"]);
        let handlers = Arc::<parking_lot::Mutex<_>>::default();
        let shared = handlers.clone();
        content.extend_with(move || Checker { handlers: shared.clone() });
        Self(Arc::new(Config {
            content: content.latest(),
            limits: Limits::default(),
            aimed: Vec::new(),
            broadcast: Vec::new(),
            handlers,
            functions: Vec::new(),
            print: Arc::new(|line| eprintln!("{line}")),
            compiled: Arc::default(),
        }))
    }

    /// Changes the limits from their defaults.
    #[must_use]
    pub fn limits(mut self, change: impl FnOnce(&mut Limits)) -> Self {
        change(&mut Arc::make_mut(&mut self.0).limits);
        self
    }

    /// Sends what scripts `print` to this function, as `FILE:LINE: text`, and not to standard error.
    #[must_use]
    pub fn on_print(mut self, print: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Arc::make_mut(&mut self.0).print = Arc::new(print);
        self
    }

    /// Names an event that is aimed at entities. An `E` that is [emitted](Space::emit) at a
    /// behaviour calls its `on_NAME`, and a script's `entity:emit("NAME", …)` emits an `E`.
    ///
    /// # Panics
    /// If the name is taken, or `on_NAME` would not be a function's name.
    #[must_use]
    #[track_caller]
    pub fn event<E: Serialize + DeserializeOwned + Send + 'static>(mut self, name: &str) -> Self {
        let route = AimedRoute {
            handler: self.vacant(name),
            observe: |space, handler| {
                space.observe::<Behaviour, E>(move |space, event| {
                    let (target, data) = (event.entity(), Value::of::<E>(event)?);
                    deliver(space, Due::Event { target, handler: handler.clone(), data });
                    Ok(())
                });
            },
            emit: |space, target, data| Ok(space.emit(target, data.to::<E>()?)?),
        };
        Arc::make_mut(&mut self.0).aimed.push(route);
        self
    }

    /// Names an event that is broadcast. Each `E` that is [sent](Space::send) calls `on_NAME` of all
    /// behaviours when scripts next run, and a script's `space:broadcast("NAME", …)` sends an `E`.
    ///
    /// # Panics
    /// If the name is taken, or `on_NAME` would not be a function's name.
    #[must_use]
    #[track_caller]
    pub fn broadcast<E: Component + Serialize + DeserializeOwned>(mut self, name: &str) -> Self {
        let route = BroadcastRoute {
            handler: self.vacant(name),
            ty: ComponentType::of::<E>(),
            read: |space| {
                space.read_events::<E>(READER).iter().map(|event| Ok(Value::of(event)?)).collect()
            },
            send: |space, data| Ok(data.to::<E>().map(|event| space.send(event))?),
        };
        Arc::make_mut(&mut self.0).broadcast.push(route);
        self
    }

    /// Adds a function that scripts call as `space:NAME(…)`, in place of any that the program added under this name.
    /// Its error is raised in the script. For replays to agree, its result may depend only on the `Call`: the space and
    /// the arguments.
    ///
    /// ```
    /// # use spaces_ecs::{Types, prefab::Content, script::Scripts};
    /// # let mut content = Content::embedded([("none.xml", "<scene/>")], &Types::new());
    /// let scripts = Scripts::new(&mut content).function("height", |call| {
    ///     let [x, _, z]: [f32; 3] = call.argument(0)?;
    ///     Ok((x * 0.1 + z * 0.2).into())
    /// });
    /// ```
    ///
    /// # Panics
    /// If a space has a method of that name already, such as `spawn`.
    #[must_use]
    #[track_caller]
    pub fn function(
        mut self,
        name: &str,
        function: impl Fn(&mut Call<'_>) -> Result<Value, Error> + Send + Sync + 'static,
    ) -> Self {
        assert!(!SPACE_METHODS.contains(&name), "a space has a method {name:?} already");
        let functions = &mut Arc::make_mut(&mut self.0).functions;
        functions.retain(|(other, _)| other != name);
        functions.push((name.into(), Arc::new(function)));
        self
    }

    /// The plug-in `scripts`, which lets behaviours run in a space, and has the system
    /// [`run_scripts`](super::run_scripts).
    ///
    /// Like a hook, this set-up is copied to the space's forks and duplicates, survives a restore or a load, and is not
    /// saved. The VM is made when the first handler is due.
    pub fn plugin(&self) -> Plugin {
        let scripts = self.clone();
        let types = Types::new()
            .with::<Behaviour>()
            .with::<Inbox>()
            .with::<Machine>()
            .with::<Timers>()
            .with::<WaitingEvents>()
            .with::<Backlog>();
        Plugin::new("scripts")
            .with_types(&types)
            .with(super::run_scripts)
            .setup(move |space| scripts.set_up(space))
    }

    fn set_up(&self, space: &mut Space) {
        space.provide(self.0.clone());
        space.on_add::<Behaviour>(start_afresh);
        space.on_remove::<Behaviour>(announce_despawn);
        for route in &self.0.aimed {
            (route.observe)(space, route.handler.clone());
        }
        // Register the scripts as a reader now. If `run_scripts` runs less often than other systems, events that all
        // the other readers had read would otherwise be dropped before its first run.
        for route in &self.0.broadcast {
            space.keep_events_for(route.ty, READER);
        }
    }

    fn handlers(&self) -> impl Iterator<Item = &SmolStr> {
        let aimed = self.0.aimed.iter().map(|route| &route.handler);
        aimed.chain(self.0.broadcast.iter().map(|route| &route.handler))
    }

    #[track_caller]
    fn vacant(&self, name: &str) -> SmolStr {
        match handler_of(name) {
            Ok(handler) if self.handlers().all(|taken| *taken != handler) => {
                self.0.handlers.lock().push(handler.clone());
                handler
            }
            Ok(_) => panic!("two events are named {name:?}"),
            Err(fault) => panic!("{fault}"),
        }
    }
}

/// Resets the behaviour of a newly spawned entity, so that a clone runs its own `on_spawn`, and does not inherit the
/// original's timers, waiting events or stopped state.
fn start_afresh(hook: &mut Hook<'_>) {
    if hook.cause() == Cause::Spawn
        && let Ok(behaviour) = hook.get_mut::<Behaviour>(hook.entity())
    {
        (behaviour.started, behaviour.stopped) = (false, None);
        if let Ok(Timers(timers)) = hook.get_mut(hook.entity()) {
            timers.clear();
        }
        if let Ok(WaitingEvents(events)) = hook.get_mut(hook.entity()) {
            events.clear();
        }
    }
}

fn announce_despawn(hook: &mut Hook<'_>) {
    if hook.cause() == Cause::Despawn
        && let Some(remains) = Remains::of(hook, hook.entity())
    {
        let due = Due::Despawn(Box::new(remains));
        match hook.resource_mut::<Inbox>() {
            Some(inbox) if inbox.busy => inbox.queue.push_back(due),
            _ => hook.defer(|space| {
                deliver(space, due);
                Ok(())
            }),
        }
    }
}

impl fmt::Debug for Scripts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let handlers: Vec<_> = self.handlers().collect();
        f.debug_struct("Scripts")
            .field("limits", &self.0.limits)
            .field("events", &handlers)
            .finish()
    }
}
