//! Turns an `Animator` into a pose: looks up its assets, and owns the buffers that `blend` writes.

use std::fmt;

use glam::Affine3A;
use smallvec::SmallVec;
use spaces_spatial::__private::run;

use super::animator::Animator;
use super::blend::{Posing, Source};
use super::matrix::JointMatrix;
use super::root_motion::Root;
use super::skeleton::{Joint, Link, Skeleton};
use crate::assets::{Assets, MissingAsset};
use crate::handle::Handle;

type Sources<'a> = SmallVec<[Source<'a>; 16]>;

/// Works out poses, for hit boxes, a ragdoll or a renderer of your own. A [`Batcher`](crate::Batcher) and a
/// [`Stage`](crate::Stage) do this by themselves.
///
/// It holds only working memory. Keep one for each thread, and it allocates nothing once it has posed the largest
/// skeleton, provided that no animator has more than 16 layers.
///
/// ```
/// # use spaces_render::{glam::{Affine3A, Vec3}, *};
/// # use spaces_spatial::Transform;
/// let mut assets = Assets::new();
/// let head = Joint::new("head", None, Transform::from_translation(Vec3::Y));
/// let statue = Animator::new(assets.insert("bust", Skeleton::new(vec![head])?));
///
/// let mut poser = Poser::new();
/// let pose = poser.pose(&assets, &statue, Affine3A::from_translation(Vec3::X))?;
/// assert_eq!(pose.joints[0].to_affine().translation, [1.0, 1.0, 0.0].into());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
pub struct Poser {
    joints: Vec<JointMatrix>,
    weights: Vec<f32>,
    chain: Vec<Link>,
}

/// A character at one moment.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Pose<'a> {
    /// The skeleton that is posed.
    pub skeleton: &'a Skeleton,
    /// Where each of its joints is.
    pub joints: &'a [JointMatrix],
    /// The morph weights of all its joints, one joint after another.
    pub morph_weights: &'a [f32],
}

impl Poser {
    /// A poser that has allocated nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The pose of a character whose world transform is `world`.
    ///
    /// # Errors
    /// The skeleton, a clip or a joint that the animator names is not there.
    pub fn pose<'a>(
        &'a mut self,
        assets: &'a Assets,
        animator: &Animator,
        world: Affine3A,
    ) -> Result<Pose<'a>, MissingAsset> {
        let skeleton = assets.get(animator.skeleton)?;
        let (root, world) = (Root::of(animator, skeleton)?, JointMatrix::from(world));
        let mut sources = Sources::new();
        find_sources(assets, skeleton, animator, &mut sources)?;
        self.weights.resize(skeleton.weight_owners.len(), 0.0);
        let joints = room_for(skeleton, &mut self.joints);
        run(Posing {
            skeleton,
            sources: &mut sources,
            links: &skeleton.links,
            origin: if root.is_some() { JointMatrix::IDENTITY } else { world },
            root,
            joints,
            weights: &mut self.weights,
        });
        if root.is_some() && world != JointMatrix::IDENTITY {
            joints.iter_mut().for_each(|joint| *joint = world * *joint);
        }
        Ok(Pose { skeleton, joints, morph_weights: &self.weights })
    }

    /// Where one joint is in its character's coordinates. This poses only the joint and its ancestors.
    ///
    /// # Errors
    /// As for [`pose`](Self::pose); or the skeleton lacks this joint.
    pub fn joint(
        &mut self,
        assets: &Assets,
        animator: &Animator,
        joint: Handle<Joint>,
    ) -> Result<Affine3A, MissingAsset> {
        let skeleton = assets.get(animator.skeleton)?;
        let (joint, root) = (skeleton.position(joint)?, Root::of(animator, skeleton)?);
        let mut sources = Sources::new();
        find_sources(assets, skeleton, animator, &mut sources)?;
        Ok(self.chain_to(skeleton, joint, &mut sources, root).to_affine())
    }

    pub(super) fn chain_to(
        &mut self,
        skeleton: &Skeleton,
        joint: usize,
        sources: &mut [Source<'_>],
        root: Option<Root>,
    ) -> JointMatrix {
        skeleton.chain(joint, &mut self.chain);
        let (links, origin) = (&self.chain, JointMatrix::IDENTITY);
        let joints = room_for(skeleton, &mut self.joints);
        run(Posing { skeleton, sources, links, origin, root, joints, weights: &mut [] });
        joints[joint]
    }
}

fn room_for<'a>(skeleton: &Skeleton, joints: &'a mut Vec<JointMatrix>) -> &'a mut [JointMatrix] {
    let count = skeleton.links.len();
    if joints.len() < count {
        joints.resize(count, JointMatrix::IDENTITY);
    }
    &mut joints[..count]
}

/// Adds a source for each layer that has any weight.
#[inline]
fn find_sources<'a>(
    assets: &'a Assets,
    skeleton: &Skeleton,
    animator: &Animator,
    sources: &mut Sources<'a>,
) -> Result<(), MissingAsset> {
    for layer in &animator.layers {
        let clip = skeleton.clip(layer.clip, assets)?;
        let weight = layer.effective_weight();
        if weight == 0.0 {
            continue;
        }
        let mask = match layer.mask {
            Some(joint) => Some(skeleton.subtrees[skeleton.position(joint)?].clone()),
            None => None,
        };
        let time = layer.time_within(clip.duration());
        let source = Source::new(clip.tracks(skeleton)?, time, weight, mask, layer.additive);
        if let Some(previous) = sources.last_mut() {
            previous.closes_blend = !previous.blends_with(&source);
        }
        sources.push(source);
    }
    Ok(())
}

impl fmt::Debug for Poser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Poser").finish_non_exhaustive()
    }
}
