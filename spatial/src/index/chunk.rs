//! A run of a table's rows in the index, and the choice of where its boxes are kept.
//!
//! A chunk starts as a [`Mirror`]: a flat copy of its rows' boxes, which is the cheapest to build and
//! to recompute. Once few of its rows have changed for a while, it is *inserted*: its rows go one by
//! one into the index's scene, where a query need not look at them all. If many of its rows change in
//! one update, it becomes a mirror again. In a space with rooms, where walls hide what a mirror would
//! find, every chunk stays inserted.

use spaces_ecs::Entity;

use super::mirror::{Mirror, Roster, resize_snugly};
use super::rows::Rows;
use crate::geometry::Aabb;
use crate::octree::Octree;
use crate::scene::{ObjectHandle, Scene};

/// The most rows in a chunk: enough to be worth a thread, few enough to insert in one update.
pub(super) const CHUNK_ROWS: usize = 16 * 1024;

/// An update in which more than one row in this many changes is not calm.
const BUSY_SHARE: usize = 16;

/// The calm updates before a chunk is first inserted.
const PATIENCE: u32 = 16;

/// The scene that holds the rows of inserted chunks: an octree, or a space's rooms.
pub(super) trait Container {
    /// Adds an entity, or moves one that has a handle. Returns its handle, unless it is left out.
    fn put(
        &mut self,
        entity: Entity,
        bounds: Aabb,
        handle: Option<ObjectHandle>,
    ) -> Option<ObjectHandle>;

    fn take(&mut self, handle: ObjectHandle);
}

impl Container for Octree<Entity> {
    #[inline]
    fn put(
        &mut self,
        entity: Entity,
        bounds: Aabb,
        handle: Option<ObjectHandle>,
    ) -> Option<ObjectHandle> {
        let Some(handle) = handle else { return self.insert(entity, bounds).ok() };
        self.update(handle, bounds).expect("the handle is live and the bounds are valid");
        Some(handle)
    }

    fn take(&mut self, handle: ObjectHandle) {
        self.remove(handle).expect("a row's handle is live");
    }
}

#[derive(Debug)]
enum Home {
    Mirror(Mirror),
    Inserted {
        /// By row; `None` where the box is not valid.
        handles: Vec<Option<ObjectHandle>>,
        /// What [`Chunk::find_changes`] found for [`Chunk::update_inserted`] to do.
        stale: Vec<usize>,
    },
}

#[derive(Debug)]
pub(super) struct Chunk {
    pub(super) table: usize,
    pub(super) first_row: usize,
    entities: Vec<Entity>,
    /// The rows whose boxes are not valid, ascending.
    invalid: Vec<u32>,
    home: Home,
    /// The last update that was not calm.
    last_busy: u64,
    /// Doubles whenever inserting turns out to be a mistake.
    patience: u32,
}

impl Chunk {
    pub(super) fn new(table: usize, first_row: usize) -> Self {
        let (entities, invalid, home) = (Vec::new(), Vec::new(), Home::Mirror(Mirror::default()));
        Self { table, first_row, entities, invalid, home, last_busy: 0, patience: PATIENCE }
    }

    /// Its mirror, with the entities and the invalid rows that searching that takes.
    #[inline]
    pub(super) fn mirror(&self) -> Option<(&Mirror, Roster<'_>)> {
        let Home::Mirror(mirror) = &self.home else { return None };
        Some((mirror, (&self.entities, &self.invalid)))
    }

    pub(super) fn len(&self) -> usize {
        self.entities.len()
    }

    pub(super) fn invalid(&self) -> impl ExactSizeIterator<Item = Entity> {
        self.invalid.iter().map(|&row| self.entities[row as usize])
    }

    /// The part of an update that needs nothing shared: all of it for a mirror.
    pub(super) fn find_changes(&mut self, rows: &Rows<'_>) {
        let busy = rows.len() / BUSY_SHARE + 1;
        let changes = rows.stale(&self.entities).take(busy);
        let changes = match &mut self.home {
            Home::Mirror(_) => changes.count(),
            Home::Inserted { stale, .. } => {
                stale.extend(changes);
                stale.len()
            }
        };
        if changes == busy {
            self.last_busy = rows.update;
        }
        if changes > 0 || rows.len() != self.len() {
            self.refill(rows, rows.reshaped());
        }
    }

    /// Recomputes a mirror.
    fn refill(&mut self, rows: &Rows<'_>, reshaped: bool) {
        let Home::Mirror(mirror) = &mut self.home else { return };
        mirror.fill(rows, &mut self.invalid);
        if reshaped {
            resize_snugly(&mut self.entities, rows.len(), Entity::DANGLING);
            self.entities
                .iter_mut()
                .zip(rows.view.entities().iter())
                .for_each(|(old, new)| *old = new);
        }
    }

    /// Whether it is a mirror that would be better off inserted.
    pub(super) fn is_calm(&self, update: u64) -> bool {
        self.mirror().is_some() && update - self.last_busy >= u64::from(self.patience)
    }

    /// Moves a mirror's rows into the scene.
    pub(super) fn insert_rows(&mut self, rows: &Rows<'_>, scene: &mut dyn Container) {
        let insert = |(row, &entity)| scene.put(entity, rows.world_bounds(row)?, None);
        let handles = self.entities.iter().enumerate().map(insert).collect();
        self.home = Home::Inserted { handles, stale: Vec::new() };
    }

    /// Inserts it if it is new, and brings it up to date however busy it is.
    pub(super) fn keep_inserted(&mut self, rows: &Rows<'_>, scene: &mut dyn Container) {
        match &mut self.home {
            Home::Inserted { stale, .. } => stale.extend(rows.stale(&self.entities)),
            home => {
                *home = Home::Inserted { handles: Vec::new(), stale: (0..rows.len()).collect() }
            }
        }
        self.update_inserted(rows, scene);
    }

    /// Brings a inserted chunk's rows in the scene up to date, after [`find_changes`](Self::find_changes).
    pub(super) fn update_inserted(&mut self, rows: &Rows<'_>, scene: &mut dyn Container) {
        let Home::Inserted { handles, stale } = &mut self.home else { return };
        if self.last_busy == rows.update {
            self.patience = self.patience.saturating_mul(2);
            self.remove_rows(scene);
            return self.refill(rows, true);
        }
        if stale.is_empty() && rows.len() == handles.len() {
            return;
        }
        remove_all(handles.drain(rows.len().min(handles.len())..), scene);
        handles.resize(rows.len(), None);
        self.entities.resize(rows.len(), Entity::DANGLING);
        self.invalid.retain(|&row| (row as usize) < rows.len());
        for row in stale.drain(..) {
            let entity = rows.view.entities().get(row).expect("stale rows are in the table");
            let same = std::mem::replace(&mut self.entities[row], entity) == entity;
            let (handle, bounds) = (&mut handles[row], rows.world_bounds(row));
            if !same || bounds.is_none() {
                remove_all([handle.take()], scene);
            }
            *handle = bounds.and_then(|bounds| scene.put(entity, bounds, *handle));
            match (self.invalid.binary_search(&(row as u32)), handle) {
                (Ok(at), Some(_)) => _ = self.invalid.remove(at),
                (Err(at), None) => self.invalid.insert(at, row as u32),
                _ => {}
            }
        }
    }

    /// Takes a inserted chunk's rows out of the scene, which leaves it an empty mirror.
    pub(super) fn remove_rows(&mut self, scene: &mut dyn Container) {
        if let Home::Inserted { handles, .. } =
            std::mem::replace(&mut self.home, Home::Mirror(Mirror::default()))
        {
            remove_all(handles, scene);
        }
    }
}

fn remove_all(handles: impl IntoIterator<Item = Option<ObjectHandle>>, scene: &mut dyn Container) {
    for handle in handles.into_iter().flatten() {
        scene.take(handle);
    }
}
