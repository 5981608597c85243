//! Keeping [`Colliders`] up to date with a space, and handing them to systems. Everything here is a cache that can be
//! rebuilt from the components.
//!
//! The *catalog* holds each collider's bounding box, and reports which have changed. The *grove* is a set of bounding
//! volume trees over those boxes. Casts have a catalog and a grove of their own, separate from those that
//! `detect_collisions` uses. So a space that only casts does not pay to find touching pairs, and a cast between two
//! calls of `detect_collisions` does not affect their results.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use spaces_ecs::{
    Children, Component, ComponentType, Error, Parent, Res, Space, SystemParam, TableView, Tick,
    Time,
};

use super::collider::Collider;
use super::colliders::Colliders;
use crate::catalog::Catalog;
use crate::components::news::News;
use crate::components::problem::LeftOut;
use crate::components::transform::Transform;
use crate::index::{SpatialIndex, update_hierarchy};

/// The resource behind [`Colliders`]. It is `pub` only because [`Casts`] has a field of it.
#[derive(Component, Debug)]
#[component(mirror, name = "spaces::ColliderSurvey")]
pub struct Survey {
    catalog: Catalog<Collider>,
    seen: Tick,
    colliders: Colliders,
    left_out: LeftOut,
    /// The step in which [`update_colliders`] last ran.
    step: Option<Time>,
}

impl Default for Survey {
    fn default() -> Self {
        let (catalog, seen, grove, has_refused, left_out) = Default::default();
        Self { catalog, seen, colliders: Colliders { grove, has_refused }, left_out, step: None }
    }
}

impl Survey {
    /// A space's survey, brought up to date.
    #[inline]
    fn of(space: &mut Space) -> &mut Self {
        if !space.resource::<Self>().is_some_and(|survey| survey.is_current(space)) {
            let mut survey = space.remove_resource::<Self>().unwrap_or_default();
            survey.catch_up(space);
            space.insert_resource(survey);
        }
        space.resource_mut().expect("the space has a survey")
    }

    fn is_current(&self, space: &Space) -> bool {
        let followed = [
            ComponentType::of::<Transform>,
            ComponentType::of::<Collider>,
            ComponentType::of::<Parent>,
            ComponentType::of::<Children>,
        ];
        !space.changed_since(self.seen, followed.into_iter().map(|ty| ty()))
            && !self.colliders.has_refused.load(Relaxed)
    }

    fn catch_up(&mut self, space: &mut Space) {
        if self.colliders.has_refused.swap(false, Relaxed) {
            space.report(Error::other(
                "a cast hit nothing because it was NaN, infinite or inside out",
            ));
        }
        let has_children = |table: TableView<'_>| {
            Catalog::<Collider>::rows_in(&table) > 0 && table.column::<Parent>().is_some()
        };
        let needs_hierarchy = space.tables().any(has_children);
        if needs_hierarchy {
            update_hierarchy(space);
        }
        let seen = std::mem::replace(&mut self.seen, space.mark());
        let index = if needs_hierarchy { space.resource::<SpatialIndex>() } else { None };
        self.catalog.changed_rows.get_or_insert_default();
        if !self.catalog.update(News { space, seen }, index.and_then(SpatialIndex::hierarchy)) {
            return;
        }
        // Copy on write: the grove is cloned only if someone still holds an earlier `Colliders`, which shares it.
        let grove = Arc::make_mut(&mut self.colliders.grove);
        let mut rows = self.catalog.changed_rows.take().unwrap_or_default();
        for &row in &rows {
            grove.strike_out(row);
        }
        grove.plant(&self.catalog, &mut rows);
        rows.clear();
        self.catalog.changed_rows = Some(rows);
        self.left_out.check(space, "Collider", LeftOut::tally(self.catalog.invalid()));
    }
}

impl Colliders {
    /// A space's colliders as they are now. The cost is in proportion to what has changed since the last call.
    ///
    /// The value shares its memory with the space, copy-on-write. If you still hold it at the next call, and any
    /// collider has changed, that call has to copy all the colliders. Drop it first to avoid that cost.
    pub fn of(space: &mut Space) -> Self {
        Survey::of(space).colliders.clone()
    }

    /// A space's colliders, without updating them. It is `None` if a collider, a transform or the hierarchy has changed
    /// since their last update, or if an invalid cast has yet to be reported.
    pub fn current(space: &Space) -> Option<&Self> {
        let survey = space.resource::<Survey>()?;
        survey.is_current(space).then_some(&survey.colliders)
    }

    /// What [`Casts`] would give, for code that can read the whole space and cannot change it.
    pub fn of_this_step(space: &Space) -> Option<&Self> {
        let survey = space.resource::<Survey>()?;
        (survey.step == Some(*space.time())).then_some(&survey.colliders)
    }
}

/// A system that records the colliders as they are now, for the later systems that take [`Casts`].
pub fn update_colliders(space: &mut Space) {
    let step = space.resource::<Time>().copied();
    Survey::of(space).step = step;
}

/// A parameter that gives [`Colliders`] to a system which does not take the whole space. It borrows no component, so the
/// system may move things. [`update_colliders`] must come before the system, and at the same rate.
///
/// ```
/// use spaces_ecs::{Error, prelude::*};
/// use spaces_spatial::{Cast, Casts, Collider, Ray, Transform, glam::Vec3, update_colliders};
///
/// fn land(mut leaves: Query<&mut Transform, Without<Collider>>, casts: Casts) -> Result<(), Error> {
///     let colliders = casts.colliders()?;
///     leaves.for_each(|leaf| {
///         if let Some(ground) = colliders.first_hit(&Cast::ray(Ray::new(leaf.translation, Vec3::NEG_Y))) {
///             leaf.translation = ground.point;
///         }
///     });
///     Ok(())
/// }
///
/// let mut park = Space::new("park");
/// park.spawn((Transform::IDENTITY, Collider::default()));
/// let leaf = park.spawn(Transform::from_translation(Vec3::Y * 3.0));
/// Schedule::new().with(update_colliders).with(land).run([&mut park], 0.1)?;
/// assert_eq!(park.get::<Transform>(leaf)?.translation.y, 0.5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, SystemParam)]
pub struct Casts<'s> {
    survey: Option<Res<'s, Survey>>,
    time: Res<'s, Time>,
}

impl Casts<'_> {
    /// The colliders as [`update_colliders`] found them in this step, or as a later [`Colliders::of`] did.
    ///
    /// # Errors
    /// `update_colliders` has not run in this step. The colliders of an earlier step are not used instead, because they
    /// would be missing after a fork or a load, and wrong after a restore.
    pub fn colliders(&self) -> Result<&Colliders, Error> {
        match &self.survey {
            Some(survey) if survey.step == Some(*self.time) => Ok(&survey.colliders),
            _ => Err(Error::other(
                "a system that takes Casts must come after update_colliders, and at the same rate",
            )),
        }
    }
}
