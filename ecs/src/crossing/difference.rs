//! Finding where two spaces with different checksums differ.
//!
//! Values are compared first, since an entity and a type say more to a user than "the order of rows". Each space is
//! turned into a sorted list of *facts*, each of which is the hash of one value and where that value is. Only if
//! all values agree are the other parts of the state compared.

use std::fmt;

use super::checksum::{Part, hash_plain, is_state};
use crate::component::Component;
use crate::component::canonical::Canonical;
use crate::entity::Entity;
use crate::error::{Error, Subject};
use crate::space::{Space, Time, Topic};
use crate::storage::Table;

/// Where a value is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Site {
    /// An entity, identified by its handle without the space's id.
    Entity(u64),
    Resource,
    /// An event, identified by its position among the events that are kept.
    Event(usize),
}

/// The hash of one value, with where it is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fact {
    site: Site,
    /// The type's name, or `None` for the fact that an entity exists.
    component: Option<&'static str>,
    hash: u64,
}

/// Where two spaces first differ, from [`Space::first_difference`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// The entity, if one differs.
    pub subject: Option<Subject>,
    /// The stable name of the component, resource or event. It is `None` if the entity is in only
    /// one of the spaces, or if no value differs. The `Display` message then says what differs.
    pub component: Option<&'static str>,
    part: Part,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.subject, self.component) {
            (Some(entity), Some(component)) => write!(f, "{entity} differs in {component}"),
            (Some(entity), None) => write!(f, "{entity} is in only one of the spaces"),
            (None, Some(component)) => write!(f, "the resource or event {component} differs"),
            (None, None) => f.write_str(match self.part {
                Part::Components | Part::Resources => "the values differ",
                Part::Outbox => "the outboxes differ",
                Part::Tables => "the tables differ in their order, or in which are empty",
                Part::Slots => "the order of rows differs, or the handles that will be issued next",
                Part::UnseenChanges => "the changes that systems have yet to see differ",
                Part::Schedules => {
                    "the places of readers, the entered states or the clocks of rates differ"
                }
            }),
        }
    }
}

impl Space {
    /// What makes two spaces' [checksums](Self::checksum) differ: the first entity and component
    /// that differ or, if there is none, a resource or another part of their state.
    pub fn first_difference(&self, other: &Self) -> Result<Option<Difference>, Error> {
        let (mine, theirs) = (self.sorted_facts()?, other.sorted_facts()?);
        let same = mine.iter().zip(&theirs).take_while(|(a, b)| a == b).count();
        let first = [(mine.get(same), self), (theirs.get(same), other)]
            .into_iter()
            .filter_map(|(fact, space)| Some((fact?, space)))
            .min_by_key(|&(fact, _)| fact);
        if let Some((&Fact { site, component, .. }, space)) = first {
            let (subject, part) = match site {
                Site::Entity(local) => {
                    let entity = Entity::from_local_in(local, space.id());
                    (Some(space.subject(entity)), Part::Components)
                }
                Site::Resource | Site::Event(_) => (None, Part::Resources),
            };
            return Ok(Some(Difference { subject, component, part }));
        }
        // All values are equal, so the hashes of components can differ only if the values are in different rows.
        // The hash of the tables, or that of the slots (which map each entity to its row), then differs too, and
        // gives a better message.
        for &part in Part::ALL.iter().filter(|&&part| part != Part::Components) {
            if self.hash_part(part)? != other.hash_part(part)? {
                return Ok(Some(Difference { subject: None, component: None, part }));
            }
        }
        Ok(None)
    }

    fn sorted_facts(&self) -> Result<Vec<Fact>, Error> {
        let clock = hash_plain(self.frame_time(), 0);
        let mut facts =
            vec![Fact { site: Site::Resource, component: Some(Time::NAME), hash: clock }];
        let existence =
            |entity: Entity| Fact { site: Site::Entity(entity.local()), component: None, hash: 0 };
        facts.extend(self.storage.entities().map(existence));
        self.id().hashing_scope(|| {
            for table in self.storage.tables() {
                let entity = |row: usize| self.storage.slots().entity(table.indices()[row]);
                add_facts(table, |row| Site::Entity(entity(row).local()), &mut facts)?;
            }
            for (_, resource) in &self.resources.entries {
                add_facts(resource, |_| Site::Resource, &mut facts)?;
            }
            for channel in self.channels() {
                if matches!(channel.topic, Topic::Events(_)) {
                    add_facts(&channel.log.read().events, Site::Event, &mut facts)?;
                }
            }
            Ok::<_, Error>(())
        })?;
        facts.sort_unstable();
        Ok(facts)
    }
}

/// Adds a fact for each value of a table. `site` says where a row is.
fn add_facts(
    table: &Table,
    site: impl Fn(usize) -> Site,
    facts: &mut Vec<Fact>,
) -> Result<(), Error> {
    let scratch = &mut Canonical::default();
    for ty in table.types().filter(|&ty| is_state(ty)) {
        for row in 0..table.len() {
            table.hash_values(ty, row..row + 1, scratch, |_, hash| {
                facts.push(Fact { site: site(row), component: Some(ty.name()), hash });
            })?;
        }
    }
    Ok(())
}
