//! Delivering the parcels that spaces have posted to each other.
//!
//! Each space unpacks its own mail, in the order of the senders, so spaces can do so in parallel.

use ahash::HashMap;
use rayon::prelude::*;
use smol_str::SmolStr;

use crate::error::Error;
use crate::space::{Letter, Space};
use crate::util::unwind::caught;

/// A letter, with its sender's position and its own in the sender's outbox.
struct Mail {
    origin: (usize, usize),
    letter: Letter,
}

/// Returns how many parcels arrived. What goes wrong is reported to the space concerned.
pub(super) fn deliver(spaces: &mut [&mut Space], senders: &[usize]) -> usize {
    let mut sent = Vec::new();
    for &sender in senders {
        let letters = spaces[sender].extras().outbox.drain(..).enumerate();
        sent.extend(letters.map(|(number, letter)| Mail { origin: (sender, number), letter }));
    }

    let mut addresses: HashMap<SmolStr, Vec<usize>> =
        sent.iter().map(|mail| (mail.letter.to.clone(), Vec::new())).collect();
    for (position, space) in spaces.iter().enumerate() {
        addresses.get_mut(space.name()).into_iter().for_each(|holders| holders.push(position));
    }
    let total = sent.len();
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
    returned.par_extend(
        inboxes.into_par_iter().with_min_len(16).flat_map_iter(|(space, inbox)| {
            inbox.into_iter().filter_map(|mail| unpack(space, mail))
        }),
    );

    let delivered = total - returned.len();
    returned.sort_by_key(|(mail, _)| mail.origin);
    for (Mail { origin: (sender, _), letter }, cause) in returned {
        spaces[sender]
            .report(Error::Undelivered { to: letter.to.as_str().into(), cause: cause.into() });
        spaces[sender].extras().outbox.push(letter);
    }
    delivered
}

/// Gives the mail back if the space refuses it.
fn unpack(
    space: &mut Space,
    Mail { origin, letter: Letter { to, parcel } }: Mail,
) -> Option<(Mail, Error)> {
    let attached = caught(|| space.attach(parcel, None))
        .map_err(|message| space.report(Error::Panic { message }));
    let refused = attached.ok()?.err()?;
    Some((Mail { origin, letter: Letter { to, parcel: refused.parcel } }, refused.cause))
}
