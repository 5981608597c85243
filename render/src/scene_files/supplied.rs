//! Updates a program's assets when its scene files are reloaded, and removes the assets that earlier loads supplied.
//!
//! A *version* is the set of assets from one load. A *stamp* is the unique, increasing number that an asset gets when
//! it is inserted, and a *revision* is the latest stamp of a whole set.

use std::sync::Arc;

use ahash::HashMap;

use crate::{
    animation::{Clip, Skeleton},
    assets::{Asset, Assets},
    material::Material,
    mesh::Mesh,
    texture::Texture,
};

/// Maps the stamp of each asset that the files have supplied to the program's own asset that it replaced, if any.
type Replaced<T> = HashMap<u64, Option<(u64, Arc<T>)>>;

/// The assets that the scene files of one `Content` have supplied, in all versions.
#[derive(Default)]
pub(super) struct Supplied {
    meshes: Replaced<Mesh>,
    materials: Replaced<Material>,
    textures: Replaced<Texture>,
    skeletons: Replaced<Skeleton>,
    clips: Replaced<Clip>,
}

impl Supplied {
    /// Removes from `assets` what other versions supplied, and adds what `version` gained after its revision `known`.
    pub fn replace(&mut self, assets: &mut Assets, version: &Assets, known: u64) {
        withdraw(&mut self.meshes, assets, version, known);
        withdraw(&mut self.materials, assets, version, known);
        withdraw(&mut self.textures, assets, version, known);
        withdraw(&mut self.skeletons, assets, version, known);
        withdraw(&mut self.clips, assets, version, known);
        assets.adopt(version, known);
    }
}

/// Restores the assets that the files had replaced, and records those that `version` is about to replace.
fn withdraw<T: Asset>(
    replaced: &mut Replaced<T>,
    assets: &mut Assets,
    version: &Assets,
    known: u64,
) {
    let shelf = T::shelf_mut(assets);
    shelf.retain(|_, entry| match replaced.get(&entry.0) {
        Some(Some(own)) => {
            *entry = own.clone();
            true
        }
        Some(None) => false,
        None => true,
    });
    for (handle, &(stamp, _)) in T::shelf(version) {
        if stamp > known {
            replaced.insert(stamp, shelf.get(handle).cloned());
        }
    }
}
