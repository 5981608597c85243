//! The components and systems of a *tile*: one space, which holds a square piece of the demo's world.
//!
//! The simulation deliberately depends on each kind of state that a fork or a save must keep. If either lost some, the
//! run would diverge and end with a different checksum:
//!
//! | State | Used by |
//! |---|---|
//! | the random numbers | [`rekindle`] and [`startle`] |
//! | unread events, and a reader's position in their queue | [`rekindle`], which runs every third step |
//! | what a hook has counted | [`Arrivals`], which [`rekindle`] reads |
//! | the spatial index, and the order of its results | [`startle`] |
//! | what counts as changed | [`flee`], a step after [`startle`] |
//! | children and references, across transfers | [`burn`] |
//!
//! A tile's entities are of these kinds:
//!
//! | Share | Entities |
//! |---|---|
//! | 58% | Birds steer around a tower. A random bang frightens those near it, and they swerve in the next step. |
//! | 12% | Sparks fall, bounce and die. Each death is an event that spawns a new spark. |
//! | 2% | Geese fly from space to space, as parcels. A hook counts arrivals, and the count colours new sparks. |
//! | 0.6% | Balloons migrate too, with a basket and a burner below them. Each refers to its burner, and to a tower that it leaves behind. |
//! | The rest | Islands, towers, trees and houses stand still, and cost an update nothing. |

use serde::{Deserialize, Serialize};
use spaces_ecs::prelude::*;
use spaces_render::{
    Color, Model,
    glam::{Quat, Vec2, Vec3, Vec3Swizzles, vec3},
};
use spaces_spatial::{Bounds, Found, SpatialIndex, Sphere, Transform, update_index};

use crate::{art::Prop, crowd::Stroll, tile::Tile};

/// The seconds of one step.
pub const STEP: f32 = 1.0 / 60.0;
pub const SPARK_LIFE: f32 = 3.2;
const GRAVITY: f32 = 9.0;

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
pub struct Velocity(pub Vec3);

/// The tilted ring that a bird steers along.
#[derive(Component, Clone, Copy, Serialize, Deserialize)]
pub struct Orbit {
    pub hub: Vec3,
    pub slope: Vec2,
    pub radius: f32,
    /// The angular speed, in radians a second.
    pub spin: f32,
}

/// How hard a bird was last startled.
#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(tracked)]
pub struct Fright(pub f32);

/// A tower's fountain of sparks.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Fountain {
    pub mouth: Vec3,
    pub ground: f32,
}

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
pub struct Spark {
    pub source: Fountain,
    pub seconds_left: f32,
}

/// The event of a spark's death. Each such event spawns a new spark, which keeps the population steady.
#[derive(Component, Clone, Copy, Serialize, Deserialize)]
pub struct Faded(Fountain);

/// Flies straight on, from tile to tile, and turns back only at the end of the world.
#[derive(Component, Clone, Copy, Serialize, Deserialize)]
pub struct Migrant;

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
pub struct Balloon {
    /// The balloon's burner. It is a grandchild of the balloon, and so is transferred with it.
    pub burner: Entity,
    /// A tower, which stays behind. This handle dangles after the balloon's first transfer.
    pub home: Entity,
    pub altitude: f32,
}

#[derive(Component, Clone, Copy, Serialize, Deserialize)]
pub struct Burner {
    pub heat: f32,
}

/// How many migrants have come to this tile from others.
#[derive(Component, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Arrivals(pub u64);

/// Every type that a tile's save holds.
pub fn types() -> Types {
    let drawn = spaces_render::plugin().types().clone();
    let moving =
        drawn.with::<Velocity>().with::<Orbit>().with::<Fright>().with::<Spark>().with::<Faded>();
    let moving = moving.with::<Stroll>();
    moving.with::<Migrant>().with::<Balloon>().with::<Burner>().with::<Arrivals>().with::<Tile>()
}

fn wire(space: &mut Space) {
    space.on_add::<Migrant>(|hook| {
        if hook.cause() == Cause::Transfer
            && let Some(arrivals) = hook.resource_mut::<Arrivals>()
        {
            arrivals.0 += 1;
        }
    });
}

/// The systems of a tile. `flee` and `rekindle` have labels, under which a save records what they have read.
pub fn schedule(spark: Prop, crowd: Option<&Plugin>) -> Schedule {
    Schedule::new()
        .share(spark)
        .with(flee.label("flee"))
        .with(flock)
        .with(fall)
        .with(rekindle.label("rekindle").run_if(|space| space.time().step().is_multiple_of(3)))
        .with(burn)
        .with(migrate)
        .with_plugins(crowd)
        .expect("the plug-in places no systems")
        .with(update_index)
        .with(startle.run_if(|space| space.time().step().is_multiple_of(4)))
        .with_plugins([&Plugin::new("arrivals").setup(wire)])
        .expect("the plug-in has no systems to place")
}

/// The rotation about Y that points +Z along `velocity`. To avoid trigonometry, the quaternion is built from the vector
/// halfway between those two directions.
#[inline(always)]
pub fn heading(velocity: Vec3) -> Quat {
    let speed = velocity.xz().length();
    // `Transform` accepts a quaternion of any length but zero, so this one is not normalised.
    Quat::from_xyzw(0.0, velocity.x, 0.0, speed + velocity.z + 1e-3)
}

/// Birds steer for their rings, and bounce off a floor below them.
fn flock(mut birds: Query<(&mut Transform, &mut Velocity, &Orbit)>, time: Res<Time>) {
    let dt = time.delta();
    birds.par_for_each(|(transform, Velocity(velocity), orbit)| {
        let offset = transform.translation - orbit.hub;
        let (out, height) = (offset.xz(), offset.y);
        let level = out.perp() * orbit.spin + out * (orbit.radius / (out.length() + 1e-3) - 1.0);
        let wanted = vec3(level.x, orbit.slope.dot(out + level) - height, level.y);
        let inwards = vec3(out.x, orbit.slope.dot(out), out.y) * -(orbit.spin * orbit.spin);
        *velocity += ((wanted - *velocity) * 1.5 + inwards) * dt;
        if height < -0.4 * orbit.radius {
            velocity.y = velocity.y.abs();
        }
        transform.translation += *velocity * dt;
        transform.rotation = heading(*velocity);
    });
}

/// One step of a spark's flight.
#[inline(always)]
pub fn fly_spark(
    transform: &mut Transform,
    Velocity(velocity): &mut Velocity,
    spark: &mut Spark,
    dt: f32,
) {
    velocity.y -= GRAVITY * dt;
    transform.translation += *velocity * dt;
    if transform.translation.y < spark.source.ground && velocity.y < 0.0 {
        *velocity *= vec3(0.6, -0.45, 0.6);
    }
    spark.seconds_left -= dt;
    transform.scale = Vec3::splat((0.3 + spark.seconds_left).min(1.3));
}

/// Sparks fall, bounce, shrink and die.
fn fall(
    mut sparks: Query<(Entity, &mut Transform, &mut Velocity, &mut Spark)>,
    time: Res<Time>,
    mut faded: EventWriter<Faded>,
    mut commands: Commands,
) {
    let dt = time.delta();
    let dead = sparks.par_fold(
        Vec::new,
        |dead, (entity, transform, velocity, spark)| {
            fly_spark(transform, velocity, spark, dt);
            if spark.seconds_left <= 0.0 {
                dead.push((entity, spark.source));
            }
        },
        concatenate,
    );
    for (entity, source) in dead {
        commands.despawn(entity);
        faded.send(Faded(source));
    }
}

/// A spark as it leaves its fountain. Its colour depends on how many migrants have arrived on the tile.
pub fn new_spark(
    prop: &Prop,
    source: Fountain,
    arrivals: Arrivals,
    random: &mut Random,
) -> (Transform, Velocity, Spark, Model, Bounds) {
    const FIRE: [u32; 4] = [0xffe98a, 0xffb347, 0xfff8e0, 0xff8f6b];
    let color =
        Color::hex(FIRE[(arrivals.0 % 4) as usize]).mix(Color::hex(FIRE[0]), random.random());
    let [x, y, z, life] = random.random::<[f32; 4]>();
    let push = (source.mouth.y - source.ground).abs().sqrt();
    let across = (Vec2::new(x, z) - 0.5).normalize_or_zero() * (0.25 + 0.45 * life);
    (
        Transform::from_translation(source.mouth),
        Velocity(vec3(across.x, 2.2 + 0.8 * y, across.y) * push),
        Spark { source, seconds_left: SPARK_LIFE * (0.75 + 0.25 * life) },
        prop.model.with_color(color),
        Bounds(prop.bounds),
    )
}

fn rekindle(
    mut faded: EventReader<Faded>,
    mut random: ResMut<Random>,
    arrivals: Res<Arrivals>,
    prop: Shared<Prop>,
    mut commands: Commands,
) {
    for &Faded(source) in faded.read() {
        commands.spawn(new_spark(&prop, source, *arrivals, &mut random));
    }
}

/// Balloons heat their burners to keep their height, and fly higher once away from home.
fn burn(
    mut balloons: Query<(&Transform, &mut Velocity, &Balloon)>,
    mut burners: Query<&mut Burner>,
    entities: Query<Entity>,
    time: Res<Time>,
) {
    balloons.for_each(|(transform, Velocity(velocity), balloon)| {
        let burner = burners.get_mut(balloon.burner).expect("a burner travels with its balloon");
        let altitude =
            balloon.altitude + if entities.get(balloon.home).is_ok() { 0.0 } else { 2.0 };
        let wanted = if transform.translation.y < altitude { 0.8 } else { -0.8 };
        burner.heat += (wanted - burner.heat) * time.delta();
        velocity.y = burner.heat;
    });
}

/// Sends each migrant that has crossed the tile's edge to the neighbouring tile's space. Where there is no neighbour,
/// it turns the migrant back.
fn migrate(
    mut migrants: Query<(Entity, &mut Transform, &mut Velocity), With<Migrant>>,
    tile: Res<Tile>,
    time: Res<Time>,
    mut commands: Commands,
) {
    let (dt, side) = (time.delta(), tile.side());
    let leaving = migrants.par_fold(
        Vec::new,
        |leaving, (entity, transform, Velocity(velocity))| {
            transform.translation += *velocity * dt;
            for axis in [Vec3::X, Vec3::Z] {
                let outwards = axis * velocity.dot(axis).signum();
                if transform.translation.dot(outwards) > side / 2.0 {
                    if let Some(neighbour) = tile.neighbour(outwards.xz().as_ivec2()) {
                        transform.translation -= outwards * side;
                        return leaving.push((entity, neighbour));
                    }
                    *velocity = velocity.reflect(axis);
                    transform.rotation = heading(*velocity);
                }
            }
        },
        concatenate,
    );
    for (entity, neighbour) in leaving {
        commands.post(entity, &Tile::name(neighbour));
    }
}

/// A bang over one island frightens each bird nearby by a random amount.
fn startle(
    index: Res<SpatialIndex>,
    tile: Res<Tile>,
    mut random: ResMut<Random>,
    mut birds: Query<&mut Fright>,
) {
    let island = tile.island(random.random_range(0..tile.islands * tile.islands));
    let offset =
        (Vec3::from(random.random::<[f32; 3]>()) - vec3(0.5, 0.2, 0.5)) * vec3(2.0, 1.0, 2.0);
    let mut near = Found::new();
    index.query_sphere(&Sphere::new(island + offset * tile.radius, 2.5), &mut near);
    for entity in near.ids {
        if let Ok(fright) = birds.get_mut(entity) {
            fright.0 = random.random_range(-3.0..5.0);
        }
    }
}

fn flee(mut birds: Query<(&mut Velocity, &Fright), Changed<Fright>>) {
    birds.par_for_each(|(velocity, fright)| velocity.0.y += fright.0);
}

fn concatenate<T>(mut earlier: Vec<T>, later: Vec<T>) -> Vec<T> {
    earlier.extend(later);
    earlier
}
