//! A server with many rooms, each a space that has a rapier3d physics world of its own as a resource. The lobby has
//! none, so the physics system skips it.

use rapier3d::prelude::{ColliderBuilder, PhysicsWorld, RigidBodyBuilder, RigidBodyHandle, Vector};
use spaces_ecs::prelude::*;

/// The seconds of one step of physics. The server ticks less often, and each tick takes the steps that are due.
const PHYSICS_STEP: f32 = 1.0 / 60.0;

#[derive(Component)]
struct Physics(PhysicsWorld);

/// A room's add hook fills in `body`, so a ball gets a new rigid body in each room that it enters.
#[derive(Component)]
struct Ball {
    height: f32,
    body: Option<RigidBodyHandle>,
}

fn room(name: &str, gravity: f32) -> Space {
    let mut world = PhysicsWorld::new();
    world.gravity = Vector::Y * -gravity;
    world.integration_parameters.dt = PHYSICS_STEP;
    let mut room = Space::new(name);
    room.insert_resource(Physics(world));

    room.on_add::<Ball>(|hook| {
        let entity = hook.entity();
        let height = hook.get::<Ball>(entity).expect("it was just added").height;
        let body = RigidBodyBuilder::dynamic().translation(Vector::new(
            entity.index() as f32 * 2.0,
            height,
            0.0,
        ));
        let (body, _) = physics(hook).insert(body, ColliderBuilder::ball(0.5));
        hook.get_mut::<Ball>(entity).expect("it was just added").body = Some(body);
    });
    room.on_remove::<Ball>(|hook| {
        let entity = hook.entity();
        if let Some(body) = hook.get_mut::<Ball>(entity).expect("it is still there").body.take() {
            physics(hook).remove_body(body);
        }
    });
    room
}

fn physics<'a>(hook: &'a mut spaces_ecs::Hook<'_>) -> &'a mut PhysicsWorld {
    &mut hook.resource_mut::<Physics>().expect("every room has physics").0
}

fn simulate(
    mut physics: ResMut<Physics>,
    mut balls: Query<(Entity, &mut Ball)>,
    mut commands: Commands,
) {
    let world = &mut physics.0;
    world.step();
    for (entity, ball) in &mut balls {
        ball.height = ball.body.map_or(ball.height, |body| world.bodies[body].translation().y);
        if ball.height < 0.0 {
            commands.post(entity, "lobby");
        }
    }
}

fn main() -> anyhow::Result<()> {
    let mut server = Spaces::new();
    server.insert(Space::new("lobby"));
    for i in 0..16 {
        let mut room = room(&format!("room {i}"), 5.0 + i as f32);
        room.spawn_batch((1..=4).map(|height| Ball { height: height as f32, body: None }));
        server.insert(room);
    }

    // All rooms step in parallel. Balls that fall out of their room arrive in the lobby after each run.
    let schedule = Schedule::new().with(simulate.every(PHYSICS_STEP));
    for tick in 1..=30 {
        schedule.run(server.updating(), 1.0 / 20.0)?;
        if tick % 5 == 0 {
            println!("tick {tick}: {} balls are in the lobby", server.get("lobby")?.len());
        }
    }
    let bodies: usize = server
        .iter()
        .filter_map(Space::resource::<Physics>)
        .map(|physics| physics.0.bodies.len())
        .sum();
    anyhow::ensure!(
        (server.get("lobby")?.len(), bodies) == (64, 0),
        "every ball should have left its body behind"
    );
    Ok(())
}
