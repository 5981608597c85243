//! What the instances of one draw have in common, and the order in which draws are issued.

use crate::{
    assets::{Assets, MissingAsset},
    handle::Handle,
    material::Material,
    mesh::Mesh,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Kind {
    pub mesh: Handle<Mesh>,
    pub material: Handle<Material>,
    pub mirrored: bool,
    /// Whether each instance has a pose.
    pub posed: bool,
}

/// The sort key of a draw: its material's pipeline flags, whether it is mirrored, and the stamps of its material and
/// its mesh. A stamp is a number that increases with each insertion into `Assets`, so older assets are drawn first.
pub(super) type Order = ([bool; 4], bool, u64, u64);

impl Kind {
    pub fn order(self, assets: &Assets) -> Result<Order, MissingAsset> {
        let (mesh_stamp, _) = assets.stamped(self.mesh)?;
        let (material_stamp, material) = assets.stamped(self.material)?;
        material.textures().try_for_each(|texture| assets.get(texture).map(drop))?;
        Ok((material.pipeline(), self.mirrored, material_stamp, mesh_stamp))
    }
}
