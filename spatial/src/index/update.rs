//! Bringing a space's spatial index up to date, and choosing which of its two forms it has: `Few`, a plain list for a
//! small space, or `Contents`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use spaces_ecs::{Parent, Space, Tick};

use super::SpatialIndex;
use super::contents::Contents;
use super::few::Few;
use crate::catalog::Footprint;
use crate::components::news::{News, is_reshaped, is_written};
use crate::components::problem::LeftOut;
use crate::components::transform::{Bounds, Transform};
use crate::geometry::Aabb;
use crate::scene::boxes::WORD;

/// The next [`SpatialIndex::table_set_id`].
static NEXT_TABLE_SET: AtomicU64 = AtomicU64::new(1);

/// Brings a space's [`SpatialIndex`] up to date, creating it if need be. Use it as a system, after
/// those that move things, or call it directly.
///
/// After a fork, a restore or a load, what the index finds is unspecified until the next update. So for rollback to
/// replay exactly, a system that reads the index must come after `update_index` in the same run of the schedule. A
/// schedule may contain `update_index` twice: where nothing has changed it costs next to nothing.
///
/// The cost depends on what has changed. Each table is processed in chunks of 4,096 rows, on all threads.
///
/// | What changed | Work |
/// |---|---|
/// | No component that the index depends on, and no row added or removed | one comparison |
/// | Most rows of a table | their boxes are recomputed, eight at a time |
/// | A few rows of a table, or rows came or went | the change ticks of their chunks are read, and those rows are recomputed |
/// | A parent's transform | its descendants are recomputed, on all threads |
/// | The transform of a `Nested` entity | one box, whatever it holds |
/// | A portal moved, opened or shut | that portal |
/// | A room came, went or moved, or a portal came or went | the graph of rooms that it belongs to is rebuilt; no object is touched |
/// | The space was restored from a snapshot | the pages (runs of 256 rows) that may differ are compared |
///
/// ```
/// use spaces_ecs::Space;
/// use spaces_spatial::{Bounds, SpatialIndex, Transform, glam::Vec3, update_index};
///
/// let mut space = Space::new("field");
/// space.spawn((Transform::from_translation(Vec3::X), Bounds::default()));
/// update_index(&mut space);
/// assert_eq!(space.resource::<SpatialIndex>().unwrap().len(), 1);
/// ```
#[inline]
pub fn update_index(space: &mut Space) {
    if SpatialIndex::current(space).is_none() {
        catch_up(space);
    } else if space.len() > Bounds::FOREST_ABOVE
        && let Some(contents) = &mut index_of(space).contents
    {
        contents.catalog.rest();
    }
}

/// [`update_index`], for callers that need [`SpatialIndex::hierarchy`], which a small space otherwise does not
/// build.
pub(crate) fn update_hierarchy(space: &mut Space) {
    update_index(space);
    if space.resource::<SpatialIndex>().is_some_and(|index| index.few.has_children()) {
        *index_of(space) = SpatialIndex { needs_hierarchy: true, ..SpatialIndex::default() };
        catch_up(space);
    }
}

#[inline(always)]
fn index_of(space: &mut Space) -> &mut SpatialIndex {
    space.resource_mut().expect("the space has an index")
}

fn catch_up(space: &mut Space) {
    let (now, tables) = (space.mark(), space.tables().len());
    let Some(index) = space.resource_mut::<SpatialIndex>() else {
        space.insert_resource(SpatialIndex::default());
        return catch_up(space);
    };
    let seen = std::mem::replace(&mut index.seen, now);
    let recounted = std::mem::replace(&mut index.tables, tables) != tables;
    let needs_hierarchy = index.needs_hierarchy;
    // Move the data out of the index resource, so that it can be written while the space is borrowed for reading.
    let (mut few, mut contents, mut bounds) =
        (std::mem::take(&mut index.few), index.contents.take(), index.bounds);

    let news = News { space, seen };
    let (mut reshaped, mut any_replaced, mut occupied) = (recounted, seen == Tick::default(), 0);
    for (number, table, since) in news.tables() {
        reshaped |= is_reshaped(&table, since);
        any_replaced |= since == Tick::default();
        occupied |= u64::from(!table.entities().is_empty()) << (number % WORD);
    }
    let around_few = match reshaped || few.is_relinked(news) {
        true => Few::suits(space, contents.is_some(), needs_hierarchy).then(|| few.relist(space)),
        false => contents.is_none().then(|| few.refresh(news)),
    };
    match around_few.flatten() {
        Some(around) => (bounds, contents) = (around, None),
        None => {
            few = Few::default();
            contents = Some(update_contents(space, contents, seen, reshaped, &mut bounds));
        }
    }
    let index = index_of(space);
    let was_occupied = std::mem::replace(&mut index.occupied, occupied);
    if any_replaced || recounted || was_occupied != occupied || (reshaped && tables > WORD) {
        index.table_set = NEXT_TABLE_SET.fetch_add(1, Relaxed);
    }
    (index.few, index.contents, index.bounds) = (few, contents, bounds);
}

#[inline(never)]
fn update_contents(
    space: &mut Space,
    contents: Option<Box<Contents>>,
    seen: Tick,
    reshaped: bool,
    bounds: &mut Aabb,
) -> Box<Contents> {
    let (is_new, mut contents) = (contents.is_none(), contents.unwrap_or_default());
    let news = News { space, seen: if is_new { Tick::default() } else { seen } };
    let reshaped = reshaped || is_new;
    let is_moved = reshaped
        || news.tables().any(|(_, table, since)| {
            is_written::<Transform>(&table, since) || is_written::<Parent>(&table, since)
        });
    if contents.update(news, is_moved, reshaped) || is_new {
        *bounds = contents.bounds();
        let invalid = LeftOut::tally(contents.invalid());
        contents.left_out.check(space, "Bounds", invalid);
    }
    contents
}
