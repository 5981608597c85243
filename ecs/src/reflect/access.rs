//! Reading, writing, inserting and removing components by [`ComponentType`].

use super::field::Field;
use crate::entity::Entity;
use crate::error::Error;
use crate::schema::ComponentType;
use crate::space::{Cause, Space, Time, When};
use crate::storage::{AnyComponent, AnyMut, AnyRef, Skipped};
use crate::storage::{Location, Requirement};
use crate::util::unwind::HeldPanic;
use crate::value::{Value, ValueError};

impl Space {
    /// The types of an entity's components, sorted by name.
    pub fn components(
        &self,
        entity: Entity,
    ) -> Result<impl Iterator<Item = ComponentType> + use<>, Error> {
        let at = self.storage.locate(entity)?;
        let table = &self.storage.tables()[at.table];
        let mut sparse = Vec::from_iter(table.sparse_types(at.row)).into_iter().peekable();
        let mut dense = table.archetype().types().peekable();
        Ok(std::iter::from_fn(move || {
            let is_next =
                |ty: &ComponentType| dense.peek().is_none_or(|next| ty.rank() < next.rank());
            sparse.next_if(is_next).or_else(|| dense.next())
        }))
    }

    /// Whether the entity is alive in this space and has a component of this type.
    #[inline]
    pub fn has_type(&self, entity: Entity, ty: ComponentType) -> bool {
        self.storage.find(entity).is_some_and(|at| self.storage.has(at, ty))
    }

    /// The entities that have all of these types, as a query would give them.
    pub fn entities_with(&self, types: &[ComponentType]) -> Vec<Entity> {
        self.find_entities(types, types.iter().any(|ty| ty.descriptor().disables))
    }

    pub(crate) fn find_entities(
        &self,
        types: &[ComponentType],
        even_disabled: bool,
    ) -> Vec<Entity> {
        let requirements = |visit: &mut dyn FnMut(_)| {
            types.iter().for_each(|ty| visit(Requirement::With(ty.id())))
        };
        let (storage, mut found) = (&self.storage, Vec::new());
        let (mut scan, sparse) = (storage.scan(), types.iter().filter(|ty| ty.is_sparse()));
        while let Some(table) =
            scan.next(storage, 0, |start| storage.indexed_tables(start, &requirements))
        {
            if types.iter().all(|&ty| table.holds(ty))
                && (even_disabled || !table.archetype().disabled)
            {
                let number = storage.number_of(table);
                let has_all = |row| {
                    sparse.clone().all(|&ty| storage.has(Location { table: number, row }, ty))
                };
                let rows = storage.entities_of(number).enumerate();
                found.extend(rows.filter_map(|(row, entity)| has_all(row).then_some(entity)));
            }
        }
        found
    }

    /// A component's data.
    pub fn read(&self, entity: Entity, ty: ComponentType) -> Result<Value, Error> {
        self.inspect(entity, ty, |component| component.value())
    }

    /// A resource's data, or `None` if the space has no resource of this type.
    pub fn read_resource(&self, ty: ComponentType) -> Option<Result<Value, ValueError>> {
        if ty == ComponentType::of::<Time>() {
            return Some(Value::of(self.time()));
        }
        Some(self.resources.find(ty)?.first_any(ty)?.value())
    }

    /// One field's data.
    #[inline]
    pub fn read_field(&self, entity: Entity, field: &Field) -> Result<Value, Error> {
        self.inspect(entity, field.ty(), |component| field.read(component))
    }

    /// Changes the fields that `value` names, at any depth. Lists and maps are replaced whole.
    /// All else stays as it is, including what serde skips. If that is not possible, the patch fails.
    ///
    /// The library detects skipped fields through `PartialEq`, `Debug` and a struct's size. If a type behind a
    /// pointer has neither trait, a patch or a transfer silently resets a skipped field that is in an enum, in a
    /// flattened field or in a struct's padding.
    ///
    /// [`read`](Self::read) includes `skip_deserializing` fields, and a patch ignores them. The library recognises
    /// such a field only by seeing it in a current or default value. Where there is neither, as in a migration, the
    /// field is refused as unknown.
    pub fn patch(&mut self, entity: Entity, ty: ComponentType, value: &Value) -> Result<(), Error> {
        self.change(entity, ty, |mut component| component.patch(value, Skipped::MustKeep))
    }

    /// Like [`patch`](Self::patch), but `value` is the whole component: a field that it leaves out is not kept.
    #[cfg(feature = "prefab")]
    pub(crate) fn rewrite(
        &mut self,
        entity: Entity,
        ty: ComponentType,
        value: &Value,
    ) -> Result<(), Error> {
        self.change(entity, ty, |mut component| {
            let current = component.view().value()?;
            component.rebuild(value, value, Some(&current), Skipped::MustKeep)
        })
    }

    /// Replaces one field, and leaves the others as they are.
    ///
    /// It normally assigns directly. For a private field of a public type, or under serde attributes such as
    /// `try_from`, `with` or `flatten`, it deserializes the whole type, which is slower and checks the type's
    /// invariants.
    #[inline]
    pub fn write_field(
        &mut self,
        entity: Entity,
        field: &Field,
        value: &Value,
    ) -> Result<(), Error> {
        self.change(entity, field.ty(), |component| field.write(component, value))
    }

    /// Gives an entity a component, replacing any of that type. Fields that `value` leaves out come from the type's
    /// `Default`, so [`Value::None`] inserts the default value.
    pub fn insert_value(
        &mut self,
        entity: Entity,
        ty: ComponentType,
        value: &Value,
    ) -> Result<(), Error> {
        let component = AnyComponent::from_value(ty, value);
        self.insert_any(entity, component.map_err(|error| self.bad_value(entity, ty, error))?)
    }

    /// Like [`insert`](Self::insert), for a component whose type has been erased.
    pub fn insert_any(&mut self, entity: Entity, component: AnyComponent) -> Result<(), Error> {
        self.storage.locate(entity)?;
        self.insert_erased(entity, component);
        self.run_deferred();
        Ok(())
    }

    /// Drops an entity's component of this type. It must have one.
    pub fn remove_type(&mut self, entity: Entity, ty: ComponentType) -> Result<(), Error> {
        self.inspect(entity, ty, |_| ty.check_writable())?;
        self.call_hooks(When::Removing, entity, |_, other| (other == ty).then_some(Cause::Remove));
        self.record_removal(entity, |_, other| other == ty);
        self.note_loss(entity, ty);
        let _old = self.storage.remove_any(self.storage.locate(entity)?, ty);
        self.run_deferred();
        Ok(())
    }

    #[inline]
    fn inspect<R>(
        &self,
        entity: Entity,
        ty: ComponentType,
        read: impl FnOnce(AnyRef<'_>) -> Result<R, ValueError>,
    ) -> Result<R, Error> {
        let component = self.storage.get_any(self.storage.locate(entity)?, ty);
        let component = component.ok_or_else(|| self.missing(entity, ty.name()))?;
        read(component).map_err(|error| self.bad_value(entity, ty, error))
    }

    #[inline]
    fn change(
        &mut self,
        entity: Entity,
        ty: ComponentType,
        write: impl FnOnce(AnyMut<'_>) -> Result<(), ValueError>,
    ) -> Result<(), Error> {
        let at = self.storage.locate(entity)?;
        if ty.has_index() && self.storage.has(at, ty) {
            return self.change_and_reindex(entity, at, ty, write);
        }
        let changed = self.storage.change_any(at, ty, write);
        let changed = changed.ok_or_else(|| self.missing(entity, ty.name()))?;
        changed.map_err(|error| self.bad_value(entity, ty, error))
    }

    #[inline(never)]
    fn change_and_reindex(
        &mut self,
        entity: Entity,
        at: Location,
        ty: ComponentType,
        write: impl FnOnce(AnyMut<'_>) -> Result<(), ValueError>,
    ) -> Result<(), Error> {
        let (mut changed, mut panic) = (None, HeldPanic::default());
        self.unrelate(entity, |_, other| other == ty);
        panic.catch(|| changed = self.storage.change_any(at, ty, write));
        self.relate(entity, ty);
        panic.resume();
        let changed = changed.unwrap_or(Ok(())).map_err(|error| self.bad_value(entity, ty, error));
        self.run_deferred();
        changed
    }

    #[cold]
    fn bad_value(&self, entity: Entity, ty: ComponentType, error: ValueError) -> Error {
        Error::BadValue {
            subject: self.subject(entity).into(),
            cause: error.within(ty.name()).to_string().into(),
        }
    }
}
