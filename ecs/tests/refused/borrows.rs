//! Nothing that is fetched outlives its access.

use spaces_ecs::prelude::*;

#[derive(Component)]
struct A(u32);

fn past_a_despawn(space: &mut Space, entity: Entity) -> u32 {
    let kept = space.query::<&A>().into_iter().next().unwrap();
    space.despawn(entity).unwrap();
    kept.0
}

fn twice(mut query: Query<&mut A>, entity: Entity) {
    std::mem::swap(query.get_mut(entity).unwrap(), query.get_mut(entity).unwrap());
}

fn while_reading(mut query: Query<&mut A>) {
    for read in &query {
        query.for_each(|written| written.0 += read.0);
    }
}

fn out_of_a_lookup(mut query: Query<&mut A>, entity: Entity) {
    let mut kept = Vec::new();
    query.get_each_mut(&[entity, entity], |item| kept.push(item));
}

fn past_its_system() {
    fn keep(_: Query<'static, &mut A>) {}
    let _ = Schedule::new().with(keep);
}

fn main() {}
