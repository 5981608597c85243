//! Which systems read events and changes in a space, remembered at next to no cost.
//!
//! An event must wait for each system that has ever been ready to read it. Making a channel for
//! every reader would cost each space time and memory for events that it never sends. So a space
//! only notes which schedules have run on it, with a bit for each of their readers, and a channel
//! gets its readers from those notes when its first event is sent.
//!
//! A reader is identified by its *label*, or name. It has *joined* a space once events there are kept for it. A *topic*
//! is either the events of one type or the removals of one component type, and a *channel* holds one topic's events. A
//! *cursor* is the tick up to which a reader has seen changes.

use std::any::TypeId;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Weak};

use super::channel::{Channel, Topic};
use super::cursors::{Cursor, Cursors};
use super::state::Space;
use crate::error::Error;
use crate::schema::ComponentType;
use crate::util::bits::{Bits, WORD};
use crate::util::label::Label;

/// A channel that has been idle throughout one period of this many steps is closed.
const CLOSE_STEPS: u64 = 64;

/// The systems of one schedule that read events or changes. A space keeps their read positions under their labels.
#[derive(Clone, Default)]
pub(crate) struct ReaderList {
    pub readers: Vec<Listed>,
    /// Can no longer be upgraded once the schedule has been dropped or has made a newer list.
    pub schedule: Weak<()>,
    /// Whether the list is for a call of [`Space::run`], whose system belongs to no schedule.
    pub is_one_off: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Listed {
    pub label: Label,
    pub topics: Vec<Topic>,
    pub identity: Identity,
}

/// What tells whether two systems with one label are meant to be the same.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Identity {
    /// The user chose the label, so systems that share it are meant to be the same.
    Labelled,
    /// A function, or a closure that captures nothing: all values of its type are alike.
    Type(TypeId),
    /// A function pointer, or a closure that captures something.
    Unknown,
}

impl Listed {
    fn is_mistaken_for(&self, other: &Self) -> bool {
        self.label == other.label
            && match (self.identity, other.identity) {
                (Identity::Labelled, _) | (_, Identity::Labelled) => false,
                (Identity::Type(mine), Identity::Type(theirs)) => mine != theirs,
                _ => true,
            }
    }
}

/// The readers of one schedule, as one space knows them.
#[derive(Clone)]
pub(crate) struct Subscription {
    list: Arc<ReaderList>,
    /// A bit for each reader that has never been able to run here, or has been forgotten since. The
    /// vector is empty once there is no such reader.
    absent: Vec<u64>,
    /// A label that a later schedule has used for what may be another system. If this schedule runs again, both systems
    /// are in use with one read position, so each consumes the other's events. That is then reported.
    contested: Option<Label>,
}

impl Subscription {
    #[inline]
    fn has_joined(&self, reader: usize) -> bool {
        self.absent.get(reader / WORD).is_none_or(|word| word >> (reader % WORD) & 1 == 0)
    }

    fn set_joined(&mut self, reader: usize, joined: bool) {
        self.absent.resize(self.list.readers.len().div_ceil(WORD), 0);
        let (word, bit) = (&mut self.absent[reader / WORD], 1 << (reader % WORD));
        *word = if joined { *word & !bit } else { *word | bit };
        if self.absent.iter().all(|&word| word == 0) {
            self.absent = Vec::new();
        }
    }
}

/// Each reader that has joined, paired with each topic that it reads. Events must be kept for these readers even if the
/// topic has no channel yet.
pub(crate) fn standing(all: &[Subscription]) -> impl Iterator<Item = (Topic, &Label)> {
    all.iter().flat_map(|subscription| {
        let readers = subscription.list.readers.iter().enumerate();
        let joined = readers.filter(|&(reader, _)| subscription.has_joined(reader));
        joined.flat_map(|(_, reader)| reader.topics.iter().map(|&topic| (topic, &reader.label)))
    })
}

impl Space {
    /// Forgets a system or another reader that will never run again, so that no event waits for it,
    /// now or after a save. Returns whether the space knew the label.
    ///
    /// [`Error::EventBacklog`] gives the label of a reader that is holding events back. If a
    /// forgotten system does run again, it starts afresh.
    pub fn forget_reader(&mut self, label: &str) -> bool {
        let Some(extras) = &mut self.extras else { return false };
        let label = Label::new(label);
        self.storage.forget_missed(&label);
        if let Some(outsiders) = &mut extras.outsiders {
            outsiders.claims.retain(|(other, ..)| *other != label);
        }
        let mut known = extras.simulated.cursors.remove(&label);
        for subscription in &mut extras.simulated.subscriptions {
            let readers = &subscription.list.readers;
            if let Some(reader) = readers.iter().position(|listed| listed.label == label) {
                known |= subscription.has_joined(reader);
                subscription.set_joined(reader, false);
            }
        }
        extras.simulated.channels.retain_mut(|channel| {
            let was_reader = channel.unsubscribe(&label);
            known |= was_reader;
            !(was_reader && channel.readers.is_empty())
        });
        known
    }

    /// The cursors of the readers that have looked for changes here.
    #[inline(always)]
    pub(crate) fn cursors(&self) -> Option<&Cursors> {
        Some(&self.extras.as_ref()?.simulated.cursors)
    }

    /// The tick up to which a reader has seen changes. `hint` is where its cursor was last found, in any space.
    #[inline]
    pub(crate) fn cursor(&self, reader: &Label, hint: &AtomicUsize) -> u64 {
        self.cursors().and_then(|cursors| cursors.get(reader, hint)).map_or(0, Cursor::tick)
    }

    /// Advances a reader's cursor to the tick `now`, after the reader has looked for changes. The
    /// reader skipped disabled entities, so their changes to the `watched` types are noted for when
    /// they are enabled again.
    #[inline]
    pub(crate) fn finish_look(
        &mut self,
        reader: &Label,
        hint: &AtomicUsize,
        watched: &[ComponentType],
        now: u64,
    ) {
        let cursor = self.cursors().and_then(|cursors| cursors.get(reader, hint));
        let since = cursor.map_or(0, Cursor::tick);
        match cursor {
            Some(cursor) => cursor.set(now),
            None => self.set_cursor(reader, now),
        }
        self.storage.note_look(reader, watched, since);
    }

    #[inline]
    pub(crate) fn set_cursor(&mut self, reader: &Label, now: u64) {
        self.extras().simulated.cursors.set(reader, now);
    }

    #[inline]
    fn subscription(&self, list: &Arc<ReaderList>) -> Option<usize> {
        self.extras
            .as_ref()?
            .simulated
            .subscriptions
            .iter()
            .position(|known| Arc::ptr_eq(&known.list, list))
    }

    /// The [bits](Topic::bit) of the topics that may have events here, or that are read by a member of `list` that has
    /// not joined yet. A reader of any other topic would find no event, so its channel need not be prepared.
    #[inline]
    pub(crate) fn busy_topics(&mut self, list: &Arc<ReaderList>) -> u64 {
        let Some(position) = self.subscription(list) else { return u64::MAX };
        let mut topics = 0;
        for channel in &mut self.extras().simulated.channels {
            if !channel.is_quiet() {
                topics |= channel.topic.bit();
            }
        }
        for (word, &absent) in self.state().2.subscriptions[position].absent.iter().enumerate() {
            for reader in Bits(absent) {
                topics |= Topic::bits(&list.readers[word * WORD + reader].topics);
            }
        }
        topics
    }

    #[inline]
    pub(crate) fn has_joined(&self, list: &Arc<ReaderList>, reader: usize) -> bool {
        let mut all =
            self.extras.as_ref().map_or(&[][..], |extras| &extras.simulated.subscriptions).iter();
        all.any(|known| Arc::ptr_eq(&known.list, list) && known.has_joined(reader))
    }

    /// Whether a reader has [joined](Self::join), and has a read position in every existing channel
    /// that it reads.
    #[inline(always)]
    pub(crate) fn is_reading(&self, list: &Arc<ReaderList>, reader: usize) -> bool {
        let Listed { label, topics, .. } = &list.readers[reader];
        for &topic in topics {
            if self.channel(topic).is_some_and(|channel| channel.reader(label).is_none()) {
                return false;
            }
        }
        self.has_joined(list, reader)
    }

    /// The readers of all the schedules that have run here since the space was made or loaded.
    pub(crate) fn listed_readers(&self) -> impl Iterator<Item = &Listed> {
        let all = self.extras.iter().flat_map(|extras| &extras.simulated.subscriptions);
        all.filter(|known| !known.list.is_one_off).flat_map(|known| &known.list.readers)
    }

    pub(crate) fn has_cursor(&self, reader: &Label) -> bool {
        self.state().2.cursors.iter().any(|(label, _)| label == reader)
    }

    /// Whether the space keeps a read position for events or changes under this label.
    pub(crate) fn has_place(&self, reader: &Label) -> bool {
        let subscriptions =
            self.extras.as_ref().map_or(&[][..], |extras| &extras.simulated.subscriptions);
        self.has_cursor(reader)
            || self.channels().iter().any(|channel| channel.reader(reader).is_some())
            || standing(subscriptions).any(|(_, label)| label == reader)
    }

    /// Whether some reader of a schedule that runs here has not joined.
    #[inline]
    pub(crate) fn has_absent_readers(&self, list: &Arc<ReaderList>) -> bool {
        let mut all = self.extras.iter().flat_map(|extras| &extras.simulated.subscriptions);
        all.any(|known| Arc::ptr_eq(&known.list, list) && !known.absent.is_empty())
    }

    /// Notes that a schedule runs here. Returns its position among the subscriptions, and whether it is new.
    #[inline]
    pub(crate) fn subscribe(&mut self, list: &Arc<ReaderList>) -> (usize, bool) {
        let (position, is_new) = match self.subscription(list) {
            Some(position) => (position, false),
            None => self.subscribe_anew(list),
        };
        if let Some(label) = self.extras().simulated.subscriptions[position].contested.take() {
            self.report(Error::SharedLabel { label: label.text.as_str().into() });
        }
        (position, is_new)
    }

    #[cold]
    fn subscribe_anew(&mut self, list: &Arc<ReaderList>) -> (usize, bool) {
        let all = &mut self.extras().simulated.subscriptions;
        let is_gone = |known: &Subscription| known.list.schedule.strong_count() == 0;
        for other in all.iter_mut().filter(|other| !is_gone(other)) {
            let mistaken =
                |new: &&Listed| other.list.readers.iter().any(|old| new.is_mistaken_for(old));
            let contested = list.readers.iter().find(mistaken).map(|new| new.label.clone());
            other.contested = other.contested.take().or(contested);
        }
        // A schedule that is built again for each run replaces the subscription of its previous
        // build.
        if let Some(last) =
            all.iter().position(|known| is_gone(known) && known.list.readers == list.readers)
        {
            (all[last].list, all[last].contested) = (list.clone(), None);
            return (last, false);
        }
        let count = list.readers.len();
        let absent = (0..count).step_by(WORD).map(|first| Bits::below(count - first).0).collect();
        all.reserve_exact(1);
        all.push(Subscription { list: list.clone(), absent, contested: None });
        (all.len() - 1, true)
    }

    /// From now on, events wait for this reader of a schedule.
    ///
    /// Events that the reader has missed are reported only if `is_first_step`, which means that
    /// this is the schedule's first step in this space. A reader that joins later was skipped for
    /// lack of a resource, and was meant to miss them.
    pub(crate) fn join(&mut self, list: &Arc<ReaderList>, reader: usize, is_first_step: bool) {
        let (position, _) = self.subscribe(list);
        self.extras().simulated.subscriptions[position].set_joined(reader, true);
        let Listed { label, topics, .. } = &list.readers[reader];
        for &topic in topics {
            if let Topic::Removals(_) = topic {
                // Removals are recorded only where there is a channel for them.
                self.open_channel(topic).subscribe(label);
            } else if let Some(channel) = self.channel_mut(topic)
                && let Some(missed) = channel.subscribe_late(label)
                && is_first_step
            {
                self.report(missed);
            }
        }
    }

    /// Closes each event channel that is unused and empty, and whose readers are exactly those that the subscriptions
    /// would give it if it were opened again.
    pub(crate) fn close_idle_channels(&mut self) {
        if !self.time().step().is_multiple_of(CLOSE_STEPS) {
            return;
        }
        let extras = self.extras();
        extras.simulated.channels.retain_mut(|channel| {
            let topic = channel.topic;
            let labels = || {
                standing(&extras.simulated.subscriptions)
                    .filter(|(read, _)| *read == topic)
                    .map(|(_, label)| label)
            };
            let is_implied = |channel: &Channel| {
                labels().all(|label| channel.reader(label).is_some())
                    && channel
                        .readers
                        .iter()
                        .all(|reader| labels().any(|label| *label == reader.label))
            };
            !(channel.take_idle() && is_implied(channel))
        });
        if extras.simulated.channels.is_empty() {
            extras.simulated.channels = Vec::new();
        }
    }
}
