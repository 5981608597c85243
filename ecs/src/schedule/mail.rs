//! Delivering the parcels that spaces have posted to each other.
//!
//! Each space unpacks its own mail, in the order of the senders, so spaces can do so in parallel.

use ahash::HashMap;
use rayon::iter::Either;
use rayon::prelude::*;
use smol_str::SmolStr;

use super::report::Problem;
use crate::crossing::Refused;
use crate::entity::{Entity, SpaceId};
use crate::error::Error;
use crate::space::{Letter, Space};
use crate::util::unwind::caught;

/// A letter, with its sender's position and its own in the sender's outbox.
struct Mail {
    origin: (usize, usize),
    sender: (SpaceId, SmolStr),
    letter: Letter,
}

/// A parcel that has arrived.
#[derive(Clone, Debug)]
pub struct Arrival {
    origin: (usize, usize),
    from: SmolStr,
    to: SmolStr,
    handles: Vec<(Entity, Entity)>,
}

impl Arrival {
    /// The name of the space that posted it.
    pub fn from(&self) -> &str {
        &self.from
    }

    /// The name of the space that it is in now.
    pub fn to(&self) -> &str {
        &self.to
    }

    /// Each entity's handle in the sender, and its new one. The one that was posted comes first.
    pub fn handles(&self) -> &[(Entity, Entity)] {
        &self.handles
    }
}

/// What [`deliver_mail`] has done.
#[derive(Clone, Debug)]
pub struct Delivery {
    arrivals: Vec<Arrival>,
    problems: Vec<Problem>,
}

impl Delivery {
    /// The parcels that arrived, in the order of their senders and then of posting.
    pub fn arrivals(&self) -> &[Arrival] {
        &self.arrivals
    }

    /// The parcels that stay in their outboxes, and whatever else the spaces had to report.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }
}

/// Delivers the parcels that these spaces have posted to each other, as the end of a run does. It serves
/// spaces that are paused or run in different schedules, which then [keep](crate::Schedule::keep_mail) theirs.
///
/// ```
/// # use spaces_ecs::{deliver_mail, prelude::*};
/// let (mut town, mut cave) = (Space::new("town"), Space::new("cave"));
/// let hero = town.spawn(());
/// town.post(hero, "cave")?;
/// Schedule::new().keep_mail().run([&mut town], 0.1)?;
///
/// let delivery = deliver_mail([&mut town, &mut cave]);
/// let (old, new) = delivery.arrivals()[0].handles()[0];
/// assert!(old == hero && cave.contains(new));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn deliver_mail<'a>(spaces: impl IntoIterator<Item = &'a mut Space>) -> Delivery {
    let mut spaces = Vec::from_iter(spaces);
    let has_mail = |&at: &usize| spaces[at].extras.as_ref().is_some_and(|it| !it.outbox.is_empty());
    let senders = Vec::from_iter((0..spaces.len()).filter(has_mail));
    let (mut arrivals, mut problems) = (deliver(&mut spaces, &senders), Vec::new());
    arrivals.sort_by_key(|arrival| arrival.origin);
    for (position, space) in spaces.iter_mut().enumerate() {
        let name = space.name.clone();
        let problem = |error| Problem { position, space: name.clone(), system: None, error };
        problems.extend(space.take_problems().into_iter().map(problem));
    }
    Delivery { arrivals, problems }
}

/// Delivers the mail of the spaces at the positions `senders`. What goes wrong is reported to the space concerned.
pub(super) fn deliver(spaces: &mut [&mut Space], senders: &[usize]) -> Vec<Arrival> {
    let mut sent = Vec::new();
    for &sender in senders {
        let from = (spaces[sender].id(), spaces[sender].name.clone());
        let letters = spaces[sender].extras().outbox.drain(..).enumerate();
        sent.extend(letters.map(|(number, letter)| Mail {
            origin: (sender, number),
            sender: from.clone(),
            letter,
        }));
    }

    let mut addresses: HashMap<SmolStr, Vec<usize>> =
        sent.iter().map(|mail| (mail.letter.to.clone(), Vec::new())).collect();
    for (position, space) in spaces.iter().enumerate() {
        addresses.get_mut(space.name()).into_iter().for_each(|holders| holders.push(position));
    }
    let (mut addressed, mut returned) = (Vec::new(), Vec::new());
    for mail in sent {
        let name = &mail.letter.to;
        let cause = match addresses[name][..] {
            [receiver] => {
                addressed.push((receiver, mail));
                continue;
            }
            [] => Error::NotFound { name: name.as_str().into(), nearest: None },
            _ => Error::Ambiguous { kind: "space", name: name.as_str().into() },
        };
        returned.push((mail, cause));
    }

    addressed.sort_by_key(|&(receiver, _)| receiver);
    let mut addressed = addressed.into_iter().peekable();
    let inboxes = spaces.iter_mut().enumerate().filter_map(|(position, space)| {
        let inbox = std::iter::from_fn(|| addressed.next_if(|&(receiver, _)| receiver == position));
        let inbox: Vec<_> = inbox.map(|(_, mail)| mail).collect();
        (!inbox.is_empty()).then_some((space, inbox))
    });
    let inboxes: Vec<_> = inboxes.collect();
    let unpacked = inboxes
        .into_par_iter()
        .with_min_len(16)
        .flat_map_iter(|(space, inbox)| inbox.into_iter().filter_map(|mail| unpack(space, mail)));
    let (arrivals, refused): (Vec<_>, Vec<_>) = unpacked.partition_map(|it| it);
    returned.extend(refused);
    returned.sort_by_key(|(mail, _)| mail.origin);
    for (Mail { origin: (sender, _), letter, .. }, cause) in returned {
        spaces[sender]
            .report(Error::Undelivered { to: letter.to.as_str().into(), cause: cause.into() });
        spaces[sender].extras().outbox.push(letter);
    }
    arrivals
}

/// Gives the mail back if the space refuses it, and nothing if a hook panics.
fn unpack(space: &mut Space, mail: Mail) -> Option<Either<Arrival, (Mail, Error)>> {
    let Mail { origin, sender, letter: Letter { to, parcel } } = mail;
    let unpacked = caught(|| space.unpack(parcel, None))
        .map_err(|message| space.report(Error::Panic { message }));
    Some(match unpacked.ok()? {
        Ok(handles) => {
            let handles =
                handles.into_iter().map(|(old, new)| (Entity::from_local_in(old, sender.0), new));
            Either::Left(Arrival { origin, handles: handles.collect(), from: sender.1, to })
        }
        Err(Refused { parcel, cause }) => {
            Either::Right((Mail { origin, sender, letter: Letter { to, parcel } }, cause))
        }
    })
}
