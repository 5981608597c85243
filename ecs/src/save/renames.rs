//! Finds a stored field that a load drops while a new field that could hold the same data takes its default.
//!
//! That looks like a rename with no alias, and would lose the field's value. serde does not tell which fields
//! a type has left out or filled in, so this finds out by trial: it loads the value again with the dropped
//! field under the new field's name, and looks whether the same data then comes out under that name.
//!
//! Trials are slow, so a field is tried only with its first two different values. Two are enough, since at
//! least one of them differs from the new field's default.

use std::collections::BTreeMap;

use ahash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::codec::{self, Field, Input, Outline, Packer, Place, Shape, Trial};
use crate::schema::ComponentType;
use crate::storage::{Filling, Table};

/// How many different values of a field are tried.
const VALUES_TRIED: usize = 2;
/// A field that several variants of a tagged enum have is tried in this many of them.
const VARIANTS_TRIED: usize = 64;
/// How many of the fields inside a dropped one are looked for after a load.
const INNER_TRIED: usize = 16;
/// The most trials for one type. It keeps the time of a load in proportion to the size of the file.
const MOST_TRIALS: usize = 4096;

/// Why a load may lose the value of a stored field.
pub(super) enum Suspicion {
    Renamed {
        stored: String,
        new: String,
    },
    /// The field seems to be in another struct now.
    Moved(String),
    /// The trials ran out before each dropped field had been tried as each new one.
    Unchecked,
}

/// What a load has tried so far for one type.
#[derive(Default)]
pub(super) struct RenameCheck {
    /// The values already tried, keyed by a hash of a stored field's name and of its position in the stored
    /// description of the type, the `Shape`.
    seen: HashMap<u64, Seen>,
    trials: usize,
}

/// The values that one field has had.
#[derive(Default)]
struct Seen {
    anywhere: Values,
    by_variant: HashMap<u64, Values>,
}

/// The hashes of the first few different values.
#[derive(Default)]
struct Values(Vec<u64>);

impl Values {
    /// Returns whether the value is one of the first few, and is new.
    fn admit(&mut self, hash: u64) -> bool {
        let is_new = self.0.len() < VALUES_TRIED && !self.0.contains(&hash);
        if is_new {
            self.0.push(hash);
        }
        is_new
    }
}

/// The fields of one stored value that are worth a trial, because their data has not been tried yet: either not at
/// all, or not in this variant of an enum.
#[derive(Default)]
struct Unseen {
    anywhere: HashSet<Place>,
    in_variant: HashSet<Place>,
}

impl RenameCheck {
    /// Looks through a block of values that has loaded without an error.
    pub(super) fn block(
        &mut self,
        ty: ComponentType,
        shape: &Shape,
        count: usize,
        bytes: &[u8],
    ) -> codec::Result<Option<Suspicion>> {
        let (mut input, mut outline) = (Input::new(bytes), Outline::default());
        for _ in 0..count {
            let value = Stored { ty, shape, bytes: input.rest() };
            outline.read(shape, &mut input)?;
            let unseen = self.note_values(&outline);
            if !(unseen.anywhere.is_empty() && unseen.in_variant.is_empty())
                && let Some(suspicion) = self.value(&value, &outline, &unseen)
            {
                return Ok(Some(suspicion));
            }
            if self.trials > MOST_TRIALS {
                return Ok(Some(Suspicion::Unchecked));
            }
        }
        Ok(None)
    }

    fn note_values(&mut self, outline: &Outline) -> Unseen {
        let mut unseen = Unseen::default();
        for field in &outline.fields {
            let key = xxh3_64_with_seed(field.name.as_bytes(), field.place.node as u64);
            let Seen { anywhere, by_variant } = self.seen.entry(key).or_default();
            if anywhere.admit(field.hash) {
                unseen.anywhere.insert(field.place);
            }
            if (by_variant.len() < VARIANTS_TRIED || by_variant.contains_key(&field.variant))
                && by_variant.entry(field.variant).or_default().admit(field.hash)
            {
                unseen.in_variant.insert(field.place);
            }
        }
        unseen
    }

    fn value(&mut self, value: &Stored, stored: &Outline, unseen: &Unseen) -> Option<Suspicion> {
        let plain = value.load(None)?;
        let loaded = plain.outline()?;
        // For each field name, how many more fields have it after the load than before.
        let mut gains = BTreeMap::<&str, isize>::new();
        loaded.fields.iter().for_each(|field| *gains.entry(field.name).or_default() += 1);
        stored.fields.iter().for_each(|field| *gains.entry(field.name).or_default() -= 1);
        let gained = gains.iter().filter(|&(_, &gain)| gain > 0).map(|(&name, _)| name);
        let gained = Vec::from_iter(gained);

        let mut next = 0;
        while let Some(field) = stored.fields.get(next) {
            next += 1;
            let new_names = match plain.trial.field_names.get(&field.owner) {
                Some(names) if names.contains(&field.name) => continue,
                Some(names) if unseen.anywhere.contains(&field.place) => {
                    if gains[field.name] >= 0
                        && self.take_trial()
                        && has_moved(field, names, stored, &loaded)
                    {
                        return Some(Suspicion::Moved(field.name.into()));
                    }
                    let was_stored = |name: &str| field.owner_shape.has_part(name);
                    Vec::from_iter(names.iter().copied().filter(|name| !was_stored(name)))
                }
                Some(_) => Vec::new(),
                // serde does not list the expected fields of a flattened struct, or of a tagged or untagged enum.
                // There a field counts as dropped if renaming it to "", which nothing reads, does not change the
                // result.
                None if gains[field.name] < 0
                    && !gained.is_empty()
                    && (unseen.anywhere.contains(&field.place)
                        || unseen.in_variant.contains(&field.place))
                    && self.try_as(value, field, "", |outline| outline.hash == loaded.hash) =>
                {
                    gained.clone()
                }
                None => continue,
            };
            // A renamed field that is a struct may have gained or lost fields too. It is then recognised by the
            // inner fields that it has kept.
            let inner = &stored.fields[next..field.end];
            for name in new_names {
                let comes_out = |outline: &Outline| {
                    let is_gained =
                        |name, hash| copies(outline, name, hash) > copies(&loaded, name, hash);
                    is_gained(name, field.hash)
                        || inner.iter().take(INNER_TRIED).any(|own| is_gained(own.name, own.hash))
                };
                if self.try_as(value, field, name, comes_out) {
                    return Some(Suspicion::Renamed {
                        stored: field.name.into(),
                        new: name.into(),
                    });
                }
            }
            // The fields inside a dropped one are dropped with it.
            next = field.end;
        }
        None
    }

    /// Counts a trial, and returns whether there was one left.
    fn take_trial(&mut self) -> bool {
        self.trials += 1;
        self.trials <= MOST_TRIALS
    }

    /// Whether the value loads when one field has another name, and the result passes a test.
    fn try_as(
        &mut self,
        value: &Stored,
        field: &Field,
        name: &str,
        test: impl FnOnce(&Outline) -> bool,
    ) -> bool {
        if !self.take_trial() {
            return false;
        }
        let Some(result) = value.load(Some((field.place, name))) else { return false };
        result.outline().is_some_and(|outline| test(&outline))
    }
}

/// How many fields of a value have this name, and data with this hash.
fn copies(outline: &Outline, name: &str, hash: u64) -> usize {
    outline.fields.iter().filter(|field| field.name == name && field.hash == hash).count()
}

/// Whether the data of a dropped field is gone, while another struct has gained a field of the same name and
/// kind. `siblings` are the fields that the dropped field's struct now reads.
fn has_moved(field: &Field, siblings: &[&str], stored: &Outline, loaded: &Outline) -> bool {
    // A field that is written but never read loses its data too, but it is still in the same struct, so it must not
    // count as moved.
    let stays = |other: &Field| {
        let has = |name: &str| other.owner_shape.has_part(name);
        other.name == field.name
            && (siblings.iter().all(|name| has(name))
                || field.owner_shape.parts.iter().all(|part| has(&part.name)))
    };
    let namesakes = |outline: &Outline| {
        let is_namesake = |other: &&Field| other.name == field.name && other.kind == field.kind;
        outline.fields.iter().filter(is_namesake).count()
    };
    !loaded.fields.iter().any(stays)
        && namesakes(loaded) >= namesakes(stored)
        && copies(loaded, field.name, field.hash) < copies(stored, field.name, field.hash)
}

/// The value at the start of some bytes.
struct Stored<'a> {
    ty: ComponentType,
    shape: &'a Shape,
    bytes: &'a [u8],
}

/// A value that has been loaded and encoded again.
struct Reencoded {
    shape: Shape,
    bytes: Vec<u8>,
    trial: Trial,
}

impl Stored<'_> {
    /// Loads the value, with another name for the field at some place if one is given.
    fn load(&self, renamed: Option<(Place, &str)>) -> Option<Reencoded> {
        [false, true].into_iter().find_map(|resizes_tuples| {
            let mut input = Input::new(self.bytes);
            let renamed = renamed.map(|(place, name)| (place, name.to_owned()));
            input.trial = Some(Box::new(Trial { renamed, ..Trial::default() }));
            input.resizes_tuples = resizes_tuples;

            let mut list = Table::list(self.ty);
            let mut filling = Filling::new(&mut list, &[0], &[])?;
            filling.unpack(self.ty, 1, self.shape, &mut input).ok()?;
            filling.finish();
            let (mut packer, mut bytes) = (Packer::default(), Vec::new());
            list.pack(self.ty, 0..1, &mut packer, &mut bytes).ok()?;
            Some(Reencoded { shape: packer.shape, bytes, trial: *input.trial? })
        })
    }
}

impl Reencoded {
    fn outline(&self) -> Option<Outline<'_>> {
        let mut outline = Outline::default();
        outline.read(&self.shape, &mut Input::new(&self.bytes)).ok()?;
        Some(outline)
    }
}
