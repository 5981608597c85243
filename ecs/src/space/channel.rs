//! The broadcast events of one type in one space, and each reader's position in them.
//!
//! Events are numbered from the first ever sent. The log holds the events from number `first` on.
//! Its lock is never contended: it only turns the schedule's guarantee of exclusive access into a
//! `&mut`.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};
use spaces_derive::Component;

use crate::component::Component;
use crate::entity::Entity;
use crate::error::Error;
use crate::schema::{Archetype, ComponentType};
use crate::storage::Table;
use crate::util::label::Label;
use crate::util::snug::insert_snugly;
use parking_lot::RwLock;

/// The most events that one channel keeps.
const LIMIT: usize = 1 << 20;
/// The number of waiting events, and their size in bytes, at either of which a warning is given if nobody is reading.
const BACKLOG: (usize, usize) = (1 << 16, 16 << 20);

/// The event that an entity has lost a tracked component.
#[derive(Component, Clone, Copy, Serialize, Deserialize)]
#[component(name = "spaces::Gone")]
pub(crate) struct Gone(pub Entity);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    Events(ComponentType),
    /// Holds [`Gone`]s.
    Removals(ComponentType),
}

impl Topic {
    /// The topic's bit in a bit set of topics. Several topics share each bit, so a clear bit proves
    /// that the topic is absent, but a set bit proves nothing.
    #[inline]
    pub(crate) fn bit(self) -> u64 {
        let (Self::Events(ty) | Self::Removals(ty)) = self;
        Archetype::bit(ty.id())
    }

    pub(crate) fn bits(topics: &[Self]) -> u64 {
        topics.iter().fold(0, |bits, topic| bits | topic.bit())
    }
}

pub(crate) struct Reader {
    pub label: Label,
    /// The number of the first event that this reader has not read.
    pub next: AtomicU64,
}

pub(crate) struct Log {
    pub events: Table,
    pub first: u64,
    /// How many events were dropped unread and have not been reported yet.
    pub lost: u64,
}

impl Log {
    /// The events that `reader` has not read. They now count as read.
    #[inline]
    pub(crate) fn read<E: Component>(&self, reader: &Reader) -> &[E] {
        let events = self.events.column::<E>().expect("a channel holds its topic's events");
        let next = reader.next.swap(self.first + events.len() as u64, Relaxed);
        events.get(next.saturating_sub(self.first) as usize..).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn send<E: Component>(&mut self, event: E, readers: &[Reader]) {
        self.make_room(readers).push(event);
    }

    /// Drops events if necessary, so that one more fits under the limit, and returns the list of
    /// events.
    #[inline]
    pub(crate) fn make_room(&mut self, readers: &[Reader]) -> &mut Table {
        if self.events.len() >= LIMIT {
            self.drop_read(readers);
            if self.events.len() >= LIMIT {
                // Dropping half at once keeps the amortised cost of an event constant.
                self.lost += LIMIT as u64 / 2;
                self.drop_oldest(LIMIT / 2);
            }
        }
        &mut self.events
    }

    /// Drops the events that every reader has read. With no readers it drops none, so that the
    /// events wait for the first reader.
    fn drop_read(&mut self, readers: &[Reader]) {
        let slowest = readers.iter().map(|reader| reader.next.load(Relaxed)).min().unwrap_or(0);
        self.drop_oldest((slowest.saturating_sub(self.first) as usize).min(self.events.len()));
    }

    fn drop_oldest(&mut self, count: usize) {
        self.first += count as u64;
        self.events.drop_front(count);
    }
}

pub(crate) struct Channel {
    pub topic: Topic,
    /// Sorted by the hashes of their labels, for [`Label::find_in`].
    pub readers: Vec<Reader>,
    pub log: RwLock<Log>,
    // The fields below only decide when to warn and when to close the channel. They are neither
    // copied nor saved.
    /// Whether the channel has been opened since the last call of [`Self::take_idle`].
    pub used: bool,
    /// For how many steps in a row events have waited and none was dropped as read.
    stalled: u8,
    warned: bool,
}

impl Channel {
    pub(crate) fn new(topic: Topic) -> Self {
        let events = Table::list(match topic {
            Topic::Events(ty) => ty,
            Topic::Removals(_) => ComponentType::of::<Gone>(),
        });
        let log = RwLock::new(Log { events, first: 0, lost: 0 });
        Self { topic, readers: Vec::new(), log, used: true, stalled: 0, warned: false }
    }

    #[inline]
    pub(crate) fn reader(&self, label: &Label) -> Option<usize> {
        label.find_in(&self.readers, |reader| &reader.label).ok()
    }

    /// Adds a reader unless it exists, and returns its position. A new reader starts at the oldest
    /// event that is kept.
    pub(crate) fn subscribe(&mut self, label: &Label) -> usize {
        label.find_in(&self.readers, |reader| &reader.label).unwrap_or_else(|gap| {
            let next = self.log.get_mut().first.into();
            insert_snugly(&mut self.readers, gap, Reader { label: label.clone(), next });
            gap
        })
    }

    /// Subscribes, and returns an error if the reader is new and has missed events that were
    /// already dropped.
    pub(crate) fn subscribe_late(&mut self, label: &Label) -> Option<Error> {
        let missed = if self.reader(label).is_some() { 0 } else { self.log.get_mut().first };
        self.subscribe(label);
        let (event, reader) = (self.event_name(), label.text.as_str());
        (missed > 0).then(|| Error::LateReader { reader: reader.into(), event, missed })
    }

    /// Removes a reader, and returns whether it existed.
    pub(crate) fn unsubscribe(&mut self, label: &Label) -> bool {
        let Some(reader) = self.reader(label) else { return false };
        self.readers.remove(reader);
        self.tidy();
        true
    }

    /// Whether this is an empty channel of events (not of removals) that was not opened since the
    /// last call.
    pub(crate) fn take_idle(&mut self) -> bool {
        !std::mem::take(&mut self.used) && self.is_empty() && matches!(self.topic, Topic::Events(_))
    }

    /// Whether it holds no events, and has no loss to report.
    #[inline]
    pub(crate) fn is_empty(&mut self) -> bool {
        let log = self.log.get_mut();
        log.events.len() == 0 && log.lost == 0
    }

    /// Whether the channel's readers can be run without preparing it: there is no event to read, and no reader has been
    /// [unsubscribed](Self::tidy) for losing events. An overflow drops `LIMIT / 2` events at once, so while `first` is
    /// below that number no event can have been lost.
    #[inline]
    pub(crate) fn is_quiet(&mut self) -> bool {
        let log = self.log.get_mut();
        log.events.len() == 0 && log.first < LIMIT as u64 / 2
    }

    fn event_name(&self) -> &'static str {
        let (Topic::Events(ty) | Topic::Removals(ty)) = self.topic;
        ty.name()
    }

    /// Releases the lock if a system leaked its guard instead of dropping it.
    #[inline]
    pub(crate) fn unlock(&mut self) {
        if self.log.is_locked() {
            self.replace_lock();
        }
    }

    #[cold]
    fn replace_lock(&mut self) {
        let Self { log, .. } = Self::new(self.topic);
        self.log = RwLock::new(std::mem::replace(self.log.get_mut(), log.into_inner()));
    }

    pub(crate) fn send<E: Component>(&mut self, event: E) {
        self.log.get_mut().send(event, &self.readers);
    }

    /// Sends a type-erased event. Panics unless it has the channel's type.
    #[cfg(feature = "replicate")]
    pub(crate) fn send_any(&mut self, event: crate::storage::AnyComponent) {
        self.log.get_mut().make_room(&self.readers).push_any(event);
    }

    /// The log's events, and the range of at most `most` of them that `reader` has not read. That
    /// range now counts as read.
    pub(crate) fn read_some(&mut self, reader: &str, most: usize) -> (&Table, Range<usize>) {
        let reader = self.subscribe(&Label::new(reader));
        let (next, log) = (self.readers[reader].next.get_mut(), self.log.get_mut());
        let start = (next.saturating_sub(log.first) as usize).min(log.events.len());
        let end = start.saturating_add(most).min(log.events.len());
        *next = log.first + end as u64;
        (&log.events, start..end)
    }

    /// Drops what every reader has read, in the middle of a step.
    pub(crate) fn drop_read(&mut self) {
        self.log.get_mut().drop_read(&self.readers);
    }

    /// Drops the events that every reader has read. A reader that has lost events is unsubscribed
    /// until it reads again, so that a reader that never returns does not keep the channel full for
    /// ever.
    pub(crate) fn tidy(&mut self) {
        let log = self.log.get_mut();
        self.readers.retain(|reader| reader.next.load(Relaxed) >= log.first);
        let first = log.first;
        log.drop_read(&self.readers);
        let stalled = log.first == first && log.events.len() > 0;
        self.stalled = if stalled { self.stalled.saturating_add(1) } else { 0 };
    }

    /// An error if events were lost, or else a warning, given once, that they are piling up.
    pub(crate) fn take_problem(&mut self) -> Option<Error> {
        let (event, log) = (self.event_name(), self.log.get_mut());
        let (lost, waiting) = (std::mem::take(&mut log.lost), log.events.len());
        if lost > 0 {
            self.warned = true;
            return Some(Error::EventOverflow { event, lost, limit: LIMIT });
        }
        // A reader that runs before the writer is always one step behind, which does not count as a
        // stall.
        if self.warned || (self.stalled < 2 && !self.readers.is_empty()) {
            return None;
        }
        let bytes = waiting.saturating_mul(log.events.archetype().row_size);
        self.warned = waiting >= BACKLOG.0 || bytes >= BACKLOG.1;
        let slowest = self.readers.iter().min_by_key(|reader| reader.next.load(Relaxed));
        let reader = || slowest.map(|reader| reader.label.text.as_str().into());
        self.warned.then(|| Error::EventBacklog { event, waiting, reader: reader() })
    }

    pub(crate) fn copy_from(&mut self, source: &Self) {
        if self.topic != source.topic {
            *self = Self::new(source.topic);
        }
        let copy = |reader: &Reader| Reader {
            label: reader.label.clone(),
            next: reader.next.load(Relaxed).into(),
        };
        self.readers.clear();
        self.readers.extend(source.readers.iter().map(copy));
        let (mine, theirs) = (self.log.get_mut(), source.log.read());
        (mine.first, mine.lost) = (theirs.first, theirs.lost);
        mine.events.copy_from(&theirs.events);
    }
}
