//! A library's systems, types and hooks as one value.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use smol_str::SmolStr;

use super::param::SharedValue;
use super::system::{IntoSystem, System};
use crate::schema::Types;
use crate::space::{Callbacks, Cause, Space, When};
use crate::util::label::Label;
use crate::util::snug::push_snugly;

type Step = Arc<dyn Fn(&mut Space) + Send + Sync>;

/// What gives a space one plug-in's hooks, observers and actions.
#[derive(Clone)]
pub(super) struct Setup {
    pub plugin: Label,
    steps: Vec<Step>,
}

/// Systems, types, hooks and observers that belong together, under a name.
///
/// A [schedule](crate::Schedule::with_plugins) takes the systems, and gives the hooks to every space that it
/// runs, whether that is new or was just loaded. A plug-in that comes up twice counts once.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// struct Torch(f32);
///
/// fn burn(mut torches: Query<&mut Torch>) {
///     torches.for_each(|torch| torch.0 -= 1.0);
/// }
/// fn draw() {}
///
/// let fire = Plugin::new("fire")
///     .with_types(&Types::new().with::<Torch>())
///     .with(burn.before("draw"))
///     .setup(|space| space.on_remove::<Torch>(|_| println!("It gets darker.")));
/// let schedule = Schedule::new().with(draw).with_plugins([&fire])?;
/// schedule.run([&mut Space::new("cave")], 0.1)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Plugin {
    /// Its own comes last, after those of the plug-ins inside it.
    pub(super) setups: Vec<Setup>,
    pub(super) systems: Vec<System>,
    pub(super) shared: Vec<Arc<dyn Fn() -> SharedValue + Send + Sync>>,
    types: Types,
}

impl Plugin {
    /// A plug-in with nothing in it.
    pub fn new(name: &str) -> Self {
        let (systems, shared, types) = Default::default();
        Self {
            setups: vec![Setup { plugin: Label::new(name), steps: Vec::new() }],
            systems,
            shared,
            types,
        }
    }

    /// Its name, by which its systems can be [placed](IntoSystem::before) all together.
    pub fn name(&self) -> &str {
        &self.setups[self.setups.len() - 1].plugin.text
    }

    /// Adds a system after its others.
    #[must_use]
    #[track_caller]
    pub fn with<Marker>(mut self, system: impl IntoSystem<Marker>) -> Self {
        self.systems.push(System { plugin: Some(self.name().into()), ..system.convert() });
        self
    }

    /// Adds all of another plug-in, whose systems come after those that this one has so far.
    ///
    /// # Panics
    /// As [`with_types`](Self::with_types) does.
    #[must_use]
    #[track_caller]
    pub fn with_plugin(mut self, other: &Self) -> Self {
        let own = self.setups.pop();
        other.merge_into(&mut self.setups, &mut self.systems);
        self.setups.extend(own);
        let name = SmolStr::new(self.name());
        let inner = self
            .systems
            .iter_mut()
            .filter(|it| it.plugin.as_ref() != Some(&name) && !it.within.contains(&name));
        inner.for_each(|system| system.within.push(name.clone()));
        self.shared.extend(other.shared.iter().cloned());
        self.with_types(&other.types)
    }

    /// Adds the types that saves and scene files need to know.
    ///
    /// # Panics
    /// If two types have one name.
    #[must_use]
    #[track_caller]
    pub fn with_types(mut self, types: &Types) -> Self {
        if let Err(error) = types.iter().try_for_each(|ty| self.types.insert(ty)) {
            panic!("in the plug-in {}, {error}", self.name());
        }
        self
    }

    /// Adds a value to be [shared](crate::Schedule::share), unless the schedule has one of its type.
    #[must_use]
    pub fn share<T: Any + Clone + Send + Sync>(mut self, value: T) -> Self {
        self.shared.push(Arc::new(move || Box::new(value.clone())));
        self
    }

    /// Adds a function that gives a space hooks, observers, actions and [provided](Space::provide) values.
    /// It is also called for a space that was loaded, so it should add no entities or resources.
    #[must_use]
    pub fn setup(mut self, setup: impl Fn(&mut Space) + Send + Sync + 'static) -> Self {
        self.setups.last_mut().expect("it has its own").steps.push(Arc::new(setup));
        self
    }

    /// Its types, and those of the plug-ins inside it.
    pub fn types(&self) -> &Types {
        &self.types
    }

    /// Appends the parts of it that are not there yet.
    pub(super) fn merge_into(&self, setups: &mut Vec<Setup>, systems: &mut Vec<System>) {
        for known in &mut *systems {
            let twin = self.systems.iter().find(|it| it.plugin == known.plugin);
            known.within.extend(twin.into_iter().flat_map(|it| it.within.iter().cloned()));
        }
        let is_new = |name: &str| setups.iter().all(|known| known.plugin.text != name);
        systems.extend(
            self.systems.iter().filter(|it| it.plugin.as_deref().is_some_and(is_new)).cloned(),
        );
        let new = Vec::from_iter(self.setups.iter().filter(|it| is_new(&it.plugin.text)).cloned());
        setups.extend(new);
    }
}

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plugin")
            .field("name", &self.name())
            .field("systems", &self.systems)
            .finish()
    }
}

impl Setup {
    pub(super) fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Whether the space has it, or `None` if it never had.
    #[inline]
    pub(super) fn is_in(&self, space: &Space) -> Option<bool> {
        space.callbacks()?.plugins.iter().find(|(name, _)| *name == self.plugin).map(|it| it.1)
    }

    pub(super) fn install(&self, space: &mut Space) {
        let Callbacks { hooks, observers, actions, plugins, provided, .. } = space.callbacks_mut();
        plugins.retain(|(name, _)| *name != self.plugin);
        push_snugly(plugins, (self.plugin.clone(), true));
        let before = [hooks.len(), observers.len(), actions.len(), provided.len()];
        self.steps.iter().for_each(|step| step(space));

        let Callbacks { hooks, observers, actions, provided, provided_by_plugins, .. } =
            space.callbacks_mut();
        *provided_by_plugins += provided.len().saturating_sub(before[3]);
        let new_hooks = hooks.get(before[0]..).unwrap_or_default().to_vec();
        let owners = (hooks.iter_mut().skip(before[0]).map(|it| &mut it.plugin))
            .chain(observers.iter_mut().skip(before[1]).map(|it| &mut it.plugin))
            .chain(actions.iter_mut().skip(before[2]).map(|it| &mut it.plugin));
        owners.for_each(|owner| _ = owner.get_or_insert_with(|| self.plugin.clone()));
        let is_ours = |plugin: &Option<Label>| plugin.is_none();
        for hook in new_hooks.iter().filter(|it| it.when == When::Added && is_ours(&it.plugin)) {
            for entity in space.find_entities(&[hook.ty], true) {
                (hook.run)(space, entity, Cause::Load);
            }
        }
        space.run_deferred();
    }
}

/// Whether these setups would give a new space all the callbacks and provided values that this one has.
pub(super) fn account_for(setups: &[Setup], space: &Space) -> bool {
    space.callbacks().is_none_or(|all| {
        let is_ours = |name: &Label| setups.iter().any(|setup| setup.plugin == *name);
        let mut owners = (all.hooks.iter().map(|it| &it.plugin))
            .chain(all.observers.iter().map(|it| &it.plugin))
            .chain(all.actions.iter().map(|it| &it.plugin));
        owners.all(Option::is_some)
            && all.plugins.iter().all(|(name, is_installed)| *is_installed == is_ours(name))
            && all.provided.len() <= all.provided_by_plugins
    })
}

impl Space {
    /// Gives the space a plug-in's hooks, observers and actions, unless it has them. A schedule does that when
    /// it first runs the space; call this for them to hear of what is spawned before then.
    ///
    /// The new hooks are called for the entities that are there already, with [`Cause::Load`].
    pub fn install(&mut self, plugin: &Plugin) {
        for setup in plugin.setups.iter().filter(|setup| !setup.is_empty()) {
            if setup.is_in(self) != Some(true) {
                setup.install(self);
            }
        }
    }

    /// Takes off the hooks, observers and actions that the plug-in of this name gave the space, and returns
    /// whether it was installed. Schedules still run its systems, and do not install it again.
    pub fn uninstall(&mut self, plugin: &str) -> bool {
        let label = Label::new(plugin);
        let is_it = |it: &(Label, bool)| it.0 == label && it.1;
        let Some(position) = self.callbacks().and_then(|all| all.plugins.iter().position(is_it))
        else {
            return false;
        };
        let (Callbacks { hooks, observers, actions, plugins, .. }, owner) =
            (self.callbacks_mut(), Some(label));
        plugins[position].1 = false;
        hooks.retain(|it| it.plugin != owner);
        observers.retain(|it| it.plugin != owner);
        actions.retain(|it| it.plugin != owner);
        true
    }
}
