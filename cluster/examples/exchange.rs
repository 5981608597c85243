//! Measures how long a step takes to exchange posted entities between processes, or *ranks*. Each rank has one space,
//! which posts entities of 100 bytes to the next rank's.

use serde::{Deserialize, Serialize};
use spaces_cluster::{Cluster, Job};
use spaces_ecs::prelude::*;

const STEPS: usize = 201;

#[derive(Component, Clone, Copy, Default, Serialize, Deserialize)]
struct Body {
    matrix: [f32; 16],
    motion: [[f32; 3]; 3],
}

#[derive(Component, Serialize, Deserialize)]
struct Next(String);

fn post_all(bodies: Query<Entity>, next: Res<Next>, mut commands: Commands) {
    bodies.iter().for_each(|body| commands.post(body, &next.0));
}

fn main() -> Result<(), spaces_cluster::Error> {
    let (job, types) = (Job::join()?, Types::new().with::<Body>().with::<Next>());
    for parcels in [0, 1000] {
        let mut cluster = Cluster::setup(&job, Schedule::new().with(post_all), &types).build(
            job.ranks(),
            |number| {
                let mut space = Space::new(number.to_string());
                space.insert_resource(Next(((number + 1) % job.ranks()).to_string()));
                space.spawn_batch(vec![Body::default(); parcels]);
                Ok::<_, spaces_ecs::Error>(space)
            },
        )?;
        let mut reports = (0..STEPS).map(|_| cluster.step(0.1)).collect::<Result<Vec<_>, _>>()?;
        reports.sort_by_key(|report| report.mail_time);
        let median = &reports[STEPS / 2];
        if job.rank() == 0 {
            println!(
                "{} parcels of {} bytes in all: {:.1?}",
                median.parcels_sent, median.bytes_sent, median.mail_time
            );
        }
    }
    Ok(())
}
