//! The parameters through which systems send and read events.
#![allow(unsafe_code)] // Only for the signature of `fetch`.

use std::fmt;
use std::marker::PhantomData;

use parking_lot::{RwLockReadGuard, RwLockWriteGuard};

use super::param::{Context, Declare, Needs, SystemParam};
use crate::component::Component;
use crate::entity::Entity;
use crate::schema::ComponentType;
use crate::space::{Channel, Gone, Log, Reader, Topic};

/// Broadcasts events within the system's space. See [`Space::send`](crate::Space::send).
pub struct EventWriter<'s, E> {
    log: RwLockWriteGuard<'s, Log>,
    readers: &'s [Reader],
    kind: PhantomData<fn(E)>,
}

impl<E: Component> EventWriter<'_, E> {
    /// Sends one event.
    #[inline]
    pub fn send(&mut self, event: E) {
        self.log.send(event, self.readers);
    }
}

impl<E: Component> Extend<E> for EventWriter<'_, E> {
    fn extend<I: IntoIterator<Item = E>>(&mut self, events: I) {
        events.into_iter().for_each(|event| self.send(event));
    }
}

/// Reads the events of the system's space: each once, however seldom the system runs.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// struct Goal;
/// #[derive(Component)]
/// struct Score(usize);
///
/// fn shoot(mut goals: EventWriter<Goal>) {
///     goals.send(Goal);
/// }
/// fn count(mut goals: EventReader<Goal>, mut score: ResMut<Score>) {
///     score.0 += goals.read().len();
/// }
///
/// let mut pitch = Space::new("pitch");
/// pitch.insert_resource(Score(0));
/// let schedule = Schedule::new().with(shoot).with(count.run_if(|space| space.time().step() % 3 == 0));
/// for _ in 0..7 {
///     schedule.run([&mut pitch], 1.0)?;
/// }
/// assert_eq!(pitch.resource::<Score>().unwrap().0, 6);
/// # Ok::<(), spaces_ecs::Panicked>(())
/// ```
pub struct EventReader<'s, E> {
    log: RwLockReadGuard<'s, Log>,
    reader: &'s Reader,
    kind: PhantomData<fn() -> E>,
}

impl<'s, E: Component> EventReader<'s, E> {
    /// The events that this system has not read yet, oldest first.
    #[inline]
    pub fn read(&mut self) -> &[E] {
        self.log.read(self.reader)
    }

    fn open(context: &Context<'s>, topic: Topic) -> Option<Self> {
        let channel = context.space.channel(topic)?;
        let reader = &channel.readers[channel.reader(context.label)?];
        Some(Self { log: channel.log.read(), reader, kind: PhantomData })
    }
}

/// Lists the entities that have lost a tracked `T`, by removal, death or transfer. Removals are
/// recorded from the first step that this system is part of.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// #[component(tracked)]
/// struct Torch;
/// #[derive(Component)]
/// struct Darkness(usize);
///
/// let schedule = Schedule::new().with(|mut out: Removed<Torch>, mut dark: ResMut<Darkness>| {
///     dark.0 += out.read().len();
/// });
/// let mut cave = Space::new("cave");
/// cave.insert_resource(Darkness(0));
/// let torch = cave.spawn(Torch);
/// schedule.run([&mut cave], 0.1)?;
/// cave.despawn(torch)?;
/// schedule.run([&mut cave], 0.1)?;
/// assert_eq!(cave.resource::<Darkness>().unwrap().0, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Removed<'s, T>(EventReader<'s, Gone>, PhantomData<fn() -> T>);

impl<T> Removed<'_, T> {
    /// The entities that this system has not been told of yet, oldest first.
    pub fn read(&mut self) -> impl ExactSizeIterator<Item = Entity> {
        self.0.read().iter().map(|gone| gone.0)
    }
}

fn declare_events<E: Component>(needs: &mut Needs, reads: bool) {
    needs.access.value::<Channel, E>(!reads);
    needs.topics.push((Topic::Events(ComponentType::of::<E>()), reads));
}

impl<E: Component> Declare for EventWriter<'_, E> {
    fn declare(needs: &mut Needs) {
        declare_events::<E>(needs, false);
    }
}

impl<E: Component> SystemParam for EventWriter<'_, E> {
    type Item<'s> = EventWriter<'s, E>;

    unsafe fn fetch<'s>(context: &mut Context<'s>) -> Option<Self::Item<'s>> {
        let channel = context.space.channel(Topic::Events(ComponentType::of::<E>()))?;
        Some(EventWriter { log: channel.log.write(), readers: &channel.readers, kind: PhantomData })
    }
}

impl<E: Component> Declare for EventReader<'_, E> {
    fn declare(needs: &mut Needs) {
        declare_events::<E>(needs, true);
    }
}

impl<E: Component> SystemParam for EventReader<'_, E> {
    type Item<'s> = EventReader<'s, E>;

    unsafe fn fetch<'s>(context: &mut Context<'s>) -> Option<Self::Item<'s>> {
        EventReader::open(context, Topic::Events(ComponentType::of::<E>()))
    }
}

impl<T: Component> Declare for Removed<'_, T> {
    fn declare(needs: &mut Needs) {
        const { assert!(T::TRACKED, "`Removed` needs a component marked #[component(tracked)]") };
        // No claim: removals are recorded only between systems.
        needs.topics.push((Topic::Removals(ComponentType::of::<T>()), true));
    }
}

impl<T: Component> SystemParam for Removed<'_, T> {
    type Item<'s> = Removed<'s, T>;

    unsafe fn fetch<'s>(context: &mut Context<'s>) -> Option<Self::Item<'s>> {
        Some(Removed(
            EventReader::open(context, Topic::Removals(ComponentType::of::<T>()))?,
            PhantomData,
        ))
    }
}

macro_rules! debug_by_name {
    ($($Param:ident),*) => {$(
        impl<T> fmt::Debug for $Param<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(std::any::type_name::<Self>())
            }
        }
    )*};
}

debug_by_name!(EventWriter, EventReader, Removed);
