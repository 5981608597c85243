//! The limits on content. Each is checked before the work that it bounds is done.

/// Bytes in one file.
pub(super) const FILE_BYTES: u64 = 64 << 20;
/// Bytes in a file that an extension reads, such as a model.
pub(super) const ASSET_BYTES: u64 = 2 << 30;
/// Files in use at once.
pub(super) const FILES: usize = 10_000;
/// Elements inside each other in a file, and entities inside each other once prefabs are expanded.
/// All recursion in this module follows one of the two.
pub(super) const DEPTH: u32 = 128;
/// Attributes of one element; the parser compares them in pairs.
pub(super) const ATTRIBUTES: usize = 1024;
/// Namespace prefixes declared in one file; the parser searches them for each element.
pub(super) const PREFIXES: usize = 256;
/// Component types defined by the files. A type is never freed.
pub(super) const TYPES: usize = 4096;
/// Components on one entity.
pub(super) const COMPONENTS: usize = 256;
/// The components of all the different combinations that entities have, counting four more for
/// each combination. Each needs tables in a space and archetypes, which are never freed.
pub(super) const COMBINED: usize = 50_000;
/// Entities that one prefab or scene expands to.
pub(super) const ENTITIES: u64 = 4_000_000;
/// Estimated bytes of one expanded prefab or scene, and of all definitions together.
pub(super) const BYTES: u64 = 2 << 30;
/// Mistakes that are listed.
pub(super) const MISTAKES: usize = 1000;
