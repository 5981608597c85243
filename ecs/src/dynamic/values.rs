//! Components, resources, events and hooks by pointer.
//!
//! A pointer that is handed out is aligned, and valid until the space is next changed. One that is handed in
//! need not be aligned, and its value is moved: once the call has succeeded, its owner must not drop it.
#![allow(unsafe_code)]

use std::alloc::Layout;

use crate::entity::SpaceId;
use crate::schema::Archetype;
use crate::space::{Gone, Topic, When};
use crate::storage::Table;
use crate::{AnyComponent, ComponentType, Entity, Error, Hook, Space, Spawned, Time};

/// A handle as two plain words, for a struct of another language. They mean nothing in another process.
#[inline]
pub fn handle_to_raw(entity: Entity) -> [u64; 2] {
    entity.to_raw()
}

/// Undoes [`handle_to_raw`]. Words that no handle gives, such as zeros, make one that is valid nowhere.
#[inline]
pub fn handle_from_raw(words: [u64; 2]) -> Entity {
    Entity::from_raw(words)
}

/// Numbers the spaces that are made from now on from a start that `random` picks. If a process has several copies of
/// this library and each calls it, none takes another's handles for its own. It changes no other result.
pub fn set_handles_apart(random: u64) {
    SpaceId::skip_to(random);
}

/// Takes those of a space's [problems](Space::report) that `is_wanted` picks, and leaves the others.
pub fn take_problems_if(space: &mut Space, is_wanted: impl Fn(&Error) -> bool) -> Vec<Error> {
    let Some(extras) = &mut space.extras else { return Vec::new() };
    extras.problems.extract_if(.., |problem| is_wanted(problem)).collect()
}

/// The size and alignment of a type's values.
#[inline]
pub fn layout(ty: ComponentType) -> Layout {
    ty.descriptor().layout
}

/// Where a field is in the values of a type that was defined while the program runs.
pub fn offset_of(ty: ComponentType, field: &str) -> Option<usize> {
    let fields = &ty.descriptor().run_time?.fields;
    fields.iter().find(|candidate| candidate.name == field).map(|found| found.offset)
}

fn refuse<T>(ty: ComponentType, cause: &str) -> Result<T, Error> {
    Err(Error::other(format!("{ty:?}: {cause}")))
}

#[inline]
fn check_writable(ty: ComponentType) -> Result<(), Error> {
    match ty.descriptor().managed || ty == ComponentType::of::<Time>() {
        true => refuse(ty, "only the library writes this type"),
        false => Ok(()),
    }
}

/// Takes over a value.
///
/// # Safety
/// `value` points to a value of the type.
pub unsafe fn take(ty: ComponentType, value: *const u8) -> Result<AnyComponent, Error> {
    // SAFETY: the caller's contract.
    check_writable(ty).map(|()| unsafe { AnyComponent::read(ty, value) })
}

/// Undoes [`take`]: frees the value's own memory, and leaves what it owns to whoever lent it.
pub fn give_back(value: AnyComponent) {
    drop(value.into_memory());
}

/// Where a value is that is in no space, to read or to write.
pub fn address(value: &mut AnyComponent) -> *mut u8 {
    value.as_ptr().cast_mut()
}

/// Spawns `count` entities with a value from each column. A column that is null gives defaults.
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
    // SAFETY: the caller's contract, and the columns are complete.
    let (table, start) = unsafe { space.storage.spawn_moved(&all, count) };
    Ok(space.spawned(table, start))
}

/// Spawns an entity with these components. Fails, and drops them, if two have one type.
pub fn spawn_one(space: &mut Space, components: Vec<AnyComponent>) -> Result<Entity, Error> {
    let columns = Vec::from_iter(components.iter().map(|it| (it.ty(), it.as_ptr())));
    let columns = complete(&columns)?;
    let _memory = Vec::from_iter(components.into_iter().map(AnyComponent::into_memory));
    // SAFETY: the columns are complete, and each points to a value that nothing will drop.
    let (table, start) = unsafe { space.storage.spawn_moved(&columns, 1) };
    Ok(space.spawned(table, start).next().expect("one was spawned"))
}

/// Whether adding or removing a component concerns nothing but the storage. It says so only of a program's own types.
#[inline]
fn is_unwatched(space: &Space, ty: ComponentType) -> bool {
    let descriptor = ty.descriptor();
    let hooked = space.callbacks().map_or(0, |callbacks| callbacks.hooked);
    descriptor.run_time.is_some()
        && descriptor.requires.is_empty()
        && !ty.has_index()
        && hooked & Archetype::bit(ty.id()) == 0
}

/// As [`spawn`] for one entity, but it allocates nothing. It returns `None`, and takes no value, if there is more to do
/// than store the values in a table, such as a hook to call or a default to make.
///
/// # Safety
/// Each pointer that is not null is to a value of its type.
#[inline(always)]
pub unsafe fn spawn_quickly(
    space: &mut Space,
    values: &[(ComponentType, *const u8)],
) -> Option<Entity> {
    for (position, &(ty, value)) in values.iter().enumerate() {
        let is_repeated = values[..position].iter().any(|&(earlier, _)| earlier == ty);
        if value.is_null() || ty.is_sparse() || is_repeated || !is_unwatched(space, ty) {
            return None;
        }
    }
    // SAFETY: the caller's contract, and the checks above.
    Some(unsafe { space.storage.spawn_one_moved(values) })
}

/// As [`Space::insert_any`]. If it fails, the value has not been taken.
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

/// As [`Space::remove_type`], but a value that owns nothing is not copied out first.
#[inline]
pub fn remove(space: &mut Space, entity: Entity, ty: ComponentType) -> Result<(), Error> {
    let (at, descriptor) = (space.storage.locate(entity)?, ty.descriptor());
    let is_plain = is_unwatched(space, ty) && !descriptor.tracked && descriptor.drop.is_none();
    if is_plain && space.storage.remove_with(at, ty, |_| ()).is_some() {
        return Ok(());
    }
    space.remove_type(entity, ty)
}

/// Adds the required types to some columns, and checks that they can be spawned.
fn complete(
    columns: &[(ComponentType, *const u8)],
) -> Result<Vec<(ComponentType, *const u8)>, Error> {
    let mut all = Vec::with_capacity(columns.len());
    let required =
        columns.iter().flat_map(|(ty, _)| ty.required()).map(|ty| (ty, std::ptr::null()));
    for (position, (ty, values)) in columns.iter().copied().chain(required).enumerate() {
        check_writable(ty)?;
        match all.iter().any(|&(earlier, _)| earlier == ty) {
            true if position < columns.len() => return refuse(ty, "the type is listed twice"),
            true => {}
            false if values.is_null() && ty.descriptor().default.is_none() => {
                return refuse(ty, "the type has no default");
            }
            false => all.push((ty, values)),
        }
    }
    Ok(all)
}

/// As [`get`], by a [raw handle](handle_to_raw), and it makes no error.
#[inline(always)]
pub fn try_get(space: &Space, raw: [u64; 2], ty: ComponentType) -> Option<*const u8> {
    let at = space.storage.slots().guess_raw(raw)?;
    space.storage.tables().get(at.table)?.address_of(ty, at.row)
}

/// An entity's component, to read.
#[inline]
pub fn get(space: &Space, entity: Entity, ty: ComponentType) -> Result<*const u8, Error> {
    let value = space.storage.get_any(space.storage.locate(entity)?, ty);
    value.map(|value| value.as_ptr()).ok_or_else(|| space.missing(entity, ty.name()))
}

/// An entity's component, to write. It counts as changed. A relation or an indexed component is refused, since
/// it changes by insertion.
#[inline]
pub fn get_mut(space: &mut Space, entity: Entity, ty: ComponentType) -> Result<*mut u8, Error> {
    get(space, entity, ty)?;
    if ty.descriptor().managed || ty.has_index() {
        return refuse(ty, "it cannot be changed in place");
    }
    let at = space.storage.locate(entity)?;
    Ok(space.storage.lend(at.table, ty, at.row..at.row + 1, true))
}

/// As [`get_mut`], but it makes no error.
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

/// The resource of a type, to read.
pub fn resource(space: &Space, ty: ComponentType) -> Option<*const u8> {
    space.resources.find(ty)?.values(ty.id()).map(<*mut u8>::cast_const)
}

/// The resource of a type, to write. It counts as changed.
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

/// Takes the resource of a type out.
pub fn remove_resource(space: &mut Space, ty: ComponentType) -> Option<AnyComponent> {
    space.resources.find(ty)?;
    space.resources.list(ty).pop_any()
}

/// As [`Space::send`].
pub fn send(space: &mut Space, event: AnyComponent) {
    let channel = space.open_channel(Topic::Events(event.ty()));
    channel.log.get_mut().make_room(&channel.readers).push_any(event);
}

/// As [`Space::read_events`], but for at most `most` events: the first of them, and how many they are.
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

/// The space of a hook, for the functions here that write values.
///
/// # Safety
/// Nothing that is done with it changes which entities there are, their types, names or parents.
pub unsafe fn hook_space<'a>(hook: &'a mut Hook<'_>) -> &'a mut Space {
    hook.space
}
