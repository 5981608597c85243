//! The methods of `Space` for broadcast events and removals.

use super::channel::{Channel, Gone, Topic};
use super::readers::{Subscription, standing};
use super::state::{Simulated, Space};
use crate::component::Component;
use crate::entity::Entity;
use crate::schema::ComponentType;
use crate::storage::Storage;
use crate::util::label::Label;
use crate::util::snug::push_snugly;

impl Space {
    /// Broadcasts an event to every [`EventReader`](crate::EventReader) in this space.
    ///
    /// The event is kept until all readers have read it or, if there are no readers yet, until the
    /// first arrives. A large backlog is [reported](Self::report). Once 1,048,576 events of one
    /// type are waiting, the older half is dropped, which is reported too.
    pub fn send<E: Component>(&mut self, event: E) {
        self.open_channel(Topic::Events(ComponentType::of::<E>())).send(event);
    }

    /// Whether events of this type have a reader here: a system of a schedule that has run on the space, or
    /// code that has called [`read_events`](Self::read_events).
    ///
    /// Events are kept until their first reader arrives, so a library should check this before it
    /// sends many events that few programs read.
    pub fn has_event_readers<E: Component>(&self) -> bool {
        let topic = Topic::Events(ComponentType::of::<E>());
        match (self.channel(topic), &self.extras) {
            (Some(channel), _) => !channel.readers.is_empty(),
            (None, Some(extras)) => {
                standing(&extras.simulated.subscriptions).any(|(read, _)| read == topic)
            }
            (None, None) => false,
        }
    }

    /// The events that `reader` has not read yet, for code that is not a system with parameters.
    /// From the reader's first call on, events are kept for it. If it has missed events that other
    /// readers consumed before that call, [`Error::LateReader`](crate::Error::LateReader) is
    /// [reported](Self::report).
    pub fn read_events<E: Component>(&mut self, reader: &str) -> &[E] {
        let topic = Topic::Events(ComponentType::of::<E>());
        self.join_by_label(topic, reader);
        self.read_channel(topic, reader)
    }

    /// Subscribes a reader that is not a system, and reports an error if it has missed events.
    pub(crate) fn join_by_label(&mut self, topic: Topic, reader: &str) {
        if let Some(missed) = self.open_channel(topic).subscribe_late(&Label::new(reader)) {
            self.report(missed);
        }
    }

    /// The entities that have lost a tracked `T` since `reader` last asked. Removals are recorded
    /// only from the first call on.
    pub fn read_removed<T: Component>(
        &mut self,
        reader: &str,
    ) -> impl ExactSizeIterator<Item = Entity> + use<'_, T> {
        const { assert!(T::TRACKED, "this needs a component marked #[component(tracked)]") };
        self.read_channel::<Gone>(Topic::Removals(ComponentType::of::<T>()), reader)
            .iter()
            .map(|gone| gone.0)
    }

    /// From now on, events of a type wait for `reader`.
    #[cfg(feature = "script")]
    pub(crate) fn keep_events_for(&mut self, ty: ComponentType, reader: &str) {
        self.open_channel(Topic::Events(ty)).subscribe(&Label::new(reader));
    }

    pub(crate) fn read_channel<E: Component>(&mut self, topic: Topic, reader: &str) -> &[E] {
        let channel = self.open_channel(topic);
        let reader = channel.subscribe(&Label::new(reader));
        channel.log.get_mut().read(&channel.readers[reader])
    }

    #[inline]
    pub(crate) fn channels(&self) -> &[Channel] {
        self.extras.as_ref().map_or(&[], |extras| &extras.simulated.channels)
    }

    #[inline]
    pub(crate) fn channel(&self, topic: Topic) -> Option<&Channel> {
        self.channels().iter().find(|channel| channel.topic == topic)
    }

    pub(crate) fn channel_mut(&mut self, topic: Topic) -> Option<&mut Channel> {
        self.extras.as_mut()?.simulated.channels.iter_mut().find(|channel| channel.topic == topic)
    }

    /// Finds or makes a channel, for use in this step.
    pub(crate) fn open_channel(&mut self, topic: Topic) -> &mut Channel {
        let Simulated { channels, subscriptions, .. } = &mut self.extras().simulated;
        let position =
            channels.iter().position(|channel| channel.topic == topic).unwrap_or_else(|| {
                push_snugly(channels, implied_channel(subscriptions, topic));
                channels.len() - 1
            });
        channels[position].used = true;
        &mut channels[position]
    }

    /// Builds the empty channels that have subscribers but have not been created yet. A save
    /// includes them.
    #[cfg(feature = "save")]
    pub(crate) fn implied_channels(&self) -> Vec<Channel> {
        let subscriptions =
            self.extras.as_ref().map_or(&[][..], |extras| &extras.simulated.subscriptions);
        #[expect(clippy::mutable_key_type, reason = "a type is hashed by what never changes in it")]
        let mut seen: ahash::HashSet<_> =
            self.channels().iter().map(|channel| channel.topic).collect();
        let unmade = standing(subscriptions).filter(|&(topic, _)| seen.insert(topic));
        unmade.map(|(topic, _)| implied_channel(subscriptions, topic)).collect()
    }

    /// Takes an entity's relations out of the index of relations, and notifies the readers of removals. Call it just
    /// before the entity loses the tracked types for which `loses` holds.
    #[inline]
    pub(crate) fn record_removal(
        &mut self,
        entity: Entity,
        loses: impl Fn(&Storage, ComponentType) -> bool,
    ) {
        self.unrelate(entity, &loses);
        self.announce_removal(entity, loses);
    }

    /// Tells the readers of removals.
    #[inline]
    pub(crate) fn announce_removal(
        &mut self,
        entity: Entity,
        loses: impl Fn(&Storage, ComponentType) -> bool,
    ) {
        for channel in self.extras.iter_mut().flat_map(|extras| &mut extras.simulated.channels) {
            if matches!(channel.topic, Topic::Removals(ty) if loses(&self.storage, ty)) {
                channel.send(Gone(entity));
            }
        }
    }
}

/// An empty channel with the readers that events of its topic must wait for.
fn implied_channel(subscriptions: &[Subscription], topic: Topic) -> Channel {
    let mut channel = Channel::new(topic);
    let readers = standing(subscriptions).filter(|&(other, _)| other == topic);
    readers.for_each(|(_, label)| _ = channel.subscribe(label));
    channel
}
