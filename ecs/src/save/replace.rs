//! Putting a loaded space in the place of a live one.

use std::mem::swap;

use crate::space::{Cause, Space, When};

impl Space {
    /// Takes over the state and the identity of `loaded`, copying nothing, and returns the old state,
    /// so that you can drop it where that is cheap, such as on another thread.
    ///
    /// This space keeps its name, hooks and observers, as in a [restore](Self::restore). Removal hooks are called
    /// for every old entity, and addition hooks for every new one, with [`Cause::Load`].
    pub fn load_from(&mut self, mut loaded: Space) -> Space {
        self.call_hooks_of_all(When::Removing, Cause::Load);
        swap(&mut self.storage, &mut loaded.storage);
        self.storage.outdate_marks();
        swap(&mut self.resources, &mut loaded.resources);
        if self.extras.is_some() || loaded.extras.is_some() {
            swap(&mut self.extras().simulated, &mut loaded.extras().simulated);
            self.take_back_steps_under_way(&mut loaded);
        }
        #[cfg(feature = "replicate")]
        self.tell_followers_of_restore();
        self.call_hooks_of_all(When::Added, Cause::Load);
        self.run_deferred();
        loaded
    }
}
