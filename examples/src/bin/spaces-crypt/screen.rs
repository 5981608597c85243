//! Turns the game into views: for each player, the space that their hero is in, on half of the screen; then the HUD,
//! and the menu.

use anyhow::Result;
use spaces_ecs::{Entity, Space};
use spaces_render::{
    Assets, Batcher, Camera, Color, DrawList, Glyphs, Lens, Lighting, Stage, Typesetter, View,
};
use spaces_spatial::glam::{Affine3A, Vec3};
use spaces_spatial::{Colliders, Transform};

use crate::heroes::TOWN;
use crate::interface::Interface;
use crate::parts::Air;
use crate::places::FIELD;
use crate::walls;
use crate::world::World;

/// The camera's boom: its distance behind the hero where there is room, and its height, which is
/// below the top of every doorway.
const BOOM: (f32, f32) = (6.5, 4.2);
/// The smallest width and height that the screen shows, in UI units.
const INTERFACE_SIZE: [f32; 2] = [1280.0, 720.0];

#[derive(Default)]
struct Half {
    stage: Stage,
    /// How much walls have shortened the camera's boom.
    squeeze: f32,
}

pub struct Painter {
    pub assets: Assets,
    batcher: Batcher,
    halves: [Half; 2],
    typesetter: Typesetter,
    hud: (DrawList, Glyphs),
    menu: (DrawList, Glyphs),
}

impl Painter {
    pub fn new(assets: Assets) -> Result<Self> {
        let (batcher, halves, hud, menu) = Default::default();
        Ok(Self {
            assets,
            batcher,
            halves,
            typesetter: spaces_examples::typesetter(&[])?,
            hud,
            menu,
        })
    }

    /// Builds the views of one frame of this size in pixels, `seconds` after the previous frame.
    pub fn views<'a>(
        &'a mut self,
        world: &mut World,
        interface: &mut Interface,
        [width, height]: [u32; 2],
        seconds: f32,
    ) -> Result<(&'a Assets, Vec<View<'a>>)> {
        let Self { assets, batcher, halves, typesetter, hud, menu } = self;
        let (aspect, mut views) = (width as f32 / height as f32, Vec::new());
        for (seat, half) in (0..).zip(halves) {
            let (place, hero) = world.hero(seat)?;
            let air = place.get::<Air>(place.find("/air")?)?.clone();
            let name = place.name().to_owned();
            let place = world.spaces.get_mut(&name).expect("the hero was found in it");
            let camera = half.follow(place, hero, aspect / 2.0, seconds)?;
            // The battlefield is drawn together with the town. The two spaces share nothing else.
            let seen = |space: &&mut Space| {
                space.name() == name || (space.name(), &*name) == (FIELD, TOWN)
            };
            let seen =
                world.spaces.iter_mut().filter(seen).map(|space| (space, Affine3A::IDENTITY));

            let mut light = Lighting::default();
            (light.sun, light.sky, light.fog, light.fog_range) =
                (air.sun, air.sky, air.fog, air.sight);
            light.exposure = 1.25;
            // Only the town has shadows, since a crypt's ceiling would put the whole crypt in
            // shadow.
            light.shadow_distance = if name == TOWN { 90.0 } else { 0.0 };
            half.stage.cull(&camera, &light, seen).batch(assets);
            let view = View::of_stage(camera, &half.stage).with_background(air.fog);
            views.push(view.with_viewport([seat * (width / 2), 0], [width.div_ceil(2), height]));
        }

        let units = INTERFACE_SIZE[1].max(INTERFACE_SIZE[0] / aspect);
        let flat = Camera::new(Lens::orthographic(units), aspect);
        interface.update(world, units * aspect, seconds)?;
        let mut lay_out = |space: &mut Space, (list, glyphs): &'a mut (DrawList, Glyphs)| {
            batcher.keep_all(&flat, [(&mut *space, Affine3A::IDENTITY)]).batch(assets, list);
            typesetter.batch(&flat, [(space, Affine3A::IDENTITY)], assets, glyphs);
            View::new(flat, list).with_text(glyphs)
        };
        views.push(lay_out(&mut interface.hud, hud));
        if interface.is_paused() {
            views.push(
                lay_out(&mut interface.menu, menu).with_background(Color::BLACK.with_alpha(150)),
            );
        }
        Ok((assets, views))
    }
}

impl Half {
    /// A camera behind the hero. A wall pushes it closer at once, and it moves back out slowly.
    fn follow(
        &mut self,
        place: &mut Space,
        hero: Entity,
        aspect: f32,
        seconds: f32,
    ) -> Result<Camera> {
        let body = *place.get::<Transform>(hero)?;
        let (feet, ahead) = (body.translation.with_y(0.0), body.forward());
        let room = walls::clearance(&Colliders::of(place), feet, -ahead, BOOM.0);
        self.squeeze = (self.squeeze - 8.0 * seconds).max(BOOM.0 - room);
        let back = BOOM.0 - self.squeeze;
        let eye = feet - ahead * back + Vec3::Y * BOOM.1;
        let target = feet + ahead * (1.5 + 0.4 * back) + Vec3::Y;
        Ok(Camera::new(Lens::perspective(1.25), aspect).looking_from(eye, target))
    }
}
