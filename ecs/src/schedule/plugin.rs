//! A library's systems, types and hooks as one value.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use smol_str::SmolStr;

use super::param::SharedValue;
use super::states::StateValue;
use super::system::{IntoSystem, System, checked_period};
use crate::component::Component;
use crate::error::Error;
use crate::schema::Types;
use crate::space::{Callbacks, Cause, Period, Space, When};
use crate::util::label::Label;
use crate::util::snug::push_snugly;

type Step = Arc<dyn Fn(&mut Space) + Send + Sync>;

/// The functions that install one plug-in's hooks, observers and actions in a space.
#[derive(Clone)]
pub(super) struct Setup {
    pub plugin: Label,
    steps: Vec<Step>,
    /// The periods of the fixed rates that apply to all the plug-in's systems, outermost first.
    periods: Vec<Period>,
    /// The states to which all the plug-in's systems are limited.
    states: Vec<Arc<dyn StateValue>>,
}

/// Systems, types, hooks and observers that belong together, under a name.
///
/// A [schedule](crate::Schedule::with_plugins) takes the systems, and installs the hooks in every space that it runs,
/// whether the space is new or was just loaded. Adding a plug-in a second time has no effect.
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
    /// The setups of the plug-ins inside this one, followed by its own.
    pub(super) setups: Vec<Setup>,
    pub(super) systems: Vec<System>,
    pub(super) shared: Vec<Arc<dyn Fn() -> SharedValue + Send + Sync>>,
    types: Types,
}

impl Plugin {
    /// A plug-in with nothing in it.
    pub fn new(name: &str) -> Self {
        let (steps, periods, states, systems, shared, types) = Default::default();
        let setup = Setup { plugin: Label::new(name), steps, periods, states };
        Self { setups: vec![setup], systems, shared, types }
    }

    /// The plug-in's name, by which all its systems can be [placed](IntoSystem::before) together.
    pub fn name(&self) -> &str {
        &self.own_setup().plugin.text
    }

    /// Adds a system after the plug-in's existing systems.
    #[must_use]
    #[track_caller]
    pub fn with<Marker>(mut self, system: impl IntoSystem<Marker>) -> Self {
        let mut system = System { plugin: Some(self.name().into()), ..system.convert() };
        self.own_setup().enclose(&mut system.periods, &mut system.states);
        self.systems.push(system);
        self
    }

    /// Adds all of another plug-in, whose systems come after those that this one has so far.
    ///
    /// # Panics
    /// If this plug-in already contains `other` with different rates or states, or for the same
    /// reason as [`with_types`](Self::with_types).
    #[must_use]
    #[track_caller]
    pub fn with_plugin(mut self, other: &Self) -> Self {
        let own = self.setups.pop().expect("a plug-in has a setup of its own");
        let mut other = other.clone();
        other.put_inside(&own);
        if let Err(error) = other.merge_into(&mut self.setups, &mut self.systems) {
            panic!("in the plug-in {}, {error}", own.plugin.text);
        }
        self.setups.push(own);
        let name = SmolStr::new(self.name());
        for system in &mut self.systems {
            if system.plugin.as_ref() != Some(&name) && !system.within.contains(&name) {
                system.within.push(name.clone());
            }
        }
        self.shared.extend(other.shared.iter().cloned());
        self.with_types(&other.types)
    }

    /// Runs all the plug-in's systems at a [fixed rate](IntoSystem::every), including systems that
    /// are added later. A system or an inner plug-in that has its own rate keeps it, nested inside
    /// this rate.
    ///
    /// ```
    /// # use spaces_ecs::prelude::*;
    /// fn integrate(time: Res<Time>) {
    ///     assert_eq!(time.delta(), 1.0 / 60.0);
    /// }
    /// fn think(time: Res<Time>) {
    ///     assert_eq!(time.delta(), 0.1);
    /// }
    ///
    /// let simulation = Plugin::new("simulation").with(think.every(0.1)).with(integrate).every(1.0 / 60.0);
    /// Schedule::new().with_plugins([&simulation])?.run([&mut Space::new("pool")], 0.25)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    /// If `period` is not positive and finite.
    #[must_use]
    #[track_caller]
    pub fn every(mut self, period: f32) -> Self {
        let periods = vec![checked_period(period)];
        self.put_inside(&Setup { periods, states: Vec::new(), ..self.own_setup().clone() });
        self
    }

    /// Runs all the plug-in's systems only [in a state](IntoSystem::in_state), including systems
    /// that are added later.
    #[must_use]
    pub fn in_state<S: Component + PartialEq>(mut self, state: S) -> Self {
        let states: Vec<Arc<dyn StateValue>> = vec![Arc::new(state)];
        self.put_inside(&Setup { periods: Vec::new(), states, ..self.own_setup().clone() });
        self
    }

    fn own_setup(&self) -> &Setup {
        self.setups.last().expect("a plug-in has a setup of its own")
    }

    /// Applies the rates and states of an enclosing plug-in to everything in this one.
    fn put_inside(&mut self, outer: &Setup) {
        for system in &mut self.systems {
            outer.enclose(&mut system.periods, &mut system.states);
        }
        for setup in &mut self.setups {
            outer.enclose(&mut setup.periods, &mut setup.states);
        }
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

    /// The types of this plug-in and of the plug-ins inside it.
    pub fn types(&self) -> &Types {
        &self.types
    }

    /// Appends the plug-in's setups and systems to these lists, except those that are already
    /// there.
    pub(super) fn merge_into(
        &self,
        setups: &mut Vec<Setup>,
        systems: &mut Vec<System>,
    ) -> Result<(), Error> {
        let mut new = Vec::new();
        for setup in &self.setups {
            let is_its = |system: &System| system.plugin.as_ref() == Some(&setup.plugin.text);
            match setups.iter().find(|known| known.plugin == setup.plugin) {
                None => new.push(setup.clone()),
                Some(known) if !known.runs_like(setup) && self.systems.iter().any(is_its) => {
                    return Err(Error::PluginConflict {
                        plugin: setup.plugin.text.as_str().into(),
                    });
                }
                Some(_) => {}
            }
        }
        for known in &mut *systems {
            if let Some(twin) = self.systems.iter().find(|own| own.plugin == known.plugin) {
                known.within.extend(twin.within.iter().cloned());
            }
        }
        let is_new = |system: &&System| {
            new.iter().any(|setup| system.plugin.as_ref() == Some(&setup.plugin.text))
        };
        systems.extend(self.systems.iter().filter(is_new).cloned());
        setups.extend(new);
        Ok(())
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
    /// Adds this plug-in's rates and states to those of a system or plug-in inside it.
    fn enclose(&self, periods: &mut Vec<Period>, states: &mut Vec<Arc<dyn StateValue>>) {
        periods.splice(..0, self.periods.iter().copied());
        states.extend(self.states.iter().cloned());
    }

    fn runs_like(&self, other: &Self) -> bool {
        let has_states_of = |a: &Self, b: &Self| {
            b.states.iter().all(|wanted| a.states.iter().any(|state| state.equals(&**wanted)))
        };
        self.periods == other.periods && has_states_of(self, other) && has_states_of(other, self)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Whether the plug-in is installed in the space, or `None` if it has never been installed
    /// there.
    #[inline]
    pub(super) fn is_in(&self, space: &Space) -> Option<bool> {
        let known = space.callbacks()?.plugins.iter().find(|(name, _)| *name == self.plugin);
        known.map(|&(_, is_installed)| is_installed)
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
        let owners = (hooks.iter_mut().skip(before[0]).map(|hook| &mut hook.plugin))
            .chain(observers.iter_mut().skip(before[1]).map(|observer| &mut observer.plugin))
            .chain(actions.iter_mut().skip(before[2]).map(|action| &mut action.plugin));
        owners.for_each(|owner| _ = owner.get_or_insert_with(|| self.plugin.clone()));
        let is_ours = |plugin: &Option<Label>| plugin.is_none();
        for hook in
            new_hooks.iter().filter(|hook| hook.when == When::Added && is_ours(&hook.plugin))
        {
            for entity in space.find_entities(&[hook.ty], true) {
                (hook.run)(space, entity, Cause::Load);
            }
        }
        space.run_deferred();
    }
}

/// Whether these setups would give a new space all the callbacks and provided values that this one has.
pub(super) fn can_restore_callbacks(setups: &[Setup], space: &Space) -> bool {
    space.callbacks().is_none_or(|all| {
        let is_ours = |name: &Label| setups.iter().any(|setup| setup.plugin == *name);
        let mut owners = (all.hooks.iter().map(|hook| &hook.plugin))
            .chain(all.observers.iter().map(|observer| &observer.plugin))
            .chain(all.actions.iter().map(|action| &action.plugin));
        owners.all(Option::is_some)
            && all.plugins.iter().all(|(name, is_installed)| *is_installed == is_ours(name))
            && all.provided.len() <= all.provided_by_plugins
    })
}

impl Space {
    /// Gives the space a plug-in's hooks, observers and actions, unless it has them. A schedule
    /// does this when it first runs the space. Call it yourself if the hooks must see what is
    /// spawned before then.
    ///
    /// The new hooks are called for the entities that are there already, with [`Cause::Load`].
    ///
    /// ```
    /// # use spaces_ecs::prelude::*;
    /// #[derive(Component)]
    /// struct Torch;
    ///
    /// let fire = Plugin::new("fire").setup(|space| space.on_add::<Torch>(|_| println!("It gets lighter.")));
    /// let mut cave = Space::new("cave");
    /// cave.install(&fire);
    /// cave.spawn(Torch);
    /// ```
    pub fn install(&mut self, plugin: &Plugin) {
        for setup in plugin.setups.iter().filter(|setup| !setup.is_empty()) {
            if setup.is_in(self) != Some(true) {
                setup.install(self);
            }
        }
    }

    /// Removes the hooks, observers and actions that the plug-in of this name gave the space, and
    /// returns whether it was installed. Schedules still run its systems, and do not install it
    /// again.
    pub fn uninstall(&mut self, plugin: &str) -> bool {
        let label = Label::new(plugin);
        let is_named = |(name, is_installed): &(Label, bool)| *name == label && *is_installed;
        let Some(position) = self.callbacks().and_then(|all| all.plugins.iter().position(is_named))
        else {
            return false;
        };
        let (Callbacks { hooks, observers, actions, plugins, .. }, owner) =
            (self.callbacks_mut(), Some(label));
        plugins[position].1 = false;
        hooks.retain(|hook| hook.plugin != owner);
        observers.retain(|observer| observer.plugin != owner);
        actions.retain(|action| action.plugin != owner);
        true
    }
}
