//! Loads subtrees of entities (pages them in) as heroes come near, and unloads them as heroes leave. A paged-out
//! subtree is stored as a small save inside its [`Page`], so it rewinds and saves with the space.

use anyhow::Result;
use spaces_ecs::prelude::*;
use spaces_ecs::save::{self, Loader};
use spaces_spatial::Transform;

use crate::files::factory;
use crate::parts::{Hero, Page};

/// How much farther away heroes must be for a subtree to be paged out than for it to be paged in.
const SLACK: f32 = 5.0;

pub fn page(space: &mut Space) -> Result<()> {
    let (heroes, mut due) = (space.view_filtered::<&Transform, With<Hero>>(), Vec::new());
    for (entity, page, at) in &space.view::<(Entity, &Page, &Transform)>() {
        let within =
            |range| heroes.iter().any(|hero| hero.translation.distance(at.translation) < range);
        match space.resolve(&page.key) {
            Some(root) if !within(page.range + SLACK) => due.push((entity, Some(root))),
            None if within(page.range) => due.push((entity, None)),
            _ => {}
        }
    }
    due.into_iter().try_for_each(|(page, root)| match root {
        Some(root) => page_out(space, page, root),
        None => page_in(space, page),
    })
}

fn page_out(space: &mut Space, page: Entity, root: Entity) -> Result<()> {
    let parcel = space.detach(&[root])?;
    Ok(save::write(&mut space.get_mut::<Page>(page)?.saved, &parcel)?)
}

fn page_in(space: &mut Space, page: Entity) -> Result<()> {
    let (factory, page) = (factory(space), space.get_mut::<Page>(page)?);
    let Page { prefab, key, saved, .. } = page.clone();
    page.saved.clear();
    if saved.is_empty() {
        let root = factory.spawn(space, &prefab)?;
        space.set_name(root, key.as_str().trim_start_matches('/'))?;
    } else {
        space.attach(Loader::new(factory.types()).load(&saved)?.into_parcel()?, None)?;
        factory.refresh(space);
    }
    Ok(())
}
