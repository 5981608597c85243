//! Despawns, spawns and reorders entities as a reload's `Plan` says. A *family* is the children of one entity, and an
//! *orphan* is a child that code attached to an entity which the reload despawns.

use std::sync::Arc;

use ahash::{HashMap, HashSet};

use super::plan::{Family, Member, Plan};
use crate::prefab::template::template;
use crate::space::Selection;
use crate::{Entity, Error, Name, Space};

/// Despawns the entities that are no longer defined, and no others. Orphans move up to the nearest surviving ancestor,
/// and an entity whose relation would despawn it with its target only loses that target.
///
/// An orphan whose name is taken under its new parent loses the name for now. Returns those orphans and their names,
/// for [`rename`].
pub(super) fn despawn(plan: &Plan<'_>, space: &mut Space) -> Vec<(Entity, Name)> {
    let mut unnamed = Vec::new();
    for &(orphan, heir) in &plan.orphans {
        let moved = move_below(space, orphan, heir).or_else(|_| {
            unnamed.push((orphan, space.get::<Name>(orphan)?.clone()));
            space.remove_name(orphan)?;
            move_below(space, orphan, heir)
        });
        moved.unwrap_or_else(|error| space.report(error));
    }
    let mut removed = plan.removed.clone();
    removed.retain(|&entity| space.contains(entity));
    let doomed = Selection::new(&space.storage, &removed).expect("each is alive, and listed once");
    space.destroy(&doomed.entities, |entity| doomed.contains(entity));
    space.run_deferred();
    unnamed
}

/// Gives orphans their names back. A name that is still taken is reported.
pub(super) fn rename(unnamed: Vec<(Entity, Name)>, space: &mut Space) {
    for (entity, name) in unnamed {
        space.set_name(entity, name.as_str()).unwrap_or_else(|error| space.report(error));
    }
}

fn move_below(space: &mut Space, child: Entity, parent: Option<Entity>) -> Result<(), Error> {
    match parent {
        Some(parent) => space.set_parent(child, parent),
        None => space.remove_parent(child),
    }
}

/// Spawns the added children all at once, so that their paths can lead to each other, and sorts each family.
pub(super) fn spawn(plan: &Plan<'_>, space: &mut Space) {
    let mut templates = HashMap::default();
    let mut added = Vec::new();
    for family in &plan.families {
        for member in &family.members {
            if let Member::Added(node) = *member {
                let expand = || template(std::slice::from_ref(node));
                templates.entry(Arc::as_ptr(node)).or_insert_with(expand);
                added.push((Arc::as_ptr(node), family.parent));
            }
        }
    }
    let trees = added.iter().map(|(node, parent)| {
        templates[node].as_ref().map(|template| (template, *parent)).map_err(Error::clone)
    });
    let mut spawned = space.spawn_together(trees).into_iter();
    for family in &plan.families {
        let entity_of = |member: &Member| match *member {
            Member::Kept(entity) => Some(entity),
            Member::Added(_) => spawned.next()?.map_err(|error| space.report(error)).ok(),
        };
        let listed = Vec::from_iter(family.members.iter().filter_map(entity_of));
        sort(family, listed, space).unwrap_or_else(|error| space.report(error));
    }
}

/// Puts the children into the order of `listed`, which is that of the edited file. Children that code has attached keep
/// their places. If the game has reordered the existing children, they keep the game's order.
fn sort(family: &Family<'_>, mut listed: Vec<Entity>, space: &mut Space) -> Result<(), Error> {
    let Some(parent) = family.parent.filter(|&parent| space.contains(parent)) else {
        return Ok(());
    };
    let present = space.children(parent)?.to_vec();
    let is_present: HashSet<Entity> = present.iter().copied().collect();
    listed.retain(|child| is_present.contains(child));
    let is_listed: HashSet<Entity> = listed.iter().copied().collect();
    let is_kept: HashSet<Entity> = family.kept.iter().copied().collect();

    // Each added child goes behind the nearest kept one that is listed before it, or else to the front.
    let mut followers: HashMap<Option<Entity>, Vec<Entity>> = HashMap::default();
    let mut leader = None;
    for &child in &listed {
        if is_kept.contains(&child) {
            leader = Some(child);
        } else {
            followers.entry(leader).or_default().push(child);
        }
    }
    let old_order = family.kept.iter().filter(|child| is_present.contains(child));
    let is_untouched = present.iter().filter(|child| is_kept.contains(child)).eq(old_order);
    let new_order = if is_untouched { &listed } else { &present };
    let mut new_order = new_order.iter().copied().filter(|child| is_kept.contains(child));

    let mut sorted = followers.remove(&None).unwrap_or_default();
    for &child in &present {
        if is_kept.contains(&child) {
            let next = new_order.next();
            sorted.extend(next);
            sorted.extend(followers.remove(&next).into_iter().flatten());
        } else if !is_listed.contains(&child) {
            sorted.push(child);
        }
    }
    // `set_parent` makes a child the last one, so it is called for each child from the first wrong position on.
    let right = present.iter().zip(&sorted).take_while(|(is, wanted)| is == wanted).count();
    sorted[right..].iter().try_for_each(|&child| space.set_parent(child, parent))
}
