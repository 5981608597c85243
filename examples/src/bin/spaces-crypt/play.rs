//! The game in a window: keys, and steps of a fixed length.

use std::path::Path;

use anyhow::Result;
use egui::{InputState, Key};
use rayon::ThreadPool;
use spaces_examples::{App, Screen};

use crate::interface::Interface;
use crate::parts::{Order, Pad};
use crate::screen::Painter;
use crate::world::{STEP, World};

/// The keys for forward, back, left, right and fire, for each player.
const PADS: [[Key; 5]; 2] = [
    [Key::W, Key::S, Key::A, Key::D, Key::Space],
    [Key::ArrowUp, Key::ArrowDown, Key::ArrowLeft, Key::ArrowRight, Key::Enter],
];
/// The most seconds that one frame simulates. After a slower frame, the game does not catch up.
const LONGEST_FRAME: f32 = 0.25;

pub struct Play<'a> {
    world: &'a mut World,
    pool: &'a ThreadPool,
    save: &'a Path,
    last_step: Option<u64>,
    interface: Interface,
    painter: Painter,
    /// The seconds of real time that have not been simulated yet.
    owed: f32,
    quit: bool,
}

impl<'a> Play<'a> {
    pub fn new(
        world: &'a mut World,
        pool: &'a ThreadPool,
        save: &'a Path,
        steps: Option<u64>,
    ) -> Result<Self> {
        let (interface, painter) =
            (Interface::new(world.content.factory())?, Painter::new(world.assets())?);
        let last_step = steps.map(|steps| world.now().saturating_add(steps));
        Ok(Self { world, pool, save, last_step, interface, painter, owed: 0.0, quit: false })
    }

    fn press(&mut self, key: Key) -> Result<()> {
        let order = match (key, self.interface.is_paused()) {
            (Key::Escape | Key::P, _) => Order::Pause,
            (Key::F5, _) => Order::Save,
            (Key::F9, _) => Order::Load,
            (Key::R | Key::Backspace, _) => Order::Rewind,
            (Key::Enter | Key::Space, true) => self.interface.choose(0)?,
            (Key::ArrowUp | Key::W, true) => return self.interface.choose(-1).map(drop),
            (Key::ArrowDown | Key::S, true) => return self.interface.choose(1).map(drop),
            _ => return Ok(()),
        };
        match order {
            Order::Pause => self.interface.toggle_pause(),
            Order::Save => self.attempt("Saved", "Not saved", |play| play.world.save(play.save))?,
            Order::Load => {
                self.attempt("Loaded", "Not loaded", |play| play.world.load(play.save))?
            }
            Order::Rewind => self.attempt("Rewound", "Not rewound", |play| play.world.rewind())?,
            Order::Quit => self.quit = true,
        }
        Ok(())
    }

    /// Does something that may fail without ending the game, and shows the outcome in the HUD.
    fn attempt(
        &mut self,
        done: &str,
        failed: &str,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let result = work(self).inspect_err(|why| eprintln!("{failed}: {why:#}"));
        self.interface.announce(if result.is_ok() { done } else { failed })
    }

    fn reload(&mut self) -> Result<()> {
        let edited = self.world.reload();
        if let Ok(false) = edited {
            return Ok(());
        }
        spaces_render::scene_files::add_assets(
            self.world.content.factory(),
            &mut self.painter.assets,
        );
        for space in [&mut self.interface.hud, &mut self.interface.menu] {
            self.world.content.factory().refresh(space);
        }
        self.attempt("Reloaded", "Not reloaded", |_| edited.map(drop))
    }
}

fn pad(input: &InputState, keys: [Key; 5]) -> Pad {
    // Count presses too, since a key may go down and up within one frame.
    let [forward, back, left, right, fire] =
        keys.map(|key| input.key_down(key) || input.key_pressed(key));
    Pad {
        walk: f32::from(forward) - 0.7 * f32::from(back),
        turn: f32::from(left) - f32::from(right),
        fire,
    }
}

impl App for Play<'_> {
    fn ui(&mut self, _: &mut egui::Ui) {}

    fn frame(&mut self, screen: &mut Screen<'_>) -> Result<()> {
        let (input, size) = (screen.egui().input(InputState::clone), screen.size());
        let seconds = screen.delta().min(LONGEST_FRAME);
        for event in &input.events {
            if let &egui::Event::Key { key, pressed: true, repeat: false, .. } = event {
                self.press(key)?;
            }
        }
        self.reload()?;
        self.owed += if self.interface.is_paused() { 0.0 } else { seconds };
        while self.owed >= STEP && !self.is_done() {
            self.owed -= STEP;
            let (world, pads) = (&mut *self.world, PADS.map(|keys| Some(pad(&input, keys))));
            self.pool.install(|| world.remember().and_then(|()| world.step(pads)))?;
        }
        let Self { painter, world, interface, pool, .. } = self;
        let (assets, views) = pool.install(|| painter.views(world, interface, size, seconds))?;
        Ok(screen.render(assets, &views)?)
    }

    fn is_done(&self) -> bool {
        self.quit || self.last_step.is_some_and(|last| self.world.now() >= last)
    }
}
