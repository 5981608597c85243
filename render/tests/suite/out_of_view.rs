//! A space out of view is skipped while its spatial index is up to date, so every relevant change must mark that index
//! as out of date.

use spaces_ecs::dynamic::{self, DynamicQuery, Usage};
use spaces_ecs::{ComponentType, InTurn, prelude::*};
use spaces_render::{
    glam::{Affine3A, Vec3},
    *,
};
use spaces_spatial::{Aabb, Bounds, SpatialIndex, Transform, update_index};

const AHEAD: Transform = Transform::from_translation(Vec3::new(0.0, 0.0, -9.0));
const BEHIND: Transform = Transform::from_translation(Vec3::new(0.0, 0.0, 50.0));

#[derive(Component, Clone)]
struct Hero;

/// How many models and lights there are for a camera at the origin.
fn shown(stage: &mut Stage, space: &mut Space) -> usize {
    let camera = Camera::new(Lens::default(), 1.0);
    stage.cull(&camera, &Lighting::default(), [(space, Affine3A::IDENTITY)]).batch(&Assets::new());
    stage.count() + stage.lights().len()
}

type Heroes<'s> = Query<'s, Mut<'static, Transform>, With<Hero>>;

fn bring_by_system(mut heroes: InTurn<(Heroes, Query<&Transform>)>) {
    heroes.first().for_each(|mut transform| *transform = AHEAD);
}

#[expect(unsafe_code, reason = "a query that is built at run time gives pointers")]
fn bring_by_pointer(space: &mut Space, _: Entity) {
    let terms = [
        (ComponentType::of::<Transform>(), Usage::Write),
        (ComponentType::of::<Hero>(), Usage::With),
    ];
    DynamicQuery::new("bring", &terms).unwrap().for_each(space, |_, chunk| {
        // SAFETY: the column holds the hero's transform.
        unsafe { chunk.columns()[0].cast::<Transform>().write(AHEAD) };
    });
}

#[test]
fn whatever_brings_something_into_view_is_noticed() {
    let changes: &[fn(&mut Space, Entity)] = &[
        |space, hero| *space.get_mut(hero).unwrap() = AHEAD,
        |space, hero| space.insert(hero, AHEAD).unwrap(),
        |space, _| {
            space
                .query_filtered::<&mut Transform, With<Hero>>()
                .for_each(|transform| *transform = AHEAD)
        },
        |space, _| space.run(bring_by_system).unwrap(),
        bring_by_pointer,
        |space, hero| {
            *space.get_mut(hero).unwrap() = Bounds(Aabb::from_center(Vec3::ZERO, Vec3::splat(99.0)))
        },
        |space, hero| _ = space.remove::<Bounds>(hero).unwrap(),
        |space, hero| {
            let horse = space.spawn(Transform::from_translation(Vec3::Z * -60.0));
            space.set_parent(hero, horse).unwrap();
        },
        |space, _| _ = space.spawn((Model::default(), AHEAD, Bounds::default())),
        |space, _| {
            let bare = space.spawn(Model::default());
            space.remove::<Transform>(bare).unwrap();
        },
        |space, hero| space.insert(hero, Light::point(Color::WHITE, 1.0, 80.0)).unwrap(),
        |space, hero| {
            let mut other = space.fork().unwrap();
            *other.get_mut(hero).unwrap() = AHEAD;
            space.restore(&other).unwrap();
        },
    ];
    for (number, change) in changes.iter().enumerate() {
        for (crowd, updates_first) in [(0, false), (0, true), (300, false), (3000, true)] {
            let (mut space, mut stage) = (Space::new("yard"), Stage::new());
            space.spawn_batch((0..crowd).map(|_| (Model::default(), BEHIND, Bounds::default())));
            let hero = space.spawn((Model::default(), BEHIND, Bounds::default(), Hero));
            assert_eq!([(); 2].map(|()| shown(&mut stage, &mut space)), [0; 2]);
            change(&mut space, hero);
            if updates_first {
                update_index(&mut space);
            }
            assert_eq!(
                [(); 2].map(|()| shown(&mut stage, &mut space)),
                [1; 2],
                "change {number} among {crowd}"
            );
        }
    }
}

#[test]
fn a_cull_brings_back_an_index_that_was_taken_away() {
    let thefts: &[fn(&mut Space)] = &[
        |space| _ = space.remove_resource::<SpatialIndex>(),
        |space| _ = space.insert_resource(SpatialIndex::default()),
        |space| _ = dynamic::remove_resource(space, ComponentType::of::<SpatialIndex>()),
        |space| {
            space.run(|mut index: ResMut<SpatialIndex>| *index = SpatialIndex::default()).unwrap()
        },
    ];
    let (mut space, mut stage) = (Space::new("yard"), Stage::new());
    space.spawn((Model::default(), BEHIND, Bounds::default()));
    for theft in thefts {
        shown(&mut stage, &mut space);
        theft(&mut space);
        shown(&mut stage, &mut space);
        assert_eq!(space.resource::<SpatialIndex>().map(SpatialIndex::len), Some(1));
    }
}

#[test]
fn the_spaces_in_view_are_drawn_in_order_among_thousands_that_are_not() {
    let mut spaces = Vec::from_iter((0..9000).map(|number| {
        let (mut space, is_ahead) =
            (Space::new("tile"), number % 7 == 3 && !(2000..6000).contains(&number));
        space.spawn((
            Model::default().with_color(Color::hex(number)),
            Transform::IDENTITY,
            Bounds::default(),
        ));
        (space, if is_ahead { AHEAD } else { BEHIND }.to_affine())
    }));
    let wanted = (0..).zip(&spaces).filter(|(_, (_, at))| at.translation.z < 0.0);
    let wanted = Vec::from_iter(wanted.map(|(number, _)| Color::hex(number)));
    let (mut batcher, mut list, camera) =
        (Batcher::new(), DrawList::new(), Camera::new(Lens::default(), 1.0));
    for _ in 0..2 {
        batcher
            .cull(&camera, spaces.iter_mut().map(|(space, at)| (space, *at)))
            .batch(&Assets::new(), &mut list);
        assert_eq!(Vec::from_iter(list.instances().iter().map(|instance| instance.color)), wanted);
    }
}
