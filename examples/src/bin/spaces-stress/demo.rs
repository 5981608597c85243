//! One frame of the demo, stage by stage, with or without a window.

use anyhow::Result;
use rayon::ThreadPool;
use spaces_examples::Timings;
use spaces_render::{Batcher, Camera, DrawList, Instance, Lens, View, glam::Affine3A};

use crate::{
    art::{self, Art},
    flight,
    world::World,
};

/// The most frames that the figures cover.
const SAMPLES: usize = 100_000;

pub struct Demo {
    pub pool: ThreadPool,
    pub art: Art,
    pub world: World,
    /// The frames of this run.
    pub frames: u64,
    pub list: DrawList,
    pub stages: Stages,
    batcher: Batcher,
    sky: DrawList,
}

pub struct Stages {
    pub update: Timings,
    pub rollback: Timings,
    pub cull: Timings,
    pub batch: Timings,
}

impl Stages {
    /// Those that have run, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Timings)> {
        let all = [
            ("update", &self.update),
            ("rollback", &self.rollback),
            ("cull", &self.cull),
            ("batch", &self.batch),
        ];
        all.into_iter().filter(|(_, timings)| !timings.is_empty())
    }
}

impl Demo {
    pub fn new(pool: ThreadPool, art: Art, world: World) -> Self {
        let [update, rollback, cull, batch] = [SAMPLES; 4].map(Timings::new);
        let mut sky = DrawList::new();
        sky.push(&art.sky.model, Affine3A::IDENTITY);
        let stages = Stages { update, rollback, cull, batch };
        Self {
            pool,
            art,
            world,
            frames: 0,
            list: DrawList::new(),
            stages,
            batcher: Batcher::new(),
            sky,
        }
    }

    /// The figures that both the window and the table show, for this rank.
    pub fn counts(&self) -> [(&'static str, u64); 7] {
        [
            ("spaces", self.world.spaces() as u64),
            ("entities", self.world.entities() as u64),
            ("visible", self.list.instances().len() as u64),
            ("draw calls", self.list.draws().len() as u64),
            ("transfers", self.world.transfers()),
            ("threads", self.pool.current_num_threads() as u64),
            ("frames", self.frames),
        ]
    }

    pub fn camera(&self, aspect: f32) -> Camera {
        flight::camera(&self.world.tile(), self.world.seconds(), aspect)
    }

    pub fn update(&mut self) -> Result<()> {
        let Self { pool, world, stages, .. } = self;
        self.frames += 1;
        pool.install(|| {
            stages.update.time(|| world.step())?;
            world.rollback_due().map_or(Ok(()), |work| stages.rollback.time(work))
        })
    }

    pub fn cull_and_batch(&mut self, camera: &Camera) {
        let Self { pool, art, world, list, stages, batcher, .. } = self;
        pool.install(|| {
            let visible = stages.cull.time(|| batcher.cull(camera, world.placed()));
            stages.batch.time(|| visible.batch(&art.assets, list));
        });
    }

    /// Gives the first rank the draw list of all. Ranks own runs of tiles, so it is the list of one process.
    pub fn collect_lists(&mut self, camera: &Camera) -> Result<()> {
        let Self { pool, art, world, list, batcher, .. } = self;
        let draws =
            list.draws().iter().map(|it| (it.mesh, it.material, it.mirrored, it.instances.len()));
        let draws = world.job().gather(&Vec::from_iter(draws))?;
        let instances = world.job().exchange(&[bytemuck::cast_slice::<_, u8>(list.instances())])?;
        list.clear();
        for (draws, bytes) in draws.into_iter().zip(instances).filter(|_| world.job().rank() == 0) {
            let mut instances =
                bytes.chunks(size_of::<Instance>()).map(bytemuck::pod_read_unaligned);
            for (mesh, material, mirrored, count) in draws {
                list.push_draw(
                    mesh,
                    material,
                    mirrored,
                    &Vec::from_iter(instances.by_ref().take(count)),
                );
            }
        }
        pool.install(|| batcher.regroup(camera, &art.assets, list));
        Ok(())
    }

    /// The sky, then the tiles, which fade into it `haze` times as far away as the flight sees.
    pub fn views(&self, camera: Camera, haze: f32) -> [View<'_>; 2] {
        let mut centered =
            camera.placed(Affine3A { matrix3: camera.placement.matrix3, ..Affine3A::IDENTITY });
        centered.lens = Lens::perspective(flight::FOV);
        let lighting = art::lighting(flight::reach(&self.world.tile()) * haze);
        [View::new(centered, &self.sky), View::new(camera, &self.list).with_lighting(lighting)]
    }
}
