//! The meshes, materials, textures, skeletons and clips that handles name.
//!
//! Every insertion gives its asset a *stamp*: a version number, taken from one process-wide counter. A stamp tells a
//! back end whether its copy of an asset is current, and draws are sorted by stamp. Handles could not serve for that
//! sort, because their numbers depend on which thread interned which name first.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use ahash::HashMap;

use crate::animation::{Clip, Skeleton};
use crate::{handle::Handle, material::Material, mesh::Mesh, texture::Texture};

/// A kind of thing that [`Assets`] holds: [`Mesh`], [`Material`], [`Texture`], [`Skeleton`] or [`Clip`].
pub trait Asset: sealed::Shelved {}

mod sealed {
    use super::*;

    pub type Shelf<T> = HashMap<Handle<T>, (u64, Arc<T>)>;

    pub trait Shelved: Sized + 'static {
        const KIND: &'static str;
        fn shelf(assets: &Assets) -> &Shelf<Self>;
        fn shelf_mut(assets: &mut Assets) -> &mut Shelf<Self>;
    }
}

macro_rules! asset {
    ($type:ty, $kind:literal, $field:ident) => {
        impl Asset for $type {}

        impl sealed::Shelved for $type {
            const KIND: &'static str = $kind;

            fn shelf(assets: &Assets) -> &sealed::Shelf<Self> {
                &assets.$field
            }

            fn shelf_mut(assets: &mut Assets) -> &mut sealed::Shelf<Self> {
                &mut assets.$field
            }
        }
    };
}

asset!(Mesh, "mesh", meshes);
asset!(Material, "material", materials);
asset!(Texture, "texture", textures);
asset!(Skeleton, "skeleton", skeletons);
asset!(Clip, "clip", clips);

/// A handle names an asset that is not in the [`Assets`], or a joint that is not in a [`Skeleton`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("there is no {kind} named {name:?}")]
pub struct MissingAsset {
    kind: &'static str,
    name: &'static str,
}

impl MissingAsset {
    #[cold]
    pub(crate) fn new<T>(kind: &'static str, handle: Handle<T>) -> Self {
        Self { kind, name: handle.name() }
    }

    /// The name that was asked for.
    pub fn name(&self) -> &str {
        self.name
    }
}

/// Meshes, materials, textures, skeletons and clips by name, shared by any number of spaces.
///
/// A new set holds the meshes `cube`, `sphere`, `cylinder`, `cone`, `plane` and `quad`, and the
/// white materials `default` and `unlit`. A clone shares the data of its assets.
///
/// ```
/// # use spaces_render::{Assets, Color, Material};
/// let mut assets = Assets::new();
/// let brick = assets.insert("brick", Material::new(Color::hex(0xb5533c)));
/// assert_eq!(assets.get(brick)?.color, Color::hex(0xb5533c));
/// # Ok::<(), spaces_render::MissingAsset>(())
/// ```
#[derive(Clone, Debug)]
pub struct Assets {
    meshes: sealed::Shelf<Mesh>,
    materials: sealed::Shelf<Material>,
    textures: sealed::Shelf<Texture>,
    skeletons: sealed::Shelf<Skeleton>,
    clips: sealed::Shelf<Clip>,
    /// Alternative names, keyed by the kind of asset. For example, a level's mesh is known by number as well as by
    /// name. A name under which an asset is stored is never an alias.
    aliases: HashMap<(&'static str, Handle<()>), Handle<()>>,
    /// The stamp of the latest insertion or removal.
    pub(crate) revision: u64,
}

impl Assets {
    /// A set with only the built-in meshes and materials.
    pub fn new() -> Self {
        let mut assets = Self::empty();
        assets.insert("cube", Mesh::cube());
        assets.insert("sphere", Mesh::sphere(24));
        assets.insert("cylinder", Mesh::cylinder(24));
        assets.insert("cone", Mesh::cone(24));
        assets.insert("plane", Mesh::plane());
        assets.insert("quad", Mesh::quad());
        assets.insert("default", Material::default());
        assets.insert("unlit", Material::default().unlit());
        assets
    }

    pub(crate) fn empty() -> Self {
        let (meshes, materials, textures, skeletons, clips, aliases) = Default::default();
        Self { meshes, materials, textures, skeletons, clips, aliases, revision: 0 }
    }

    /// Adds an asset, or replaces the one of that kind and name wherever it is used.
    pub fn insert<T: Asset>(&mut self, name: impl Into<Handle<T>>, asset: T) -> Handle<T> {
        let (handle, stamp) = (name.into(), self.revise());
        let own = self.past_alias(handle);
        T::shelf_mut(self).insert(own, (stamp, Arc::new(asset)));
        handle
    }

    /// Adds an asset under the first of `names`. The others become aliases of it, replacing whatever they named before.
    pub(crate) fn insert_aliased<T: Asset>(
        &mut self,
        mut names: impl Iterator<Item = Handle<T>>,
        asset: T,
    ) {
        let name = names.next().expect("an asset has a name");
        self.aliases.remove(&(T::KIND, name.cast()));
        for alias in names {
            T::shelf_mut(self).remove(&alias);
            self.aliases.insert((T::KIND, alias.cast()), name.cast());
        }
        self.insert(name, asset);
    }

    fn past_alias<T: Asset>(&self, handle: Handle<T>) -> Handle<T> {
        self.aliases.get(&(T::KIND, handle.cast())).map_or(handle, |own| own.cast())
    }

    /// Drops an asset. A renderer frees its copy when it next draws.
    pub fn remove<T: Asset>(&mut self, handle: Handle<T>) -> Result<(), MissingAsset> {
        self.get(handle)?;
        self.revise();
        let own = self.past_alias(handle);
        T::shelf_mut(self).remove(&own);
        Ok(())
    }

    /// The asset that `handle` names.
    pub fn get<T: Asset>(&self, handle: Handle<T>) -> Result<&T, MissingAsset> {
        Ok(self.stamped(handle)?.1)
    }

    /// The handles of all assets of one kind, oldest first.
    pub fn handles<T: Asset>(&self) -> Vec<Handle<T>> {
        let shelf = T::shelf(self);
        let mut handles: Vec<_> = shelf.keys().copied().collect();
        handles.sort_by_key(|handle| shelf[handle].0);
        handles
    }

    pub(crate) fn stamped<T: Asset>(&self, handle: Handle<T>) -> Result<(u64, &T), MissingAsset> {
        self.find(handle).ok_or_else(|| MissingAsset::new(T::KIND, handle))
    }

    /// An asset and its stamp, by its name or an alias.
    pub(crate) fn find<T: Asset>(&self, handle: Handle<T>) -> Option<(u64, &T)> {
        let shelf = T::shelf(self);
        let (stamp, asset) = shelf.get(&handle).or_else(|| shelf.get(&self.past_alias(handle)))?;
        Some((*stamp, asset))
    }

    /// Adds to this set the assets that `other` gained after its revision `after`, without copying their data. They
    /// keep their stamps, so a renderer that has them already uploads nothing.
    #[cfg(feature = "prefab")]
    pub(crate) fn adopt(&mut self, other: &Self, after: u64) {
        self.adopt_shelf::<Mesh>(other, after);
        self.adopt_shelf::<Material>(other, after);
        self.adopt_shelf::<Texture>(other, after);
        self.adopt_shelf::<Skeleton>(other, after);
        self.adopt_shelf::<Clip>(other, after);
        self.revise();
    }

    #[cfg(feature = "prefab")]
    fn adopt_shelf<T: Asset>(&mut self, other: &Self, after: u64) {
        let is_new = |name| T::shelf(other).get(&name).is_some_and(|&(stamp, _)| stamp > after);
        for (&name, entry) in T::shelf(other) {
            if is_new(name) {
                self.aliases.remove(&(T::KIND, name.cast()));
                T::shelf_mut(self).insert(name, entry.clone());
            }
        }
        for (&(kind, alias), &name) in &other.aliases {
            if kind == T::KIND && is_new(name.cast()) {
                T::shelf_mut(self).remove(&alias.cast());
                self.aliases.insert((kind, alias), name);
            }
        }
    }

    fn revise(&mut self) -> u64 {
        static STAMPS: AtomicU64 = AtomicU64::new(1);
        self.revision = STAMPS.fetch_add(1, Ordering::Relaxed);
        self.revision
    }
}

impl Default for Assets {
    fn default() -> Self {
        Self::new()
    }
}
