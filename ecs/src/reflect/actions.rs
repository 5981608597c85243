//! *Actions*: functions that are registered for a component type and called by name, for example from a script.

use std::sync::Arc;

use crate::entity::Entity;
use crate::error::Error;
use crate::schema::ComponentType;
use crate::space::{ActionEntry, Space};
use crate::util::spelling::nearest;
use crate::util::unwind::HeldPanic;
use crate::value::Value;

/// How deep actions may call actions. Scripts and other content choose the calls, and must not be able to
/// overflow the stack.
const MAX_DEPTH: u8 = 64;

impl Space {
    /// Lets every entity of this space that has a component of type `ty` be [called](Self::call) with `name`. If
    /// several of an entity's components have an action of that name, the one added last is called.
    ///
    /// Like hooks, actions are shared with a fork, and stay through a restore or a load.
    ///
    /// ```
    /// # use spaces_ecs::{Component, ComponentType, Space, Value};
    /// #[derive(Component)]
    /// struct Door(bool);
    ///
    /// let mut crypt = Space::new("crypt");
    /// crypt.add_action(ComponentType::of::<Door>(), "open", |space, door, _arguments| {
    ///     space.get_mut::<Door>(door)?.0 = true;
    ///     Ok(Value::None)
    /// });
    /// let door = crypt.spawn(Door(false));
    /// crypt.call(door, "open", &[])?;
    /// assert!(crypt.get::<Door>(door)?.0);
    /// # Ok::<(), spaces_ecs::Error>(())
    /// ```
    pub fn add_action(
        &mut self,
        ty: ComponentType,
        name: &str,
        action: impl Fn(&mut Space, Entity, &[Value]) -> Result<Value, Error> + Send + Sync + 'static,
    ) {
        let actions = &mut self.callbacks_mut().actions;
        actions.retain(|old| old.ty != ty || old.name != name);
        actions.push(ActionEntry { plugin: None, ty, name: name.into(), run: Arc::new(action) });
    }

    /// Calls an entity's action at once, and returns the action's result.
    pub fn call(
        &mut self,
        entity: Entity,
        action: &str,
        arguments: &[Value],
    ) -> Result<Value, Error> {
        let Some(entry) = self.entries(entity)?.rfind(|entry| entry.name == action) else {
            let nearest = nearest(action, self.actions(entity)?).map(Into::into);
            return Err(Error::NoAction {
                subject: self.subject(entity).into(),
                name: action.into(),
                nearest,
            });
        };
        let run = entry.run.clone();
        let depth = self.extras().call_depth;
        if depth == MAX_DEPTH {
            return Err(Error::CallDepth { limit: MAX_DEPTH.into() });
        }
        self.extras().call_depth = depth + 1;
        let (mut panic, mut result) = (HeldPanic::default(), Ok(Value::None));
        panic.catch(|| result = run(self, entity, arguments));
        self.extras().call_depth = depth;
        panic.resume();
        result
    }

    /// The names of an entity's actions, in alphabetical order.
    pub fn actions(&self, entity: Entity) -> Result<impl Iterator<Item = &str>, Error> {
        let names = self.entries(entity)?.map(|entry| entry.name.as_str());
        Ok(names.collect::<std::collections::BTreeSet<_>>().into_iter())
    }

    fn entries(
        &self,
        entity: Entity,
    ) -> Result<impl DoubleEndedIterator<Item = &ActionEntry>, Error> {
        let at = self.storage.locate(entity)?;
        let actions = self.callbacks().map_or(&[][..], |callbacks| &callbacks.actions);
        Ok(actions.iter().filter(move |entry| self.storage.has(at, entry.ty)))
    }
}
