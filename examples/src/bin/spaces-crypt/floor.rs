//! The floor plan of a level: where debris fits, and the route from room to room.
//!
//! The levels' rooms are upright boxes around the origin, so the floor is a list of rectangles:
//! one for each room, and one across each portal.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_spatial::glam::{Vec2, Vec3, Vec3Swizzles};
use spaces_spatial::{Aabb, Portal, Room};

/// How near to a wall debris may come.
const MARGIN: f32 = 0.45;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Rectangle {
    min: Vec2,
    max: Vec2,
}

impl Rectangle {
    fn under(bounds: Aabb) -> Self {
        Self { min: bounds.min.xz(), max: bounds.max.xz() }
    }

    fn nearest(&self, point: Vec2) -> Vec2 {
        point.max(self.min).min(self.max)
    }

    fn holds(&self, point: Vec2) -> bool {
        self.nearest(point) == point
    }

    /// Shrinks the rectangle by `MARGIN`. For a doorway, which has no depth, this gives a strip
    /// that reaches into both rooms.
    fn inset(self) -> Self {
        let (a, b) = (self.min + MARGIN, self.max - MARGIN);
        Self { min: a.min(b), max: a.max(b) }
    }
}

/// The floor plan, a resource of each space that has a level.
#[derive(Component, Clone, Serialize, Deserialize)]
pub struct Floor {
    rooms: Vec<Rectangle>,
    walkable: Vec<Rectangle>,
    /// The next waypoint, just beyond a doorway, indexed by the goal's room and then by the current
    /// room.
    signposts: Vec<Vec<Option<Vec2>>>,
}

impl Floor {
    pub fn survey(space: &Space) -> Result<Self> {
        let (entities, rooms): (Vec<_>, Vec<_>) = (&space.view::<(Entity, &Room)>())
            .into_iter()
            .map(|(entity, room)| (entity, Rectangle::under(room.0.bounds())))
            .unzip();
        ensure!(!rooms.is_empty(), "the level of {} has no room to walk in", space.name());
        let mut walkable: Vec<_> = rooms.iter().map(|room| room.inset()).collect();
        let mut doorways = Vec::new();
        for (entity, portal) in &space.view::<(Entity, &Portal)>() {
            let number = |key| {
                entities.iter().position(|&room| Some(room) == space.resolve_from(entity, key))
            };
            let Some((from, to)) = number(&portal.from).zip(number(&portal.to)) else { continue };
            let frame = Aabb::from_points(portal.shape.corners().iter().copied());
            let (middle, ahead) = (frame.center().xz(), portal.shape.normal().xz() * 0.2);
            walkable.push(Rectangle::under(frame).inset());
            doorways.extend([(from, to, middle + ahead), (to, from, middle - ahead)]);
        }

        let signposts_to = |goal| {
            let (mut posts, mut queue) = (vec![None; rooms.len()], VecDeque::from([goal]));
            while let Some(room) = queue.pop_front() {
                for &(from, to, beyond) in &doorways {
                    if to == room && from != goal && posts[from].is_none() {
                        posts[from] = Some(beyond);
                        queue.push_back(from);
                    }
                }
            }
            posts
        };
        Ok(Self { signposts: (0..rooms.len()).map(signposts_to).collect(), rooms, walkable })
    }

    fn is_walkable(&self, point: Vec3) -> bool {
        self.walkable.iter().any(|area| area.holds(point.xz()))
    }

    /// The nearest walkable point, at the same height.
    pub fn confine(&self, point: Vec3) -> Vec3 {
        if self.is_walkable(point) {
            return point;
        }
        let near = self.walkable.iter().map(|area| area.nearest(point.xz()));
        near.map(|near| Vec3::new(near.x, point.y, near.y))
            .min_by(|a, b| a.distance_squared(point).total_cmp(&b.distance_squared(point)))
            .unwrap_or(point)
    }

    /// The next waypoint on the way to a goal in another room.
    pub fn detour(&self, from: Vec3, goal: Vec3) -> Option<Vec3> {
        let room = |point: Vec3| self.rooms.iter().position(|room| room.holds(point.xz()));
        self.signposts[room(goal)?][room(from)?].map(|post| Vec3::new(post.x, 0.0, post.y))
    }

    /// A uniformly random point on the floor.
    pub fn random_point(&self, random: &mut Random) -> Vec3 {
        let area = |room: &Rectangle| (room.max - room.min).element_product();
        let mut left = self.rooms.iter().map(area).sum::<f32>() * random.random::<f32>();
        let room = self.rooms.iter().find(|room| {
            left -= area(room);
            left <= 0.0
        });
        let room = room.unwrap_or(&self.rooms[0]);
        let point = room.min + (room.max - room.min) * Vec2::new(random.random(), random.random());
        Vec3::new(point.x, 0.0, point.y)
    }
}
