//! Where a spawner may spawn at present: its grid, without the places that players are near or can see. A *blocker* is
//! such a player: an entity with a `SpawnBlocker`.

use glam::{Affine3A, Vec3};
use spaces_ecs::{Entity, Error, Key, Random, Space};

use super::spawner::{SpawnArea, SpawnBlocker, Spawner};
use crate::components::transform::Transform;
use crate::geometry::spawn_grid::SpawnGrid;
use crate::geometry::{Aabb, Eye, Frustum, Plane};
use crate::index::{SpatialIndex, world_transform};
use crate::portal::Doors;
use crate::scene::Found;

pub(super) struct Ground {
    pub(super) grid: SpawnGrid,
    /// The view frustum of each blocker, with a sorted list of the rooms that it sees. A spawn point must be visible to
    /// none of them.
    views: Vec<(Frustum, Vec<Entity>)>,
    in_rooms: bool,
}

impl Ground {
    pub(super) fn survey(space: &Space, entity: Entity, spawner: &Spawner) -> Result<Self, Error> {
        let corner = |key: &Key| -> Result<Vec3, Error> {
            let locator = space.find_from(entity, key.as_str())?;
            space.get::<Transform>(locator)?;
            Ok(world_transform(space, locator)?.translation.into())
        };
        let bounds = match &spawner.area {
            SpawnArea::Box(bounds) => *bounds,
            SpawnArea::Locators { from, to } => match [corner(from)?, corner(to)?] {
                // `from_points` takes minima and maxima, which would hide a NaN. Keep the NaN, so that `SpawnGrid::new`
                // reports it.
                [from, to] if from.is_nan() || to.is_nan() => Aabb::new(from, to),
                corners => Aabb::from_points(corners),
            },
        };
        let mut grid = SpawnGrid::new(bounds, spawner.chunk_size).map_err(Error::other)?;
        let mut views = Vec::new();
        space.view::<(Entity, &Transform, &SpawnBlocker)>().for_each(|(player, _, blocker)| {
            let world = world_transform(space, player).expect("a query finds living entities");
            grid.block(world.translation.into(), spawner.clearance);
            if spawner.out_of_sight {
                let (view, mut rooms) = (view(&world, blocker.field_of_view), Found::new());
                space
                    .resource::<SpatialIndex>()
                    .inspect(|index| index.visible_rooms(&view, &mut rooms));
                views.push((view, rooms.ids));
            }
        });
        Ok(Self { grid, views, in_rooms: spawner.in_rooms })
    }

    pub(super) fn pick(&self, space: &Space, random: &mut Random) -> Option<Vec3> {
        let (index, mut rooms) = (space.resource::<SpatialIndex>(), Found::new());
        let accept = |point| {
            rooms.clear();
            index.inspect(|index| index.rooms_near(point, 0, Doors::All, &mut rooms));
            let outdoors = rooms.ids.is_empty();
            let sees = |(view, visible): &(Frustum, Vec<Entity>)| {
                view.intersects(&Aabb::new(point, point))
                    && (outdoors
                        || rooms.ids.iter().any(|room| visible.binary_search(room).is_ok()))
            };
            !(self.in_rooms && outdoors || self.views.iter().any(sees))
        };
        self.grid.pick(random, accept).ok()
    }
}

fn view(world: &Affine3A, field_of_view: f32) -> Frustum {
    let eye = world.translation.into();
    let [x, y, z] = [0, 1, 2].map(|axis| Vec3::from(world.matrix3.col(axis)).normalize_or_zero());
    let (sin, cos) = (field_of_view / 2.0).sin_cos();
    let sides: &[Vec3] = if field_of_view < std::f32::consts::PI { &[x, -x, y, -y] } else { &[] };
    Frustum::new(
        Eye::Point(eye),
        sides.iter().filter_map(|&side| Plane::new(eye, side * cos - z * sin)),
    )
}
