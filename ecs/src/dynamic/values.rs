//! Access to components, resources, events and hooks through raw pointers.
//!
//! A pointer that a function returns is aligned, and is valid until the space is next changed. A pointer that the
//! caller passes need not be aligned. The value behind it is moved, so once the call has succeeded the caller must not
//! drop it.
#![allow(unsafe_code)]

use std::alloc::Layout;

use crate::entity::SpaceId;
use crate::schema::Archetype;
use crate::space::{Gone, Topic, When};
use crate::storage::Table;
use crate::{AnyComponent, ComponentType, Entity, Error, Hook, Space, Spawned, Time};

/// Converts an entity handle to two integers, for a struct of another language. The integers mean nothing in another
/// process.
#[inline]
pub fn handle_to_raw(entity: Entity) -> [u64; 2] {
    entity.to_raw()
}

/// The inverse of [`handle_to_raw`]. Integers that came from no handle, such as zeros, give a handle that is valid
/// nowhere.
#[inline]
pub fn handle_from_raw(words: [u64; 2]) -> Entity {
    Entity::from_raw(words)
}

/// Makes the ids of spaces that are created from now on start at a number derived from `random`. If a process has
/// several copies of this library and each calls this, their ids differ. An entity handle contains its space's id, so
/// no copy then accepts another's handles. No other result depends on `random`.
pub fn set_handles_apart(random: u64) {
    SpaceId::skip_to(random);
}

/// Removes and returns the [problems](Space::report) of a space for which `is_wanted` returns true.
pub fn take_problems_if(space: &mut Space, is_wanted: impl Fn(&Error) -> bool) -> Vec<Error> {
    let Some(extras) = &mut space.extras else { return Vec::new() };
    extras.problems.extract_if(.., |problem| is_wanted(problem)).collect()
}

/// The size and alignment of a type's values.
#[inline]
pub fn layout(ty: ComponentType) -> Layout {
    ty.descriptor().layout
}

/// The byte offset of a field, in a type that was defined at run time.
pub fn offset_of(ty: ComponentType, field: &str) -> Option<usize> {
    let fields = &ty.descriptor().run_time?.fields;
    fields.iter().find(|candidate| candidate.name == field).map(|found| found.offset)
}

fn refuse<T>(ty: ComponentType, cause: &str) -> Result<T, Error> {
    Err(Error::other(format!("{ty:?}: {cause}")))
}

#[inline]
fn check_writable(ty: ComponentType) -> Result<(), Error> {
    if ty.descriptor().managed || ty == ComponentType::of::<Time>() {
        return refuse(ty, "only the library writes this type");
    }
    Ok(())
}

/// Moves a value out of the caller's memory into a heap allocation of its own.
///
/// # Safety
/// `value` points to a value of the type.
pub unsafe fn take(ty: ComponentType, value: *const u8) -> Result<AnyComponent, Error> {
    // SAFETY: the caller's contract.
    check_writable(ty).map(|()| unsafe { AnyComponent::read(ty, value) })
}

/// The inverse of [`take`]: frees the heap allocation without dropping the value, so the caller still owns the
/// original.
pub fn give_back(value: AnyComponent) {
    drop(value.into_memory());
}

/// A pointer to a value that is outside any space, for reading or writing.
pub fn address(value: &mut AnyComponent) -> *mut u8 {
    value.as_ptr().cast_mut()
}

/// Spawns `count` entities, each with one value from every column. A null column gives the type's default.
///
/// # Safety
/// Each column that is not null points to `count` values of its type.
pub unsafe fn spawn<'s>(
    space: &'s mut Space,
    columns: &[(ComponentType, *const u8)],
    count: usize,
) -> Result<Spawned<'s>, Error> {
    let all = complete(columns)?;
    if count == 0 {
        return Ok(Vec::new().into());
    }
    // SAFETY: the caller's contract, and `complete` has checked the columns and added the required types.
    let (table, start) = unsafe { space.storage.spawn_moved(&all, count) };
    Ok(space.spawned(table, start))
}

/// Spawns an entity with these components. If two have the same type, it fails and drops them all.
pub fn spawn_one(space: &mut Space, components: Vec<AnyComponent>) -> Result<Entity, Error> {
    let columns = Vec::from_iter(components.iter().map(|value| (value.ty(), value.as_ptr())));
    let columns = complete(&columns)?;
    let _memory = Vec::from_iter(components.into_iter().map(AnyComponent::into_memory));
    // SAFETY: `complete` has checked the columns and added the required types, and each given column points to a value
    // that nothing will drop.
    let (table, start) = unsafe { space.storage.spawn_moved(&columns, 1) };
    Ok(space.spawned(table, start).next().expect("one was spawned"))
}

/// Whether a component can be added or removed with no hook to call, no index of values or relations to update, and no
/// required component to add. It is true only for types that were defined at run time.
#[inline]
fn is_unwatched(space: &Space, ty: ComponentType) -> bool {
    let descriptor = ty.descriptor();
    let hooked = space.callbacks().map_or(0, |callbacks| callbacks.hooked);
    descriptor.run_time.is_some()
        && descriptor.requires.is_empty()
        && !ty.has_index()
        && hooked & Archetype::bit(ty.id()) == 0
}

/// As [`Space::insert_any`]. If it fails, the caller still owns the value.
///
/// # Safety
/// `value` points to a value of the type that is not in the space.
#[inline]
pub unsafe fn insert(
    space: &mut Space,
    entity: Entity,
    ty: ComponentType,
    value: *const u8,
) -> Result<(), Error> {
    let at = space.storage.locate(entity)?;
    // SAFETY: the caller's contract, and `add_with` is called only for an entity that lacks the type.
    unsafe {
        if !is_unwatched(space, ty) || space.storage.has(at, ty) {
            return space.insert_any(entity, take(ty, value)?);
        }
        space
            .storage
            .add_with(at, ty, |cell| value.copy_to_nonoverlapping(cell, layout(ty).size()));
    }
    Ok(())
}

/// As [`Space::remove_type`], but faster for a value that needs no drop, which is not copied out.
#[inline]
pub fn remove(space: &mut Space, entity: Entity, ty: ComponentType) -> Result<(), Error> {
    let (at, descriptor) = (space.storage.locate(entity)?, ty.descriptor());
    let is_plain = is_unwatched(space, ty) && !descriptor.tracked && descriptor.drop.is_none();
    if is_plain && space.storage.remove_with(at, ty, |_| ()).is_some() {
        return Ok(());
    }
    space.remove_type(entity, ty)
}

/// Checks that these columns can be spawned, and adds a null column for each required type that is missing.
fn complete(
    columns: &[(ComponentType, *const u8)],
) -> Result<Vec<(ComponentType, *const u8)>, Error> {
    let mut all = Vec::with_capacity(columns.len());
    let required =
        columns.iter().flat_map(|(ty, _)| ty.required()).map(|ty| (ty, std::ptr::null()));
    for (position, (ty, values)) in columns.iter().copied().chain(required).enumerate() {
        check_writable(ty)?;
        if all.iter().any(|&(earlier, _)| earlier == ty) {
            if position < columns.len() {
                return refuse(ty, "the type is listed twice");
            }
            continue;
        }
        if values.is_null() && ty.descriptor().default.is_none() {
            return refuse(ty, "the type has no default");
        }
        all.push((ty, values));
    }
    Ok(all)
}

/// As [`get`], but it takes a [raw handle](handle_to_raw), and returns `None` in place of building an error.
#[inline(always)]
pub fn try_get(space: &Space, raw: [u64; 2], ty: ComponentType) -> Option<*const u8> {
    let at = space.storage.slots().guess_raw(raw)?;
    space.storage.tables().get(at.table)?.address_of(ty, at.row)
}

/// As [`try_get`], but it also returns `None` for a sparse type, which saves instructions.
#[inline(always)]
pub fn try_get_dense(space: &Space, raw: [u64; 2], ty: ComponentType) -> Option<*const u8> {
    let at = space.storage.slots().guess_raw(raw)?;
    let column = space.storage.tables().get(at.table)?.values(ty.id())?;
    Some(column.wrapping_add(at.row * layout(ty).size()))
}

/// A pointer to an entity's component, for reading.
#[inline]
pub fn get(space: &Space, entity: Entity, ty: ComponentType) -> Result<*const u8, Error> {
    let value = space.storage.get_any(space.storage.locate(entity)?, ty);
    value.map(|value| value.as_ptr()).ok_or_else(|| space.missing(entity, ty.name()))
}

/// A pointer to an entity's component, for writing. The component is marked as changed. A relation or an indexed
/// component is refused, because the space's index of its targets or values is updated only by an insertion.
#[inline]
pub fn get_mut(space: &mut Space, entity: Entity, ty: ComponentType) -> Result<*mut u8, Error> {
    get(space, entity, ty)?;
    if ty.descriptor().managed || ty.has_index() {
        return refuse(ty, "it cannot be changed in place");
    }
    let at = space.storage.locate(entity)?;
    Ok(space.storage.lend(at.table, ty, at.row..at.row + 1, true))
}

/// As [`get_mut`], but it returns `None` in place of building an error.
#[inline]
pub fn try_get_mut(space: &mut Space, entity: Entity, ty: ComponentType) -> Option<*mut u8> {
    if ty.descriptor().managed || ty.has_index() {
        return None;
    }
    let at = space.storage.find(entity)?;
    let value = space.storage.lend(at.table, ty, at.row..at.row + 1, true);
    (!value.is_null()).then_some(value)
}

/// The entities that have this value of an indexed type, in ascending order.
pub fn lookup(space: &Space, value: &AnyComponent) -> Result<Vec<Entity>, Error> {
    if !value.ty().is_indexed() {
        return refuse(value.ty(), "it is not indexed");
    }
    let holders = space.storage.holders_of(value).into_iter();
    Ok(holders.map(|holder| space.storage.slots().entity(holder)).collect())
}

/// A pointer to a resource, for reading.
pub fn resource(space: &Space, ty: ComponentType) -> Option<*const u8> {
    space.resources.find(ty)?.values(ty.id()).map(<*mut u8>::cast_const)
}

/// A pointer to a resource, for writing. The resource is marked as changed.
pub fn resource_mut(space: &mut Space, ty: ComponentType) -> Option<*mut u8> {
    space.resources.find(ty)?;
    let (now, list) = (space.storage.tick(), space.resources.list(ty));
    list.stamp_first(now);
    list.values(ty.id())
}

/// Inserts a resource, and returns the one that it replaces.
pub fn insert_resource(
    space: &mut Space,
    value: AnyComponent,
) -> Result<Option<AnyComponent>, Error> {
    check_writable(value.ty())?;
    let (now, list) = (space.storage.tick(), space.resources.list(value.ty()));
    let old = list.pop_any();
    list.push_any(value);
    list.stamp_first(now);
    Ok(old)
}

/// Removes a resource and returns it.
pub fn remove_resource(space: &mut Space, ty: ComponentType) -> Option<AnyComponent> {
    space.resources.find(ty)?;
    space.resources.list(ty).pop_any()
}

/// As [`Space::send`].
pub fn send(space: &mut Space, event: AnyComponent) {
    let channel = space.open_channel(Topic::Events(event.ty()));
    channel.log.get_mut().make_room(&channel.readers).push_any(event);
}

/// As [`Space::read_events`], but it reads at most `most` events. Returns a pointer to the first, and their number.
pub fn read_events(
    space: &mut Space,
    ty: ComponentType,
    reader: &str,
    most: usize,
) -> (*const u8, usize) {
    space.join_by_label(Topic::Events(ty), reader);
    let (events, rows) = space.open_channel(Topic::Events(ty)).read_some(reader, most);
    let first = events.values(ty.id()).expect("a channel holds its topic's events");
    (first.wrapping_add(rows.start * layout(ty).size()), rows.len())
}

/// As [`Space::read_removed`], but for at most `most` entities. The type must be tracked.
pub fn read_removed(
    space: &mut Space,
    ty: ComponentType,
    reader: &str,
    most: usize,
) -> Result<Vec<Entity>, Error> {
    if !ty.descriptor().tracked {
        return refuse(ty, "removals are recorded only for a tracked type");
    }
    let (events, rows) = space.open_channel(Topic::Removals(ty)).read_some(reader, most);
    Ok(Table::column::<Gone>(events).unwrap_or_default()[rows].iter().map(|gone| gone.0).collect())
}

/// As [`Space::on_add`].
pub fn on_add(
    space: &mut Space,
    ty: ComponentType,
    hook: impl Fn(&mut Hook<'_>) + Send + Sync + 'static,
) -> Result<(), Error> {
    check_writable(ty).map(|()| space.add_hook(ty, When::Added, hook))
}

/// As [`Space::on_remove`].
pub fn on_remove(
    space: &mut Space,
    ty: ComponentType,
    hook: impl Fn(&mut Hook<'_>) + Send + Sync + 'static,
) -> Result<(), Error> {
    check_writable(ty).map(|()| space.add_hook(ty, When::Removing, hook))
}

/// Mutable access to a hook's space, for the functions here that write values.
///
/// # Safety
/// The caller must not use it to spawn or despawn entities, or to change their sets of components, names or parents.
pub unsafe fn hook_space<'a>(hook: &'a mut Hook<'_>) -> &'a mut Space {
    hook.space
}
