//! Parents, relations, names and text queries, and moving entities between spaces.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use spaces_ecs::search::TextQuery;
use spaces_ecs::{Entity, Error, deliver_mail};

use crate::entities::sp_entity;
use crate::lease::sp_space;
use crate::pointers::{Output, Text, given, list};
use crate::status::{Result, SP_NOT_FOUND, call, fail, no_problems_or_panics, sp_status};
use crate::threads::in_parallel;
use crate::types::{all_types, known, sp_type};

/// Makes an entity the last child of another. A parent of all zeros removes its parent. A child dies and is transferred
/// with its parent, and its transform is relative to the parent's.
#[unsafe(no_mangle)]
pub extern "C" fn sp_set_parent(space: sp_space, child: sp_entity, parent: sp_entity) -> sp_status {
    call(|| match parent.get() {
        Entity::DANGLING => Ok(space.restructure()?.remove_parent(child.get())?),
        parent => Ok(space.restructure()?.set_parent(child.get(), parent)?),
    })
}

/// An entity's parent, or all zeros.
#[unsafe(no_mangle)]
pub extern "C" fn sp_get_parent(
    space: sp_space,
    entity: sp_entity,
    out: Option<&mut MaybeUninit<sp_entity>>,
) -> sp_status {
    call(|| {
        given(out, "out")?.write(space.read()?.parent(entity.get())?.unwrap_or_default().into());
        Ok(())
    })
}

/// Lists an entity's children, in order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_get_children(
    space: sp_space,
    entity: sp_entity,
    out: *mut sp_entity,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        unsafe { Output::new(out, capacity, count) }?
            .fill(space.read()?.children(entity.get())?.iter().copied())
    })
}

/// Lists the entities whose relation has this target, in an order that is the same in every run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_get_sources(
    space: sp_space,
    target: sp_entity,
    relation: sp_type,
    out: *mut sp_entity,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (out, space) = (unsafe { Output::new(out, capacity, count) }?, space.read()?);
        out.fill(space.sources_of_type(target.within(&space)?, known(relation)?.ty))
    })
}

/// An entity for one variable of a text query.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct sp_binding {
    /// The variable's name, without `$`.
    pub variable: Text,
    /// Its entity.
    pub entity: sp_entity,
}

/// Lists the matches of a text query, such as "DockedAt($ship, $port), OwnedBy($port, $me)". Each match is an entity for
/// each variable, in the order in which they first appear, and `count` counts entities. The variables that are
/// `given` have those entities. A mistake in the text is SP_INVALID, and its message has the place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_get_matches(
    space: sp_space,
    query: Text,
    given: *const sp_binding,
    given_count: usize,
    out: *mut sp_entity,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (given, out) =
            unsafe { (list(given, given_count, "given")?, Output::new(out, capacity, count)?) };
        let (space, mut bindings) = (space.read()?, Vec::new());
        for binding in given {
            bindings.push((binding.variable.get("variable")?, binding.entity.within(&space)?));
        }
        let found = TextQuery::parse(query.get("query")?)
            .and_then(|query| query.run(&space, &all_types(), &bindings))
            .map_err(Error::from)?;
        out.fill(found.iter().flatten().copied())
    })
}

/// Names an entity, or removes its name if `name` is null. Siblings must have different names.
#[unsafe(no_mangle)]
pub extern "C" fn sp_set_name(space: sp_space, entity: sp_entity, name: Text) -> sp_status {
    call(|| match name.optional("name")? {
        Some(name) => Ok(space.restructure()?.set_name(entity.get(), name)?),
        None => Ok(space.restructure()?.remove_name(entity.get())?),
    })
}

/// Writes an entity's path: the names from its root down to it, such as "/vault/door". `*count` is set to the size of
/// the whole text in bytes, including the terminating zero. Text that is truncated to `capacity` is terminated too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_get_path(
    space: sp_space,
    entity: sp_entity,
    out: *mut c_char,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (out, space) = (unsafe { Output::new(out, capacity, count) }?, space.read()?);
        match space.path(entity.within(&space)?) {
            Some(path) => out.fill_text(&path),
            None => fail(SP_NOT_FOUND, "the entity or one of its ancestors has no name"),
        }
    })
}

/// Finds an entity by its path.
#[unsafe(no_mangle)]
pub extern "C" fn sp_find(
    space: sp_space,
    path: Text,
    out: Option<&mut MaybeUninit<sp_entity>>,
) -> sp_status {
    call(|| {
        given(out, "out")?.write(space.read()?.find(path.get("path")?)?.into());
        Ok(())
    })
}

/// Moves an entity and its descendants to another space. Handles in their components are updated if they point to an
/// entity that moves too, and otherwise become zero. `out` gets the new handle, and may be null.
#[unsafe(no_mangle)]
pub extern "C" fn sp_transfer(
    from: sp_space,
    entity: sp_entity,
    to: sp_space,
    out: Option<&mut MaybeUninit<sp_entity>>,
) -> sp_status {
    call(|| {
        let moved = from.restructure()?.transfer(entity.get(), &mut *to.restructure()?)?;
        if let Some(out) = out {
            out.write(moved.into());
        }
        Ok(())
    })
}

/// Removes an entity and mails it to the space with this name. It arrives at the end of an sp_schedule_run that has
/// both spaces, or by sp_deliver_mail. Inside a query or a hook, this call is deferred.
#[unsafe(no_mangle)]
pub extern "C" fn sp_post(space: sp_space, entity: sp_entity, to: Text) -> sp_status {
    call(|| {
        let mut space = space.write()?;
        let (entity, to) = (entity.within(&space)?, to.get("to")?.to_owned());
        space.defer(move |space| space.post(entity, &to))
    })
}

/// Delivers the entities that these spaces have posted to each other. Mail that cannot be delivered stays with its
/// sender, and is reported as a problem.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_deliver_mail(spaces: *const sp_space, count: usize) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let leases =
            unsafe { list(spaces, count, "spaces") }?.iter().map(|space| space.restructure());
        let mut leases = leases.collect::<Result<Vec<_>>>()?;
        let spaces = Vec::from_iter(leases.iter_mut().map(|lease| &mut **lease));
        no_problems_or_panics(in_parallel(|| deliver_mail(spaces))?.problems())
    })
}
