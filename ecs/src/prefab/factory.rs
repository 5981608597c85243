//! Spawning from one version of the content.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use rand::RngExt;

use super::compile::Compiler;
use super::draft::Prefab;
use super::error::{Mistake, PrefabError};
use super::extension::Extension;
use super::folder;
use super::library::Library;
use super::progress::Progress;
use super::refresh;
use super::template::{Compiled, template};
use crate::space::Origin;
use crate::util::spelling::HINT_NAMES;
use crate::{Bundle, Entity, Random, Space, Spawned, Template, Types, did_you_mean};
use parking_lot::RwLock;

/// Spawns prefabs and scenes by name.
///
/// A factory is one version of a [`Content`](super::Content), and never changes. It is cheap to clone
/// and can be shared by all spaces; after a reload, take the new one.
///
/// ```
/// use spaces_ecs::prefab::{Content, Prefab};
/// use spaces_ecs::{Component, Space, Types, Value};
///
/// #[derive(Component)]
/// struct Position(f32);
///
/// let file = r#"<scene>
///   <component name="Health"><field name="hp" type="int" default="10"/></component>
///   <prefab name="Rat"><Health hp="3"/></prefab>
/// </scene>"#;
/// let mut content = Content::embedded([("rats.xml", file)], &Types::new());
/// content.load(["rats.xml"])?;
///
/// let (factory, mut space) = (content.factory(), Space::new("cellar"));
/// factory.spawn_batch(&mut space, "Rat", (0..100).map(|i| Position(i as f32)))?;
/// let strong = Prefab::new().set("Health", Value::from_fields([("hp", 30.into())]));
/// factory.spawn_with(&mut space, "Rat", &strong)?;
/// assert_eq!(space.len(), 101);
/// # Ok::<(), spaces_ecs::prefab::PrefabError>(())
/// ```
#[derive(Clone)]
pub struct Factory(pub(super) Arc<Library>);

impl Factory {
    /// Spawns an instance of a prefab. The instance has no name, and its children get the names that the prefab gives
    /// them.
    ///
    /// Here and in the other methods, the name of a `<choice>` stands for one of its prefabs, drawn with the space's
    /// [`Random`] resource. A space that lacks the resource is given a default one.
    pub fn spawn(&self, space: &mut Space, prefab: &str) -> Result<Entity, PrefabError> {
        self.spawn_one(space, prefab, ())
    }

    /// Spawns an instance with some fields, components or children overridden, as `<entity>` does.
    pub fn spawn_with(
        &self,
        space: &mut Space,
        prefab: &str,
        overrides: &Prefab,
    ) -> Result<Entity, PrefabError> {
        let Library { types, prefabs, extensions, .. } = &*self.0;
        let mut progress = Progress { extensions: extensions.clone(), ..Progress::default() };
        let (base, random) = self.choose(space, prefab)?;
        let base = &base.node;
        let node = Compiler { types, prefabs, progress: &mut progress }.node(
            overrides,
            Some(base),
            None,
            1,
        );
        progress.report.finish()?;
        spawn_top(space, &template(&[Arc::new(node)])?, (), random)
    }

    /// Spawns an instance for each bundle, whose components are added to the prefab's or take their
    /// place. For instances that are all alike, pass `std::iter::repeat_n((), count)`.
    pub fn spawn_batch<'s, B: Bundle>(
        &self,
        space: &'s mut Space,
        prefab: &str,
        bundles: impl IntoIterator<Item = B>,
    ) -> Result<Spawned<'s>, PrefabError> {
        if !self.0.choices.contains_key(prefab) {
            return Ok(space.spawn_template(self.prefab(prefab)?.template()?, None, bundles)?);
        }
        let spawned = bundles.into_iter().map(|bundle| self.spawn_one(space, prefab, bundle));
        Ok(Spawned::from(spawned.collect::<Result<Vec<_>, _>>()?))
    }

    /// Spawns the entities of a loaded file and of the files that it includes, and returns the
    /// top-level ones in the order written. If one of their names is taken, nothing is spawned.
    pub fn spawn_scene(&self, space: &mut Space, file: &str) -> Result<Vec<Entity>, PrefabError> {
        let scenes = &self.0.scenes;
        let scene = folder::resolve("", file).ok().and_then(|name| scenes.get(&*name));
        let scene = scene.ok_or_else(|| unknown("scene", file, scenes.keys()))?;
        let roots = space.spawn_template(&template(&scene.children)?, None, [()])?.collect();
        refresh::note_scene(space, scene);
        Ok(roots)
    }

    /// Brings the space's instances of earlier versions up to this one. They keep their handles, and
    /// end as if they had been spawned from this version, apart from what the game has changed.
    ///
    /// Call it after a reload, and on a space that was restored or loaded from a state older than a reload. What cannot
    /// be done, such as adding a child whose name is taken, is [reported](Space::report). The space may have missed any
    /// number of versions.
    ///
    /// | The edit | Existing instances |
    /// |---|---|
    /// | changes a value or a path | take the new value where they still have the old one, field by field and entry by entry; a list or a vector counts as one value |
    /// | adds a component | gain it, unless they have one |
    /// | removes a component | lose it, and the components that only it required, unless the game has changed its values |
    /// | adds a child, or an entity of a spawned scene | gain it; entities that the game has despawned stay gone |
    /// | removes such an entity | lose it, if it still has the parent that the file gave it. No other entity is despawned: children that code attached to it move up a level, and relations to it lose their target |
    /// | adds or removes the target of a path | gain or lose that target; a renamed target keeps its place among those that the game has added |
    /// | reorders children | take the new order, unless the game has reordered them |
    /// | changes a `<component>` | keep the fields that still fit; this covers resources, and components that code inserted |
    /// | removes a prefab | stay as they are |
    ///
    /// Renaming an entity in the file, or giving it another parent, counts as removing it and adding
    /// another. Siblings without names are matched by their contents or, if the edit changed those, by
    /// their order. A path in a file still finds an entity that the game has moved or renamed.
    ///
    /// A scene is still reloaded after code has moved it: if its space was merged into another, it is reloaded there,
    /// and if all its top-level entities were given one parent, it is reloaded below that parent. It stops being
    /// reloaded at [`Space::clear`], or once none of its entities is left and another scene has been spawned.
    ///
    /// An instance is linked to its definition by its [`Origin`], a component that is forked, transferred and saved
    /// with it. A save does not hold the definitions themselves. So if a file was edited after the save and before this
    /// process loaded it, the old definition is unknown, and the instance keeps its saved values.
    pub fn refresh(&self, space: &mut Space) {
        refresh::refresh(&self.0, space);
    }

    /// The program's types together with those that the files define. Use these to load a save.
    pub fn types(&self) -> &Types {
        &self.0.types
    }

    /// Likely mistakes in the files, and components that were left out. Neither stopped the load.
    pub fn warnings(&self) -> &[Mistake] {
        &self.0.warnings
    }

    /// The extension of this type that took part in loading this version.
    pub fn extension<E: Extension>(&self) -> Option<&E> {
        self.0.extensions.0.iter().find_map(|extension| (&**extension as &dyn Any).downcast_ref())
    }

    /// The names of the prefabs, and then of the choices, each in alphabetical order.
    pub fn prefabs(&self) -> impl Iterator<Item = &str> {
        self.0.prefabs.keys().chain(self.0.choices.keys()).map(|name| &**name)
    }

    /// The prefab that an entity is an instance of.
    pub fn prefab_of(&self, space: &Space, entity: Entity) -> Option<&str> {
        self.0.nodes.get(&space.get::<Origin>(entity).ok()?.definition)?.prefab.as_deref()
    }

    /// The text of a [linked](super::Content::link_sources) source file.
    pub fn source(&self, file: &str) -> Result<&Arc<str>, PrefabError> {
        let sources = &self.0.sources;
        let source = sources.get(file).or_else(|| sources.get(&*folder::resolve("", file).ok()?));
        source.ok_or_else(|| unknown("file", file, sources.keys()))
    }

    fn spawn_one(
        &self,
        space: &mut Space,
        prefab: &str,
        bundle: impl Bundle,
    ) -> Result<Entity, PrefabError> {
        let (chosen, random) = self.choose(space, prefab)?;
        spawn_top(space, chosen.template()?, bundle, random)
    }

    fn prefab(&self, name: &str) -> Result<&Compiled, PrefabError> {
        let Library { prefabs, choices, .. } = &*self.0;
        prefabs
            .get(name)
            .ok_or_else(|| unknown("prefab", name, prefabs.keys().chain(choices.keys())))
    }

    /// The prefab that a name stands for. For a choice, also the space's random generator after the draw.
    fn choose(
        &self,
        space: &Space,
        name: &str,
    ) -> Result<(&Compiled, Option<Random>), PrefabError> {
        let Some([options @ .., (last, total)]) = self.0.choices.get(name).map(Vec::as_slice)
        else {
            return Ok((self.prefab(name)?, None));
        };
        let mut random = space.resource::<Random>().cloned().unwrap_or_default();
        let drawn = random.random::<f64>() * total;
        let chosen = options.get(options.partition_point(|&(_, sum)| sum <= drawn));
        Ok((self.prefab(chosen.map_or(last, |(prefab, _)| prefab))?, Some(random)))
    }
}

/// A handle on whichever version of a [`Content`](super::Content) is the newest, for systems that outlive a reload. The
/// newest version changes only when a method of the `Content` loads or reloads, so call those methods between runs of
/// the schedule, not during one.
#[derive(Clone, Debug)]
pub struct Latest(pub(super) Arc<RwLock<Factory>>);

impl Latest {
    /// The newest version.
    pub fn get(&self) -> Factory {
        self.0.read().clone()
    }
}

/// Whether two factories are the same version of the same content.
impl PartialEq for Factory {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Factory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.prefabs()).finish()
    }
}

fn spawn_top(
    space: &mut Space,
    template: &Template,
    bundle: impl Bundle,
    random: Option<Random>,
) -> Result<Entity, PrefabError> {
    // `random` is the generator as it is after drawing from a choice. It is stored in the space only now, so that an
    // earlier error does not advance the space's generator.
    if let Some(random) = random {
        space.insert_resource(random);
    }
    Ok(space.spawn_template(template, None, [bundle])?.next().expect("a prefab has a top"))
}

fn unknown<'a>(
    kind: &'static str,
    name: &str,
    known: impl Iterator<Item = &'a Arc<str>>,
) -> PrefabError {
    // A game may look up missing names on purpose, so this must be cheap: with many names, it does not search for a
    // similar one to suggest.
    let known: Vec<&str> = known.take(HINT_NAMES + 1).map(|known| &**known).collect();
    let hint = if known.len() > HINT_NAMES { String::new() } else { did_you_mean(name, known) };
    PrefabError::Unknown { kind, name: name.into(), hint }
}
