//! Broadcast events and removals, as the space offers them.

use super::channel::{Channel, Gone, Topic};
use super::state::Space;
use crate::component::Component;
use crate::entity::Entity;
use crate::schema::ComponentType;
use crate::util::label::Label;

impl Space {
    /// Broadcasts an event to every [`EventReader`](crate::EventReader) in this space.
    ///
    /// It is kept until all readers have read it or, if there are none yet, for the first. Once
    /// 1,048,576 of one type are waiting, the older half is dropped and that is
    /// [reported](Self::report).
    pub fn send<E: Component>(&mut self, event: E) {
        self.open_channel(Topic::Events(ComponentType::of::<E>())).send(event);
    }

    /// The events that `reader` has not read yet, for code that is not a system with parameters.
    /// From its first call on, events are kept for it.
    pub fn read_events<E: Component>(&mut self, reader: &str) -> &[E] {
        self.read_channel(Topic::Events(ComponentType::of::<E>()), reader)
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

    fn read_channel<E: Component>(&mut self, topic: Topic, reader: &str) -> &[E] {
        let channel = self.open_channel(topic);
        let reader = channel.subscribe(&Label::new(reader));
        channel.log.get_mut().read(&channel.readers[reader])
    }

    #[inline]
    pub(crate) fn channels(&self) -> &[Channel] {
        self.extras.as_ref().map_or(&[], |extras| &extras.channels)
    }

    #[inline]
    pub(crate) fn channel(&self, topic: Topic) -> Option<&Channel> {
        self.channels().iter().find(|channel| channel.topic == topic)
    }

    pub(crate) fn open_channel(&mut self, topic: Topic) -> &mut Channel {
        let channels = &mut self.extras().channels;
        let position =
            channels.iter().position(|channel| channel.topic == topic).unwrap_or_else(|| {
                channels.push(Channel::new(topic));
                channels.len() - 1
            });
        &mut channels[position]
    }

    /// Tells the readers of removals that an entity loses the types for which `loses` holds.
    #[inline]
    pub(crate) fn record_removal(&mut self, entity: Entity, loses: impl Fn(ComponentType) -> bool) {
        for channel in self.extras.iter_mut().flat_map(|extras| &mut extras.channels) {
            if matches!(channel.topic, Topic::Removals(ty) if loses(ty)) {
                channel.send(Gone(entity));
            }
        }
    }
}
