//! What can be wrong with the data of a skeleton, a clip or a skin.

/// Why some data is not a [`Skeleton`](crate::Skeleton), a [`Clip`](crate::Clip), a skin or a morph target. The
/// message names the joint, the channel or the vertex at fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct AnimationError(pub(crate) String);
