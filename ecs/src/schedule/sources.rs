//! The parameters through which a system reads the space's indexes: those of relations, and those of values.

use std::fmt;
use std::marker::PhantomData;

use super::param::{Context, Declare, Needs};
use crate::component::Component;
use crate::entity::Entity;
use crate::space::{Lookup, Space};

/// [`Space::sources`] in a system. It clashes with no other parameter.
///
/// ```
/// # use spaces_ecs::prelude::*;
/// #[derive(Component)]
/// #[component(relation = "despawn")]
/// struct CarriedBy(Entity);
/// #[derive(Component)]
/// struct Load(usize);
///
/// fn weigh(mut mules: Query<(Entity, &mut Load)>, carried: Sources<CarriedBy>) {
///     mules.for_each(|(mule, load)| load.0 = carried.of(mule).count());
/// }
/// # let mut road = Space::new("road");
/// # let mule = road.spawn(Load(0));
/// # road.spawn(CarriedBy(mule));
/// # road.run(weigh)?;
/// # assert_eq!(road.get::<Load>(mule)?.0, 1);
/// # Ok::<(), spaces_ecs::Error>(())
/// ```
pub struct Sources<'s, R> {
    /// Only the space's entity slots and its index from targets to sources are read. They change only between systems,
    /// so no access needs to be declared.
    space: &'s Space,
    kind: PhantomData<fn() -> R>,
}

impl<'s, R: Component> Sources<'s, R> {
    /// The entities whose `R` has this target, in ascending order.
    #[inline]
    pub fn of(&self, target: Entity) -> impl Iterator<Item = Entity> + Clone + use<'s, R> {
        self.space.sources::<R>(target)
    }

    pub(super) fn open(context: &Context<'s>) -> Option<Self> {
        Some(Self { space: context.space, kind: PhantomData })
    }
}

impl<R: Component> Declare for Sources<'_, R> {
    fn declare(_: &mut Needs) {}
}

impl<R> fmt::Debug for Sources<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(std::any::type_name::<Self>())
    }
}

impl<'s, T: Component> Lookup<'s, T> {
    pub(super) fn open(context: &Context<'s>) -> Option<Self> {
        Some(context.space.lookup())
    }
}

/// No system can write an indexed component, so a lookup cannot conflict with one and declares no access.
impl<T: Component> Declare for Lookup<'_, T> {
    fn declare(_: &mut Needs) {}
}
