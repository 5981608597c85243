//! One frame of the demo, with or without a window.
//!
//! [`Stages`] times the phases of a frame. It is unrelated to the renderer's [`Stage`], which holds what one view
//! draws. A *tile* is one space, and a *rank* is one process of an MPI job.

use anyhow::Result;
use rayon::ThreadPool;
use spaces_examples::Timings;
use spaces_render::{Camera, DrawList, Lens, Lighting, Stage, View, glam::Affine3A};

use crate::{
    art::{self, Art},
    flight,
    offscreen::Offscreen,
    world::World,
};

/// The most frames that the timing statistics cover.
const SAMPLES: usize = 100_000;

pub struct Demo {
    pub pool: ThreadPool,
    pub art: Art,
    pub world: World,
    /// The number of frames in this run so far.
    pub frames: u64,
    stage: Stage,
    pub stages: Stages,
    sky: DrawList,
}

pub struct Stages {
    pub update: Timings,
    pub rollback: Timings,
    pub cull: Timings,
    pub batch: Timings,
    pub draw: Timings,
}

impl Stages {
    /// The name and timings of each stage that has run.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Timings)> {
        let all = [
            ("update", &self.update),
            ("rollback", &self.rollback),
            ("cull", &self.cull),
            ("batch", &self.batch),
            ("draw", &self.draw),
        ];
        all.into_iter().filter(|(_, timings)| !timings.is_empty())
    }
}

impl Demo {
    pub fn new(pool: ThreadPool, art: Art, world: World) -> Self {
        let [update, rollback, cull, batch, draw] = [SAMPLES; 5].map(Timings::new);
        let mut sky = DrawList::new();
        sky.push(&art.sky.model, Affine3A::IDENTITY);
        let stages = Stages { update, rollback, cull, batch, draw };
        Self { pool, art, world, frames: 0, stage: Stage::new(), stages, sky }
    }

    /// The figures that both the window and the printed report show, for this rank.
    pub fn counts(&self) -> [(&'static str, u64); 9] {
        [
            ("spaces", self.world.spaces() as u64),
            ("entities", self.world.entities() as u64),
            ("visible", self.stage.count() as u64),
            ("draw calls", self.stage.draws().len() as u64),
            ("triangles", self.stage.triangles()),
            ("uploaded B", self.stage.changed_bytes()),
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

    fn lighting(&self, haze: f32) -> Lighting {
        art::lighting(flight::reach(&self.world.tile()), haze)
    }

    pub fn cull_and_batch(&mut self, camera: &Camera) {
        let lighting = self.lighting(1.0);
        let Self { pool, art, world, stage, stages, .. } = self;
        pool.install(|| {
            let found = stages.cull.time(|| stage.cull(camera, &lighting, world.placed()));
            stages.batch.time(|| found.batch(&art.assets));
        });
    }

    /// Draws what the last cull has found.
    pub fn draw(&mut self, camera: Camera, offscreen: &mut Offscreen) -> Result<()> {
        // The views borrow the whole demo, so the timings are taken out of it meanwhile.
        let mut timings = std::mem::replace(&mut self.stages.draw, Timings::new(0));
        let result = timings.time(|| offscreen.draw(&self.art.assets, &self.views(camera, 1.0)));
        self.stages.draw = timings;
        result
    }

    /// Fills the first rank's stage with the tiles of all ranks, as a single process would draw
    /// them. Every rank must call this.
    pub fn stage_all_ranks(&mut self, camera: &Camera) -> Result<()> {
        let lighting = self.lighting(1.0);
        let Self { pool, art, world, stage, .. } = self;
        // Gather tiles beyond the camera's viewing distance, because the corners of the view are further away than its
        // middle, and shadows are cast from further still.
        let mut near =
            pool.install(|| world.gather_near(camera.eye(), 1.5 * flight::reach(&world.tile())))?;
        pool.install(|| {
            stage
                .cull(camera, &lighting, near.iter_mut().map(|(space, at)| (space, *at)))
                .batch(&art.assets)
        });
        Ok(())
    }

    /// The views of the sky and of the tiles. The tiles fade into the sky at `haze` times the camera's viewing
    /// distance.
    pub fn views(&self, camera: Camera, haze: f32) -> [View<'_>; 2] {
        let mut centered =
            camera.placed(Affine3A { matrix3: camera.placement.matrix3, ..Affine3A::IDENTITY });
        centered.lens = Lens::perspective(flight::FOV);
        [
            View::new(centered, &self.sky),
            View::of_stage(camera, &self.stage).with_lighting(self.lighting(haze)),
        ]
    }
}
