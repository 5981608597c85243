//! Names, and the paths that the hierarchy makes of them.
//!
//! Only each entity's own name is stored, indexed under its parent. So renaming or moving an entity
//! takes constant time however many descendants it has, and resolving a path takes one hash lookup
//! per level.

use ahash::HashSet;
use wildmatch::WildMatch;

use crate::entity::Entity;
use crate::error::Error;
use crate::key::{Key, NameHash};
use crate::query::{Has, Without};
use crate::schema::ComponentType;
use crate::space::Space;
use crate::storage::{Address, Children, Disabled, Name, Parent};
use crate::util::spelling::{HINT_NAMES, nearest};

/// A place in the tree of names: an entity, or the top of the space.
type Folder = Option<Entity>;

impl Space {
    /// Names an entity. A name is unique among siblings, or among the entities with no parent. It
    /// may be any text without a `/`, except the empty string, `.` and `..`.
    ///
    /// ```
    /// # use spaces_ecs::Space;
    /// let mut crypt = Space::new("crypt");
    /// let [vault, door, lever] = ["vault", "door", "lever"].map(|_| crypt.spawn(()));
    /// crypt.set_name(vault, "vault")?;
    /// for (entity, name) in [(door, "door"), (lever, "lever")] {
    ///     crypt.set_parent(entity, vault)?;
    ///     crypt.set_name(entity, name)?;
    /// }
    /// assert_eq!(crypt.find("/vault/door")?, door);
    /// assert_eq!(crypt.find_from(lever, "../door")?, door);
    /// assert_eq!(crypt.glob("/vault/*"), [door, lever]);
    /// # Ok::<(), spaces_ecs::Error>(())
    /// ```
    pub fn set_name(&mut self, entity: Entity, name: &str) -> Result<(), Error> {
        let at = self.storage.locate(entity)?;
        Name::check(name)?;
        self.check_vacant(self.storage.parent(entity), name, Some(entity))?;
        self.unindex_name(entity);
        self.storage.insert(at, Name(name.into()));
        self.index_name(entity);
        Ok(())
    }

    /// Takes an entity's name away, if it has one.
    pub fn remove_name(&mut self, entity: Entity) -> Result<(), Error> {
        let at = self.storage.locate(entity)?;
        if self.has::<Name>(entity) {
            self.unindex_name(entity);
            self.record_removal(entity, |_, ty| ty == ComponentType::of::<Name>());
            self.note_loss(entity, ComponentType::of::<Name>());
            self.storage.remove::<Name>(at);
        }
        Ok(())
    }

    /// The absolute path of a living entity, if it and all its ancestors have names.
    pub fn path(&self, entity: Entity) -> Option<String> {
        let names = self.storage.lineage(entity).map(|entity| self.storage.name(entity));
        let names: Vec<_> = names.collect::<Option<_>>()?;
        Some(names.into_iter().rev().flat_map(|name| ["/", name]).collect())
    }

    /// The entity that a key (a parsed path) names now, if any does. A relative key starts at the top of the space.
    #[inline]
    pub fn resolve(&self, key: &Key) -> Option<Entity> {
        self.follow(None, key)
    }

    /// Like [`resolve`](Self::resolve), but a relative key starts at `holder`: `door` is its
    /// child, and `../door` its sibling.
    #[inline]
    pub fn resolve_from(&self, holder: Entity, key: &Key) -> Option<Entity> {
        self.contains(holder).then(|| self.follow(Some(holder), key)).flatten()
    }

    /// The entity at a path, or an error that suggests the most similar path. For repeated lookups,
    /// keep a [`Key`].
    pub fn find(&self, path: &str) -> Result<Entity, Error> {
        self.search(None, path)
    }

    /// Like [`find`](Self::find), but a relative path starts at `holder`.
    pub fn find_from(&self, holder: Entity, path: &str) -> Result<Entity, Error> {
        self.storage.locate(holder)?;
        self.search(Some(holder), path)
    }

    /// The named entities whose paths match a pattern: `*` stands for any part of one name, `?` for
    /// one character, and `**` for any number of levels. So `/vault/*` lists a folder, and `/**`
    /// everything. Parents come before their children. Top-level entities are in alphabetical
    /// order, and children are in the order of their parent's list.
    pub fn glob(&self, pattern: &str) -> Vec<Entity> {
        let key = Key::new(pattern);
        let mut folders: Vec<Folder> = vec![None];
        for part in key.as_str().split('/').filter(|part| !part.is_empty()) {
            let listed = folders.iter().flat_map(|&folder| self.listing(folder));
            folders = match part {
                "**" => self.with_named_descendants(folders),
                _ if part.contains(['*', '?']) => {
                    let pattern = WildMatch::new(part);
                    listed
                        .filter(|(name, _)| pattern.matches(name))
                        .map(|(_, entity)| Some(entity))
                        .collect()
                }
                _ => {
                    let name = NameHash::of(part);
                    folders
                        .iter()
                        .filter_map(|&folder| self.named(folder, name))
                        .map(Some)
                        .collect()
                }
            };
        }
        folders.into_iter().flatten().collect()
    }

    fn with_named_descendants(&self, mut ahead: Vec<Folder>) -> Vec<Folder> {
        let (mut found, mut seen) = (Vec::new(), HashSet::default());
        ahead.reverse();
        while let Some(folder) = ahead.pop() {
            if seen.insert(folder) {
                found.push(folder);
                ahead
                    .extend(self.listing(folder).into_iter().rev().map(|(_, entity)| Some(entity)));
            }
        }
        found
    }

    fn listing(&self, folder: Folder) -> Vec<(&str, Entity)> {
        let Some(parent) = folder else {
            let top =
                self.view_filtered::<(&Name, Entity, Has<Disabled>), Without<Parent>>().into_iter();
            let mut top: Vec<_> = top.map(|(name, entity, _)| (name.as_str(), entity)).collect();
            top.sort_unstable();
            return top;
        };
        let children = self.storage.children(parent).iter();
        children.filter_map(|&child| Some((self.storage.name(child)?, child))).collect()
    }

    #[inline]
    fn named(&self, folder: Folder, name: NameHash) -> Option<Entity> {
        let index = self.extras.as_ref()?.simulated.names.get(&Address::new(folder, name))?;
        Some(self.storage.slots().entity(*index))
    }

    /// The folder in which a key's names start, after its leading `..` steps. Returns `None` if
    /// those go above the top of the space.
    #[inline]
    fn climb(&self, from: Folder, key: &Key) -> Option<Folder> {
        let from = if key.is_absolute() { None } else { from };
        (0..key.steps().0).try_fold(from, |folder, _| Some(self.storage.parent(folder?)))
    }

    #[inline]
    fn follow(&self, from: Folder, key: &Key) -> Option<Entity> {
        if key.as_str().is_empty() {
            return None;
        }
        let start = self.climb(from, key)?;
        key.steps().1.iter().try_fold(start, |folder, &name| self.named(folder, name).map(Some))?
    }

    fn search(&self, from: Folder, path: &str) -> Result<Entity, Error> {
        let key = Key::new(path);
        self.follow(from, &key)
            .ok_or_else(|| Error::NotFound { name: path.into(), nearest: self.correct(from, &key) })
    }

    /// The key's path, with each unknown name replaced by the most similar name in its folder.
    fn correct(&self, from: Folder, key: &Key) -> Option<Box<str>> {
        if key.steps().1.is_empty() {
            return None;
        }
        let mut folder = self.climb(from, key)?;
        let mut parts: Vec<_> = key.as_str().split('/').collect();
        for part in parts.iter_mut().filter(|part| !matches!(**part, "" | "..")) {
            if self.named(folder, NameHash::of(part)).is_none() {
                if !self.is_small(folder) {
                    return None;
                }
                *part = nearest(part, self.listing(folder).into_iter().map(|(name, _)| name))?;
            }
            folder = self.named(folder, NameHash::of(part));
        }
        Some(parts.join("/").into())
    }

    /// Whether a folder has few enough entries to be searched for a spelling suggestion.
    fn is_small(&self, folder: Folder) -> bool {
        let count = match folder {
            Some(parent) => self.storage.get::<Children>(parent).map_or(0, Children::count),
            None => self.view_filtered::<(&Name, Has<Disabled>), Without<Parent>>().count(),
        };
        count <= HINT_NAMES
    }

    /// Fails if an entity other than `claimant` has this name under this parent.
    pub(crate) fn check_vacant(
        &self,
        parent: Folder,
        name: &str,
        claimant: Option<Entity>,
    ) -> Result<(), Error> {
        match self.named(parent, NameHash::of(name)).filter(|&holder| Some(holder) != claimant) {
            Some(holder) => {
                Err(Error::NameTaken { name: name.into(), holder: self.subject(holder).into() })
            }
            None => Ok(()),
        }
    }

    pub(crate) fn index_name(&mut self, entity: Entity) {
        if let Some(address) = self.storage.address(entity) {
            self.extras().simulated.names.insert(address, entity.index);
        }
    }
}
