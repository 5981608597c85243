//! The *consumers*: features, such as rollback or replication, that must keep up with a world as it changes.
//!
//! The world is a grid (the *field*) of idle entities (*bystanders*). Each line of the grid has a *leader*, which its
//! bystanders may have as their parent or follow by a relation.

use std::hint::black_box;

use spaces_ecs::Error;
use spaces_ecs::prelude::*;
use spaces_ecs::replicate::{Feed, Protocol, Replica};
use spaces_ecs::search::TextQuery;
use spaces_render::{Assets, Camera, Lens, Lighting, Stage};
use spaces_spatial::glam::{Affine3A, Vec3};
use spaces_spatial::{Cast, Colliders, Ray, Transform, detect_collisions, update_index};

use super::world::{Badge, Follows, Health, World, spot};

/// Brings a consumer up to date with its world.
pub(super) type KeepUp = Box<dyn FnMut(&mut World)>;

/// A feature whose cost of processing a world's changes is measured.
pub struct Consumer {
    /// What it is called on the command line.
    pub name: &'static str,
    pub(super) start: fn(&mut World) -> KeepUp,
}

/// Every consumer.
pub const CONSUMERS: &[Consumer] = &[
    Consumer { name: "filter", start: |_| filter() },
    Consumer { name: "join", start: |_| join() },
    Consumer { name: "lookup", start: |_| lookup() },
    Consumer { name: "rollback", start: rollback },
    Consumer { name: "checksum", start: |_| Box::new(checksum) },
    Consumer { name: "deltas", start: deltas },
    Consumer { name: "index", start: |_| Box::new(|world| update_index(&mut world.field)) },
    Consumer {
        name: "collisions",
        start: |_| Box::new(|world| detect_collisions(&mut world.field)),
    },
    Consumer { name: "casts", start: |_| Box::new(cast) },
    Consumer { name: "stage", start: |_| stage() },
];

fn filter() -> KeepUp {
    type HurtOrMoved = Or<(Changed<Health>, Changed<Transform>)>;
    let look = |changed: Query<Entity, HurtOrMoved>| _ = black_box(changed.count());
    let schedule = Schedule::new().with(look);
    Box::new(move |world| schedule.run_inside(&mut world.field, 0.0))
}

/// Runs two join queries: for the bystanders whose leader has moved, and for those whose nearest ancestor with a
/// `Transform` has moved.
fn join() -> KeepUp {
    let look = |followers: Query<Entity, Via<Follows, Changed<Transform>>>,
                descendants: Query<Entity, Up<Parent, Changed<Transform>>>| {
        black_box(followers.count() + descendants.count());
    };
    let schedule = Schedule::new().with(look);
    Box::new(move |world| schedule.run_inside(&mut world.field, 0.0))
}

/// Finds a few bystanders by the value of an indexed component, and by a query written as text.
fn lookup() -> KeepUp {
    let types = Types::new().with::<Badge>().with::<Follows>().with::<Health>();
    let followers = TextQuery::parse("Health($follower), Follows($follower, $leader)");
    let followers = followers.expect("it is a query");
    Box::new(move |World { field, leaders, .. }| {
        black_box((0..100).filter_map(|place| field.lookup().get(&Badge(place))).count());
        black_box(followers.run(field, &types, &[("leader", leaders[0])]).expect("it is small"));
    })
}

/// Simulates a rollback: saves the present state over the older of two snapshots, restores the other snapshot, and then
/// restores the present state.
fn rollback(world: &mut World) -> KeepUp {
    const CLONES: &str = "everything can be cloned";
    let mut rings = world.running().map(|space| [(); 2].map(|()| space.snapshot().expect(CLONES)));
    let mut paused = [(); 2].map(|()| world.paused.snapshot().expect(CLONES));
    Box::new(move |world| {
        for (space, ring) in world.running().into_iter().zip(&mut rings) {
            go_back_and_forth(space, ring, Space::restore).expect(CLONES);
        }
        go_back_and_forth(&mut world.paused, &mut paused, Spaces::restore).expect(CLONES);
    })
}

fn go_back_and_forth<T>(
    live: &mut T,
    ring: &mut [T; 2],
    restore: fn(&mut T, &T) -> Result<(), Error>,
) -> Result<(), Error> {
    ring.swap(0, 1);
    let [before, now] = ring;
    restore(now, live)?;
    restore(live, before)?;
    restore(live, now)
}

fn checksum(world: &mut World) {
    let sums = [world.field.checksum(), world.elsewhere.checksum(), world.paused.checksum()];
    black_box(sums.map(|sum| sum.expect("everything can be serialised")));
}

/// Casts one ray along the first line of the field, and one straight down at a bystander.
fn cast(world: &mut World) {
    let colliders = Colliders::of(&mut world.field);
    for ray in
        [Ray::new(spot(0) - Vec3::X, Vec3::X), Ray::new(spot(1010) + Vec3::Y * 9.0, Vec3::NEG_Y)]
    {
        black_box(colliders.first_hit(&Cast::ray(ray)));
    }
}

/// Replicates the whole field to one client.
fn deltas(_: &mut World) -> KeepUp {
    let types = Types::new().with::<Transform>().with::<Health>().with::<Follows>();
    let protocol = Protocol::new(&types).expect("the types are tracked");
    let (mut feed, mut replica, mut client) =
        (Feed::new(&protocol), Replica::new(&protocol), Space::new("client"));
    feed.set_budget(usize::MAX);
    Box::new(move |world| {
        replica.packets().for_each(|packet| _ = feed.receive(packet).expect("it is whole"));
        feed.update(&mut world.field);
        feed.packets().for_each(|packet| _ = replica.receive(packet).expect("it is whole"));
        replica.apply(&mut client);
    })
}

/// Culls and batches the corner of the field for drawing, as seen from above.
fn stage() -> KeepUp {
    let (mut stage, assets, lighting) = (Stage::new(), Assets::new(), Lighting::default());
    let target = spot(1010);
    let camera = Camera::new(Lens::orthographic(80.0), 1.0)
        .looking_from(target + Vec3::new(0.0, 50.0, 1.0), target);
    Box::new(move |world| {
        stage.cull(&camera, &lighting, [(&mut world.field, Affine3A::IDENTITY)]).batch(&assets);
        assert!(stage.count() > 100, "the camera sees the field");
    })
}
