//! Where each space lies. Spaces are square tiles, in rows; a tile holds a square of islands, one
//! for about every thousand entities, so that the world looks alike at any size.

use serde::{Deserialize, Serialize};
use spaces_ecs::Component;
use spaces_render::glam::{IVec2, Vec2, Vec3, ivec2, vec3};

/// A space's place among the others. Its own origin is in the middle of its tile.
#[derive(Component, Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tile {
    pub number: u32,
    pub tiles: u32,
    /// The number of islands along one side.
    pub islands: u32,
    /// The distance from the middle of an island to its edge.
    pub radius: f32,
}

impl Tile {
    pub fn new(number: u32, tiles: u32, entities: u32) -> Self {
        let islands = ((entities as f32 / 1000.0).sqrt().round() as u32).max(1);
        let radius = ((entities as f32).sqrt() / islands as f32 * 0.5).max(2.5);
        Self { number, tiles, islands, radius }
    }

    pub fn name(number: u32) -> String {
        format!("tile {number}")
    }

    /// The distance between the middles of neighbouring islands.
    pub fn spacing(&self) -> f32 {
        self.radius * 2.9
    }

    pub fn side(&self) -> f32 {
        self.spacing() * self.islands as f32
    }

    /// The width of all the tiles together.
    pub fn world_side(&self) -> f32 {
        self.side() * self.grid().x as f32
    }

    /// Its middle, in a world whose middle is the origin.
    pub fn center(&self) -> Vec3 {
        middle(self.cell(), self.grid(), self.side())
    }

    /// The middle of one of its islands, at sea level.
    pub fn island(&self, number: u32) -> Vec3 {
        let cell = ivec2((number % self.islands) as i32, (number / self.islands) as i32);
        middle(cell, IVec2::splat(self.islands as i32), self.spacing())
    }

    /// The number of the tile that is `step` columns and rows away, if there is one.
    pub fn neighbour(&self, step: IVec2) -> Option<u32> {
        let (cell, grid) = (self.cell() + step, self.grid());
        let inside = cell.cmpge(IVec2::ZERO).all() && cell.cmplt(grid).all();
        inside
            .then(|| cell.y as u32 * grid.x as u32 + cell.x as u32)
            .filter(|&number| number < self.tiles)
    }

    fn grid(&self) -> IVec2 {
        let columns = self.tiles.saturating_sub(1).isqrt() + 1;
        ivec2(columns as i32, self.tiles.div_ceil(columns) as i32)
    }

    fn cell(&self) -> IVec2 {
        let columns = self.grid().x as u32;
        ivec2((self.number % columns) as i32, (self.number / columns) as i32)
    }
}

fn middle(cell: IVec2, grid: IVec2, side: f32) -> Vec3 {
    let Vec2 { x, y } = (cell.as_vec2() - (grid - 1).as_vec2() / 2.0) * side;
    vec3(x, 0.0, y)
}
