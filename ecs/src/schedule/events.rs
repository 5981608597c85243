//! The parameters through which systems send and read events.

use std::fmt;
use std::marker::PhantomData;

use parking_lot::{RwLockReadGuard, RwLockWriteGuard};

use super::param::{Context, Declare, Needs};
use crate::component::Component;
use crate::entity::Entity;
use crate::schema::ComponentType;
use crate::space::{Channel, Gone, Log, Reader, Space, Topic};
use crate::util::label::Label;

/// Broadcasts events within the system's space. See [`Space::send`](crate::Space::send).
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// struct Chime;
///
/// fn ring(mut chimes: EventWriter<Chime>) {
///     chimes.send(Chime);
/// }
/// # let _ = Schedule::new().with(ring);
/// ```
pub struct EventWriter<'s, E> {
    channel: &'s Channel,
    /// The lock is taken for the first event, so that a system which sends none does not pay for it.
    log: Option<RwLockWriteGuard<'s, Log>>,
    kind: PhantomData<fn(E)>,
}

impl<'s, E: Component> EventWriter<'s, E> {
    pub(super) fn open(context: &Context<'s>) -> Option<Self> {
        let channel = context.space.channel(Topic::Events(ComponentType::of::<E>()))?;
        Some(Self { channel, log: None, kind: PhantomData })
    }

    /// Sends one event.
    #[inline]
    pub fn send(&mut self, event: E) {
        let log = self.log.get_or_insert_with(|| self.channel.log.write());
        log.send(event, &self.channel.readers);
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
    channel: Unread<'s>,
    kind: PhantomData<fn() -> E>,
}

/// A reader's access to a channel, or `None` if it is known that there is nothing to read.
///
/// Taking, reading and releasing the lock are all out of line. That keeps a small system small enough to be inlined into
/// its loop over the spaces, which the optimiser can then remove for the case that there are no events.
struct Unread<'s>(Option<(RwLockReadGuard<'s, Log>, &'s Reader)>);

impl Drop for Unread<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn release(log: RwLockReadGuard<'_, Log>) {
            drop(log);
        }
        if let Some((log, _)) = self.0.take() {
            release(log);
        }
    }
}

impl<'s, E: Component> EventReader<'s, E> {
    /// The events that this system has not read yet, oldest first.
    #[inline]
    pub fn read(&mut self) -> &[E] {
        #[inline(never)]
        fn read<'l, E: Component>(log: &'l Log, reader: &Reader) -> &'l [E] {
            log.read(reader)
        }
        self.channel.0.as_ref().map_or(&[], |(log, reader)| read(log, reader))
    }

    #[inline(always)]
    pub(super) fn open(context: &Context<'s>) -> Option<Self> {
        Some(Self::of_topic(context, || Topic::Events(ComponentType::of::<E>())))
    }

    #[inline(always)]
    fn of_topic(context: &Context<'s>, topic: impl FnOnce() -> Topic) -> Self {
        let channel =
            if context.is_quiet { None } else { lock(context.space, topic(), context.label) };
        Self { channel: Unread(channel), kind: PhantomData }
    }
}

/// Locks the space's log of one type of event or removal, and finds a reader's position in that log. Returns `None` if
/// the space has no such log, or the reader is not subscribed to it.
#[inline(never)]
fn lock<'s>(
    space: &'s Space,
    topic: Topic,
    reader: &Label,
) -> Option<(RwLockReadGuard<'s, Log>, &'s Reader)> {
    let channel = space.channel(topic)?;
    let reader = &channel.readers[channel.reader(reader)?];
    Some((channel.log.read(), reader))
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

impl<'s, T: Component> Removed<'s, T> {
    #[inline(always)]
    pub(super) fn open(context: &Context<'s>) -> Option<Self> {
        let topic = || Topic::Removals(ComponentType::of::<T>());
        Some(Self(EventReader::of_topic(context, topic), PhantomData))
    }
}

impl<E: Component> Declare for EventWriter<'_, E> {
    fn declare(needs: &mut Needs) {
        needs.access.value::<Channel, E>(true);
        needs.writes.push(Topic::Events(ComponentType::of::<E>()));
    }
}

impl<E: Component> Declare for EventReader<'_, E> {
    fn declare(needs: &mut Needs) {
        needs.access.value::<Channel, E>(false);
        needs.reads.push(Topic::Events(ComponentType::of::<E>()));
    }
}

impl<T: Component> Declare for Removed<'_, T> {
    fn declare(needs: &mut Needs) {
        const { assert!(T::TRACKED, "`Removed` needs a component marked #[component(tracked)]") };
        // No access is declared, because removals are recorded only between systems.
        needs.reads.push(Topic::Removals(ComponentType::of::<T>()));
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
