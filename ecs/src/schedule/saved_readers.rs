//! Reporting the readers in a save that no longer match any system.
//!
//! A *reader* is a system that reads events or changes, or waits for a change of state. A save holds each reader's
//! progress under its label. One schedule cannot tell that a label is obsolete, since the reader may belong to another
//! schedule that is paused or runs at a slow rate. So the process keeps the labels of the readers in all existing
//! schedules.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::error::Error;
use crate::space::{Listed, Space};
use crate::util::label::Label;

static KNOWN_SYSTEMS: Mutex<Vec<Weak<Label>>> = Mutex::new(Vec::new());

/// Makes a system's label known for as long as the result lives.
pub(super) fn register(label: &Label) -> Arc<Label> {
    let (registration, mut known) = (Arc::new(label.clone()), KNOWN_SYSTEMS.lock());
    // Removing dead entries only when the list is full, and then reserving more room, keeps the
    // amortised cost of a label constant.
    if known.len() == known.capacity() {
        known.retain(|label| label.strong_count() > 0);
        let living = known.len();
        known.reserve(living);
    }
    known.push(Arc::downgrade(&registration));
    registration
}

pub(super) fn is_known_system(label: &Label) -> bool {
    KNOWN_SYSTEMS.lock().iter().filter_map(Weak::upgrade).any(|known| *known == *label)
}

/// Reports the saved readers that did not take part in the first step after a load. Such a reader
/// is reported if no schedule has it. It is also reported if a system that is not in the save reads
/// the same events or changes, and so seems to have replaced it.
#[cold]
pub(super) fn report_unclaimed(space: &mut Space) {
    space.schedule_memory_mut().must_check_readers = false;
    let saved = space.schedule_memory_mut().saved_readers.clone();
    let others = std::mem::take(&mut space.schedule_memory_mut().other_saved_readers);
    let is_saved = |label: &Label| saved.contains(label) || others.contains(label);
    let present: Vec<&Listed> = space.listed_readers().collect();
    let read_the_same = |old: &Label, new: &Listed| {
        let mut channels = new.topics.iter().filter_map(|&topic| space.channel(topic));
        channels.any(|channel| channel.reader(old).is_some())
            || (space.has_cursor(old) && space.has_cursor(&new.label))
    };
    let is_unclaimed = |label: &&Label| {
        let mut newcomers = present.iter().filter(|reader| !is_saved(&reader.label));
        space.has_place(label)
            && present.iter().all(|reader| reader.label != **label)
            && (!is_known_system(label) || newcomers.any(|new| read_the_same(label, new)))
    };
    let unclaimed: Vec<_> = saved.iter().filter(is_unclaimed).collect();
    for label in unclaimed {
        space.report(Error::UnclaimedReader { label: label.text.as_str().into() });
    }
}
