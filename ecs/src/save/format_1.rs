//! Upgrades a space that was loaded from version 1 of the save format.
//!
//! A save lists the tick (the logical time) at which each system last ran, by the system's label. Version 1 had no
//! fields for some other ticks, and put them in that list under reserved labels. It also stored the old handles of
//! posted entities as a resource.

use super::catalogue::PostedAs;
use super::error::{Result, corrupt};
use super::read_values::Entry;
use super::schedules;
use super::unknown::Unknown;
use crate::space::Space;

/// The labels of the two ticks that decide when an empty table is retired, so that its number can be reused.
const RETIREMENT: [&str; 2] = ["spaces::retired", "spaces::retiring"];

/// Followed by the name of a tracked resource, this is the label of the tick at which it last changed.
const CHANGED: &str = "spaces::changed ";

/// Moves those ticks and handles to where they belong now. Call it once the whole space has been read. `entries`
/// are the type names that the save lists.
pub(super) fn upgrade(space: &mut Space, entries: &[Entry]) -> Result {
    let posted = space.remove_resource::<PostedAs>().map_or(Vec::new(), |posted| posted.0);
    let Some(extras) = &mut space.extras else { return Ok(()) };
    for (letter, handles) in extras.simulated.outbox.letters_mut().iter_mut().zip(posted) {
        letter.parcel.packed_as = handles;
    }

    let mut retirement = [0; 2];
    let cursors = std::mem::take(&mut extras.simulated.cursors);
    for (label, tick) in cursors.iter() {
        if let Some(name) = label.text.strip_prefix(CHANGED) {
            if let Some(entry) = entries.iter().find(|entry| &*entry.name == name) {
                stamp_resource(space, entry, tick);
            }
        } else if let Some(position) = RETIREMENT.iter().position(|&own| own == label.text) {
            retirement[position] = tick;
        } else {
            space.set_cursor(label, tick);
        }
    }
    schedules::migrate_format_1(space);
    space.storage.set_retirement(retirement).map_err(corrupt)
}

fn stamp_resource(space: &mut Space, entry: &Entry, changed: u64) {
    if let Some(ty) = entry.ty {
        space.resources.list(ty).stamp_first(changed);
    } else if let Some(unknown) = space.resource_mut::<Unknown>()
        && let Some(kept) = unknown.values.iter_mut().find(|kept| kept.block.name == entry.name)
    {
        kept.ticks = Some([changed; 2]);
    }
}
