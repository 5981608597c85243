//! All the places as one game: stepping, saving, loading, rewinding and reloading.
//!
//! A *place* is one space: the town, the battlefield or a crypt. A *party* is a hero and its pet. Parties move between
//! places, so all the places are always saved and rewound together.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use anyhow::{Context, Result, ensure};
use spaces_ecs::prefab::{Content, Latest};
use spaces_ecs::prelude::*;
use spaces_ecs::save::{self, Loader};
use spaces_ecs::script::Scripts;
use spaces_render::{Assets, animation_plugin, scene_files};
use spaces_spatial::CollisionBegan;

use crate::files::{self, Levels};
use crate::heroes::{self, Controls, TOWN, crypt_name};
use crate::parts::{Damage, Follows, Hero, Pad, Sound, Tally};
use crate::places::{Builder, FIELD};
use crate::speaker::{Speaker, Tone};
use crate::{combat, gait, motion, paging, walls};

/// The seconds of one step.
pub const STEP: f32 = 1.0 / 60.0;
/// The steps between snapshots, and how many of those are kept.
const HISTORY: (u64, usize) = (60, 10);

pub struct World {
    pub spaces: Spaces,
    pub content: Content,
    pub speaker: Speaker,
    /// How many non-fatal errors the schedule's runs have reported.
    pub problems: usize,
    builder: Arc<Builder>,
    schedule: Schedule,
    /// The crypts, in order, from the thread that builds them.
    arriving: Receiver<Result<Space>>,
    tones: Receiver<Tone>,
    /// Snapshots of all the places, each with its step, the oldest first.
    history: VecDeque<(u64, Spaces)>,
}

/// The plug-in with all the game's code. The schedule installs its hooks in any space that was loaded from a save.
fn game(scripts: &Scripts, prefabs: Latest, assets: &Assets, tones: Sender<Tone>) -> Plugin {
    Plugin::new("crypt")
        .with(paging::page)
        .with_plugin(&scripts.plugin())
        .with(spaces_spatial::update_colliders)
        .with(heroes::decide)
        .with(heroes::act)
        .with(motion::walk)
        .with(motion::fly)
        .with(motion::spin)
        .with(combat::waves)
        .with(combat::count_waves.label("count_waves"))
        .with(gait::animate_heroes)
        .with(gait::animate_walkers)
        .with_plugin(&animation_plugin(assets))
        .with_plugin(&spaces_spatial::plugin())
        .with(motion::separate)
        .with(heroes::travel)
        .setup(move |space| {
            space.provide(prefabs.clone());
            space.observe::<Damage, CollisionBegan>(combat::hit);
            space.on_add::<Hero>(heroes::welcome);
            let tones = tones.clone();
            space.on_add::<Sound>(move |hook| {
                let has_player = || hook.view::<&Hero>().iter().any(|hero| hero.seat < 2);
                if hook.cause() == Cause::Spawn && has_player() {
                    // The send fails if the receiver has been dropped, which is harmless.
                    _ = hook.get::<Sound>(hook.entity()).map(|sound| tones.send(sound.0));
                }
            });
        })
}

impl World {
    /// Builds the town, with one party for each crypt number in `parties`, and starts a thread that builds the crypts.
    pub fn new(folder: Option<&Path>, crypts: u32, parties: &[u32]) -> Result<Self> {
        let levels = Levels::open(folder)?;
        let mut assets = levels.assets();
        let (content, scripts) = files::content(folder, &assets)?;
        scene_files::add_assets(content.factory(), &mut assets);
        let ((tone, tones), (built, arriving)) = (channel(), channel());
        let prefabs = content.latest();
        let builder = Arc::new(Builder {
            game: game(&scripts, prefabs.clone(), &assets, tone),
            levels,
            prefabs,
        });
        let mut spaces = Spaces::new();
        spaces.insert(builder.town(parties.iter().copied())?);
        spaces.insert(builder.field()?);

        let mason = builder.clone();
        std::thread::spawn(move || {
            (0..crypts).all(|number| built.send(mason.crypt(number)).is_ok())
        });
        let schedule = Schedule::new().share(Controls { crypts, ..Controls::default() });
        let schedule = schedule.with_plugins([&builder.game])?;
        let (speaker, history, problems) = (Speaker::new(), VecDeque::new(), 0);
        Ok(Self { spaces, content, speaker, problems, builder, schedule, arriving, tones, history })
    }

    pub fn assets(&self) -> Assets {
        let mut assets = self.builder.levels.assets();
        scene_files::add_assets(self.content.factory(), &mut assets);
        assets
    }

    /// How many steps the game has taken.
    pub fn now(&self) -> u64 {
        self.spaces.get(TOWN).map_or(0, |town| town.time().step())
    }

    pub fn crypts(&self) -> u32 {
        self.spaces.len() as u32 - 2
    }

    /// The hero of the player numbered `seat`, and the space that it is in.
    pub fn hero(&self, seat: u32) -> Result<(&Space, Entity)> {
        let found = self.spaces.iter().find_map(|space| {
            let heroes = space.view::<(Entity, &Hero)>();
            heroes.iter().find(|(_, hero)| hero.seat == seat).map(|(entity, _)| (space, entity))
        });
        found.with_context(|| format!("player {} has no hero", seat + 1))
    }

    pub fn tally(&self) -> Tally {
        let tallies = self.spaces.iter().filter_map(Space::resource::<Tally>);
        tallies.fold(Tally::default(), |sum, more| Tally {
            transfers: sum.transfers + more.transfers,
            waves: sum.waves + more.waves,
            kills: sum.kills + more.kills,
        })
    }

    /// Waits for all the crypts, after which the game no longer depends on how fast they were built.
    pub fn finish_building(&mut self) -> Result<()> {
        while let Ok(crypt) = self.arriving.recv() {
            self.add(crypt?);
        }
        Ok(())
    }

    fn add(&mut self, crypt: Space) {
        self.spaces.insert(crypt);
        // The snapshots lack the new crypt, so they can no longer be restored.
        self.history.clear();
    }

    pub fn step(&mut self, pads: [Option<Pad>; 2]) -> Result<()> {
        while let Ok(crypt) = self.arriving.try_recv() {
            self.add(crypt?);
        }
        let built = self.crypts();
        let controls = self.controls();
        (controls.pads, controls.built) = (pads, built);
        let report = self.schedule.run(self.spaces.updating(), STEP)?;
        report.problems().iter().for_each(|problem| eprintln!("{problem}"));
        self.problems += report.problems().len();
        self.tones.try_iter().for_each(|tone| self.speaker.play(tone));
        self.speaker.advance();
        Ok(())
    }

    fn controls(&mut self) -> &mut Controls {
        self.schedule.shared_mut().expect("the schedule shares them")
    }

    /// Takes a snapshot to rewind to, if one is due.
    pub fn remember(&mut self) -> Result<()> {
        let now = self.now();
        if self.history.back().is_none_or(|(then, _)| now >= then + HISTORY.0) {
            if self.history.len() == HISTORY.1 {
                self.history.pop_front();
            }
            self.history.push_back((now, self.spaces.snapshot()?));
        }
        Ok(())
    }

    /// Goes back to the latest snapshot that is at least two snapshot intervals old, or else to the oldest.
    pub fn rewind(&mut self) -> Result<()> {
        let now = self.now();
        let old = self.history.iter().filter(|(then, _)| then + 2 * HISTORY.0 <= now).count();
        self.history.truncate(old.max(1));
        self.spaces.restore(&self.history.back().context("there is nothing to go back to")?.1)?;
        self.refresh();
        Ok(())
    }

    pub fn save(&mut self, path: &Path) -> Result<()> {
        self.finish_building()?;
        Ok(save::write_file(path, &self.spaces)?)
    }

    /// Loads a save. If that fails, the game continues unchanged.
    pub fn load(&mut self, path: &Path) -> Result<()> {
        self.finish_building()?;
        let loaded = Loader::new(self.content.factory().types()).load_file(path)?;
        let mut spaces = loaded.into_collection()?;
        ensure!(
            [TOWN, FIELD, &crypt_name(0)].iter().all(|name| spaces.contains(name)),
            "{} is not a save of this game",
            path.display()
        );
        // Saves from earlier releases lack the walls and the pets' `Follows`, so add those.
        for space in spaces.iter_mut() {
            walls::build(space);
            for leader in Vec::from_iter(space.view_filtered::<Entity, With<Hero>>()) {
                space.insert_if_absent(space.find_from(leader, "../pet")?, Follows { leader })?;
            }
        }
        self.spaces = spaces;
        self.controls().crypts = self.crypts();
        self.history.clear();
        self.refresh();
        Ok(())
    }

    /// Applies any edit to the content, and returns whether there was one.
    pub fn reload(&mut self) -> Result<bool> {
        let edited = self.content.poll()?;
        if edited {
            let assets = self.assets();
            *self.schedule.shared_mut().expect("animation shares them") = assets;
            self.refresh();
        }
        Ok(edited)
    }

    fn refresh(&mut self) {
        self.spaces.iter_mut().for_each(|space| self.content.factory().refresh(space));
    }
}
