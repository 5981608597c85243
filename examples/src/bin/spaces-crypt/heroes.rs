//! What heroes do: take orders from keys or a bot, walk, fire, and go through gates.

use spaces_ecs::prelude::*;
use spaces_ecs::{Error, Hook};
use spaces_spatial::glam::Vec3;
use spaces_spatial::{Casts, Contacts, Transform};

use crate::files::spawn;
use crate::floor::Floor;
use crate::motion::{bearing, offset, stride, turn};
use crate::parts::{Bag, Errand, Follows, Gate, Health, Hero, Monster, Pad, Tally};
use crate::walls::can_see;

pub const TOWN: &str = "town";

/// Auto-aim, as (angle in radians, range): a shot turns by up to this angle towards a visible
/// monster within this range.
const AIM: (f32, f32) = (0.4, 20.0);
/// A bot stops to fight a monster that is this near.
const BOTS_RANGE: f32 = 11.0;

pub fn crypt_name(number: u32) -> String {
    format!("crypt {}", u64::from(number) + 1)
}

/// The input and settings that all spaces share.
#[derive(Default)]
pub struct Controls {
    /// The keyboard input for each of the two players, indexed by `Hero::seat`. Bots play all the other heroes.
    pub pads: [Option<Pad>; 2],
    /// How many crypts there are.
    pub crypts: u32,
    /// How many of the crypts have been built so far.
    pub built: u32,
}

fn nearest(to: Vec3, points: impl Iterator<Item = Vec3>) -> Option<Vec3> {
    points.min_by(|a, b| a.distance_squared(to).total_cmp(&b.distance_squared(to)))
}

pub fn decide(
    mut heroes: Query<(&Hero, &Transform, &mut Pad)>,
    monsters: Query<&Transform, With<Monster>>,
    errands: Query<(&Errand, &Transform)>,
    floor: Res<Floor>,
    casts: Casts,
    controls: Shared<Controls>,
) -> Result<(), Error> {
    let colliders = casts.colliders()?;
    let bot = |body: &Transform| {
        let here = body.translation;
        let in_reach = |&at: &Vec3| at.distance(here) < BOTS_RANGE && can_see(colliders, here, at);
        let prey =
            nearest(here, monsters.iter().map(|monster| monster.translation).filter(in_reach));
        let errand =
            errands.iter().min_by_key(|(errand, _)| errand.0).map(|(_, at)| at.translation);
        let goal = prey.or(errand)?;
        let angle = bearing(body, floor.detour(here, goal).unwrap_or(goal));
        let walk = if prey.is_some() { -0.3 } else { angle.cos().max(0.0) };
        Some(Pad {
            walk,
            turn: (angle * 6.0).clamp(-1.0, 1.0),
            fire: prey.is_some() && angle.abs() < AIM.0,
        })
    };
    heroes.for_each(|(hero, body, pad)| {
        let keys = controls.pads.get(hero.seat as usize).copied().flatten();
        *pad = keys.or_else(|| bot(body)).unwrap_or_default();
    });
    Ok(())
}

pub fn act(
    mut heroes: Query<(&mut Hero, &mut Transform, &Pad), Without<Monster>>,
    monsters: Query<&Transform, With<Monster>>,
    casts: Casts,
    time: Res<Time>,
    mut commands: Commands,
) -> Result<(), Error> {
    let colliders = casts.colliders()?;
    heroes.for_each(|(hero, body, pad)| {
        turn(body, pad.turn * hero.turning * time.delta());
        stride(body, pad.walk * hero.speed, colliders, &time);
        hero.wait = (hero.wait - time.delta()).max(0.0);
        if pad.fire && hero.wait == 0.0 {
            hero.wait = hero.reload;
            let (mut shot, weapon) = (*body, hero.weapon.clone());
            let ahead = monsters.iter().map(|monster| monster.translation).filter(|&at| {
                bearing(body, at).abs() < AIM.0
                    && offset(body.translation, at).length() < AIM.1
                    && can_see(colliders, body.translation, at)
            });
            turn(&mut shot, nearest(body.translation, ahead).map_or(0.0, |at| bearing(body, at)));
            commands.push(move |space| spawn(space, &weapon, shot).map(drop));
        }
    });
    Ok(())
}

/// Sends a hero's party (the hero, its pet and their common parent) to another space if the hero has fallen, or touches
/// a gate whose destination has been built.
pub fn travel(
    mut heroes: Query<(Entity, &mut Hero, &Health, &Parent)>,
    gates: Query<&Gate>,
    contacts: Res<Contacts>,
    controls: Shared<Controls>,
    mut commands: Commands,
) {
    heroes.for_each(|(entity, hero, health, party)| {
        let pairs = contacts.touching().iter().flat_map(|&(a, b)| [(a, b), (b, a)]);
        let gate =
            pairs.filter(|&(a, _)| a == entity).find_map(|(_, b)| gates.get(b).ok().copied());
        match if health.hp <= 0.0 { Some(Gate::Home) } else { gate } {
            Some(Gate::Crypt) if hero.crypt < controls.built => {
                commands.post(party.get(), &crypt_name(hero.crypt));
            }
            Some(Gate::Crypt) | None => {}
            Some(gate) => {
                hero.crypt = (hero.crypt + u32::from(gate == Gate::Onward)) % controls.crypts;
                commands.post(party.get(), TOWN);
            }
        }
    });
}

/// The hook that runs for each hero who is added to a space.
pub fn welcome(hook: &mut Hook<'_>) {
    if hook.cause() == Cause::Transfer {
        let hero = hook.entity();
        if let Some(tally) = hook.resource_mut::<Tally>() {
            tally.transfers += 1;
        }
        hook.defer(move |space| arrive(space, hero));
    }
}

/// Places a hero and its pet at the entrance of a space. A fallen hero loses half the gold, and the
/// town restores full health.
pub fn arrive(space: &mut Space, hero: Entity) -> Result<(), Error> {
    let seat = space.get::<Hero>(hero)?.seat;
    let side = if seat.is_multiple_of(2) { -1.0 } else { 1.0 };
    let mut spot = *space.get::<Transform>(space.find("/arrival")?)?;
    spot.translation.z += (seat / 2 % 16) as f32 * 0.4;
    let pets = Vec::from_iter(space.sources::<Follows>(hero));
    for body in [hero].into_iter().chain(pets) {
        spot.translation.x += side * 1.2;
        *space.get_mut::<Transform>(body)? = spot;
    }
    if space.get::<Health>(hero)?.hp <= 0.0 {
        space.get_mut::<Bag>(space.find_from(hero, "bag")?)?.gold /= 2;
    }
    if space.name() == TOWN {
        let health = space.get_mut::<Health>(hero)?;
        health.hp = health.max;
    }
    Ok(())
}
