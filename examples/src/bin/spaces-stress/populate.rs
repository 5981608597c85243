//! Fills a tile, which is one space, with islands. The islands share out exactly the requested number of entities.

use std::f32::consts::TAU;

use anyhow::Result;
use spaces_ecs::prelude::*;
use spaces_render::{
    Color, Model,
    glam::{Vec2, Vec3, vec3},
};
use spaces_spatial::{Bounds, Transform};

use crate::{
    art::{Art, BRIGHTS, Biome, Prop},
    crowd,
    life::{self, Arrivals, Balloon, Burner, Fountain, Fright, Migrant, Orbit, Velocity},
    tile::Tile,
};

pub fn populate(tile: Tile, entities: u32, folk: u32, seed: u64, art: &Art) -> Result<Space> {
    let mut space = Space::new(Tile::name(tile.number));
    let mut random = Random::new(Random::new(seed).random::<u64>() ^ u64::from(tile.number));
    let islands = tile.islands * tile.islands;
    for number in 0..islands {
        let radius = tile.radius * random.random_range(0.88..1.08);
        let center = tile.island(number).with_y(tile.radius * random.random_range(-0.3..0.2));
        let biome = &art.biomes[random.random_range(0..art.biomes.len() as u32) as usize];
        let left = entities / islands + u32::from(number < entities % islands);
        Island { space: &mut space, random: &mut random, art, biome, center, radius, left }
            .fill()?;
        let folk = folk / islands + u32::from(number < folk % islands);
        crowd::gather(&mut space, &mut random, art, (center, radius), folk)?;
    }
    space.insert_resource(tile);
    space.insert_resource(random);
    space.insert_resource(Arrivals::default());
    Ok(space)
}

struct Island<'a> {
    space: &'a mut Space,
    random: &'a mut Random,
    art: &'a Art,
    biome: &'a Biome,
    center: Vec3,
    radius: f32,
    /// The entities still to be made.
    left: u32,
}

impl Island<'_> {
    fn fill(mut self) -> Result<()> {
        let all = self.left as f32;
        if self.take(1.0, 1) == 1 {
            self.space.spawn(drawn(self.biome.island, self.center, self.radius));
        }
        if self.take(1.0, 1) == 0 {
            return Ok(());
        }
        let height = self.radius * self.random.random_range(0.6..0.8);
        let tower = self.space.spawn(drawn(self.biome.tower, self.center, height));
        for _ in 0..self.take((all * 0.002).max(f32::from(all >= 50.0)), 3) {
            self.balloon(tower)?;
        }
        for _ in 0..self.take(all * 0.0005, 1) {
            self.cloud();
        }
        let [geese, sparks, birds] = [0.02, 0.12, 0.58].map(|share| self.take(all * share, 1));
        self.geese(geese);
        self.sparks(
            sparks,
            Fountain { mouth: self.center + Vec3::Y * height * 1.1, ground: self.center.y + 0.2 },
        );
        self.flock(birds / 2, 0.78);
        self.flock(birds - birds / 2, 0.48);
        self.scenery();
        Ok(())
    }

    /// How many things of `size` entities to make: `wanted` on average, but no more than the remaining entities allow.
    fn take(&mut self, wanted: f32, size: u32) -> u32 {
        let extra = u32::from(self.random.random::<f32>() < wanted.fract());
        let count = (wanted as u32 + extra).min(self.left / size);
        self.left -= count * size;
        count
    }

    /// A random point over or under the island, at a height from `low` to `high` times its radius.
    fn aloft(&mut self, low: f32, high: f32) -> Vec3 {
        let [x, y, z] = self.random.random::<[f32; 3]>();
        self.center + vec3((x - 0.5) * 2.6, low + (high - low) * y, (z - 0.5) * 2.6) * self.radius
    }

    fn scenery(&mut self) {
        let Self { biome, center, radius, .. } = *self;
        let random = &mut *self.random;
        let wood = direction(random);
        self.space.spawn_batch((0..self.left).map(|number| {
            let spot = direction(random) * (0.05 + 0.95 * random.random::<f32>()).sqrt();
            // Trees cluster at two opposite ends of the island, and houses between them. Both keep clear of the edge.
            let wooded = spot.dot(wood).abs() * 0.55 - 0.05;
            let (prop, reach) = match random.random::<f32>() {
                chance if number == 0 || chance < wooded => (pick(random, &biome.trees), 0.84),
                chance if chance > 0.94 && wooded < 0.1 => (biome.house, 0.8),
                _ => (pick(random, &biome.undergrowth), 0.97),
            };
            let size = random.random_range(0.75..1.35) * (radius / 8.0).min(1.0);
            drawn(prop, center + level(spot) * radius * reach, size)
        }));
    }

    /// A ribbon of birds that thins towards its tail, at `reach` times the island's radius from the tower.
    fn flock(&mut self, count: u32, reach: f32) {
        let (random, bird, island) = (&mut *self.random, self.art.bird, self.radius);
        let hub = self.center + Vec3::Y * island * (1.0 - 0.7 * reach);
        let (slope, front, color) =
            (direction(random) * 0.22, direction(random), pick(random, &BRIGHTS));
        let spin = pick(random, &[-0.5, 0.5]) / reach.sqrt();
        self.space.spawn_batch((0..count).map(|_| {
            let [behind, aside, above] = random.random::<[f32; 3]>();
            let width = island * 0.22 * (1.1 - behind);
            let radius = island * reach + (aside - 0.5) * width;
            let out = Vec2::from_angle(-spin.signum() * behind * (2.0 + 3.0 * behind))
                .rotate(front)
                * radius;
            let hub = hub + Vec3::Y * (above - 0.5) * width * 0.4;
            let velocity = level(out.perp() * spin);
            let (mut transform, model, bounds) =
                drawn(bird, hub + level(out).with_y(slope.dot(out)), 1.6 - 0.7 * behind);
            transform.rotation = life::heading(velocity);
            let model = model.with_color(color.mix(Color::WHITE, behind * 0.55));
            (
                transform,
                model,
                bounds,
                Velocity(velocity),
                Orbit { hub, slope, radius, spin },
                Fright(0.0),
            )
        }));
    }

    /// Sparks of all ages, as if the fountain had always run.
    fn sparks(&mut self, count: u32, source: Fountain) {
        let (random, prop) = (&mut *self.random, &self.art.spark);
        self.space.spawn_batch((0..count).map(|_| {
            let mut new = life::new_spark(prop, source, Arrivals::default(), random);
            let dt = new.2.seconds_left * random.random::<f32>() / 16.0;
            (0..16).for_each(|_| life::fly_spark(&mut new.0, &mut new.1, &mut new.2, dt));
            new
        }));
    }

    /// A flock of geese in a V formation.
    fn geese(&mut self, count: u32) {
        let (leader, ahead, bird) = (self.aloft(0.9, 1.3), direction(self.random), self.art.bird);
        let velocity = level(ahead * 7.0);
        self.space.spawn_batch((0..count).map(|number| {
            let wing = if number % 2 == 0 { ahead.perp() } else { -ahead.perp() };
            let at = leader + level(wing * 0.7 - ahead) * number.div_ceil(2) as f32 * 0.55;
            let (transform, model, bounds) = drawn(bird, at, 1.3);
            (
                Transform { rotation: life::heading(velocity), ..transform },
                model,
                bounds,
                Velocity(velocity),
                Migrant,
            )
        }));
    }

    fn balloon(&mut self, home: Entity) -> Result<()> {
        let (at, art) = (self.aloft(0.8, 1.4), self.art);
        let mut envelope = drawn(art.balloon, at, (self.radius / 10.0).min(1.5));
        envelope.1.color = pick(self.random, &BRIGHTS);
        let mut flame = drawn(art.lantern, Vec3::Y * 0.22, 1.2);
        flame.1.color = Color::hex(0xffc94d);

        let balloon = self.space.spawn(envelope);
        let basket = self.space.spawn(drawn(art.basket, Vec3::Y * -0.4, 1.0));
        let burner = self.space.spawn((flame.0, flame.1, flame.2, Burner { heat: 0.0 }));
        self.space.set_parent(basket, balloon)?;
        self.space.set_parent(burner, basket)?;
        let velocity = Velocity(level(direction(self.random) * 4.0));
        Ok(self
            .space
            .insert(balloon, (Balloon { burner, home, altitude: at.y }, velocity, Migrant))?)
    }

    fn cloud(&mut self) {
        let at = self.center + vec3(1.4, self.random.random_range(-1.2..-0.3), 1.4) * self.radius;
        self.space.spawn(drawn(
            self.art.cloud,
            at,
            self.radius * self.random.random_range(0.2..0.36),
        ));
    }
}

fn drawn(prop: Prop, at: Vec3, size: f32) -> (Transform, Model, Bounds) {
    (
        Transform { scale: Vec3::splat(size), ..Transform::from_translation(at) },
        prop.model,
        Bounds(prop.bounds),
    )
}

fn direction(random: &mut Random) -> Vec2 {
    Vec2::from_angle(random.random_range(0.0..TAU))
}

fn level(v: Vec2) -> Vec3 {
    vec3(v.x, 0.0, v.y)
}

fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.random_range(0..choices.len() as u32) as usize]
}
