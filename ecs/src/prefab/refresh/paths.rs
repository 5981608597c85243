//! Resolves the entity paths that a scene file wrote, in a space where the game may since have moved or renamed the
//! entities along them.

use std::cell::OnceCell;

use ahash::HashMap;

use crate::prefab::library::Library;
use crate::space::{Origin, Scenes};
use crate::{ComponentType, Entity, Key, Space};

/// A place in the tree: an entity, or the top of the space.
type Folder = Option<Entity>;

/// Resolves paths. It caches the tree, so make another once entities have been spawned or despawned.
pub(super) struct Paths<'a> {
    library: &'a Library,
    /// Built only once a path has failed to find an entity.
    listed: OnceCell<Listed<'a>>,
}

/// The parent and the name that the files gave each entity. If several entities were spawned from one entity of a file,
/// they are left out, since a path to them would be ambiguous.
#[derive(Default)]
struct Listed<'a> {
    parents: HashMap<Entity, Folder>,
    children: HashMap<(Folder, &'a str), Entity>,
}

impl<'a> Paths<'a> {
    pub fn new(library: &'a Library) -> Self {
        Self { library, listed: OnceCell::new() }
    }

    /// The entity that is at a path now, or else the one that the files put there.
    pub fn follow(&self, space: &Space, holder: Entity, path: &Key) -> Option<Entity> {
        if let Some(target) = space.resolve_from(holder, path) {
            return Some(target);
        }
        let listed = self.listed.get_or_init(|| Listed::new(self.library, space));
        let mut folder = if path.is_absolute() { None } else { Some(holder) };
        for name in path.as_str().split('/').skip(usize::from(path.is_absolute())) {
            folder = match name {
                ".." => listed.parent(space, folder?)?,
                name => Some(listed.child(space, folder, name)?),
            };
        }
        folder.filter(|&target| space.contains(target))
    }
}

impl<'a> Listed<'a> {
    fn new(library: &'a Library, space: &Space) -> Self {
        let instances = space.find_entities(&[ComponentType::of::<Origin>()], true);
        let instances = instances
            .iter()
            .filter_map(|&entity| Some((Some(entity), *space.get::<Origin>(entity).ok()?)));
        let scenes = space.resource::<Scenes>().into_iter().flat_map(|scenes| &scenes.0);
        // Both maps are keyed by `Origin::definition`, which identifies an entity of a file. `entities` has the entity
        // that was spawned from it, and `places` has its parent and name. A value is `None` if there are several.
        let (mut entities, mut places) = (HashMap::default(), HashMap::default());
        for (folder, origin) in instances.chain(scenes.map(|&origin| (None, origin))) {
            entities.entry(origin.definition).and_modify(|only| *only = None).or_insert(folder);
            for child in library.made_from(origin).into_iter().flat_map(|node| &node.children) {
                let Some(Origin { definition, .. }) = child.origin else { continue };
                let place = Some((folder, child.name.as_deref()));
                places.entry(definition).and_modify(|only| *only = None).or_insert(place);
            }
        }
        let mut places = Vec::from_iter(places);
        // Two scenes may list one name, and which of them wins must not depend on the order of a hash map.
        places.sort_unstable_by_key(|&(definition, _)| definition);
        let mut listed = Self::default();
        for (definition, place) in places {
            if let (Some(&Some(entity)), Some((folder, name))) = (entities.get(&definition), place)
            {
                listed.parents.insert(entity, folder);
                listed.children.extend(name.map(|name| ((folder, name), entity)));
            }
        }
        listed
    }

    fn parent(&self, space: &Space, child: Entity) -> Option<Folder> {
        self.parents.get(&child).copied().or_else(|| space.parent(child).ok())
    }

    fn child(&self, space: &Space, folder: Folder, name: &str) -> Option<Entity> {
        self.children.get(&(folder, name)).copied().or_else(|| match folder {
            Some(parent) => space.resolve_from(parent, &Key::new(name)),
            None => space.resolve(&Key::new(name)),
        })
    }
}
