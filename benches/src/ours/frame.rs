//! Spaces' side of the whole-frame benchmark: it runs a schedule, and then makes one call to cull and batch.

use spaces_ecs::prelude::*;
use spaces_render::glam::{Affine3A, Vec3};
use spaces_render::{Assets, Batcher, Camera, Color, Draw, DrawList, Lens, Material, Model};
use spaces_spatial::{Aabb, Bounds, Transform, update_index};
use spaces_workloads::Trial;
use spaces_workloads::entities::{SECONDS, mix, total};
use spaces_workloads::frame::{EYE, KINDS, LENS, Object, TARGET, fly, hash_instance, tiles};

#[derive(Component)]
struct Velocity(Vec3);

fn fly_all(mut movers: Query<(&mut Transform, &mut Velocity)>, time: Res<Time>) {
    let seconds = time.delta();
    movers.for_each(|(transform, velocity)| {
        fly(&mut transform.translation, &mut velocity.0, seconds)
    });
}

pub(super) fn trial(spaces: usize, entities: usize) -> Trial {
    let (mut assets, mut models) = (Assets::new(), Vec::new());
    for number in 0..KINDS {
        let material = assets.insert(format!("paint {number}").as_str(), Material::default());
        models
            .extend(["cube", "sphere", "cylinder", "cone"].map(|mesh| Model::new(mesh, material)));
    }

    let tile = |(offset, objects): (Vec3, Vec<Object>)| {
        let mut space = Space::new("tile");
        space.spawn_batch(objects.iter().map(|object| {
            let Object { translation, rotation, scale, velocity, bounds: [min, max], .. } = *object;
            let model = models[object.key as usize].with_color(Color(object.color));
            let bounds = Bounds(Aabb::new(min, max));
            (Transform { translation, rotation, scale }, Velocity(velocity), bounds, model)
        }));
        (space, Affine3A::from_translation(offset))
    };
    let (mut spaces, places): (Vec<_>, Vec<_>) = tiles(spaces, entities).map(tile).unzip();

    let [fov_y, aspect, near, far] = LENS;
    let camera = Camera::new(Lens::Perspective { fov_y, near, far: Some(far) }, aspect)
        .looking_from(EYE, TARGET);
    let (schedule, mut batcher) =
        (Schedule::new().with(fly_all).with(update_index), Batcher::new());
    let frame = move |list: &mut DrawList| {
        schedule.run(&mut spaces, SECONDS).unwrap();
        batcher.cull(&camera, spaces.iter_mut().zip(places.iter().copied())).batch(&assets, list);
    };
    Trial::new(DrawList::new(), frame, move |list| digest(list, &models))
}

fn digest(list: &DrawList, models: &[Model]) -> u64 {
    let draw = |draw: &Draw| {
        let key = models
            .iter()
            .position(|model| (model.mesh, model.material) == (draw.mesh, draw.material));
        let instances = draw.instances.clone().map(|i| list.instances()[i as usize]);
        total(instances.map(|instance| {
            hash_instance(key.unwrap() as u32, instance.translation, instance.color.0)
        }))
    };
    mix(total(list.draws().iter().map(draw)), list.draws().len() as u64)
}
