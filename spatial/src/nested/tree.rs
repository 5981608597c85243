//! The tree of parts.
//!
//! A *part* is a scene of any kind, in coordinates of its own. The ids that it stores are `Member`s. A member is an
//! index into `NestedScene::members`, and stands either for a user's object or for an inner part. A part's `extent` is
//! a box around all of its members. The part is itself a member of its parent, with a box around that extent. So moving
//! a part changes one box in its parent, and nothing inside the part.

use std::any::Any;

use glam::{Affine3A, Vec3};

use super::cull::{Joint, Nest, PartIndex};
use crate::geometry::Aabb;
use crate::geometry::placement::invert;
use crate::scene::slots::Slots;
use crate::scene::{Found, ObjectHandle, Scene, SceneError};

/// Names a scene inside a [`NestedScene`]. Like an [`ObjectHandle`], it is refused once the part is removed,
/// and by other nested scenes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Part(ObjectHandle);

impl Part {
    /// The outermost scene, of any nested scene.
    pub const ROOT: Self = Self(ObjectHandle::new(0));
}

/// The id that the parts of a [`NestedScene`] keep for their objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Member(pub(super) u32);

/// Scenes of any kind inside each other, each with a position, rotation and scale.
///
/// An inner scene is culled with the frusta that reach it, and an eye in one of its rooms sees the
/// outer scenes through its windows. As a [`Scene`], it inserts into the outermost part. An
/// object's bounds are always in the coordinates of its own part.
///
/// ```
/// use spaces_spatial::glam::{Affine3A, Vec3};
/// use spaces_spatial::{Aabb, FlatScene, Found, NestedScene, Octree, Part, Scene, Sphere};
///
/// let mut world = NestedScene::new(Octree::new());
/// let ship = world.add(Part::ROOT, FlatScene::new(), Affine3A::IDENTITY)?;
/// world.insert_in(ship, "cargo", Aabb::from_center(Vec3::ZERO, Vec3::ONE))?;
/// world.place(ship, Affine3A::from_translation(Vec3::X * 100.0))?;
///
/// let mut found = Found::new();
/// world.query_sphere(&Sphere::new(Vec3::X * 100.0, 5.0), &mut found);
/// assert_eq!(found.ids, ["cargo"]);
/// # Ok::<(), spaces_spatial::SceneError>(())
/// ```
pub struct NestedScene<Id> {
    pub(super) parts: Slots<Node>,
    pub(super) members: Slots<Entry<Id>>,
}

pub(super) trait AnyScene: Scene<Member> + Any {}

impl<S: Scene<Member> + Any> AnyScene for S {}

pub(super) struct Node {
    pub(super) scene: Box<dyn AnyScene>,
    /// The member that represents this part in its parent. The root has none.
    member: Option<Member>,
    pub(super) to_parent: Affine3A,
    from_parent: Affine3A,
    extent: Aabb,
    /// The number of changes since the extent was last measured. Between measurements the extent only grows.
    changes: usize,
}

pub(super) struct Entry<Id> {
    pub(super) content: Content<Id>,
    pub(super) part: PartIndex,
    pub(super) bounds: Aabb,
    /// The member's handle in the scene of the part that contains it.
    handle: ObjectHandle,
}

#[derive(Clone, Copy)]
pub(super) enum Content<Id> {
    Object(Id),
    Part(PartIndex),
}

impl<Id> Content<Id> {
    /// The user's id. Panics if the member is a part and not an object.
    pub(super) fn object(self) -> Id {
        match self {
            Self::Object(id) => id,
            Self::Part(_) => unreachable!("this member is an object"),
        }
    }
}

impl Node {
    fn new(scene: impl Scene<Member> + Any, to_parent: Affine3A, from_parent: Affine3A) -> Self {
        let extent = scene.bounds();
        Self { scene: Box::new(scene), member: None, to_parent, from_parent, extent, changes: 0 }
    }
}

impl<Id: Copy> NestedScene<Id> {
    /// Starts with the outermost scene, which becomes [`Part::ROOT`].
    ///
    /// # Panics
    /// The scene has objects.
    pub fn new(root: impl Scene<Member> + Any) -> Self {
        assert!(root.is_empty(), "{}", SceneError::NotEmpty);
        let mut parts = Slots::new();
        let root = Node::new(root, Affine3A::IDENTITY, Affine3A::IDENTITY);
        parts.insert(root).expect("the table is empty");
        Self { parts, members: Slots::new() }
    }

    /// Adds an empty scene as a new part inside `parent`. `placement` maps from the new part's coordinates to the
    /// parent's.
    ///
    /// # Errors
    /// There is no such part, the scene has objects, or the placement cannot be inverted.
    pub fn add(
        &mut self,
        parent: Part,
        scene: impl Scene<Member> + Any,
        placement: Affine3A,
    ) -> Result<Part, SceneError> {
        let inverse = invert(&placement).ok_or(SceneError::InvalidPlacement)?;
        if !scene.is_empty() {
            return Err(SceneError::NotEmpty);
        }
        let (parent, part) = (self.index_of(parent)?, PartIndex(self.parts.next_index()?));
        let mut node = Node::new(scene, placement, inverse);
        let bounds = placed_extent(&node.extent, &placement);
        node.member = Some(self.admit(parent, Content::Part(part), bounds)?);
        self.parts.insert(node).map(Part)
    }

    /// Moves a part within its parent, at a cost that does not depend on what it holds.
    ///
    /// # Errors
    /// There is no such inner part, or the placement cannot be inverted. Nothing changes.
    pub fn place(&mut self, part: Part, placement: Affine3A) -> Result<(), SceneError> {
        let inverse = invert(&placement).ok_or(SceneError::InvalidPlacement)?;
        let part = self.index_of(part)?;
        let node = &mut self.parts[part.0];
        let member = node.member.ok_or(SceneError::NoSuchPart)?;
        (node.to_parent, node.from_parent) = (placement, inverse);
        let bounds = placed_extent(&node.extent, &placement);
        self.move_member(member, bounds)
    }

    /// Removes a part with all that is inside it.
    ///
    /// # Errors
    /// There is no such inner part.
    pub fn remove_part(&mut self, part: Part) -> Result<(), SceneError> {
        let member = self.parts[self.index_of(part)?.0].member.ok_or(SceneError::NoSuchPart)?;
        let mut doomed = Found::new();
        let mut content = Some(self.expel(member)?);
        while let Some(next) = content {
            if let Content::Part(part) = next {
                let scene = self.parts.remove(part.0).scene;
                scene.query_box(&Aabb::EVERYWHERE, &mut doomed);
            }
            content = doomed.ids.pop().map(|member| self.members.remove(member.0).content);
        }
        Ok(())
    }

    /// Adds an object to a part, with bounds in that part's coordinates.
    ///
    /// # Errors
    /// There is no such part, or its scene refuses the object. Nothing changes.
    pub fn insert_in(
        &mut self,
        part: Part,
        id: Id,
        bounds: Aabb,
    ) -> Result<ObjectHandle, SceneError> {
        let member = self.admit(self.index_of(part)?, Content::Object(id), bounds)?;
        Ok(self.members.handle(member.0))
    }

    /// The part that holds an object, and the handle by which that part's scene knows it.
    pub fn locate(&self, handle: ObjectHandle) -> Option<(Part, ObjectHandle)> {
        let entry = &self.members[self.object(handle).ok()?.0];
        Some((self.part_at(entry.part), entry.handle))
    }

    /// The scene of a part, if it is an `S`.
    pub fn scene<S: Scene<Member> + Any>(&self, part: Part) -> Option<&S> {
        (&*self.parts[self.index_of(part).ok()?.0].scene as &dyn Any).downcast_ref()
    }

    /// Changes the scene of a part, if it is an `S`: to shut a door, say. Objects are added, moved
    /// and removed through the nested scene, never here.
    pub fn edit<S: Scene<Member> + Any, R>(
        &mut self,
        part: Part,
        change: impl FnOnce(&mut S) -> R,
    ) -> Option<R> {
        let part = self.index_of(part).ok()?;
        let scene = &mut *self.parts[part.0].scene;
        let result = change((&mut *scene as &mut dyn Any).downcast_mut()?);
        let interior = scene.interior();
        self.grow(part, interior).ok()?;
        Some(result)
    }

    pub(super) fn object(&self, handle: ObjectHandle) -> Result<Member, SceneError> {
        match self.members.get(handle)?.content {
            Content::Object(_) => Ok(Member(handle.index())),
            Content::Part(_) => Err(SceneError::NoSuchObject(handle)),
        }
    }

    pub(super) fn move_member(&mut self, member: Member, bounds: Aabb) -> Result<(), SceneError> {
        let part = self.set_bounds(member, bounds)?;
        self.grow(part, bounds)
    }

    pub(super) fn expel(&mut self, member: Member) -> Result<Content<Id>, SceneError> {
        let Entry { part, handle, .. } = self.members[member.0];
        self.parts[part.0].scene.remove(handle)?;
        let entry = self.members.remove(member.0);
        self.grow(part, Aabb::EMPTY)?;
        Ok(entry.content)
    }

    fn index_of(&self, part: Part) -> Result<PartIndex, SceneError> {
        let exists = part == Part::ROOT || self.parts.get(part.0).is_ok();
        if exists { Ok(PartIndex(part.0.index())) } else { Err(SceneError::NoSuchPart) }
    }

    pub(super) fn part_at(&self, index: PartIndex) -> Part {
        if index == PartIndex::ROOT { Part::ROOT } else { Part(self.parts.handle(index.0)) }
    }

    fn admit(
        &mut self,
        part: PartIndex,
        content: Content<Id>,
        bounds: Aabb,
    ) -> Result<Member, SceneError> {
        let member = Member(self.members.next_index()?);
        let handle = self.parts[part.0].scene.insert(member, bounds)?;
        self.members.insert(Entry { content, part, bounds, handle })?;
        self.grow(part, bounds)?;
        Ok(member)
    }

    fn set_bounds(&mut self, member: Member, bounds: Aabb) -> Result<PartIndex, SceneError> {
        let entry = &mut self.members[member.0];
        self.parts[entry.part.0].scene.update(entry.handle, bounds)?;
        entry.bounds = bounds;
        Ok(entry.part)
    }

    /// Grows a part's extent to contain a box, and then the extents of its ancestors, until one does not change.
    fn grow(&mut self, mut part: PartIndex, mut bounds: Aabb) -> Result<(), SceneError> {
        loop {
            let node = &mut self.parts[part.0];
            let Some(member) = node.member else { return Ok(()) };
            let before = node.extent;
            node.extent = before.union(&bounds);
            node.changes += 1;
            // Measuring the exact extent may visit every object. To amortise that, it is done only after as many
            // changes as there are objects.
            if node.changes > node.scene.len() {
                (node.extent, node.changes) = (node.scene.bounds(), 0);
            }
            if node.extent == before {
                return Ok(());
            }
            bounds = placed_extent(&node.extent, &node.to_parent);
            part = self.set_bounds(member, bounds)?;
        }
    }
}

impl<Id> Nest for NestedScene<Id> {
    fn count(&self) -> usize {
        self.parts.len()
    }

    fn joint(&self, part: PartIndex) -> Joint {
        let Node { scene, member, to_parent, from_parent, .. } = &self.parts[part.0];
        let parent = member.map(|member| self.members[member.0].part);
        Joint {
            parent,
            to_parent: *to_parent,
            from_parent: *from_parent,
            interior: scene.interior(),
        }
    }

    fn parts_at(&self, point: Vec3, found: &mut Found<(PartIndex, Vec3)>) {
        found.with_scratch(|members: &mut Found<Member>, found| {
            let (first, mut next) = (found.ids.len(), found.ids.len());
            found.ids.push((PartIndex::ROOT, point));
            while let Some(&(part, point)) = found.ids.get(next) {
                if found.ids.len() - first == self.parts.len() {
                    break;
                }
                next += 1;
                self.parts[part.0].scene.query_box(&Aabb::new(point, point), members);
                for member in members.ids.drain(..) {
                    if let Content::Part(inner) = self.members[member.0].content {
                        let from_parent = self.parts[inner.0].from_parent;
                        found.ids.push((inner, from_parent.transform_point3(point)));
                    }
                }
            }
        });
    }
}

/// A part's extent, transformed to its parent's coordinates. If the result would overflow, this returns the largest
/// valid box.
pub(crate) fn placed_extent(extent: &Aabb, to_parent: &Affine3A) -> Aabb {
    let extent = if extent.is_valid() { *extent } else { Aabb::default() };
    let bounds = extent.transformed(to_parent);
    if bounds.is_valid() { bounds } else { Aabb::EVERYWHERE }
}

impl<Id> std::fmt::Debug for NestedScene<Id> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("NestedScene").field("parts", &self.parts.len()).finish_non_exhaustive()
    }
}
