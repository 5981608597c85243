//! Objects outside a space that keep data about its entities, and must be notified when its state
//! is replaced.
//!
//! After a restore, a handle may be issued again for another entity. Only at the moment of the
//! restore can a follower tell which of its known entities no longer exist. Followers are not part
//! of the simulated state, and the space holds only weak references to them.

use std::any::Any;
use std::sync::{Arc, Weak};

use super::state::Space;

pub(crate) trait Follower: Any + Send + Sync {
    /// Called after a restore or a load, before any hook.
    fn restored(&self, space: &Space);
}

pub(crate) type Followers = Vec<Weak<dyn Follower>>;

impl Space {
    pub(crate) fn add_follower<T: Follower>(&mut self, follower: &Arc<T>) {
        let followers = &mut self.extras().outsiders.get_or_insert_default().followers;
        followers.retain(|follower| follower.strong_count() > 0);
        followers.push(Arc::downgrade(follower) as Weak<dyn Follower>);
    }

    fn all_followers(&self) -> impl Iterator<Item = Arc<dyn Follower>> {
        let outsiders = self.extras.iter().flat_map(|extras| &extras.outsiders);
        outsiders.flat_map(|outsiders| &outsiders.followers).filter_map(Weak::upgrade)
    }

    pub(crate) fn followers<T: Follower>(&self) -> impl Iterator<Item = Arc<T>> {
        self.all_followers()
            .filter_map(|follower| (follower as Arc<dyn Any + Send + Sync>).downcast().ok())
    }

    pub(crate) fn tell_followers_of_restore(&self) {
        self.all_followers().for_each(|follower| follower.restored(self));
    }
}
