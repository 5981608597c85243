//! The owner of a content folder: what is loaded from it, and when that is read again.
//!
//! Every change compiles all the content into a new `Library`, which replaces the old one only if there was no mistake.
//! So content is never half loaded, and a broken edit leaves the last good version running.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::draft::{ChoiceDraft, Prefab};
use super::error::{Mistake, PrefabError};
use super::extension::Extension;
use super::factory::{Factory, Latest};
use super::folder::Folder;
use super::library::Library;
use super::load::{self, Link, Request};
use super::progress::{Seen, fingerprint};
use super::watch::Watcher;
use crate::space::{Origin, Scenes};
use crate::{ComponentType, Types};
use parking_lot::RwLock;

/// A folder of scene files and scripts, and the prefabs and types that they define.
///
/// A load fails past any of these limits:
///
/// | Limit | Error |
/// |---|---|
/// | 64 MiB a scene or script, and 2 GiB a model or picture | `it is over 64 MiB` |
/// | 10,000 files | `more than 10000 files are in use` |
/// | 128 levels of elements | `elements are nested more than 128 deep` |
/// | 128 levels, 4,000,000 entities or about 2 GiB in one expanded prefab or scene | `this expands to more than …` |
/// | About 2 GiB of compiled definitions | `the definitions need over 2 GiB of memory` |
/// | 4,096 types defined in files | `more than 4096 component types` |
/// | 256 components an entity | `an entity has at most 256 components` |
/// | A total of 50,000, where each different combination of components counts its size plus 4 | `there are too many different combinations of components` |
/// | 1,024 attributes an element; 256 namespace prefixes a file | `more than …` |
/// | No `<!ENTITY>` declarations | `XML entity declarations are not supported` |
/// | 1,000 mistakes listed | `stopped after 1000 mistakes` |
///
/// ```no_run
/// use spaces_ecs::prefab::Content;
/// use spaces_ecs::{Space, Types};
///
/// let mut content = Content::open("content", &Types::new())?;
/// content.load(["crypt.xml"])?;
/// content.watch()?;
///
/// let mut crypt = Space::new("crypt");
/// content.factory().spawn_scene(&mut crypt, "crypt.xml")?;
/// content.factory().spawn(&mut crypt, "Ghoul")?;
/// loop {
///     match content.poll() {
///         Ok(true) => content.factory().refresh(&mut crypt),
///         Ok(false) => {}
///         Err(mistakes) => eprintln!("{mistakes}"),
///     }
///     // Step the game.
/// }
/// # Ok::<(), spaces_ecs::prefab::PrefabError>(())
/// ```
pub struct Content {
    folder: Arc<Folder>,
    request: Request,
    factory: Factory,
    latest: Latest,
    /// The files of the last attempt to load `request`, whether or not it worked.
    seen: Seen,
    watcher: Option<Watcher>,
    /// Whether the next `poll` must compare the files with `seen`. It is set whenever the watches are renewed, since a
    /// file may have changed before its watch was in place.
    unchecked: bool,
}

impl Content {
    /// Content from `folder`, whose files may use the components in `types`. Nothing is loaded yet.
    pub fn open(folder: impl AsRef<Path>, types: &Types) -> Result<Self, PrefabError> {
        let path = folder.as_ref();
        let folder = Folder::open(path).map_err(|error| {
            let cause = format!("cannot open the content folder: {error}");
            PrefabError::Mistakes(vec![Mistake { file: Some(path.into()), position: None, cause }])
        })?;
        Ok(Self::new(folder, types))
    }

    /// Content from files held in memory, each a path with `/` between its parts, and its bytes.
    pub fn embedded(
        files: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<u8>>)>,
        types: &Types,
    ) -> Self {
        let files = files.into_iter().map(|(name, bytes)| (name.into(), bytes.into()));
        Self::new(Folder::Memory(files.collect()), types)
    }

    fn new(folder: Folder, types: &Types) -> Self {
        let types = types.clone().with::<Origin>().with::<Scenes>().with::<crate::Disabled>();
        let factory = Factory(Arc::new(Library { types: types.clone(), ..Library::default() }));
        let request = Request { types, ..Request::default() };
        let latest = Latest(Arc::new(RwLock::new(factory.clone())));
        Self {
            folder: Arc::new(folder),
            request,
            factory,
            latest,
            seen: Seen::new(),
            watcher: None,
            unchecked: false,
        }
    }

    /// The present version of the content, to spawn from.
    pub fn factory(&self) -> &Factory {
        &self.factory
    }

    /// A handle that always gives the present version.
    pub fn latest(&self) -> Latest {
        self.latest.clone()
    }

    /// Loads files, by their paths inside the folder, and all that they include. Nothing is spawned.
    ///
    /// Each call reads and compiles all the content again, so give many files in one call.
    pub fn load(&mut self, files: impl IntoIterator<Item: AsRef<str>>) -> Result<(), PrefabError> {
        self.extend(|request| request.files.extend(files.into_iter().map(|f| f.as_ref().into())))
    }

    /// Defines prefabs in code, replacing any of the same names that code has defined before. These prefabs and those
    /// of the files may extend each other.
    pub fn define<'a>(
        &mut self,
        prefabs: impl IntoIterator<Item = (&'a str, Prefab)>,
    ) -> Result<(), PrefabError> {
        self.extend(|request| {
            request.prefabs.extend(prefabs.into_iter().map(|(n, p)| (n.into(), p)))
        })
    }

    /// Defines in code what `<choice>` does: a name that spawns one of several prefabs, by weight.
    pub fn define_choice<'a>(
        &mut self,
        name: &str,
        options: impl IntoIterator<Item = (&'a str, f64)>,
    ) -> Result<(), PrefabError> {
        let options = options.into_iter().map(|(prefab, weight)| (prefab.into(), weight)).collect();
        let choice = ChoiceDraft { name: name.into(), options };
        self.extend(|request| drop(request.choices.insert(name.into(), choice)))
    }

    /// Says that a text `field` of a `component` names a source file, such as a script, by its path
    /// from the folder. From the next load on, the component is among the content's types.
    ///
    /// Such files are then read and watched along with the scenes that name them, and must lie inside the folder.
    /// [`load`](Self::load) treats any file whose name has the `extension` as such a source file. [`Factory::source`]
    /// gives their text. `check` gets a file's path and text; if it returns a line and a cause, the load fails with
    /// that mistake.
    ///
    /// # Panics
    /// If another of the program's types has the component's name.
    pub fn link_sources(
        &mut self,
        component: ComponentType,
        field: &'static str,
        extension: &'static str,
        check: impl Fn(&str, &str) -> Result<(), (u32, String)> + Send + Sync + 'static,
    ) {
        self.add_type(component);
        self.request.links.push(Link { component, field, extension, check: Arc::new(check) });
    }

    /// Says that these fields of a component hold a subsystem's run-time state, such as whether a script has started. A
    /// reload does not count a difference in them as a change made by the game, and resets them if a file edits the
    /// component.
    #[cfg(feature = "script")]
    pub(crate) fn mark_progress(&mut self, ty: ComponentType, fields: &'static [&'static str]) {
        self.request.progress_fields.push((ty, fields));
    }

    /// Adds an extension to the syntax of scene files, from the next load on. `make` is called to create a new one for
    /// each pass that a load makes over the files.
    pub fn extend_with<E: Extension>(&mut self, make: impl Fn() -> E + Send + Sync + 'static) {
        self.request.extensions.push(Arc::new(move || Box::new(make())));
    }

    /// From the next load on, a component that is not among the types is left out with a
    /// [warning](Factory::warnings). This is for tools that open a game's files without the game.
    pub fn allow_unknown_types(&mut self) {
        self.request.allows_unknown = true;
    }

    /// Adds a subsystem's type to the content's types, from the next load on.
    ///
    /// # Panics
    /// If another type has its name.
    pub fn add_type(&mut self, ty: ComponentType) {
        self.request.types.insert(ty).unwrap_or_else(|error| panic!("{error}"));
    }

    /// Starts watching the files in use, for [`poll`](Self::poll). Embedded content never changes.
    pub fn watch(&mut self) -> Result<(), PrefabError> {
        if let Folder::Disk { root, .. } = &*self.folder {
            self.watcher = Some(Watcher::new(root)?);
        }
        self.follow()
    }

    /// Reloads if the watcher saw a change. It does not wait, so call it every frame.
    pub fn poll(&mut self) -> Result<bool, PrefabError> {
        let stirred = self.watcher.as_mut().is_some_and(Watcher::stirred);
        if stirred {
            // The watches are renewed before the files are read, so that no later change is missed.
            self.follow()?;
        }
        if std::mem::take(&mut self.unchecked) { self.reload() } else { Ok(false) }
    }

    /// Loads the content again if a file in use has changed, and says whether it did. Then
    /// [`refresh`](Factory::refresh) each space.
    ///
    /// A broken edit gives its error once, and the old version stays.
    pub fn reload(&mut self) -> Result<bool, PrefabError> {
        let is_same =
            |(name, &(most, old)): (&String, &_)| fingerprint(&self.folder.read(name, most)) == old;
        if self.seen.iter().all(is_same) {
            return Ok(false);
        }
        let library;
        (library, self.seen) = load::load(&self.folder, &self.request);
        self.follow()?;
        self.adopt(library?);
        Ok(true)
    }

    fn extend(&mut self, change: impl FnOnce(&mut Request)) -> Result<(), PrefabError> {
        let mut request = self.request.clone();
        change(&mut request);
        let (library, seen) = load::load(&self.folder, &request);
        self.adopt(library?);
        (self.request, self.seen) = (request, seen);
        self.follow()
    }

    fn adopt(&mut self, mut library: Library) {
        library.succeed(&self.factory.0);
        self.factory = Factory(Arc::new(library));
        *self.latest.0.write() = self.factory.clone();
    }

    fn follow(&mut self) -> Result<(), PrefabError> {
        let (Some(watcher), Folder::Disk { root, .. }) = (&mut self.watcher, &*self.folder) else {
            return Ok(());
        };
        self.unchecked = true;
        let both = |name: &String| [Some(root.join(name)), self.folder.locate(name).ok()];
        watcher.follow(self.seen.keys().flat_map(both).flatten())
    }
}

impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Content").field("files", &self.seen.keys()).finish_non_exhaustive()
    }
}
