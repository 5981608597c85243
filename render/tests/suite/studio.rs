//! A device and a flat camera for the tests that draw.

use std::{
    io::Write,
    sync::{Mutex, MutexGuard, PoisonError},
};

use spaces_render::{
    glam::{Affine3A, Quat, Vec3, vec3},
    *,
};

pub const SIDE: u32 = 64;
pub const RED: Color = Color::hex(0xff0000);
pub const GREEN: Color = Color::hex(0x00ff00);
pub const BLUE: Color = Color::hex(0x0000ff);

/// Shows -4..4 across and up, at eight pixels to the unit.
pub const FLAT: Camera = Camera::new(Lens::orthographic(8.0), 1.0);

pub struct Studio {
    pub renderer: Renderer,
    pub assets: Assets,
    pub gpu: Gpu,
    /// OpenGL devices share a context, and closing one breaks the others. So tests take turns, and
    /// each opens its own.
    _turn: MutexGuard<'static, ()>,
}

impl Studio {
    /// With no adapter, says that the test is skipped; under CI, fails it.
    pub fn open() -> Option<Self> {
        static TURNS: Mutex<()> = Mutex::new(());
        let _turn = TURNS.lock().unwrap_or_else(PoisonError::into_inner);
        match Gpu::headless() {
            Ok(gpu) => Some(Self {
                renderer: Renderer::new(&gpu.device, &gpu.queue),
                assets: Assets::new(),
                gpu,
                _turn,
            }),
            Err(why) => {
                assert!(std::env::var_os("CI").is_none(), "{why}");
                // The harness captures `eprintln!`, but not this.
                let test = std::thread::current();
                writeln!(std::io::stderr(), "skipped {}: {why}", test.name().unwrap_or("a test"))
                    .unwrap();
                None
            }
        }
    }

    pub fn shoot(&mut self, views: &[View<'_>]) -> Texture {
        self.renderer.picture(&self.assets, views, [SIDE; 2]).unwrap()
    }

    pub fn shoot_flat(&mut self, list: &DrawList) -> Texture {
        self.shoot(&[View::new(FLAT, list)])
    }
}

/// The pixel at a point of [`FLAT`]'s view.
pub fn at(picture: &Texture, x: f32, y: f32) -> Color {
    picture.pixels()[((4.0 - y) * 8.0) as usize * SIDE as usize + ((4.0 + x) * 8.0) as usize]
}

pub fn place(x: f32, y: f32, z: f32, size: f32) -> Affine3A {
    Affine3A::from_scale_rotation_translation(Vec3::splat(size), Quat::IDENTITY, vec3(x, y, z))
}

/// Squares that face the camera, drawn in the order given.
pub fn quads(material: &str, quads: &[(Color, Affine3A)]) -> DrawList {
    let mut list = DrawList::new();
    for &(color, world) in quads {
        list.push(&Model::new("quad", material).with_color(color), world);
    }
    list
}

#[track_caller]
pub fn assert_near(found: Color, expected: Color) {
    assert!(
        found.0.iter().zip(expected.0).all(|(a, b)| a.abs_diff(b) <= 2),
        "{found} is not {expected}"
    );
}
