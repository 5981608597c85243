//! Keeping a space's frames and floorplans in step with its *fixtures*: the entities that have a `Room`, a `Portal` or
//! `Nested`. A *frame* is a coordinate system: the world, or the inside of a `Nested` entity. A frame's *floorplan*, or
//! *plan*, is the graph of its rooms and portals. A portal names its two rooms by *keys*, which are paths of entity
//! names.
//!
//! Each fixture is compared with a copy from the last update. A frame that has moved, and a portal that has moved,
//! opened or shut, are updated in place. Any other difference rebuilds the floorplan of that frame. The objects in
//! the rooms are never touched, because their rooms are looked up only when they are culled.

use ahash::HashMap;
use glam::Affine3A;
use spaces_ecs::{Component, Entity, Key, Name, Parent, Space, TableView, Tick};

use super::frames::Frames;
use crate::components::news::{News, is_reshaped, is_written};
use crate::components::rooms::{Nested, Portal, Room};
use crate::components::transform::Transform;
use crate::hierarchy::{Hierarchy, Moves, frame_of};
use crate::nested::PartIndex;
use crate::portal::{Floorplan, PortalId};
use crate::scene::RoomId;
use crate::scene::boxes::BLOCK;

/// An entity's parent and name.
type Address = (Option<Parent>, Option<Name>);

#[derive(Debug)]
struct Fixture {
    /// The frame that contains the fixture.
    outer: PartIndex,
    /// The transform from the fixture's coordinates to those of `outer`.
    placement: Affine3A,
    nested: bool,
    room: Option<Room>,
    portal: Option<Portal>,
    /// The two rooms that the keys of the fixture's portal name, with `None` for the outside. The whole field is `None`
    /// if there is no portal, or if either key names no room.
    ends: Option<[Option<Entity>; 2]>,
    /// The id of the fixture's portal in the floorplan, or `None` if the plan does not have it, as when it joins no two
    /// different rooms.
    id: Option<PortalId>,
}

impl Fixture {
    /// The frame that its room or portal is in, and the transform from the room or portal to that frame.
    fn site(&self, entity: Entity) -> (PartIndex, Affine3A) {
        if self.nested {
            (frame_of(entity), Affine3A::IDENTITY)
        } else {
            (self.outer, self.placement)
        }
    }

    /// Moves the portal within the floorplan. Returns `None` if the plan must be rebuilt instead, as when the
    /// fixture is also a room or the plan does not have the portal.
    fn move_portal(&self, frames: &mut Frames) -> Option<()> {
        if self.room.is_some() {
            return None;
        }
        let portal = self.portal.as_ref()?;
        frames
            .plan_mut(self.outer)?
            .reshape_portal(self.id?, &portal.shape.transformed(&self.placement).ok()?)
    }

    fn is_in_plan(&self) -> bool {
        self.room.is_some() || self.portal.is_some()
    }
}

#[derive(Debug, Default)]
pub(super) struct Fixtures {
    all: HashMap<Entity, Fixture>,
    /// The addresses of the rooms, the portals and all their ancestors. The keys of portals are resolved through
    /// these.
    addresses: HashMap<Entity, Address>,
    /// The transform hierarchy numbers its updates. This is the number of the one from which each `Fixture::placement`
    /// was computed.
    moves_seen: u64,
    /// Whether the portals' keys must be resolved again, because they may now name other rooms.
    rekey: bool,
    /// The frames that need a new floorplan.
    replan: Vec<PartIndex>,
}

impl Fixtures {
    /// Whether a table's entities are fixtures.
    #[inline]
    pub(super) fn covers(table: &TableView<'_>) -> bool {
        table.column::<Room>().is_some()
            || table.column::<Portal>().is_some()
            || table.column::<Nested>().is_some()
    }

    pub(super) fn update(
        &mut self,
        news: News<'_>,
        hierarchy: Option<&Hierarchy>,
        frames: &mut Frames,
    ) {
        let moves = Moves { after: self.moves_seen, with_frames: false };
        self.moves_seen = hierarchy.map_or(0, Hierarchy::last_update);
        let (mut count, mut readdressed, mut former_frames) = (0, false, Vec::new());
        for (number, table, since) in news.tables() {
            let reshaped = is_reshaped(&table, since);
            let addressed = table.column::<Name>().is_some() || table.column::<Parent>().is_some();
            readdressed |= (reshaped && addressed)
                || is_written::<Name>(&table, since)
                || is_written::<Parent>(&table, since);
            if !Self::covers(&table) {
                continue;
            }
            let len = table.entities().len();
            count += len;
            let moved = hierarchy.filter(|hierarchy| hierarchy.has_moved(number, moves));
            let carried = moved.into_iter().flat_map(|hierarchy| {
                let blocks =
                    (0..len).step_by(BLOCK).map(move |first| first..len.min(first + BLOCK));
                blocks
                    .filter(move |rows| hierarchy.moved_blocks(number, rows.clone(), moves) != 0)
                    .flatten()
            });
            let written = table
                .changed_rows::<Transform>(since)
                .chain(table.changed_rows::<Room>(since))
                .chain(table.changed_rows::<Portal>(since));
            let mut follow = |row| self.follow(hierarchy, &table, row, frames, &mut former_frames);
            table.reshaped_rows(since).flatten().for_each(&mut follow);
            if since != Tick::default() {
                carried.chain(written).for_each(follow);
            }
        }
        let space = news.space;
        if count < self.all.len() {
            let is_fixture = |entity| {
                space.has::<Room>(entity)
                    || space.has::<Portal>(entity)
                    || space.has::<Nested>(entity)
            };
            for (entity, gone) in
                Vec::from_iter(self.all.extract_if(|&entity, _| !is_fixture(entity)))
            {
                self.forget(entity, &gone, &mut former_frames);
            }
        }
        // A frame's id comes from its entity's index. If a new `Nested` entity has reused the index of a removed one,
        // the frame with that id now belongs to the new entity, and must stay.
        for entity in former_frames {
            if !space.entity_at(entity.index()).is_some_and(|heir| space.has::<Nested>(heir)) {
                frames.remove(frame_of(entity));
            }
        }
        let mut known = self.addresses.iter();
        if std::mem::take(&mut self.rekey)
            || (readdressed
                && known.any(|(&entity, known)| {
                    address(space, entity) != (known.0.as_ref(), known.1.as_ref())
                }))
        {
            self.resolve_keys(space);
        }
        if !self.replan.is_empty() {
            self.make_plans(frames);
        }
    }

    /// Compares one row with its stored copy, and applies the differences. An entity that may have stopped being a
    /// frame is added to `former_frames`.
    fn follow(
        &mut self,
        hierarchy: Option<&Hierarchy>,
        table: &TableView<'_>,
        row: usize,
        frames: &mut Frames,
        former_frames: &mut Vec<Entity>,
    ) {
        let entity = table.entities().get(row).expect("the row is in the table");
        let (outer, placement) = match hierarchy.and_then(|hierarchy| hierarchy.child(entity)) {
            Some(node) => (node.anchor.frame, node.frame()),
            None => {
                (PartIndex::ROOT, cell(table, row).map_or(Affine3A::IDENTITY, Transform::to_affine))
            }
        };
        let (nested, room, portal) = (
            table.column::<Nested>().is_some(),
            cell::<Room>(table, row),
            cell::<Portal>(table, row),
        );

        if let Some(known) = self.all.get_mut(&entity) {
            if let (Some(mine), Some(&Portal { open, .. })) = (&mut known.portal, portal) {
                mine.open = open;
                let plan = frames.plan_mut(known.site(entity).0);
                plan.zip(known.id).into_iter().for_each(|(plan, id)| plan.set_open(id, open));
            }
            if (known.outer, known.nested, known.room.as_ref(), known.portal.as_ref())
                == (outer, nested, room, portal)
            {
                // Compare the bits, so that a NaN equals itself.
                let bits = |placement: &Affine3A| placement.to_cols_array().map(f32::to_bits);
                let moved =
                    bits(&std::mem::replace(&mut known.placement, placement)) != bits(&placement);
                if moved && nested {
                    frames.place(frame_of(entity), outer, placement);
                } else if moved && known.move_portal(frames).is_none() {
                    self.replan.push(outer);
                }
                return;
            }
        }
        let new = Fixture {
            outer,
            placement,
            nested,
            room: room.cloned(),
            portal: portal.cloned(),
            ends: None,
            id: None,
        };
        if nested {
            frames.place(frame_of(entity), outer, placement);
        }
        if new.is_in_plan() {
            self.replan.push(new.site(entity).0);
            self.rekey = true;
        }
        if let Some(old) = self.all.insert(entity, new) {
            self.forget(entity, &old, former_frames);
        }
    }

    fn forget(&mut self, entity: Entity, old: &Fixture, former_frames: &mut Vec<Entity>) {
        former_frames.extend(old.nested.then_some(entity));
        if old.is_in_plan() {
            self.replan.push(old.site(entity).0);
            self.rekey = true;
        }
    }

    /// Finds the rooms that each portal names.
    fn resolve_keys(&mut self, space: &Space) {
        self.addresses.clear();
        for (&entity, fixture) in self.all.iter_mut().filter(|(_, fixture)| fixture.is_in_plan()) {
            let mut next = Some(entity);
            while let Some(above) = next.filter(|above| !self.addresses.contains_key(above)) {
                let (parent, name) = address(space, above);
                self.addresses.insert(above, (parent.copied(), name.cloned()));
                next = parent.map(Parent::get);
            }
            let end = |key: &Key| match key.as_str() {
                "" => Some(None),
                _ => space
                    .resolve_from(entity, key)
                    .filter(|&room| space.has::<Room>(room))
                    .map(Some),
            };
            let ends = fixture
                .portal
                .as_ref()
                .and_then(|portal| Some([end(&portal.from)?, end(&portal.to)?]));
            if std::mem::replace(&mut fixture.ends, ends) != ends {
                self.replan.push(fixture.site(entity).0);
            }
        }
    }

    fn make_plans(&mut self, frames: &mut Frames) {
        self.replan.sort_unstable();
        self.replan.dedup();
        let sited =
            self.all.iter_mut().map(|(&entity, fixture)| (fixture.site(entity).0, entity, fixture));
        let mut members: Vec<_> = sited
            .filter(|(frame, _, fixture)| {
                fixture.is_in_plan() && self.replan.binary_search(frame).is_ok()
            })
            .collect();
        // Sort by entity, so that a copy of the space makes the same plan whatever the order of its rows.
        members.sort_unstable_by_key(|&(frame, entity, _)| (frame, entity));
        self.replan.drain(..).for_each(|frame| frames.set_walls(frame, None));
        for members in members.chunk_by_mut(|a, b| a.0 == b.0) {
            let (mut plan, mut rooms) = (Floorplan::new(), Vec::new());
            for (_, entity, fixture) in &*members {
                if let Some(Room(shape)) = &fixture.room {
                    plan.add_room(shape.transformed(&fixture.site(*entity).1));
                    rooms.push(*entity);
                }
            }
            for (_, entity, fixture) in &mut *members {
                fixture.id = add_portal(&mut plan, &rooms, *entity, fixture);
            }
            frames.set_walls(members[0].0, (!rooms.is_empty()).then_some((plan, rooms)));
        }
    }
}

/// Adds a fixture's portal to the plan, if the fixture has one and it joins two different rooms, or a room and the
/// outside. A room of another frame counts as the outside.
fn add_portal(
    plan: &mut Floorplan,
    rooms: &[Entity],
    entity: Entity,
    fixture: &Fixture,
) -> Option<PortalId> {
    let room =
        |end: Option<Entity>| rooms.binary_search(&end?).ok().map(|room| RoomId::new(room as u32));
    let (portal, [from, to]) =
        (fixture.portal.as_ref()?, fixture.ends?.map(|end| room(end).unwrap_or(RoomId::OUTSIDE)));
    if from == to {
        return None;
    }
    let shape = portal.shape.transformed(&fixture.site(entity).1).ok()?;
    let id = plan.add_portal(&shape, from, to, portal.ways);
    plan.set_open(id, portal.open);
    Some(id)
}

fn cell<'s, T: Component>(table: &TableView<'s>, row: usize) -> Option<&'s T> {
    table.column().map(|column| &column[row])
}

fn address(space: &Space, entity: Entity) -> (Option<&Parent>, Option<&Name>) {
    // This reads the columns, because `Space::get` would build an error for each missing component.
    let found = space.locate(entity).ok().and_then(|(table, row)| Some((space.table(table)?, row)));
    found.map_or((None, None), |(table, row)| (cell(&table, row), cell(&table, row)))
}
