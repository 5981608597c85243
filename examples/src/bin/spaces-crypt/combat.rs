//! Waves of monsters, and hits by missiles. The creatures' AI is in the Luau scripts.

use spaces_ecs::prelude::*;
use spaces_ecs::{Aimed, Error};
use spaces_spatial::{CollisionBegan, Transform, WaveEvent, WaveEventKind, run_waves};

use crate::files::spawn;
use crate::parts::{Damage, Health, Hero, Tally};

/// Runs the wave spawners. In a space that heroes can enter, which is one with a `Tally`, they run only while a hero is
/// there. On the battlefield they always run.
pub fn waves(space: &mut Space) {
    if space.resource::<Tally>().is_none() || space.view::<&Hero>().count() > 0 {
        run_waves(space, |space, what, at| spawn(space, what, Transform::from_translation(at)));
    }
}

pub fn count_waves(mut events: EventReader<WaveEvent>, mut tally: ResMut<Tally>) {
    let started = events.read().iter().filter(|event| event.kind == WaveEventKind::Started);
    tally.waves += started.count() as u64;
}

/// Observes the collisions of entities that have [`Damage`].
pub fn hit(space: &mut Space, touch: &mut Aimed<CollisionBegan>) -> Result<(), Error> {
    let (missile, victim) = (touch.entity(), touch.other);
    if !space.contains(victim) {
        return Ok(());
    }
    let (damage, mut at) = (space.get::<Damage>(missile)?.0, *space.get::<Transform>(missile)?);
    // Put the spark at the point of impact, since by now the missile may be beyond what it hit.
    if let Some(impact) = touch.impact {
        at.translation = impact.point.with_y(at.translation.y);
    }
    space.despawn(missile)?;
    spawn(space, "Spark", at)?;
    let Ok(health) = space.get_mut::<Health>(victim) else { return Ok(()) };
    health.hp -= damage;
    // A fallen hero is sent home by `heroes::travel` instead of being despawned.
    if health.hp <= 0.0 && !space.has::<Hero>(victim) {
        space.despawn(victim)?;
        if let Some(tally) = space.resource_mut::<Tally>() {
            tally.kills += 1;
        }
    }
    Ok(())
}
