//! The limits on content. Each is checked before the work that it bounds is done.

/// Bytes in one file.
pub(super) const FILE_BYTES: u64 = 64 << 20;
/// Bytes in a file that an extension reads, such as a model.
pub(super) const ASSET_BYTES: u64 = 2 << 30;
/// Files in use at once.
pub(super) const FILES: usize = 10_000;
/// The nesting depth of the elements in a file, and of entities once prefabs are expanded. That bounds all recursion in
/// the `prefab` module.
pub(super) const DEPTH: u32 = 128;
/// Attributes of one element; the XML parser compares every pair of them, which takes quadratic time.
pub(super) const ATTRIBUTES: usize = 1024;
/// Namespace prefixes declared in one file; the parser searches them for each element.
pub(super) const PREFIXES: usize = 256;
/// Component types defined by the files. A type is never freed.
pub(super) const TYPES: usize = 4096;
/// Components on one entity.
pub(super) const COMPONENTS: usize = 256;
/// The sum, over all the distinct sets of components that entities have, of the set's size plus four. Each set needs
/// tables in a space, and archetypes, which are never freed.
pub(super) const COMBINED: usize = 50_000;
/// Entities that one prefab or scene expands to.
pub(super) const ENTITIES: u64 = 4_000_000;
/// Estimated bytes of one expanded prefab or scene, and of all definitions together.
pub(super) const BYTES: u64 = 2 << 30;
/// Mistakes that are listed.
pub(super) const MISTAKES: usize = 1000;
