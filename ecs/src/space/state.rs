//! The fields of a space, and its basic methods.
//!
//! A *step* is one run of a schedule on a space. A *fork* is a copy of a space that can run on by itself, and a
//! *restore* puts a space back into the state of such a copy. A *snapshot* is a fork that exists only to be restored
//! from, and calls no hooks.
//!
//! All that only some spaces use is in `Extras`, behind one pointer that is null in the others.

use std::any::{Any, TypeId};
use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, LazyLock, Weak};

use smol_str::SmolStr;

use super::arrivals::Awaited;
use super::channel::Channel;
use super::cursors::Cursors;
use super::deferred::Deferred;
use super::idle::ExtrasBox;
use super::outbox::Outbox;
use super::readers::Subscription;
use super::relations::Relations;
use super::resources::Resources;
use super::schedule_memory::ScheduleMemory;
use crate::component::Component;
use crate::entity::{Entity, SpaceId};
use crate::error::{Error, Subject};
use crate::query::Tick;
use crate::schema::ComponentType;
use crate::space::Time;
use crate::storage::{Name, NameIndex, Parent, Storage, Table};
use crate::util::label::Label;
use crate::util::trail::Packed;
use crate::util::unwind::HeldPanic;
use crate::value::Value;

/// The most problems that a space keeps until they are taken.
const PROBLEM_LIMIT: usize = 1024;

/// A separate world of entities, with its own resources, events and clock.
///
/// A space is a plain value: own it, send it to a thread, drop it. Nothing in it can reach another
/// space, which is why a [`Schedule`](crate::Schedule) can update thousands at once.
///
/// ```
/// use spaces_ecs::prelude::*;
///
/// #[derive(Component, Debug, PartialEq)]
/// struct Health(u32);
/// #[derive(Component)]
/// struct Poisoned;
///
/// let mut swamp = Space::new("swamp");
/// let frog = swamp.spawn((Health(10), Poisoned));
/// swamp.query_filtered::<&mut Health, With<Poisoned>>().for_each(|health| health.0 -= 1);
/// swamp.remove::<Poisoned>(frog)?;
/// assert_eq!(swamp.get::<Health>(frog)?, &Health(9));
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
#[repr(C)] // What every step reads comes first, in as few cache lines as can be.
pub struct Space {
    pub(crate) extras: Option<ExtrasBox>,
    pub(crate) resources: Resources,
    pub(crate) storage: Storage,
    /// The cache lines to prefetch before this space's next step. It is `None` until the space has
    /// been in a run whose spaces do not all fit in the CPU cache.
    pub(crate) trail: Option<Box<Packed>>,
    pub(crate) name: SmolStr,
}

/// All that only some spaces use.
#[derive(Default)]
#[repr(C)] // The fields that every step reads come first: those up to `simulated.relations`.
pub(crate) struct Extras {
    // The user's code. A fork shares it, and a restore or a load leaves it alone.
    pub callbacks: Option<Arc<Callbacks>>,

    // The next three fields are neither copied nor saved.
    pub problems: Vec<Error>,
    pub awaited: Option<Box<Awaited>>,
    /// An empty command buffer, kept to reuse its allocation.
    pub spare_commands: Deferred<Space>,

    pub simulated: Simulated,

    /// In a snapshot, the callbacks that forks of the snapshot will get. The snapshot itself never
    /// calls them.
    pub dormant: Option<Arc<Callbacks>>,

    /// Neither copied nor saved. Few spaces need it, so it is behind a pointer of its own.
    pub outsiders: Option<Box<Outsiders>>,

    // Only for the operations under way, and neither copied nor saved.
    /// The work that hooks and observers have deferred until the current operation is over.
    pub queue: Deferred<Space>,
    /// An empty queue, kept to reuse its allocation.
    pub spare_queue: Deferred<Space>,
    /// How many times the queue has been drained.
    pub cascades: u64,
    pub unkept_problems: u64,
    /// Whether the queue is being drained.
    pub running_deferred: bool,
    /// How many calls of actions (functions that are called on a component by name) are in progress.
    pub call_depth: u8,
}

/// A space's data about the objects outside it that track its state, such as replication and run-time queries. None of
/// this is simulated state.
#[derive(Default)]
pub(crate) struct Outsiders {
    #[cfg(feature = "replicate")]
    pub followers: super::followers::Followers,
    /// The names claimed by queries that were built at run time and have change filters, sorted by hash for
    /// [`Label::find_in`]. Two queries with one name would hide changes from each other, so the second is refused. Each
    /// entry has the name, a weak pointer that shows whether the query still exists, and a hash of the types that the
    /// query watches.
    pub claims: Vec<(Label, Weak<AtomicUsize>, u64)>,
}

/// What decides a space's future, besides its storage and its resources.
///
/// The code for forks, saves and checksums destructures this struct without `..`, so a new field is a compile error
/// there until it is handled.
#[derive(Default)]
#[repr(C)] // The fields that every step reads come first: those up to `relations`.
pub(crate) struct Simulated {
    pub channels: Vec<Channel>,
    pub subscriptions: Vec<Subscription>,
    /// The tick at which each system with a change filter last ran.
    pub cursors: Cursors,
    pub schedule_memory: Option<Box<ScheduleMemory>>,
    pub outbox: Outbox,
    pub relations: Relations,
    pub names: NameIndex,
}

impl Extras {
    /// False if a quick check shows that [`Space::take_problems`] would find none.
    #[inline]
    pub(crate) fn may_have_problems(&mut self) -> bool {
        !self.problems.is_empty()
            || self.simulated.channels.iter_mut().any(|channel| !channel.is_empty())
    }
}

/// The code that a user has given to a space.
#[derive(Clone, Default)]
pub(crate) struct Callbacks {
    pub hooks: Vec<HookEntry>,
    /// The [bit](crate::schema::Archetype::bit) of each type that has had a hook, so that operations on other types
    /// keep their fast paths.
    pub hooked: u64,
    pub observers: Vec<ObserverEntry>,
    pub provided: Vec<Arc<dyn Any + Send + Sync>>,
    /// How many of `provided` came from plug-ins.
    pub provided_by_plugins: usize,
    pub actions: Vec<ActionEntry>,
    /// The plug-ins that have ever been installed, each with a flag that is true if it is still installed.
    pub plugins: Vec<(Label, bool)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum When {
    Added,
    Removing,
}

type HookFn = dyn Fn(&mut Space, Entity, Cause) + Send + Sync;
type ActionFn = dyn Fn(&mut Space, Entity, &[Value]) -> Result<Value, Error> + Send + Sync;
type ObserverFn = dyn Fn(&mut Space, &mut dyn Any) + Send + Sync;

#[derive(Clone)]
pub(crate) struct HookEntry {
    pub ty: ComponentType,
    pub when: When,
    pub run: Arc<HookFn>,
    pub plugin: Option<Label>,
}

#[derive(Clone)]
pub(crate) struct ObserverEntry {
    pub ty: ComponentType,
    pub event: TypeId,
    pub run: Arc<ObserverFn>,
    pub plugin: Option<Label>,
}

#[derive(Clone)]
pub(crate) struct ActionEntry {
    pub ty: ComponentType,
    pub name: SmolStr,
    pub run: Arc<ActionFn>,
    pub plugin: Option<Label>,
}

/// Why a [hook](Space::on_add) is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// The entity is born.
    Spawn,
    /// The entity dies.
    Despawn,
    /// The entity gains the component.
    Insert,
    /// The entity loses the component.
    Remove,
    /// An insert overwrites the component: the old value is removed, then the new one added.
    Replace,
    /// The entity leaves for, or arrives from, another space or a parcel.
    Transfer,
    /// The space is a new fork or duplicate.
    Fork,
    /// The space is being restored from a fork: the entities that may differ are removed, then the fork's are added.
    Restore,
    /// The space is being loaded: all its entities are removed, then those of the save are added.
    Load,
}

impl Cause {
    /// Whether an earlier state is being recreated, by a fork, a restore or a load. A hook should then rebuild only
    /// derived data. If it changed the simulated state, a replay would diverge from the original run.
    pub fn is_rebuild(self) -> bool {
        matches!(self, Self::Fork | Self::Restore | Self::Load)
    }
}

/// Entities on their way between spaces: owned, and `Send`. Dropping it drops them.
///
/// [`Space::detach`] makes one, and [`Space::attach`] unpacks it.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// let (mut town, mut cave) = (Space::new("town"), Space::new("cave"));
/// let hero = town.spawn(());
/// let parcel = town.detach(&[hero])?;
/// let arrived = std::thread::spawn(move || cave.attach(parcel, None).unwrap());
/// assert_eq!((town.len(), arrived.join().unwrap().len()), (0, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping a parcel destroys its entities"]
pub struct Parcel {
    pub(crate) space: Box<Space>,
    /// The entities that have no parent, in the order in which they were packed.
    pub(crate) roots: Vec<Entity>,
    /// The handle that each entity had before it was packed, without the space's id (see
    /// `Entity::local`). The list is indexed by the entity's index in the parcel.
    pub(crate) packed_as: Vec<u64>,
}

impl Space {
    /// An empty space. It allocates nothing, unless its name is longer than 23 bytes.
    #[inline]
    pub fn new(name: impl AsRef<str>) -> Self {
        Self::with_id(name.as_ref().into(), SpaceId::fresh())
    }

    #[inline]
    pub(crate) fn with_id(name: SmolStr, id: SpaceId) -> Self {
        Self {
            extras: None,
            trail: None,
            resources: Resources::default(),
            storage: Storage::new(id),
            name,
        }
    }

    #[inline]
    pub(crate) fn id(&self) -> SpaceId {
        self.storage.slots().space()
    }

    #[inline]
    pub(crate) fn extras(&mut self) -> &mut Extras {
        #[cold]
        fn make() -> ExtrasBox {
            ExtrasBox::default()
        }
        self.extras.get_or_insert_with(make)
    }

    /// The simulated state: everything that affects the results of the space's future steps.
    pub(crate) fn state(&self) -> (&Storage, &Resources, &Simulated) {
        static NOTHING: LazyLock<Simulated> = LazyLock::new(Simulated::default);
        let Self { extras, resources, storage, trail: _, name: _ } = self;
        (storage, resources, extras.as_ref().map_or_else(|| &*NOTHING, |extras| &extras.simulated))
    }

    /// The name that messages show, and that parcels are posted to.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Changes the space's name.
    pub fn rename(&mut self, name: impl AsRef<str>) {
        self.name = name.as_ref().into();
    }

    /// How many entities there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.storage.len()
    }

    /// Whether there are no entities.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the entity is alive in this space.
    #[inline]
    pub fn contains(&self, entity: Entity) -> bool {
        self.storage.find(entity).is_some()
    }

    /// The entity for a message or a log: it prints with its path, where it has a name.
    pub fn subject(&self, entity: Entity) -> Subject {
        self.storage.subject(entity)
    }

    /// The space's clock or, during a step of a fixed rate, that rate's.
    #[inline]
    pub fn time(&self) -> &Time {
        self.resource().expect("the clock is always there")
    }

    /// The space's clock, to set its scale.
    #[inline]
    pub fn time_mut(&mut self) -> &mut Time {
        self.resources.clock()
    }

    /// Gives the space its one value of type `T`, and returns the one that it had.
    pub fn insert_resource<T: Component>(&mut self, value: T) -> Option<T> {
        self.resources.insert(value, self.storage.tick())
    }

    /// Removes a resource and returns it. Inserting it again allocates nothing. [`Time`] cannot be removed, and is
    /// reset instead.
    pub fn remove_resource<T: Component>(&mut self) -> Option<T> {
        self.resources.remove()
    }

    /// The resource of type `T`, if the space has one.
    #[inline]
    pub fn resource<T: Component>(&self) -> Option<&T> {
        self.resources.get()
    }

    /// The resource of type `T`, if the space has one. If it is tracked, it counts as changed.
    #[inline]
    pub fn resource_mut<T: Component>(&mut self) -> Option<&mut T> {
        self.resources.get_mut(self.storage.tick())
    }

    /// Whether the space has a tracked resource `T` that was inserted or written after `tick`, or that a restore
    /// or a load has put in place since.
    pub fn resource_changed_since<T: Component>(&self, tick: Tick) -> bool {
        const { assert!(T::TRACKED, "this needs a resource marked #[component(tracked)]") };
        let changed = self.resources.find(ComponentType::of::<T>()).and_then(Table::first_changed);
        changed
            .is_some_and(|changed| changed > tick.tick || self.storage.is_rewound_after(tick.clock))
    }

    /// Lends out a resource and the rest of the space at once. The resource is absent from the
    /// space during the call. Returns `None` if there is no `T`.
    ///
    /// ```
    /// # use spaces_ecs::prelude::*;
    /// #[derive(Component)]
    /// struct Roster(Vec<Entity>);
    ///
    /// let mut camp = Space::new("camp");
    /// camp.insert_resource(Roster(Vec::new()));
    /// camp.with_resource(|camp, roster: &mut Roster| roster.0.push(camp.spawn(())));
    /// assert_eq!(camp.resource::<Roster>().unwrap().0.len(), 1);
    /// ```
    pub fn with_resource<T: Component, R>(
        &mut self,
        work: impl FnOnce(&mut Self, &mut T) -> R,
    ) -> Option<R> {
        let (mut value, mut result, mut panic) =
            (self.remove_resource::<T>()?, None, HeldPanic::default());
        panic.catch(|| result = Some(work(self, &mut value)));
        self.insert_resource(value);
        panic.resume();
        result
    }

    /// Records something that went wrong where there is no caller to return it to. It appears in
    /// the [`Report`](crate::Report) of the current or the next run.
    #[cold]
    pub fn report(&mut self, mut problem: Error) {
        // A query's error lacks the entity's path, which would cost every failed `get` an allocation.
        if let Error::Mismatch { subject: subject @ Subject { path: None, .. }, .. } = &mut problem
        {
            *subject = self.subject(subject.entity);
        }
        let extras = self.extras();
        if extras.problems.len() < PROBLEM_LIMIT {
            extras.problems.push(problem);
        } else {
            extras.unkept_problems += 1;
        }
    }

    /// Takes what has been [reported](Self::report), for a space that is not being run.
    pub fn take_problems(&mut self) -> Vec<Error> {
        let Some(extras) = &mut self.extras else { return Vec::new() };
        let mut problems = std::mem::take(&mut extras.problems);
        let count = std::mem::take(&mut extras.unkept_problems);
        problems.extend((count > 0).then_some(Error::TooManyProblems { count }));
        problems.extend(extras.simulated.channels.iter_mut().filter_map(Channel::take_problem));
        problems
    }

    /// Frees the memory that the space has no use for now, such as that of despawned entities. It changes no result.
    /// Each entity index that has ever been used still takes eight bytes.
    pub fn shrink_to_fit(&mut self) {
        self.storage.shrink_to_fit();
        self.storage.shrink_children();
        if let Some(extras) = &mut self.extras {
            extras.simulated.names.shrink_to_fit();
            extras
                .simulated
                .channels
                .iter_mut()
                .for_each(|channel| channel.log.get_mut().events.shrink_to_fit());
            extras.simulated.outbox.earlier.shrink_to_fit();
            (extras.spare_queue, extras.spare_commands) = Default::default();
            if extras.queue.len() == 0 {
                extras.queue = Deferred::default();
            }
        }
    }

    /// Checks every internal invariant, in time proportional to the size of the space.
    ///
    /// # Panics
    /// If one is broken, which is a bug in this library.
    #[doc(hidden)]
    pub fn validate(&self) {
        let names = self.storage.validate().and_then(|()| self.storage.validate_tree());
        let names = names.unwrap_or_else(|fault| panic!("in the space {:?}, {fault}", self.name));
        let indexed =
            self.extras.as_ref().map_or(names.is_empty(), |extras| extras.simulated.names == names);
        assert!(indexed, "in the space {:?}, the index of names is out of step", self.name);
        assert!(
            self.are_relations_indexed(),
            "in the space {:?}, the index of relations is out of step",
            self.name
        );
    }
}

/// An empty space whose name is empty.
impl Default for Space {
    fn default() -> Self {
        Self::new("")
    }
}

impl fmt::Debug for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tops = self.storage.tables().iter().filter(|table| table.column::<Parent>().is_none());
        let names = tops.flat_map(|table| table.column::<Name>().unwrap_or_default());
        f.debug_struct("Space")
            .field("name", &self.name)
            .field("entities", &self.len())
            .field("step", &self.time().step())
            .field("top_names", &names.take(16).map(Name::as_str).collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Parcel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let roots: Vec<_> =
            self.roots.iter().take(16).map(|&root| self.space.subject(root)).collect();
        f.debug_struct("Parcel")
            .field("entities", &self.space.len())
            .field("roots", &roots)
            .finish()
    }
}
