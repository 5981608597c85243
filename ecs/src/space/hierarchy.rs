//! Parents and children.

use crate::entity::Entity;
use crate::error::Error;
use crate::schema::ComponentType;
use crate::space::{CommandBuffer, Space};
use crate::storage::{Children, Parent};

impl Space {
    /// Makes `child` the last child of `parent`. The child is then despawned and transferred with
    /// the parent.
    ///
    /// Fails if the child is the parent or one of its ancestors, or has the name of a new sibling.
    pub fn set_parent(&mut self, child: Entity, parent: Entity) -> Result<(), Error> {
        self.storage.locate(child)?;
        self.storage.locate(parent)?;
        if self.is_within(parent, child) {
            return Err(Error::Cycle { subject: self.subject(child) });
        }
        self.reparent(child, Some(parent))
    }

    /// Like [`set_parent`](Self::set_parent), but puts the child at this position among the
    /// children, or last if there are fewer. The entity may already be a child of `parent`.
    pub fn set_parent_at(
        &mut self,
        child: Entity,
        parent: Entity,
        position: usize,
    ) -> Result<(), Error> {
        self.set_parent(child, parent)?;
        let children = self.storage.get_mut_at::<Children>(self.storage.locate(parent)?);
        children.expect("it was just given one").move_last_to(position);
        Ok(())
    }

    /// Detaches an entity from its parent, if it has one. Fails if a top-level entity already has
    /// its name.
    pub fn remove_parent(&mut self, child: Entity) -> Result<(), Error> {
        match self.parent(child)? {
            Some(_) => self.reparent(child, None),
            None => Ok(()),
        }
    }

    /// The entity's parent, if it has one.
    #[inline]
    pub fn parent(&self, entity: Entity) -> Result<Option<Entity>, Error> {
        self.storage.locate(entity).map(|_| self.storage.parent(entity))
    }

    /// The entity's children, in the order in which it got them.
    #[inline]
    pub fn children(&self, entity: Entity) -> Result<&[Entity], Error> {
        self.storage.locate(entity).map(|_| self.storage.children(entity))
    }

    /// Everything below an entity: each child, followed by everything below that.
    pub fn descendants(&self, entity: Entity) -> Result<impl Iterator<Item = Entity>, Error> {
        self.storage.locate(entity).map(|_| self.subtree(entity).skip(1))
    }

    fn subtree(&self, root: Entity) -> impl Iterator<Item = Entity> {
        let (mut first, mut levels) = (Some(root), Vec::<std::slice::Iter<'_, Entity>>::new());
        std::iter::from_fn(move || {
            let entity = loop {
                match first.take().or_else(|| levels.last_mut()?.next().copied()) {
                    Some(entity) => break entity,
                    None => levels.pop().map(drop)?,
                }
            };
            let children = self.storage.children(entity);
            levels.extend((!children.is_empty()).then(|| children.iter()));
            Some(entity)
        })
    }

    /// Whether `entity` is `root` or a descendant of it. The walk up from `entity` takes no more
    /// steps than the subtree of `root` has entities, so that a long chain is built in linear time
    /// from either end.
    fn is_within(&self, entity: Entity, root: Entity) -> bool {
        if !self.has::<Children>(root) {
            return entity == root;
        }
        self.storage.lineage(entity).zip(self.subtree(root)).any(|(ancestor, _)| ancestor == root)
    }

    fn reparent(&mut self, child: Entity, parent: Option<Entity>) -> Result<(), Error> {
        if let Some(name) = self.storage.name(child) {
            self.check_vacant(parent, name, Some(child))?;
        }
        self.unindex_name(child);
        if let Some(old) = self.storage.parent(child) {
            self.remove_child(old, child);
        }
        match parent {
            Some(parent) => self.link(child, parent),
            None => {
                self.storage.remove::<Parent>(self.storage.locate(child)?);
                self.record_removal(child, |_, ty| ty == ComponentType::of::<Parent>());
                self.note_loss(child, ComponentType::of::<Parent>());
            }
        }
        self.index_name(child);
        Ok(())
    }

    /// Links a living child to a living parent. The child must not be in any list of children.
    pub(crate) fn link(&mut self, child: Entity, parent: Entity) {
        let storage = &mut self.storage;
        storage.insert(storage.find(child).expect("it is alive"), Parent(parent));
        let at = storage.find(parent).expect("it is alive");
        match storage.get_mut_at::<Children>(at) {
            Some(children) => children.push(child),
            None => drop(storage.insert(at, Children::new(vec![child]))),
        }
    }
}

impl CommandBuffer {
    /// See [`Space::set_parent`].
    pub fn set_parent(&mut self, child: Entity, parent: Entity) {
        self.push(move |space| space.set_parent(child, parent));
    }
}
