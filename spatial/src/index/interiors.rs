//! The scene of a space that has rooms or nested scenes.
//!
//! A *fixture* is an entity with a `Room`, a `Portal` or `Nested`. The world and each `Nested` entity
//! are *frames*, and each frame is one part of a nested scene: a portal scene if it has rooms, and
//! otherwise an octree. Each fixture is remembered as it was when the scene was built. A door that
//! has opened or shut and a frame that has moved are put right in place; any other difference calls
//! for a new scene.

use ahash::HashMap;
use glam::{Affine3A, Vec3};
use spaces_ecs::{Entity, Key, Name, Parent, Space, TableView, Tick};

use super::chunk::Container;
use super::hierarchy::Hierarchy;
use super::rows::changed_rows;
use crate::components::rooms::{Nested, Portal, Room};
use crate::components::transform::Transform;
use crate::geometry::{Aabb, Frustum};
use crate::nested::{Member, NestedScene, Part};
use crate::octree::Octree;
use crate::portal::{Doors, Floorplan, PortalId, PortalScene};
use crate::scene::{Found, ObjectHandle, RoomId, Scene};

/// A `Nested` entity, or `None` for the world.
type Frame = Option<Entity>;

#[derive(Debug)]
pub(super) struct Interiors {
    pub(super) scene: NestedScene<Entity>,
    fixtures: HashMap<Entity, Fixture>,
    /// A frame whose transform cannot be inverted has none, and nor have those inside it.
    parts: HashMap<Frame, Part>,
    rooms: HashMap<Entity, (Frame, RoomId)>,
    room_entities: HashMap<(Part, RoomId), Entity>,
    portals: HashMap<Entity, (Frame, PortalId)>,
    /// The other entities above fixtures, through which the keys of portals may lead.
    folders: HashMap<Entity, Address>,
}

/// An entity's parent and name.
type Address = (Option<Parent>, Option<Name>);

#[derive(Debug)]
struct Fixture {
    /// The frame around it, and its transform to that.
    outer: Frame,
    placement: Affine3A,
    address: Address,
    nested: bool,
    room: Option<Room>,
    portal: Option<Portal>,
}

impl Interiors {
    /// Whether a table's entities are fixtures, and it has any.
    #[inline]
    pub(super) fn covers(table: &TableView<'_>) -> bool {
        !table.entities().is_empty()
            && (table.column::<Room>().is_some()
                || table.column::<Portal>().is_some()
                || table.column::<Nested>().is_some())
    }

    /// The scene for a space's fixtures, with no objects yet.
    pub(super) fn new(space: &Space, hierarchy: &Hierarchy) -> Self {
        let mut fixtures = Vec::new();
        for table in space.tables().filter(Self::covers) {
            for (row, entity) in table.entities().iter().enumerate() {
                let (outer, placement) = locate(hierarchy, &table, row, entity);
                let nested = table.column::<Nested>().is_some();
                let (room, portal) = (cell(&table, row).cloned(), cell(&table, row).cloned());
                fixtures.push((
                    entity,
                    Fixture {
                        outer,
                        placement,
                        address: address(space, entity),
                        nested,
                        room,
                        portal,
                    },
                ));
            }
        }
        // The order of rows may have changed by the time that a fork builds its own scene.
        fixtures.sort_unstable_by_key(|&(entity, _)| entity);
        let (mut plans, mut rooms) = (HashMap::<Frame, Floorplan>::default(), HashMap::default());
        for (entity, fixture) in &fixtures {
            if let (Some(Room(shape)), (frame, placement)) = (&fixture.room, fixture.site(*entity))
            {
                rooms.insert(
                    *entity,
                    (
                        frame,
                        plans.entry(frame).or_default().add_room(shape.transformed(&placement)),
                    ),
                );
            }
        }
        let mut portals = HashMap::default();
        for (entity, fixture) in &fixtures {
            let (Some(portal), (frame, placement)) = (&fixture.portal, fixture.site(*entity))
            else {
                continue;
            };
            let Some(ends) = ends(space, *entity, portal) else { continue };
            let [from, to] = ends.map(|end| match end.map(|room| rooms[&room]) {
                Some((home, room)) if home == frame => room,
                _ => RoomId::OUTSIDE,
            });
            if let (true, Some(plan), Ok(shape)) =
                (from != to, plans.get_mut(&frame), portal.shape.transformed(&placement))
            {
                let id = plan.add_portal(&shape, from, to, portal.ways);
                plan.set_open(id, portal.open);
                portals.insert(*entity, (frame, id));
            }
        }
        let (scene, parts) = nest(&fixtures, plans);
        let placed = |(&entity, (frame, room)): (&Entity, &(Frame, RoomId))| {
            Some(((*parts.get(frame)?, *room), entity))
        };
        let room_entities = rooms.iter().filter_map(placed).collect();
        let (fixtures, mut folders) = (HashMap::from_iter(fixtures), HashMap::default());
        for fixture in fixtures.values() {
            let mut above = fixture.address.0.map(|parent| parent.get());
            while let Some(folder) =
                above.filter(|it| !fixtures.contains_key(it) && !folders.contains_key(it))
            {
                above = folders
                    .entry(folder)
                    .or_insert(address(space, folder))
                    .0
                    .map(|parent| parent.get());
            }
        }
        Self { scene, fixtures, parts, rooms, room_entities, portals, folders }
    }

    /// Follows the changes to fixtures after `since`. Returns false if they call for a new scene.
    pub(super) fn catch_up(
        &mut self,
        space: &Space,
        hierarchy: &Hierarchy,
        since: Tick,
        update: u64,
    ) -> bool {
        let mut count = 0;
        for (number, table) in space.tables().enumerate().filter(|(_, table)| Self::covers(table)) {
            count += table.entities().len();
            let all = 0..if table.reshaped_since(since) { table.entities().len() } else { 0 };
            let mut suspects = (all.chain(hierarchy.moved_rows(number, update)))
                .chain(changed_rows::<Transform>(&table, since))
                .chain(changed_rows::<Parent>(&table, since))
                .chain(changed_rows::<Name>(&table, since))
                .chain(changed_rows::<Room>(&table, since))
                .chain(changed_rows::<Portal>(&table, since));
            if !suspects.all(|row| self.follow(hierarchy, &table, row)) {
                return false;
            }
        }
        count == self.fixtures.len()
            && self.folders.iter().all(|(&folder, known)| *known == address(space, folder))
    }

    /// Whether something that only this reads was written after `since`.
    pub(super) fn is_written(table: &TableView<'_>, since: Tick) -> bool {
        table.changed_since::<Portal>(since).is_some()
            || table.changed_since::<Room>(since).is_some()
            || table.changed_since::<Name>(since).is_some()
    }

    fn follow(&mut self, hierarchy: &Hierarchy, table: &TableView<'_>, row: usize) -> bool {
        let entity = table.entities().get(row).expect("the row is in the table");
        let Some(known) = self.fixtures.get_mut(&entity) else { return false };
        let portal = cell::<Portal>(table, row);
        if let (Some(known), Some(&Portal { open, .. })) = (&mut known.portal, portal) {
            known.open = open;
            if let Some((&part, id)) =
                self.portals.get(&entity).and_then(|(frame, id)| Some((self.parts.get(frame)?, id)))
            {
                self.scene.edit(part, |scene: &mut PortalScene<Member>| scene.set_open(*id, open));
            }
        }
        let (outer, placement) = locate(hierarchy, table, row, entity);
        // As bits, so that a NaN equals itself.
        let bits = |placement: &Affine3A| placement.to_cols_array().map(f32::to_bits);
        let moved = bits(&std::mem::replace(&mut known.placement, placement)) != bits(&placement);
        (known.outer, known.nested) == (outer, table.column::<Nested>().is_some())
            && (known.address.0.as_ref(), known.address.1.as_ref())
                == (cell(table, row), cell(table, row))
            && (known.room.as_ref(), known.portal.as_ref()) == (cell(table, row), portal)
            && (!moved
                || self
                    .parts
                    .get(&Some(entity))
                    .is_some_and(|&part| self.scene.place(part, placement).is_ok()))
    }

    pub(super) fn visible_rooms(&self, frustum: &Frustum, found: &mut Found<Entity>) {
        found.translate(
            |rooms| self.scene.visible_rooms(frustum, rooms),
            |room| self.room_entities[&room],
        );
    }

    pub(super) fn rooms_near(
        &self,
        point: Vec3,
        steps: u32,
        doors: Doors,
        found: &mut Found<Entity>,
    ) {
        found.with_scratch(|(parts, rooms): &mut (Found<(Part, Vec3)>, Found<RoomId>), found| {
            self.scene.parts_at(point, parts);
            for (part, point) in parts.ids.drain(..) {
                if let Some(scene) = self.scene.scene::<PortalScene<Member>>(part) {
                    scene.plan().rooms_near(point, steps, doors, rooms);
                    found
                        .ids
                        .extend(rooms.ids.drain(..).map(|room| self.room_entities[&(part, room)]));
                }
            }
        });
    }
}

impl Fixture {
    /// The frame that its room or portal is in, and their transform to that.
    fn site(&self, entity: Entity) -> (Frame, Affine3A) {
        if self.nested { (Some(entity), Affine3A::IDENTITY) } else { (self.outer, self.placement) }
    }
}

fn cell<'s, T: spaces_ecs::Component>(table: &TableView<'s>, row: usize) -> Option<&'s T> {
    table.column().map(|column| &column[row])
}

fn address(space: &Space, entity: Entity) -> Address {
    // Asking for what is not there would build an error.
    let Ok((table, row)) = space.locate(entity) else { return (None, None) };
    space
        .table(table)
        .map_or((None, None), |table| (cell(&table, row).copied(), cell(&table, row).cloned()))
}

/// The frame around a row's entity, and its transform to that.
fn locate(
    hierarchy: &Hierarchy,
    table: &TableView<'_>,
    row: usize,
    entity: Entity,
) -> (Frame, Affine3A) {
    let own = || cell(table, row).map_or(Affine3A::IDENTITY, Transform::to_affine);
    (hierarchy.anchor(entity).frame, hierarchy.in_frame(entity).unwrap_or_else(own))
}

/// The rooms that a portal's keys name, with `None` for the outside, if both name something.
fn ends(space: &Space, entity: Entity, portal: &Portal) -> Option<[Option<Entity>; 2]> {
    let end = |key: &Key| match key.as_str() {
        "" => Some(None),
        _ => space.resolve_from(entity, key).filter(|&room| space.has::<Room>(room)).map(Some),
    };
    Some([end(&portal.from)?, end(&portal.to)?])
}

/// Makes a part for each frame, from the outside in.
fn nest(
    fixtures: &[(Entity, Fixture)],
    mut plans: HashMap<Frame, Floorplan>,
) -> (NestedScene<Entity>, HashMap<Frame, Part>) {
    let mut inner = HashMap::<Frame, Vec<_>>::default();
    for (entity, fixture) in fixtures.iter().filter(|(_, fixture)| fixture.nested) {
        inner.entry(fixture.outer).or_default().push((Some(*entity), fixture.placement));
    }
    let mut scene = match plans.remove(&None) {
        Some(plan) => NestedScene::new(PortalScene::new(plan)),
        None => NestedScene::new(Octree::new()),
    };
    let (mut parts, mut pending) = (HashMap::default(), vec![(None, Part::ROOT)]);
    while let Some((outer, parent)) = pending.pop() {
        parts.insert(outer, parent);
        for (frame, placement) in inner.remove(&outer).unwrap_or_default() {
            let part = match plans.remove(&frame) {
                Some(plan) => scene.add(parent, PortalScene::new(plan), placement),
                None => scene.add(parent, Octree::new(), placement),
            };
            pending.extend(part.map(|part| (frame, part)));
        }
    }
    (scene, parts)
}

/// Puts each entity into the part for its frame.
pub(super) struct Indoors<'a>(pub(super) &'a mut Interiors, pub(super) &'a Hierarchy);

impl Container for Indoors<'_> {
    fn put(
        &mut self,
        entity: Entity,
        bounds: Aabb,
        handle: Option<ObjectHandle>,
    ) -> Option<ObjectHandle> {
        let (Interiors { scene, parts, rooms, .. }, anchor) = (&mut *self.0, self.1.anchor(entity));
        let part = parts.get(&anchor.frame).copied();
        let handle = match handle {
            Some(handle) if scene.locate(handle).map(|(home, _)| home) == part => {
                scene.update(handle, bounds).ok().map(|()| handle)?
            }
            _ => {
                handle.and_then(|handle| scene.remove(handle).ok());
                scene.insert_in(part?, entity, bounds).ok()?
            }
        };
        // The bounds of a room's walls touch all its neighbours, from which the walls cannot be seen.
        let room_of = |entity| {
            rooms.get(&entity).filter(|(frame, _)| *frame == anchor.frame).map(|&(_, room)| room)
        };
        let (part, inner) = scene.locate(handle)?;
        scene.edit(part, |scene: &mut PortalScene<Member>| {
            let above = anchor
                .room
                .and_then(room_of)
                .filter(|&room| scene.plan().shape(room).owns(&bounds));
            scene.pin(inner, room_of(entity).or(above)).expect("the handle is live");
        });
        Some(handle)
    }

    fn take(&mut self, handle: ObjectHandle) {
        self.0.scene.remove(handle).expect("a row's handle is live");
    }
}
