//! The spatial index's box, sphere, ray and nearest-neighbour queries. Each searches the world, and then every nested
//! *frame* (the coordinate system inside a `Nested` entity) that the query reaches.

use std::collections::BinaryHeap;

use glam::{Affine3A, Vec3};
use spaces_ecs::Entity;

use super::contents::Contents;
use super::frames::Frames;
use crate::geometry::placement::enclose;
use crate::geometry::{Aabb, Ray, Sphere};
use crate::nested::{LocalRay, LocalRegion, Nest, PartIndex};
use crate::octree::Octree;
use crate::portal::Doors;
use crate::scene::boxes::bits;
use crate::scene::probe::{Probe, distances};
use crate::scene::{Found, Hit, RoomId, Scene};

/// A max-heap of the nearest entities so far. The key is the bit pattern of the squared distance, which sorts in
/// the same order as the distance.
#[derive(Default)]
pub(super) struct Shortlist(BinaryHeap<(u32, Entity)>);

impl Shortlist {
    /// Keeps an entity if it is among the `count` nearest, and lowers `limit` once there are that many.
    #[inline]
    pub(super) fn offer(&mut self, count: usize, entity: Entity, away: f32, limit: &mut f32) {
        let entry = (away.abs().to_bits(), entity);
        if self.0.len() < count {
            self.0.push(entry);
        } else if let Some(mut furthest) = self.0.peek_mut().filter(|furthest| entry < **furthest) {
            *furthest = entry;
        }
        if self.0.len() == count
            && let Some(&(furthest, _)) = self.0.peek()
        {
            *limit = f32::from_bits(furthest);
        }
    }

    /// Empties the list into `hits`, nearest first.
    pub(super) fn finish(&mut self, hits: &mut Vec<Hit<Entity>>) {
        let start = hits.len();
        let furthest_first = std::iter::from_fn(|| self.0.pop());
        hits.extend(furthest_first.map(|(away, id)| Hit::new(id, f32::from_bits(away).sqrt())));
        hits[start..].reverse();
    }
}

impl Contents {
    /// The tree of frames, or `None` if the world is the only frame.
    #[inline]
    fn nested(&self) -> Option<&Frames> {
        self.frames().filter(|frames| frames.count() > 1)
    }

    /// Finds the entities whose world-space boxes pass `test`. `probe` is the query's shape, and must accept the same
    /// boxes as `test`. `region` is a box around that shape: no box that misses `region` may pass `test`.
    #[inline]
    pub(super) fn query(
        &self,
        probe: &impl Probe,
        region: &Aabb,
        test: impl Fn(&Aabb) -> bool,
        found: &mut Found<Entity>,
    ) {
        self.catalog.search(PartIndex::ROOT, probe, |word, mask| word.select(mask, &mut found.ids));
        let Some(frames) = self.nested() else { return };
        found.with_scratch(|descent, found| {
            let search = |part, to_root: &Affine3A, inner: &Octree<PartIndex>, reached: &mut _| {
                if part == PartIndex::ROOT {
                    return inner.query_box(region, reached);
                }
                let local = LocalRegion::new(region, to_root);
                self.catalog.search(part, &local.bounds, |word, mask| {
                    let near = bits(mask).map(|lane| word.get(lane));
                    let touching = near.filter(|(_, bounds)| local.touches(bounds, &test));
                    found.ids.extend(touching.map(|(entity, _)| entity));
                });
                inner.query_box(&local.bounds, reached);
            };
            frames.walk(descent, search);
        });
    }

    pub(super) fn query_ray(&self, ray: &Ray, hits: &mut Found<Hit<Entity>>) {
        let cast = |part, ray: &Ray, hits: &mut Vec<_>| {
            self.catalog.search(part, ray, |word, mask| hits.extend(distances(ray, word, mask)));
        };
        let Some(frames) = self.nested() else { return cast(PartIndex::ROOT, ray, &mut hits.ids) };
        hits.with_scratch(|descent, hits| {
            frames.walk(descent, |part, to_root, inner, reached| {
                let local = match part {
                    PartIndex::ROOT => LocalRay::Inside(*ray),
                    _ => LocalRay::new(ray, to_root),
                };
                match local {
                    LocalRay::Inside(ray) => {
                        cast(part, &ray, &mut hits.ids);
                        reached.translate(|hits| inner.query_ray(&ray, hits), |hit| hit.id);
                    }
                    LocalRay::Flat(ray) => {
                        self.catalog.search(part, &Aabb::EVERYWHERE, |word, mask| {
                            hits.ids.extend(bits(mask).filter_map(|lane| {
                                let (entity, bounds) = word.get(lane);
                                Some(Hit::new(entity, ray.hit(&bounds)?))
                            }));
                        });
                        inner.query_box(&Aabb::EVERYWHERE, reached);
                    }
                }
            });
        });
    }

    /// Calls `visit` for the entities whose squared distance from a point is within `limit`. `visit` may lower the
    /// limit.
    pub(super) fn nearest(
        &self,
        point: Vec3,
        mut limit: f32,
        scratch: &mut Found<Hit<Entity>>,
        mut visit: impl FnMut(Entity, f32, &mut f32),
    ) {
        // The sphere is slightly enlarged to allow for rounding, since the limit has been through a square root.
        let ball = |limit: f32| Sphere::new(point, limit.sqrt() * 1.001);
        self.catalog.nearest(
            PartIndex::ROOT,
            (|bounds: &Aabb| bounds.distance_squared(point), ball),
            &mut limit,
            &mut visit,
        );
        let Some(frames) = self.nested() else { return };
        scratch.with_scratch(|descent, _| {
            let search = |part, to_root: &Affine3A, inner: &Octree<PartIndex>, reached: &mut _| {
                // Unlike `Aabb::transformed`, `enclose` preserves containment even after rounding: a box inside
                // another stays inside it.
                let distance = |&Aabb { min, max }: &Aabb| {
                    let [x, y, z, max @ ..] = enclose(
                        &to_root.to_cols_array_2d(),
                        [min.x, min.y, min.z, max.x, max.y, max.z],
                    );
                    Aabb::new(Vec3::new(x, y, z), max.into()).distance_squared(point)
                };
                if part != PartIndex::ROOT && distance(&frames.get(part).extent) > limit {
                    return;
                }
                if part == PartIndex::ROOT {
                    return inner.query_sphere(&ball(limit), reached);
                }
                // Distances are measured to boxes in world coordinates, which grow when a frame is rotated. So a box
                // may be near by that measure but far in the frame's own coordinates, and no search shape in those
                // coordinates can rule any box out.
                self.catalog.nearest(
                    part,
                    (distance, |_| Aabb::EVERYWHERE),
                    &mut limit,
                    &mut visit,
                );
                inner.query_box(&Aabb::EVERYWHERE, reached);
            };
            frames.walk(descent, search);
        });
    }

    pub(super) fn rooms_near(
        &self,
        point: Vec3,
        steps: u32,
        doors: Doors,
        found: &mut Found<Entity>,
    ) {
        let Some(frames) = self.frames() else { return };
        found.with_scratch(
            |(parts, rooms): &mut (Found<(PartIndex, Vec3)>, Found<RoomId>), found| {
                frames.parts_at(point, parts);
                for (part, point) in parts.ids.drain(..) {
                    if let Some(walls) = &frames.get(part).walls {
                        walls.plan.rooms_near(point, steps, doors, rooms);
                        found.ids.extend(
                            rooms.ids.drain(..).map(|room| walls.entities[room.index() as usize]),
                        );
                    }
                }
            },
        );
    }
}
