//! The update of the public suite, written by hand on four tables of typed vectors.

use std::hint::black_box;

use super::each;
use crate::entities::{hash, mix, total};
use crate::suite::{Mixture, Screen};
use crate::trial::Trial;

crate::suite_components!();

/// The entities of one `Mixture`. The vectors of the components that they lack are empty.
#[derive(Default)]
struct Table {
    places: Vec<Place>,
    roles: Vec<Role>,
    glyphs: Vec<Glyph>,
    paces: Vec<Pace>,
    ledgers: Vec<Ledger>,
    healths: Vec<Health>,
    weapons: Vec<Weapon>,
}

pub(super) fn trial(entities: usize) -> Trial {
    let mut tables: [Table; 4] = Default::default();
    for number in 0..entities {
        let (place, role, glyph, pace, ledger, health, weapon) = character(number);
        let mixture = Mixture::of(number);
        let rows = &mut tables[mixture as usize];
        rows.places.push(place);
        rows.roles.push(role);
        rows.glyphs.push(glyph);
        rows.paces.extend((!matches!(mixture, Mixture::Still)).then_some(pace));
        rows.ledgers.extend((!matches!(mixture, Mixture::WithoutLedger)).then_some(ledger));
        if !matches!(mixture, Mixture::Harmless) {
            rows.healths.push(health);
            rows.weapons.push(weapon);
        }
    }
    let digest = |(tables, screen): &mut ([Table; 4], Screen)| {
        let places = tables.iter().flat_map(|rows| &rows.places).map(|place| hash(&place.0));
        mix(mix(screen.digest(), total(places)), 0)
    };
    Trial::new((tables, Screen::default()), |(tables, screen)| update(tables, screen), digest)
}

/// Runs one system after another, as a schedule does, each over all the tables.
fn update(tables: &mut [Table; 4], screen: &mut Screen) {
    #[inline(always)]
    fn system(tables: &mut [Table; 4], run: impl Fn(&mut Table)) {
        each(black_box(tables), &mut [(); 4], |rows, ()| run(rows));
    }
    system(tables, |rows| {
        rows.places.iter_mut().zip(&rows.paces).for_each(|(place, pace)| walk(place, pace));
    });
    system(tables, |rows| rows.ledgers.iter_mut().for_each(keep_books));
    system(tables, |rows| {
        let all = rows.places.iter().zip(&mut rows.paces).zip(&mut rows.ledgers);
        all.for_each(|((place, pace), ledger)| steer(place, pace, ledger));
    });
    system(tables, |rows| rows.healths.iter_mut().for_each(live_or_die));
    system(tables, |rows| {
        let all = rows.healths.iter_mut().zip(&rows.weapons);
        all.for_each(|(health, weapon)| take_damage(health, weapon));
    });
    system(tables, |rows| {
        let all = rows.glyphs.iter_mut().zip(&rows.roles).zip(&rows.healths);
        all.for_each(|((glyph, role), health)| choose_glyph(glyph, role, health));
    });
    for rows in tables {
        rows.places.iter().zip(&rows.glyphs).for_each(|(place, glyph)| draw(screen, place, glyph));
    }
}
