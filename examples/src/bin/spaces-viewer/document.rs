//! One open file: its spaces and, for a scene file, the loaded `Content` and the schedule that runs the scene.

use std::collections::{HashSet, VecDeque};
use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Result, bail};
use spaces_ecs::Plain;
use spaces_ecs::prefab::{self, Content};
use spaces_ecs::prelude::*;
use spaces_ecs::save::Loader;
use spaces_ecs::script::{Scripts, run_scripts};
use spaces_ecs::search::TextQuery;
use spaces_inspector::Inspector;
use spaces_render::{
    Assets, ClipEnded, Color, Level, MarkReached, Material, Mesh, Model, animation_plugin,
    scene_files,
};
use spaces_spatial::{
    CollisionBegan, CollisionEnded, Room, Transform, WaveEvent, add_functions, detect_collisions,
    run_waves, update_index,
};

use crate::clips::Clips;

/// How many messages the window keeps.
const LOG_LINES: usize = 100;

/// The step rate at which a scene is simulated up to the moment that `--time` gives.
const STEPS_A_SECOND: f32 = 60.0;

pub struct Document {
    pub name: String,
    /// The file's spaces. There is always at least one.
    pub spaces: Vec<Space>,
    /// The latest messages, oldest first.
    pub log: VecDeque<String>,
    pub types: Types,
    /// The file's animation clips. It is `Some` only for a glTF model or level.
    pub clips: Option<Clips>,
    scene: Option<Scene>,
}

struct Scene {
    content: Content,
    schedule: Schedule,
    /// The scene's top-level entities, in the order of the file.
    roots: Vec<Entity>,
}

impl Document {
    /// Opens a glTF file, a scene file or a save. If `strict` is set, an unknown component in a scene file is an error
    /// unless `<extern>` names it.
    pub fn open(
        file: &Path,
        content: Option<&Path>,
        strict: bool,
        assets: &mut Assets,
    ) -> Result<Self> {
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (types, mut space) = (spaces_render::plugin().types().clone(), Space::new(&name));
        let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
        let (mut warnings, mut clips) = (Vec::new(), None);
        let (mut spaces, scene) = match extension.to_str() {
            Some("glb" | "gltf") => {
                let level = content
                    .map_or_else(|| Level::open(file), |folder| Level::open_in(folder, file))?;
                warnings = level.warnings().to_vec();
                level.add_assets(assets);
                level.spawn(&mut space, "level")?;
                clips = Some(Clips::new(level, assets)?);
                (vec![space], None)
            }
            Some("xml") => {
                let scene = Scene::open(file, content, &types, strict, &mut space)?;
                (vec![space], Some(scene))
            }
            _ => (Loader::new(&types).keep_unknown().load_file(file)?.into_spaces(), None),
        };
        if spaces.is_empty() {
            bail!("{} holds no spaces", file.display());
        }
        spaces.iter_mut().for_each(update_index);
        let mut document = Self { name, spaces, log: VecDeque::new(), types, clips, scene };
        warnings.iter().for_each(|warning| document.warn(warning));
        document.take_up_content(assets);
        Ok(document)
    }

    fn take_up_content(&mut self, assets: &mut Assets) {
        let Some(factory) = self.scene.as_ref().map(|scene| scene.content.factory().clone()) else {
            return;
        };
        scene_files::add_assets(&factory, assets);
        if let Some(shared) =
            self.scene.as_mut().and_then(|scene| scene.schedule.shared_mut::<Assets>())
        {
            shared.clone_from(assets);
        }
        self.types = factory.types().clone();
        factory.warnings().iter().for_each(|warning| self.warn(warning));
    }

    /// Brings a scene up to date with its files. Call it after an undo, which may have restored a state from before the
    /// last reload.
    pub fn refresh(&mut self) {
        self.scene.iter().for_each(|scene| scene.content.factory().refresh(&mut self.spaces[0]));
    }

    pub fn only_space(&mut self) -> Result<&mut Space> {
        match &mut self.spaces[..] {
            [space] => Ok(space),
            spaces => bail!("{} holds {} spaces, and this needs just one", self.name, spaces.len()),
        }
    }

    pub fn dump(&mut self) -> Result<Plain> {
        let written = self.scene.as_ref().map(|scene| scene.roots.clone());
        let space = self.only_space()?;
        let roots = written
            .unwrap_or_else(|| space.view_filtered::<Entity, Without<Parent>>().iter().collect());
        Ok(prefab::dump(space, &roots)?)
    }

    /// Runs a text query, and returns a JSON object for each match. The object gives each variable's entity by its
    /// path, or by its handle if it has no path.
    pub fn matches(&mut self, text: &str) -> Result<serde_json::Value> {
        let (query, types) = (TextQuery::parse(text)?, self.types.clone());
        let space = self.only_space()?;
        let shown = |&entity: &Entity| space.path(entity).unwrap_or_else(|| entity.to_string());
        let object = |entities: &[Entity]| {
            serde_json::Value::from_iter(query.variables().zip(entities.iter().map(shown)))
        };
        Ok(query.run(space, &types, &[])?.iter().map(object).collect())
    }

    pub fn is_scene(&self) -> bool {
        self.scene.is_some()
    }

    /// Whether it is a model that has clips, and not a level with rooms.
    pub fn is_character(&self) -> bool {
        let has_clips =
            self.clips.as_ref().is_some_and(|clips| clips.level.clips().next().is_some());
        has_clips && self.spaces[0].view::<&Room>().is_empty()
    }

    /// Plays one of a model's clips from its start.
    pub fn play(&mut self, position: usize, assets: &Assets) {
        let Some(clips) = &mut self.clips else { return };
        if let Err(error) = clips.play(&mut self.spaces[0], assets, position, 0.0) {
            self.note(error);
        }
    }

    /// For a model, starts `time` seconds into `clip`, or into the first clip if that is `None`. For a scene, simulates
    /// `time` seconds.
    pub fn start_at(&mut self, clip: Option<&str>, time: f32, assets: &Assets) -> Result<()> {
        match (&mut self.clips, &self.scene, clip) {
            (Some(clips), ..) => {
                let position = clip.map_or(Ok(0), |clip| clips.find(clip))?;
                clips.play(&mut self.spaces[0], assets, position, time)
            }
            (None, Some(_), None) => {
                let steps = (time * STEPS_A_SECOND).ceil().max(1.0);
                (0..steps as u32).for_each(|_| self.step(time / steps));
                Ok(())
            }
            _ => bail!("{}: --clip is for a model, and --time for a model or a scene", self.name),
        }
    }

    /// What runs in each step, if anything does.
    fn schedule<'a>(scene: &'a Option<Scene>, clips: &'a Option<Clips>) -> Option<&'a Schedule> {
        let playing = clips.as_ref().filter(|clips| clips.playing.is_some());
        scene.as_ref().map(|scene| &scene.schedule).or(playing.map(|clips| &clips.schedule))
    }

    fn step(&mut self, seconds: f32) {
        let Some(schedule) = Self::schedule(&self.scene, &self.clips) else { return };
        let report = schedule
            .run(&mut self.spaces, seconds)
            .unwrap_or_else(|panicked| panicked.report().clone());
        report.problems().iter().for_each(|problem| self.note(problem.error()));
    }

    pub fn watch(&mut self) {
        if let Some(Err(error)) = self.scene.as_mut().map(|scene| scene.content.watch()) {
            self.note(error);
        }
    }

    /// Reloads a scene whose files were edited. Then it advances the scene, or a model's clip, by `seconds`, unless the
    /// inspector is paused.
    pub fn advance(&mut self, seconds: f32, inspector: &mut Inspector, assets: &mut Assets) {
        match self.scene.as_mut().map(|scene| scene.content.poll()) {
            None | Some(Ok(false)) => {}
            Some(Ok(true)) => {
                self.log.clear();
                self.note("reloaded");
                self.take_up_content(assets);
                self.refresh();
            }
            Some(Err(mistakes)) => self.note(mistakes),
        }
        if Self::schedule(&self.scene, &self.clips).is_some() && inspector.take_step() {
            self.step(seconds);
            Self::schedule(&self.scene, &self.clips)
                .inspect(|schedule| inspector.note_times(schedule));
        }
    }

    fn warn(&mut self, warning: impl Display) {
        self.note(format_args!("warning: {}", warning.to_string().replace('\n', " ")));
    }

    pub fn note(&mut self, message: impl ToString) {
        let message = message.to_string();
        if self.log.back() != Some(&message) {
            eprintln!("{message}");
            self.log.push_back(message);
            self.log.drain(..self.log.len().saturating_sub(LOG_LINES));
        }
    }

    /// Provides the assets that one space's models name. The name of a level's asset contains the path of its glTF
    /// file, so that file is opened again. Any other missing mesh becomes a cube, and any missing material plain white.
    pub fn supply_assets(&mut self, space: usize, assets: &mut Assets) {
        let models = self.spaces[space].view::<&Model>();
        let mut wanted: Vec<_> =
            HashSet::<_>::from_iter(models.iter().map(|model| (model.mesh, model.material)))
                .into_iter()
                .collect();
        wanted.sort_by_key(|(mesh, material)| (mesh.name(), material.name()));
        let (mut tried, mut stand_ins) = (HashSet::new(), Vec::new());
        for (mesh, material) in wanted {
            let of_level = mesh.name().split_once("#mesh").map(|(file, _)| file);
            if let Some(file) = of_level.or(mesh.name().strip_suffix("#character"))
                && assets.get(mesh).is_err()
                && tried.insert(file)
            {
                Level::open(file)
                    .map_or_else(|error| self.warn(error), |level| level.add_assets(assets));
            }
            if assets.get(mesh).is_err() {
                stand_ins.push(assets.insert(mesh, Mesh::cube()).name());
            }
            if assets.get(material).is_err() {
                stand_ins.push(assets.insert(material, Material::new(Color::WHITE)).name());
            }
        }
        if let Some(first) = stand_ins.first() {
            self.warn(format!(
                "{} unknown assets, such as {first:?}, are drawn as plain cubes",
                stand_ins.len()
            ));
        }
    }
}

impl Scene {
    fn open(
        file: &Path,
        folder: Option<&Path>,
        types: &Types,
        strict: bool,
        space: &mut Space,
    ) -> Result<Self> {
        let own_folder =
            file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let folder = folder.unwrap_or(own_folder);
        let resolve = |folder: &Path| {
            folder
                .canonicalize()
                .with_context(|| format!("cannot open the folder {}", folder.display()))
        };
        let inside = resolve(own_folder)?.join(file.file_name().unwrap_or_default());
        let inside = inside.strip_prefix(resolve(folder)?).ok();
        let inside = inside
            .with_context(|| format!("{} is not inside {}", file.display(), folder.display()))?;
        let inside = inside.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");

        let mut content = Content::open(folder, types)?;
        scene_files::extend(&mut content, &Assets::new());
        if !strict {
            content.allow_unknown_types();
        }
        let scripts = add_functions(Scripts::new(&mut content))
            .event::<CollisionBegan>("collision_began")
            .event::<CollisionEnded>("collision_ended")
            .event::<MarkReached>("mark")
            .event::<ClipEnded>("clip_ended")
            .broadcast::<WaveEvent>("wave");
        content.load([&inside])?;
        space.install(&scripts.plugin());
        space.insert_resource(Random::default());
        let roots = content.factory().spawn_scene(space, &inside)?;

        let latest = content.latest();
        let waves = move |space: &mut Space| {
            run_waves(space, |space, what, point| -> Result<Entity> {
                let entity = latest.get().spawn(space, what)?;
                let transform = space.get::<Transform>(entity).copied().unwrap_or_default();
                space.insert(entity, Transform { translation: point, ..transform })?;
                Ok(entity)
            });
        };
        let schedule = Schedule::new()
            .with(run_scripts)
            .with_plugins([&animation_plugin(&Assets::new())])?
            .with(update_index)
            .with(waves.label("run_waves"))
            .with(detect_collisions)
            .timed();
        Ok(Self { content, schedule, roots })
    }
}
