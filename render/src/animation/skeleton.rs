//! Skeletons: trees of named joints, with their rest pose laid out for the SIMD code in `blend.rs`.

use std::fmt;
use std::ops::Range;

use ahash::{HashMap, RandomState};
use glam::{Affine3A, Quat, Vec4};
use spaces_spatial::Transform;

use super::clip::Clip;
use super::error::AnimationError;
use super::matrix::JointMatrix;
use super::reach::Flesh;
use super::tracks::{Eight, LANES};
use crate::assets::{Assets, MissingAsset};
use crate::handle::Handle;
use crate::mesh::Mesh;

/// One joint of a [`Skeleton`]. Clips, skins, masks and sockets know it by its name.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Joint {
    /// No other joint of the skeleton has this name.
    pub name: Handle<Joint>,
    /// The index of the parent joint, which comes before this one in the skeleton.
    pub parent: Option<usize>,
    /// Where it is, relative to its parent, when no clip moves it.
    pub rest: Transform,
    /// The weights of the morph targets that belong to it, when no clip changes them.
    pub morph_weights: Vec<f32>,
}

impl Joint {
    /// A joint with no morph weights.
    pub fn new(name: impl Into<Handle<Joint>>, parent: Option<usize>, rest: Transform) -> Self {
        Self { name: name.into(), parent, rest, morph_weights: Vec::new() }
    }
}

/// The joints of a character. [`Level::add_animations`](crate::Level::add_animations) makes one from a file.
///
/// ```
/// # use spaces_render::{Assets, Joint, Skeleton, glam::Vec3};
/// # use spaces_spatial::Transform;
/// let arm = Skeleton::new(vec![
///     Joint::new("shoulder", None, Transform::IDENTITY),
///     Joint::new("hand", Some(0), Transform::from_translation(Vec3::X)),
/// ])?;
/// assert_eq!(arm.position("hand".into())?, 1);
/// Assets::new().insert("arm", arm);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Skeleton {
    joints: Vec<Joint>,
    positions: HashMap<Handle<Joint>, usize>,
    /// Maps the short name of each clip in the skeleton's own file to its full asset name.
    pub(crate) own_clips: HashMap<Handle<Clip>, Handle<Clip>>,
    /// A hash of the joints' names and numbers of morph weights. It keys the `PerSkeleton` caches. It differs from run
    /// to run, so it must never be saved or sent.
    pub(super) layout: u64,
    /// Each joint with its parent, in order.
    pub(super) links: Vec<Link>,
    /// For each joint, the range of depth-first (preorder) numbers of it and its descendants. A joint is in another's
    /// subtree if its range starts within the other's.
    pub(super) subtrees: Vec<Range<u32>>,
    /// The rest pose, in SIMD groups of eight joints.
    pub(super) groups: Vec<Group>,
    /// The rest pose of each joint, in the character's coordinates.
    pub(super) at_rest: Vec<JointMatrix>,
    /// All joints' morph weights form one list. This has the index of each joint's first weight, and then the list's
    /// length.
    first_weights: Vec<usize>,
    /// For each morph weight, its joint.
    pub(super) weight_owners: Vec<usize>,
    pub(super) rest_weights: Vec<Eight>,
    /// For each joint, bounds on the vertices that it moves.
    pub(super) flesh: Vec<Flesh>,
}

#[derive(Clone, Copy)]
pub(super) struct Link {
    pub joint: u32,
    /// The parent's index, or `u32::MAX` for a root.
    pub parent: u32,
}

#[derive(Clone)]
pub(super) struct Group {
    pub translation: [Eight; 3],
    pub rotation: [Eight; 4],
    pub scale: [Eight; 3],
}

impl Skeleton {
    /// A skeleton with these joints, each after its parent.
    ///
    /// # Errors
    /// Two joints have one name, a parent does not come before its child, or a number is not finite.
    pub fn new(mut joints: Vec<Joint>) -> Result<Self, AnimationError> {
        let (mut positions, mut at_rest) = (HashMap::default(), Vec::<JointMatrix>::new());
        let (mut links, mut first_weights) = (Vec::new(), vec![0]);
        let (mut weights, mut weight_owners) = (Vec::new(), Vec::new());
        for (position, joint) in joints.iter_mut().enumerate() {
            let local = joint.rest.to_affine();
            let fault = |cause| Err(AnimationError(format!("joint {:?}: {cause}", joint.name)));
            if positions.insert(joint.name, position).is_some() {
                return fault("another joint has its name");
            }
            if joint.parent.is_some_and(|parent| parent >= position) {
                return fault("its parent does not come before it");
            }
            if !local.is_finite() || !joint.morph_weights.iter().all(|weight| weight.is_finite()) {
                return fault("its rest pose is not finite");
            }
            joint.rest.rotation = Quat::from_vec4(Vec4::from(joint.rest.rotation).normalize());
            let above = joint.parent.map_or(JointMatrix::IDENTITY, |parent| at_rest[parent]);
            at_rest.push(above * JointMatrix::from(local));
            let parent = joint.parent.map_or(u32::MAX, |parent| parent as u32);
            links.push(Link { joint: position as u32, parent });
            weights.extend(&joint.morph_weights);
            weight_owners.resize(weights.len(), position);
            first_weights.push(weights.len());
        }
        let names = Vec::from_iter(joints.iter().map(|joint| joint.name));
        let padded = |some: &[f32]| Eight::from_fn(|lane| some.get(lane).copied().unwrap_or(0.0));
        Ok(Self {
            positions,
            own_clips: HashMap::default(),
            layout: RandomState::with_seeds(1, 2, 3, 4).hash_one((names, &first_weights)),
            links,
            subtrees: subtrees(&joints),
            groups: joints.chunks(LANES).map(Group::of).collect(),
            at_rest,
            first_weights,
            weight_owners,
            rest_weights: weights.chunks(LANES).map(padded).collect(),
            flesh: vec![Flesh::NONE; joints.len()],
            joints,
        })
    }

    /// This skeleton, with a record of how far a mesh extends from each joint. A character's `Bounds` can then cover
    /// the mesh even where no meshes are loaded, as on a server. A skeleton from a file already covers that file's
    /// meshes.
    ///
    /// # Errors
    /// The mesh's skin names a joint that the skeleton lacks.
    pub fn with_bounds_of(mut self, mesh: &Mesh) -> Result<Self, MissingAsset> {
        self.cover(mesh, None, Affine3A::IDENTITY)?;
        Ok(self)
    }

    /// Its joints, each after its parent.
    pub fn joints(&self) -> &[Joint] {
        &self.joints
    }

    /// The position of a joint among [`joints`](Self::joints), and in a [`Pose`](crate::Pose).
    #[inline]
    pub fn position(&self, joint: Handle<Joint>) -> Result<usize, MissingAsset> {
        self.find(joint).ok_or_else(|| MissingAsset::new("joint", joint))
    }

    #[inline]
    pub(crate) fn find(&self, joint: Handle<Joint>) -> Option<usize> {
        self.positions.get(&joint).copied()
    }

    /// Resolves the clip name of an animator's layer: first as the short name of a clip in this skeleton's own file,
    /// and otherwise as an asset name.
    #[inline]
    pub(crate) fn clip<'a>(
        &self,
        name: Handle<Clip>,
        assets: &'a Assets,
    ) -> Result<&'a Clip, MissingAsset> {
        assets.get(self.own_clips.get(&name).copied().unwrap_or(name))
    }

    /// The range of a pose's morph weights for a mesh that belongs to `joint`, or to the whole skeleton if that is
    /// `None`.
    pub(crate) fn weights_of(&self, joint: Option<usize>) -> Range<usize> {
        match joint {
            Some(joint) => self.first_weights[joint]..self.first_weights[joint + 1],
            None => 0..self.weight_owners.len(),
        }
    }

    /// Replaces `chain` with a joint and its ancestors, from the root down.
    pub(super) fn chain(&self, joint: usize, chain: &mut Vec<Link>) {
        chain.clear();
        let mut next = self.links.get(joint);
        while let Some(&link) = next {
            chain.push(link);
            next = self.links.get(link.parent as usize);
        }
        chain.reverse();
    }
}

fn subtrees(joints: &[Joint]) -> Vec<Range<u32>> {
    let mut sizes = vec![1; joints.len()];
    for (position, joint) in joints.iter().enumerate().rev() {
        if let Some(parent) = joint.parent {
            sizes[parent] += sizes[position];
        }
    }
    // Each joint's range starts at the first unused number in its parent's range. `first_free` has an extra last entry,
    // which acts as the parent of the roots.
    let (mut first_free, mut subtrees) = (vec![0; joints.len() + 1], Vec::new());
    for (position, joint) in joints.iter().enumerate() {
        let parent = joint.parent.unwrap_or(joints.len());
        let first = first_free[parent];
        first_free[parent] += sizes[position];
        first_free[position] = first + 1;
        subtrees.push(first..first + sizes[position]);
    }
    subtrees
}

impl Group {
    fn of(joints: &[Joint]) -> Self {
        use std::array::from_fn;
        let rest = |lane: usize| joints.get(lane).map_or(Transform::IDENTITY, |joint| joint.rest);
        Self {
            translation: from_fn(|axis| Eight::from_fn(|lane| rest(lane).translation[axis])),
            rotation: from_fn(|axis| Eight::from_fn(|lane| rest(lane).rotation.to_array()[axis])),
            scale: from_fn(|axis| Eight::from_fn(|lane| rest(lane).scale[axis])),
        }
    }
}

impl fmt::Debug for Skeleton {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Skeleton").field("joints", &self.joints).finish_non_exhaustive()
    }
}
