//! Structural changes that are queued now and applied later.
//!
//! A despawn that triggers no hook postpones removing the dead entity from the relations that point
//! at it, so that a list whose members die together is walked only once. That work is done before
//! each command that could observe the difference, and after the last command.

use std::fmt;
use std::ops::{Deref, DerefMut};

use super::deferred::Deferred;
use super::state::{Cause, Space};
use crate::entity::Entity;
use crate::error::Error;
use crate::storage::{Bundle, Preview, Slots};
use crate::util::unwind::HeldPanic;

/// A list of changes to make to a space, in order. A command that fails, say because its entity has
/// died meanwhile, is skipped and [reported](Space::report).
///
/// A system gets one as [`Commands`]. Make your own to gather commands in
/// [`par_fold`](crate::Query::par_fold), or outside a schedule for [`Space::apply`].
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// struct Health(u32);
///
/// let mut arena = Space::new("arena");
/// arena.spawn_batch([Health(0), Health(5)]);
/// let mut later = CommandBuffer::new();
/// for (entity, health) in arena.view::<(Entity, &Health)>() {
///     if health.0 == 0 {
///         later.despawn(entity);
///     }
/// }
/// arena.apply(later);
/// assert_eq!(arena.len(), 1);
/// ```
#[derive(Default)]
pub struct CommandBuffer(Deferred<Space>);

impl CommandBuffer {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds any work on the space.
    #[inline]
    pub fn push(&mut self, command: impl FnOnce(&mut Space) -> Result<(), Error> + Send + 'static) {
        self.push_with(|_| true, command);
    }

    /// Adds a command. Postponed pruning of relations is done before the command only if `may_tell`
    /// returns true, meaning that the command could observe the difference.
    #[inline]
    fn push_with(
        &mut self,
        may_tell: impl FnOnce(&Space) -> bool + Send + 'static,
        command: impl FnOnce(&mut Space) -> Result<(), Error> + Send + 'static,
    ) {
        self.0.push(|space: &mut Space| {
            let mut panic = HeldPanic::default();
            if space.has_deferred_work() && may_tell(space) {
                panic.catch(|| space.run_deferred());
            }
            command(space).unwrap_or_else(|error| space.report(error));
            panic.resume();
        });
    }

    /// Adds all the commands of another list, and so merges the results of `par_fold`.
    #[must_use]
    pub fn chain(mut self, later: Self) -> Self {
        self.append(later);
        self
    }

    /// Adds all the commands of another list.
    pub fn append(&mut self, later: Self) {
        self.0.append(later.0);
    }

    /// See [`Space::spawn`]. Only [`Commands::spawn`] can return the handle in advance.
    #[inline]
    pub fn spawn(&mut self, components: impl Bundle) {
        self.push_with(has_rules_or_hooks(&components), |space| {
            space.spawn(components);
            Ok(())
        });
    }

    /// See [`Space::despawn`].
    #[inline]
    pub fn despawn(&mut self, entity: Entity) {
        self.push_with(
            move |space| space.may_have_hooks_for_death_of(entity),
            move |space| match space.may_have_hooks_for_death_of(entity) {
                true => space.despawn(entity),
                false => space.despawn_then(entity, |_| ()),
            },
        );
    }

    /// See [`Space::insert`].
    #[inline]
    pub fn insert(&mut self, entity: Entity, components: impl Bundle) {
        self.push_with(has_rules_or_hooks(&components), move |space| {
            space.insert(entity, components)
        });
    }

    /// See [`Space::remove`].
    #[inline]
    pub fn remove<B: Bundle>(&mut self, entity: Entity) {
        self.push(move |space| space.remove::<B>(entity).map(drop));
    }

    /// See [`Space::insert_if_absent`].
    pub fn insert_if_absent(&mut self, entity: Entity, components: impl Bundle) {
        self.push(move |space| space.insert_if_absent(entity, components));
    }

    /// See [`Space::remove_present`].
    pub fn remove_present<B: Bundle>(&mut self, entity: Entity) {
        self.push(move |space| space.remove_present::<B>(entity).map(drop));
    }

    /// See [`Space::emit`].
    pub fn emit<E: Send + 'static>(&mut self, target: Entity, event: E) {
        self.push(move |space| space.emit(target, event));
    }

    /// Runs the commands. If one panics, the others still run.
    fn run(&mut self, space: &mut Space) {
        let mut panic = HeldPanic::default();
        while self.0.len() > 0 {
            panic.catch(|| self.0.consume_next(Some(space)));
        }
        panic.catch(|| space.run_deferred());
        panic.resume();
    }
}

/// Returns a test of whether inserting this bundle in a space does more than store it. That is so if a type in it is a
/// relation, is indexed or requires others (`RULED`), or may have a hook.
#[inline]
fn has_rules_or_hooks<B: Bundle>(_: &B) -> impl FnOnce(&Space) -> bool + use<B> {
    |space| B::RULED || space.may_have_hooks_for::<B>()
}

impl fmt::Debug for CommandBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CommandBuffer").field("len", &self.0.len()).finish()
    }
}

impl Space {
    /// Carries out a list of commands.
    pub fn apply(&mut self, mut commands: CommandBuffer) {
        commands.run(self);
    }
}

/// A system's way to change the structure of its space. The commands are carried out when the
/// system returns, before the next one starts. Most methods are those of [`CommandBuffer`].
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// struct Egg;
/// #[derive(Component)]
/// struct Chick;
///
/// fn hatch(eggs: Query<Entity, With<Egg>>, mut commands: Commands) {
///     for egg in &eggs {
///         let chick = commands.spawn(Chick);
///         commands.set_parent(chick, egg);
///         commands.remove::<Egg>(egg);
///     }
/// }
/// # let mut nest = Space::new("nest");
/// # let egg = nest.spawn(Egg);
/// # Schedule::new().with(hatch).run([&mut nest], 0.0)?;
/// # assert!(nest.has::<Chick>(nest.children(egg)?[0]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Commands<'s> {
    pub(crate) pending: &'s mut Pending,
    pub(crate) slots: &'s Slots,
}

impl Commands<'_> {
    /// Spawns an entity, and returns its handle at once. The entity exists only once the system
    /// returns.
    #[inline]
    pub fn spawn(&mut self, components: impl Bundle) -> Entity {
        let entity = self.slots.preview(&mut self.pending.promised);
        self.push_with(has_rules_or_hooks(&components), move |space| {
            space.insert_as(entity, components, Cause::Spawn)
        });
        entity
    }
}

impl Deref for Commands<'_> {
    type Target = CommandBuffer;

    fn deref(&self) -> &CommandBuffer {
        &self.pending.buffer
    }
}

impl DerefMut for Commands<'_> {
    fn deref_mut(&mut self) -> &mut CommandBuffer {
        &mut self.pending.buffer
    }
}

impl fmt::Debug for Commands<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pending.buffer.fmt(f)
    }
}

/// The commands that one run of a system has queued, and the *promised* handles: those that `Commands::spawn` has
/// returned for entities that do not exist yet.
#[derive(Default)]
pub struct Pending {
    buffer: CommandBuffer,
    promised: Preview,
}

impl Pending {
    /// Queues a system's error, to be reported after its commands.
    pub(crate) fn fail(&mut self, error: Error) {
        self.buffer.push(|_| Err(error));
    }

    /// Takes the space's spare command buffer, to reuse its allocation, unless this buffer is
    /// already allocated.
    #[inline(always)]
    pub(crate) fn take_memory(&mut self, space: &mut Space) {
        if !self.buffer.0.has_memory()
            && let Some(extras) = &mut space.extras
            && extras.spare_commands.has_memory()
        {
            std::mem::swap(&mut self.buffer.0, &mut extras.spare_commands);
        }
    }

    /// Leaves the buffer's allocation with a space, for reuse in the next step.
    #[inline(always)]
    pub(crate) fn return_memory(&mut self, space: &mut Space) {
        if self.buffer.0.has_memory() {
            std::mem::swap(&mut self.buffer.0, &mut space.extras().spare_commands);
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.buffer.0.len() == 0 && self.promised.count == 0
    }

    /// Carries out the commands of a system that has returned, or drops those of one that has panicked. The promised
    /// handles are issued first, before any command can take or free a slot.
    pub(crate) fn finish(&mut self, space: &mut Space, has_returned: bool) {
        let promised = std::mem::take(&mut self.promised).count;
        let mut buffer = std::mem::take(&mut self.buffer);
        if has_returned {
            (0..promised).for_each(|_| _ = space.storage.spawn(()));
            space.as_one_system(|space| buffer.run(space));
            self.buffer = buffer;
        } else {
            // The system may have stored the promised handles, so they are spawned and despawned.
            // That way they can never refer to another entity.
            let handles: Vec<_> = (0..promised).map(|_| space.storage.spawn(())).collect();
            for entity in handles {
                let at = space.storage.find(entity).expect("it was just spawned");
                space.storage.despawn(entity, at);
            }
        }
    }
}
