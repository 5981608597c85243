//! Comparing the states of spaces.
//!
//! A state is a set of *facts*, each a hash of one value and of where it is. The checksum is their
//! sum, so no order matters, and two spaces differ at the first fact that only one of them has.

use std::fmt;
use std::ops::Range;

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::component::Component;
use crate::component::canonical::Canonical;
use crate::entity::Entity;
use crate::error::{Error, Subject};
use crate::space::Time;
use crate::space::{Space, Topic};
use crate::storage::Table;

/// How many rows are hashed at a time, one column after another.
const BLOCK: usize = 256;

/// Where a value is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Site {
    /// By the local part of its handle.
    Entity(u64),
    Resource,
    /// By position among those kept.
    Event(u64),
    Outbox(u64),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fact {
    site: Site,
    /// `None` for the bare existence of an entity, and for a parcel.
    component: Option<&'static str>,
    hash: u64,
}

/// Where two spaces first differ, from [`Space::first_difference`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// The entity, unless a resource, an event or the outbox differs.
    pub subject: Option<Subject>,
    /// The stable name of the component, resource or event. `None` if the entity is in only one of
    /// the spaces, or the outbox differs.
    pub component: Option<&'static str>,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.subject, self.component) {
            (Some(entity), Some(component)) => write!(f, "{entity} differs in {component}"),
            (Some(entity), None) => write!(f, "{entity} is in only one of the spaces"),
            (None, Some(component)) => write!(f, "the resource or event {component} differs"),
            (None, None) => f.write_str("the outboxes differ"),
        }
    }
}

impl Space {
    /// A hash of the space's state, to compare with another machine's or another run's.
    ///
    /// It covers entities, components, resources, the clock, waiting events and the outbox, through
    /// their `Serialize`; a type without one is an error, unless it is derived. It does not cover
    /// the space's name, the order of rows, or what counts as changed. Another version of this
    /// library may give another number.
    pub fn checksum(&self) -> Result<u64, Error> {
        let mut sum = 0_u64;
        self.facts(|Fact { site, hash, .. }| {
            let (kind, number) = match site {
                Site::Entity(local) => (0, local),
                Site::Resource => (1, 0),
                Site::Event(position) => (2, position),
                Site::Outbox(position) => (3, position),
            };
            sum = sum.wrapping_add(xxh3_64_with_seed(&(number << 2 | kind).to_le_bytes(), hash));
        })?;
        Ok(sum)
    }

    /// The first entity and component, or failing that resource, that makes two spaces'
    /// [checksums](Self::checksum) differ.
    pub fn first_difference(&self, other: &Self) -> Result<Option<Difference>, Error> {
        let (mine, theirs) = (self.sorted_facts()?, other.sorted_facts()?);
        let same = mine.iter().zip(&theirs).take_while(|(a, b)| a == b).count();
        let next = [(mine.get(same), self), (theirs.get(same), other)];
        let first = next
            .into_iter()
            .filter_map(|(fact, space)| Some((fact?, space)))
            .min_by_key(|&(fact, _)| fact);
        Ok(first.map(|(fact, space)| {
            let subject = match fact.site {
                Site::Entity(local) => {
                    Some(space.subject(space.id().scope(|| Entity::from_local(local))))
                }
                _ => None,
            };
            Difference { subject, component: fact.component }
        }))
    }

    fn sorted_facts(&self) -> Result<Vec<Fact>, Error> {
        let mut facts = Vec::new();
        self.facts(|fact| facts.push(fact))?;
        facts.sort_unstable();
        Ok(facts)
    }

    fn facts(&self, mut found: impl FnMut(Fact)) -> Result<(), Error> {
        for (position, letter) in self.extras.iter().flat_map(|extras| &extras.outbox).enumerate() {
            let hash = xxh3_64_with_seed(letter.to.as_bytes(), letter.parcel.space.checksum()?);
            found(Fact { site: Site::Outbox(position as u64), component: None, hash });
        }
        let scratch = &mut Canonical::default();
        self.time().serialize(&mut *scratch).expect("a clock is plain numbers");
        found(Fact {
            site: Site::Resource,
            component: Some(Time::NAME),
            hash: scratch.take_hash(0),
        });

        let hashes = &mut [0; BLOCK];
        self.id().scope(|| {
            let mut sites = [0; BLOCK];
            for table in self.storage.tables() {
                for rows in blocks(table) {
                    let indices = &table.indices()[rows.clone()];
                    for (site, &index) in sites.iter_mut().zip(indices) {
                        *site = self.storage.slots().entity(index).local();
                        found(Fact { site: Site::Entity(*site), component: None, hash: 0 });
                    }
                    table.hash_values(rows.clone(), scratch, hashes, |ty, first, hashes| {
                        for (&site, &hash) in sites[first - rows.start..].iter().zip(hashes) {
                            found(Fact {
                                site: Site::Entity(site),
                                component: Some(ty.name()),
                                hash,
                            });
                        }
                    })?;
                }
            }
            let mut list = |list: &Table, site: fn(u64) -> Site| {
                blocks(list).try_for_each(|rows| {
                    list.hash_values(rows, scratch, hashes, |ty, first, hashes| {
                        for (row, &hash) in (first as u64..).zip(hashes) {
                            found(Fact { site: site(row), component: Some(ty.name()), hash });
                        }
                    })
                })
            };
            for (_, resource) in &self.resources.entries {
                list(resource, |_| Site::Resource)?;
            }
            for channel in self.channels().iter().filter(|it| matches!(it.topic, Topic::Events(_)))
            {
                list(&channel.log.read().events, Site::Event)?;
            }
            Ok(())
        })
    }
}

fn blocks(table: &Table) -> impl Iterator<Item = Range<usize>> {
    (0..table.len()).step_by(BLOCK).map(|start| start..table.len().min(start + BLOCK))
}
