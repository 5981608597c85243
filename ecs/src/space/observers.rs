//! Events aimed at one entity, and the observers that handle them for its components.

use std::any::{Any, TypeId};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::state::{ObserverEntry, Space};
use crate::component::Component;
use crate::entity::Entity;
use crate::error::Error;
use crate::schema::ComponentType;

/// An event as an [observer](Space::observe) receives it. Later observers see any changes made to
/// it.
#[derive(Debug)]
pub struct Aimed<E> {
    event: E,
    entity: Entity,
    target: Entity,
    bubbles: bool,
}

impl<E> Aimed<E> {
    /// The entity whose observer is being called: the target or one of its ancestors.
    pub fn entity(&self) -> Entity {
        self.entity
    }

    /// The entity that the event was aimed at.
    pub fn target(&self) -> Entity {
        self.target
    }

    /// Stops the event from going on to the parent. This entity's other observers still receive it.
    pub fn stop_bubbling(&mut self) {
        self.bubbles = false;
    }
}

impl<E> Deref for Aimed<E> {
    type Target = E;

    fn deref(&self) -> &E {
        &self.event
    }
}

impl<E> DerefMut for Aimed<E> {
    fn deref_mut(&mut self) -> &mut E {
        &mut self.event
    }
}

impl Space {
    /// Calls `observer` whenever an `E` is [emitted](Self::emit) at an entity that has a `T`.
    ///
    /// Observers run in the order in which they were added. Events that they emit are queued behind the current one. A
    /// fork shares the observers, and they stay through a restore or a load. An observer's error is
    /// [reported](Self::report), and the event still reaches the other observers.
    ///
    /// ```
    /// # use spaces_ecs::prelude::*;
    /// #[derive(Component)]
    /// struct Health(u32);
    /// struct Hit(u32);
    ///
    /// let mut arena = Space::new("arena");
    /// arena.observe::<Health, Hit>(|space, hit| {
    ///     space.get_mut::<Health>(hit.entity())?.0 -= hit.0;
    ///     Ok(())
    /// });
    /// let knight = arena.spawn(Health(10));
    /// arena.emit(knight, Hit(3))?;
    /// assert_eq!(arena.get::<Health>(knight)?.0, 7);
    /// # Ok::<(), spaces_ecs::Error>(())
    /// ```
    pub fn observe<T: Component, E: Send + 'static>(
        &mut self,
        observer: impl Fn(&mut Space, &mut Aimed<E>) -> Result<(), Error> + Send + Sync + 'static,
    ) {
        let run = Arc::new(move |space: &mut Space, event: &mut dyn Any| {
            let event = event.downcast_mut().expect("observers are matched by event type");
            observer(space, event).unwrap_or_else(|error| space.report(error));
        });
        let entry = ObserverEntry {
            ty: ComponentType::of::<T>(),
            event: TypeId::of::<E>(),
            run,
            plugin: None,
        };
        self.callbacks_mut().observers.push(entry);
    }

    /// Aims an event at one entity. Its observers have run when this returns, unless it is called
    /// by another observer: then they run after the events that are already waiting.
    pub fn emit<E: Send + 'static>(&mut self, target: Entity, event: E) -> Result<(), Error> {
        self.aim(Aimed { event, entity: target, target, bubbles: false })
    }

    /// Like [`emit`](Self::emit), but the event then goes on to each ancestor in turn.
    pub fn emit_bubbling<E: Send + 'static>(
        &mut self,
        target: Entity,
        event: E,
    ) -> Result<(), Error> {
        self.aim(Aimed { event, entity: target, target, bubbles: true })
    }

    fn aim<E: Send + 'static>(&mut self, aimed: Aimed<E>) -> Result<(), Error> {
        self.storage.locate(aimed.target)?;
        if self.callbacks().is_some() {
            self.extras().queue.push(|space: &mut Space| space.deliver(aimed));
            self.run_deferred();
        }
        Ok(())
    }

    fn deliver<E: 'static>(&mut self, mut aimed: Aimed<E>) {
        let Some(callbacks) = self.callbacks().cloned() else { return };
        let observers =
            callbacks.observers.iter().filter(|observer| observer.event == TypeId::of::<E>());
        // The loop is bounded, because observers that change parents could keep an event bubbling
        // for ever.
        for _ in 0..self.len() {
            let parent = aimed.bubbles.then(|| self.storage.parent(aimed.entity)).flatten();
            for observer in observers.clone() {
                let at = self.storage.find(aimed.entity);
                if at.is_some_and(|at| self.storage.has(at, observer.ty)) {
                    (observer.run)(self, &mut aimed);
                }
            }
            match parent {
                Some(parent) if aimed.bubbles => aimed.entity = parent,
                _ => break,
            }
        }
    }
}
