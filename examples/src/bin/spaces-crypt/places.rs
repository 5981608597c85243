//! Builds the town, the battlefield and the crypts, on any thread. Each of these *places* is one space, made from a
//! glTF level and a scene file, with the game's hooks installed.

use std::f32::consts::TAU;

use anyhow::Result;
use spaces_ecs::prefab::Latest;
use spaces_ecs::prelude::*;
use spaces_render::{Level, Locator};
use spaces_spatial::glam::{Quat, Vec3};
use spaces_spatial::{Spawner, Transform, update_index};

use crate::files::{Levels, spawn};
use crate::floor::Floor;
use crate::heroes::{self, TOWN, crypt_name};
use crate::parts::{Hero, Scatter, Tally};
use crate::walls;

pub const FIELD: &str = "field";

/// How many pieces of debris are scattered as one clump.
const CLUMP: u32 = 10;

pub struct Builder {
    pub levels: Levels,
    pub prefabs: Latest,
    pub game: Plugin,
}

impl Builder {
    /// Builds the town, with one party (a hero and its pet) for each crypt number. The town's gate leads each party to
    /// its crypt.
    pub fn town(&self, crypts: impl Iterator<Item = u32>) -> Result<Space> {
        let mut town = self.place(TOWN, &self.levels.town, "town.xml", 0)?;
        town.insert_resource(Tally::default());
        for (seat, crypt) in (0..).zip(crypts) {
            let prefab = ["BlueParty", "RedParty"][seat as usize % 2];
            let party = self.prefabs.get().spawn(&mut town, prefab)?;
            let body = town.find_from(party, "hero")?;
            let hero = town.get_mut::<Hero>(body)?;
            (hero.seat, hero.crypt) = (seat, crypt);
            heroes::arrive(&mut town, body)?;
        }
        Ok(town)
    }

    pub fn field(&self) -> Result<Space> {
        self.place(FIELD, &self.levels.field, "field.xml", 0)
    }

    pub fn crypt(&self, number: u32) -> Result<Space> {
        let mut crypt = self.place(&crypt_name(number), &self.levels.crypt, "crypt.xml", number)?;
        crypt.insert_resource(Tally::default());
        Ok(crypt)
    }

    fn place(&self, name: &str, level: &Level, scene: &str, seed: u32) -> Result<Space> {
        let (mut space, mut random) = (Space::new(name), Random::new(seed.into()));
        space.install(&self.game);
        space.insert_resource(Random::new(random.random()));
        self.prefabs.get().spawn_scene(&mut space, scene)?;
        if space.find("/level").is_err() {
            level.spawn(&mut space, "level")?;
        }
        space.query::<&mut Spawner>().for_each(|spawner| spawner.seed = random.random());

        // A `Locator` is a named position in the level. At one called "Pillar-spawn", spawn the prefab `Pillar`.
        let locators = space.view_filtered::<(&Name, &Transform), With<Locator>>();
        let prefab = |name: &Name| name.as_str().split('-').next().unwrap_or_default().to_owned();
        let mut things: Vec<_> = locators.iter().map(|(name, &at)| (prefab(name), at)).collect();
        let floor = Floor::survey(&space)?;
        for Scatter { what, count } in &space.view::<&Scatter>() {
            let mut middle = Vec3::ZERO;
            things.extend((0..*count).map(|piece| {
                if piece % CLUMP == 0 {
                    middle = floor.random_point(&mut random);
                }
                let rotation = Quat::from_rotation_y(random.random::<f32>() * TAU);
                let translation =
                    floor.confine(middle + rotation * Vec3::X * random.random::<f32>());
                (what.clone(), Transform { translation, rotation, ..Transform::IDENTITY })
            }));
        }
        for (prefab, at) in things {
            spawn(&mut space, &prefab, at)?;
        }
        space.insert_resource(floor);
        walls::build(&mut space);
        // Build the spatial index now, rather than in the first frame that uses it.
        update_index(&mut space);
        Ok(space)
    }
}
