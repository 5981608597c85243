//! Caches a character's bounds for each combination of clips, since a crowd uses few combinations.

use ahash::HashMap;
use smallvec::SmallVec;
use spaces_spatial::Aabb;

use super::animator::Animator;
use super::reach::reach;
use super::root_motion::Root;
use crate::assets::{Assets, MissingAsset};
use crate::handle::Handle;

/// The cached boxes. The key is the skeleton, the root joint, and each layer's clip and whether it is additive.
#[derive(Default)]
pub(super) struct Reaches {
    revision: u64,
    known: HashMap<SmallVec<[u32; 16]>, Option<Aabb>>,
    key: SmallVec<[u32; 16]>,
}

impl Reaches {
    /// The cache is cleared when it has more entries than this, which costs only the time to recompute some.
    const MOST: usize = 1 << 14;

    pub fn of(&mut self, animator: &Animator, assets: &Assets) -> Option<Aabb> {
        if self.revision != assets.revision || self.known.len() > Self::MOST {
            self.revision = assets.revision;
            self.known.clear();
        }
        self.key.clear();
        self.key.push(animator.skeleton.number());
        self.key.push(animator.root_motion.map_or(u32::MAX, Handle::number));
        for layer in &animator.layers {
            self.key.extend([layer.clip.number(), layer.additive.into()]);
        }
        if let Some(&known) = self.known.get(&self.key) {
            return known;
        }
        // A missing asset can be ignored here, since the system `advance_animators` reports it.
        let found = animator.reach(assets).ok()?;
        self.known.insert(self.key.clone(), found);
        found
    }
}

impl Animator {
    /// The box around every pose that the layers can give, or `None` if the skeleton has no record of any mesh's
    /// extent.
    pub(crate) fn reach(&self, assets: &Assets) -> Result<Option<Aabb>, MissingAsset> {
        let skeleton = assets.get(self.skeleton)?;
        let mut clips = Vec::new();
        for layer in &self.layers {
            clips.push((skeleton.clip(layer.clip, assets)?, layer.additive));
        }
        Ok(reach(skeleton, &clips, Root::of(self, skeleton)?.map(|root| root.joint)))
    }
}
