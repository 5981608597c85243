//! Hooks, and the queue of work that hooks and observers defer.

use std::ops::{Deref, Range};
use std::sync::Arc;

use super::state::{Callbacks, Cause, HookEntry, Space, When};
use crate::component::Component;
use crate::entity::Entity;
use crate::error::Error;
use crate::schema::{Archetype, ComponentType};
use crate::storage::{Bundle, Storage, Table};
use crate::util::snug::push_snugly;
use crate::util::unwind::HeldPanic;

/// How many deferred closures one operation may trigger, in addition to sixteen for each closure
/// that it queued directly.
const CASCADE_LIMIT: usize = 1 << 20;

/// A hook's access to its space: it may read everything, and write components and resources. It
/// cannot make structural changes directly, but can [`defer`](Self::defer) them.
#[derive(Debug)]
pub struct Hook<'a> {
    pub(crate) space: &'a mut Space,
    entity: Entity,
    cause: Cause,
}

impl Hook<'_> {
    /// The entity that has gained, or is about to lose, the component.
    pub fn entity(&self) -> Entity {
        self.entity
    }

    /// Why the hook is called.
    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// See [`Space::get_mut`].
    pub fn get_mut<T: Component>(&mut self, entity: Entity) -> Result<&mut T, Error> {
        self.space.get_mut(entity)
    }

    /// See [`Space::resource_mut`].
    pub fn resource_mut<T: Component>(&mut self) -> Option<&mut T> {
        self.space.resource_mut()
    }

    /// Runs `work` once the operation that called the hook is over. Its error is
    /// [reported](Space::report).
    pub fn defer(&mut self, work: impl FnOnce(&mut Space) -> Result<(), Error> + Send + 'static) {
        let work = |space: &mut Space| work(space).unwrap_or_else(|error| space.report(error));
        self.space.extras().queue.push(work);
    }
}

impl Deref for Hook<'_> {
    type Target = Space;

    fn deref(&self) -> &Space {
        self.space
    }
}

fn hookable<T: Component>() -> ComponentType {
    const { assert!(!T::MANAGED, "parents, children and names have no hooks") };
    ComponentType::of::<T>()
}

impl Space {
    /// Calls `hook` whenever an entity of this space has gained a `T`, by whatever means.
    ///
    /// Hooks run in the order in which they were added. A fork shares them, and they stay through
    /// a restore or a load.
    ///
    /// ```
    /// # use spaces_ecs::prelude::*;
    /// #[derive(Component)]
    /// struct Torch;
    /// #[derive(Component)]
    /// struct Lights(Vec<Entity>);
    ///
    /// let mut cave = Space::new("cave");
    /// cave.insert_resource(Lights(Vec::new()));
    /// cave.on_add::<Torch>(|hook| {
    ///     let torch = hook.entity();
    ///     hook.resource_mut::<Lights>().unwrap().0.push(torch);
    /// });
    /// let torch = cave.spawn(Torch);
    /// assert_eq!(cave.resource::<Lights>().unwrap().0, [torch]);
    /// ```
    pub fn on_add<T: Component>(&mut self, hook: impl Fn(&mut Hook<'_>) + Send + Sync + 'static) {
        self.add_hook(hookable::<T>(), When::Added, hook);
    }

    /// Calls `hook` whenever an entity of this space is about to lose its `T`, by any means except
    /// the space being dropped.
    pub fn on_remove<T: Component>(
        &mut self,
        hook: impl Fn(&mut Hook<'_>) + Send + Sync + 'static,
    ) {
        self.add_hook(hookable::<T>(), When::Removing, hook);
    }

    pub(crate) fn add_hook(
        &mut self,
        ty: ComponentType,
        when: When,
        hook: impl Fn(&mut Hook<'_>) + Send + Sync + 'static,
    ) {
        let run = Arc::new(move |space: &mut Space, entity, cause| {
            hook(&mut Hook { space, entity, cause })
        });
        let callbacks = self.callbacks_mut();
        callbacks.hooked |= Archetype::bit(ty.id());
        push_snugly(&mut callbacks.hooks, HookEntry { ty, when, run, plugin: None });
    }

    pub(crate) fn callbacks_mut(&mut self) -> &mut Callbacks {
        Arc::make_mut(self.extras().callbacks.get_or_insert_default())
    }

    #[inline(always)]
    pub(crate) fn callbacks(&self) -> Option<&Arc<Callbacks>> {
        self.extras.as_ref()?.callbacks.as_ref()
    }

    #[inline(always)]
    pub(crate) fn hooks(&self) -> &[HookEntry] {
        self.callbacks().map_or(&[], |callbacks| &callbacks.hooks)
    }

    /// A quick test that returns false only if no type in the bundle has a hook.
    #[inline(always)]
    pub(crate) fn may_have_hooks_for<B: Bundle>(&self) -> bool {
        self.callbacks().is_some_and(|callbacks| {
            B::find_type(|ty| callbacks.hooked & Archetype::bit(ty.id()) != 0).is_some()
        })
    }

    /// A quick test that returns false only if no type in the table has a hook. The table may
    /// belong to another space.
    #[inline(always)]
    pub(crate) fn may_have_hooks_in(&self, table: &Table) -> bool {
        self.callbacks().is_some_and(|callbacks| callbacks.hooked & table.signature() != 0)
    }

    /// Calls one entity's hooks for each type for which `cause` returns `Some`.
    pub(crate) fn call_hooks(
        &mut self,
        when: When,
        entity: Entity,
        cause: impl Fn(&Storage, ComponentType) -> Option<Cause>,
    ) {
        let due = |storage: &_, hook: &HookEntry| {
            (hook.when == when).then(|| cause(storage, hook.ty)).flatten()
        };
        if !self.hooks().iter().any(|hook| due(&self.storage, hook).is_some()) {
            return;
        }
        let Some(callbacks) = self.callbacks().cloned() else { return };
        for hook in &callbacks.hooks {
            if let Some(cause) = due(&self.storage, hook) {
                (hook.run)(self, entity, cause);
            }
        }
    }

    /// Calls the hooks for every component of some living entities.
    pub(crate) fn call_hooks_of(&mut self, when: When, entities: &[Entity], cause: Cause) {
        if self.hooks().is_empty() {
            return;
        }
        for &entity in entities {
            let at = self.storage.find(entity).expect("hooks change no structure");
            if self.may_have_hooks_in(&self.storage.tables()[at.table]) {
                self.call_hooks(when, entity, |storage, ty| storage.has(at, ty).then_some(cause));
            }
        }
    }

    /// Calls the hooks for every component of every entity.
    pub(crate) fn call_hooks_of_all(&mut self, when: When, cause: Cause) {
        if !self.hooks().is_empty() {
            let all = (0..self.storage.tables().len()).map(|table| (table, 0..usize::MAX));
            self.call_hooks_of_rows(when, &Vec::from_iter(all), cause);
        }
    }

    /// Calls the hooks for every component in some ranges of rows, ignoring rows that do not exist.
    /// Each range comes with its table's number.
    pub(crate) fn call_hooks_of_rows(
        &mut self,
        when: When,
        rows: &[(usize, Range<usize>)],
        cause: Cause,
    ) {
        for (number, rows) in rows {
            let Some(table) = self.storage.tables().get(*number) else { continue };
            if self.hooks().iter().any(|hook| hook.when == when && table.holds(hook.ty)) {
                let entities = Vec::from_iter(self.storage.entities_in(*number, rows.clone()));
                self.call_hooks_of(when, &entities, cause);
            }
        }
    }

    /// Does the work that hooks and observers have queued, unless a caller further up is already doing so. Every public
    /// operation that can queue work ends with this.
    #[inline]
    pub(crate) fn run_deferred(&mut self) {
        if self.has_deferred_work() {
            self.run_queue();
        }
    }

    /// Whether [`Self::run_deferred`] would do anything.
    #[inline]
    pub(super) fn has_deferred_work(&self) -> bool {
        self.extras
            .as_ref()
            .is_some_and(|extras| extras.queue.len() > 0 && !extras.running_deferred)
    }

    fn run_queue(&mut self) {
        let extras = self.extras();
        extras.running_deferred = true;
        extras.cascades += 1;
        let limit = CASCADE_LIMIT + 16 * extras.queue.len();
        let (mut batch, mut done) = (std::mem::take(&mut extras.spare_queue), 0);
        let mut panic = HeldPanic::default();
        while self.extras().queue.len() > 0 {
            std::mem::swap(&mut batch, &mut self.extras().queue);
            while batch.len() > 0 {
                done += 1;
                panic.catch(|| batch.consume_next((done <= limit).then_some(&mut *self)));
            }
        }
        if done > limit {
            self.report(Error::Cascade { limit });
        }
        let extras = self.extras();
        (extras.running_deferred, extras.spare_queue) = (false, batch);
        panic.resume();
    }
}
