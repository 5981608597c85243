//! Changing part of a value through serde, without losing what serde does not see.
//!
//! serde can only make a whole new value, in which every skipped field is reset. So the new value never replaces
//! the old one. Only the fields that *changed* are moved from it into the old value, which is called a *graft*. The
//! innermost changed fields are moved, but pointers are not followed: a change inside a `Vec` moves the whole
//! `Vec`. Everything else is not touched.
//!
//! A field has changed if it differs between the new value and the *twin*: the old value after an
//! unmodified round trip through serde. Anything that the round trip distorts is distorted in both,
//! so it does not count as a change.
//!
//! This assigns to the serialised fields of any type, private or not. It relies on what deriving
//! `Deserialize` with a skipped field implies: that no *unsafe* code depends on an invariant
//! between that field and the others.
//!
//! The fields are found through an [`Outline`] of each value: a tree with the address and a hash of every field
//! that `Serialize` visits.
#![allow(unsafe_code)]

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::finder::Found;
use super::outline::{Form, Outline, Place, label};
use super::reflection::{Member, Role};
use crate::entity::Entity;
use crate::value::{Sizes, Value, ValueError};

pub(crate) type OutlineFn = fn(&dyn Any) -> Outline;

/// What is known of a change, apart from the old and the new value.
pub(crate) struct Change<'a> {
    /// The old value after a round trip through serde. If it is `None`, the new value is compared only with the old
    /// one.
    pub twin: Option<&'a dyn Any>,
    /// The sizes of the structs that were decoded while the twin was built.
    pub sizes: &'a Sizes,
    /// The fields that the user asked to set, with their values, or `None` if only entity handles change.
    pub given: Option<&'a Value>,
}

/// The moves that turn an old value into a new one.
pub(crate) struct Graft<'a> {
    old: &'a mut dyn Any,
    new: &'a mut dyn Any,
    swaps: Vec<Swap>,
}

/// A part of the old value and one of the new, of the same type, by their offsets.
struct Swap {
    old: usize,
    new: usize,
    size: usize,
    /// Whether the part is replaced only because something inside it changes, and not because the
    /// user asked to replace it.
    is_incidental: bool,
    /// The name of a struct in an incidental part that is larger than its serialised fields, and so
    /// has skipped fields that the swap would reset.
    resets: Option<&'static str>,
}

impl<'a> Graft<'a> {
    /// `members` are the type's fields, if the derive has listed them.
    ///
    /// # Panics
    /// Unless all the values have the type that `outline` and `members` are for.
    pub(crate) fn plan(
        old: &'a mut dyn Any,
        new: &'a mut dyn Any,
        (outline, members): (OutlineFn, &[Member]),
        change: &Change<'_>,
    ) -> Self {
        let [old_root, new_root] = [&*old, &*new].map(whole_place);
        assert!(old_root.ty == new_root.ty);
        let mut planner = Planner { old_root, new_root, change, swaps: Vec::new() };
        planner.root(old, new, outline, members);
        let mut swaps = planner.swaps;
        // Overlapping swaps would be unsound, so swap the whole value instead. They arise only if a hand-written
        // `Serialize` visits the same bytes twice.
        if overlap(&mut swaps, |swap| swap.old) || overlap(&mut swaps, |swap| swap.new) {
            swaps = vec![Swap {
                old: 0,
                new: 0,
                size: old_root.size,
                is_incidental: true,
                resets: None,
            }];
        }
        Self { old, new, swaps }
    }

    /// Fails if the graft would reset a skipped field. That happens only where the change lies
    /// behind a pointer, as in a `Box` or a `Vec`, so that everything behind the pointer has to be
    /// replaced.
    ///
    /// `is_lossless` is called with the new value while the old parts that would be replaced are
    /// swapped into it. That value equals the twin, unless those parts hold something that serde
    /// does not read back.
    pub(crate) fn check(
        &mut self,
        is_lossless: impl FnOnce(&dyn Any) -> bool,
        advice: &str,
    ) -> Result<(), ValueError> {
        let fields = match self.swaps.iter().find_map(|swap| swap.resets) {
            Some(name) => format!("the fields of {name}"),
            None if self.swaps.iter().all(|swap| !swap.is_incidental) => return Ok(()),
            None if self.while_applied(is_lossless) => return Ok(()),
            None => "fields".into(),
        };
        Err(ValueError::new(format_args!("this would reset {fields} that serde skips; {advice}")))
    }

    /// Applies the graft, calls `look` with the new value, and undoes the graft, even after a
    /// panic.
    fn while_applied(&mut self, look: impl FnOnce(&dyn Any) -> bool) -> bool {
        self.exchange();
        let answer = catch_unwind(AssertUnwindSafe(|| look(self.new)));
        self.exchange();
        answer.unwrap_or_else(|payload| resume_unwind(payload))
    }

    /// Changes the old value. The new one is left with the parts that were replaced.
    pub(crate) fn apply(mut self) {
        self.exchange();
    }

    fn exchange(&mut self) {
        let roots = [&mut *self.old, &mut *self.new];
        let [old, new] = roots.map(|root| std::ptr::from_mut(root).cast::<u8>());
        for swap in &self.swaps {
            // SAFETY: both values have been borrowed exclusively since they were outlined. Each
            // swap exchanges two parts of the same sized type, which lie within the two values, and
            // which no other swap overlaps. Any earlier exchange has left a value of that type in
            // each place.
            unsafe {
                std::ptr::swap_nonoverlapping(old.add(swap.old), new.add(swap.new), swap.size)
            };
        }
    }
}

fn whole_place(value: &dyn Any) -> Place {
    let address = std::ptr::from_ref(value).addr();
    Place { address, size: size_of_val(value), ty: value.type_id() }
}

/// The offset of some bytes within `root`, unless they lie elsewhere: on the heap, or in a temporary.
fn offset_within(root: Place, address: usize, size: usize) -> Option<usize> {
    let offset = address.checked_sub(root.address)?;
    (size <= root.size.checked_sub(offset)?).then_some(offset)
}

fn overlap(swaps: &mut [Swap], offset: fn(&Swap) -> usize) -> bool {
    swaps.sort_by_key(|swap| (offset(swap), swap.size));
    swaps.windows(2).any(|pair| offset(&pair[0]) + pair[0].size > offset(&pair[1]))
}

/// The outlines of one part in the old value, the twin and the new value.
#[derive(Clone, Copy)]
struct Versions<'a> {
    old: &'a Outline,
    twin: Option<&'a Outline>,
    new: &'a Outline,
}

/// The old, twin and new outlines of a value or of one of its fields.
struct Outlines(Outline, Option<Outline>, Outline);

impl Outlines {
    fn versions(&self) -> Versions<'_> {
        Versions { old: &self.0, twin: self.1.as_ref(), new: &self.2 }
    }
}

impl<'a> Versions<'a> {
    fn has_changed(self) -> bool {
        let differs = |other: &Outline| other.digest != self.new.digest;
        differs(self.old) && self.twin.is_none_or(differs)
    }

    /// Whether the old and the new value have the same parts.
    fn match_up(self) -> bool {
        self.old.form != Form::Closed && have_same_parts(self.old, self.new)
    }

    /// The versions of each part inside this one. Call it only for versions that [match up](Self::match_up).
    fn parts(self) -> impl Iterator<Item = Self> {
        let twin = self.twin.filter(|twin| have_same_parts(twin, self.new));
        let pairs = self.old.parts.iter().zip(&self.new.parts).enumerate();
        pairs.map(move |(at, (old, new))| Self { old, twin: twin.map(|twin| &twin.parts[at]), new })
    }

    fn field(self, name: &str) -> Option<Self> {
        let twin = self.twin.and_then(|twin| twin.field(name));
        Some(Self { old: self.old.field(name)?, twin, new: self.new.field(name)? })
    }

    /// The contents of `given`, without the name of the enum variant.
    fn contents(self, given: &'a Value) -> &'a Value {
        match (self.new.variant, given) {
            (Some(_), Value::Variant(_, inner)) => inner,
            (Some(name), _) => given.field(name).unwrap_or(given),
            (None, _) => given,
        }
    }

    /// The part of `given` that applies to one part of the value.
    fn given_to(self, part: Self, given: &'a Value) -> &'a Value {
        let given = self.contents(given);
        if self.new.form == Form::Wrapper {
            return given;
        }
        let named = given.named_parts().find(|(name, _)| label(name) == part.new.label);
        named.map_or(&Value::None, |(_, value)| value)
    }

    /// Whether `given` sets a field of this struct that serde reads but never writes. Such a field is in no
    /// outline, so comparing outlines would miss the change.
    fn sets_unwritten_field(self, given: &Value) -> bool {
        if !matches!(self.new.form, Form::Struct(_)) {
            return false;
        }
        let names = || self.contents(given).named_parts().map(|(name, _)| name);
        let unknown = names().filter(|name| self.new.field(name).is_none()).count();
        // An alias is also a name that serde never writes, but setting an alias changes a field that serde does
        // write. So each field that changed without being named accounts for one unknown name.
        let is_named = |part: &Self| names().any(|name| label(name) == part.new.label);
        unknown > 0
            && unknown > self.parts().filter(|part| part.has_changed() && !is_named(part)).count()
    }

    /// Like `sets_unwritten_field`, at any depth.
    fn sets_unwritten(self, given: &'a Value) -> bool {
        *given != Value::None
            && self.match_up()
            && (self.sets_unwritten_field(given)
                || self.parts().any(|part| part.sets_unwritten(self.given_to(part, given))))
    }
}

fn have_same_parts(a: &Outline, b: &Outline) -> bool {
    let [a_labels, b_labels] = [a, b].map(|outline| outline.parts.iter().map(|part| part.label));
    (a.form, a.variant) == (b.form, b.variant) && a_labels.eq(b_labels)
}

struct Planner<'a> {
    old_root: Place,
    new_root: Place,
    change: &'a Change<'a>,
    swaps: Vec<Swap>,
}

impl Planner<'_> {
    fn root(&mut self, old: &dyn Any, new: &dyn Any, outline: OutlineFn, members: &[Member]) {
        let Change { twin, given, .. } = *self.change;
        let given = given.unwrap_or(&Value::None);
        let outlines = |of: &dyn Fn(&dyn Any) -> Outline| Outlines(of(old), twin.map(of), of(new));
        let members = || members.iter().filter(|member| member.role != Role::Skipped);

        // Outlining each field by itself is preferred to outlining the whole value, because it gives the field's
        // real address even if the type serialises a copy of the field.
        let mut whole = None;
        if members().next().is_none() || members().any(|member| member.outline.is_none()) {
            let whole = whole.insert(outlines(&outline)).versions();
            if self.descend(whole, given) {
                return;
            }
            if members().next().is_none() {
                self.replace(whole, Some((self.old_root, self.new_root)));
                return;
            }
        }

        let is_wrapper = members().count() == 1;
        for member in members() {
            let named = given.named_parts().find(|(name, _)| member.is_called(name));
            let given = match named {
                Some((_, value)) => value,
                None if is_wrapper && member.names.is_empty() => given,
                None => &Value::None,
            };
            let places = (member.place)(old).zip((member.place)(new));
            let own = member.outline.as_ref().map(|outline| outlines(outline));
            let in_whole =
                || member.names.iter().find_map(|name| whole.as_ref()?.versions().field(name));
            match own.as_ref().map(Outlines::versions).or_else(in_whole) {
                _ if member.is_unwritten && named.is_none() => {}
                Some(versions) if !member.is_unwritten => {
                    if !self.descend(versions, given) {
                        self.replace(versions, places);
                    }
                }
                _ => _ = self.swap(places, None),
            }
        }
    }

    /// Plans the change of one part by changing only the parts inside it. Returns false, and plans nothing,
    /// if that is not possible.
    fn descend<'v>(&mut self, versions: Versions<'v>, given: &'v Value) -> bool {
        if !versions.has_changed() && !versions.sets_unwritten(given) {
            return true;
        }
        if !versions.match_up() || versions.sets_unwritten_field(given) {
            return false;
        }
        let planned = self.swaps.len();
        let done = versions.parts().all(|part| {
            self.descend(part, versions.given_to(part, given))
                || self.replace(part, self.places(versions, part))
        });
        if !done {
            self.swaps.truncate(planned);
        }
        done
    }

    /// Where a part is in the old value, and in the new.
    fn places(&self, parent: Versions<'_>, part: Versions<'_>) -> Option<(Place, Place)> {
        if !part.old.is_omitted && !part.new.is_omitted {
            return part.old.place.zip(part.new.place);
        }
        // A field that `skip_serializing_if` omits from one value has no address in that outline. It is at the same
        // offset as in the other value, provided that both have the same layout. Two variants of an untagged enum
        // look like one struct, but have different layouts.
        let (old, new) = parent.old.place.zip(parent.new.place)?;
        let is_fixed = parent.old.variant.is_some() || self.change.sizes.is_struct(old.ty);
        if old.ty != new.ty || !is_fixed {
            return None;
        }
        let (shown, within) =
            if part.old.is_omitted { (part.new.place?, new) } else { (part.old.place?, old) };
        let offset = offset_within(within, shown.address, shown.size)?;
        let at = |parent: Place| Place { address: parent.address + offset, ..shown };
        Some((at(old), at(new)))
    }

    /// Plans to replace a part whole. Returns false if the part is not within the own bytes of both the old and the
    /// new value.
    fn replace(&mut self, versions: Versions<'_>, places: Option<(Place, Place)>) -> bool {
        // A user who gives a list, a map or another variant is asking for the old one to be
        // replaced.
        let is_asked_for = self.change.given.is_some() && !versions.match_up();
        self.swap(places, (!is_asked_for).then_some(versions.old))
    }

    /// Plans one swap, and returns whether that is possible. `incidental` is the outline of the old
    /// part, or `None` if the user asked to replace that part.
    fn swap(&mut self, places: Option<(Place, Place)>, incidental: Option<&Outline>) -> bool {
        let Some((old, new)) = places else { return false };
        let offsets = (
            offset_within(self.old_root, old.address, old.size),
            offset_within(self.new_root, new.address, new.size),
        );
        match offsets {
            (Some(old_offset), Some(new_offset)) if old.ty == new.ty => {
                let mut structs = Vec::new();
                if let Some(part) = incidental {
                    part.list_structs(&mut structs);
                }
                self.swaps.push(Swap {
                    old: old_offset,
                    new: new_offset,
                    size: old.size,
                    is_incidental: incidental.is_some(),
                    resets: structs.into_iter().find(|name| self.change.sizes.hides_state(name)),
                });
                true
            }
            _ => false,
        }
    }
}

/// A value, and the entity handles that were found by serialising it.
pub(super) struct Handles<'a> {
    value: &'a mut dyn Any,
    found: Vec<Found>,
}

impl<'a> Handles<'a> {
    #[inline]
    pub(super) fn find<T: serde::Serialize + Any>(value: &'a mut T) -> Self {
        let mut found = Vec::new();
        super::finder::find_handles(value, &mut |handle| found.push(handle));
        Self { value, found }
    }

    pub(super) fn value(&self) -> &dyn Any {
        self.value
    }

    pub(super) fn found(&self) -> &[Found] {
        &self.found
    }

    /// The offset of a handle that lies within the value's own bytes.
    pub(super) fn offset(&self, found: &Found) -> Option<usize> {
        offset_within(whole_place(self.value), found.address?, size_of::<Entity>())
    }

    /// Replaces the handles that have an [offset](Self::offset) and for which `replace` returns a new handle.
    pub(super) fn replace_inline(
        self,
        replace: impl Fn(&Found) -> Option<Entity>,
    ) -> &'a mut dyn Any {
        for found in &self.found {
            if let Some((offset, new)) = self.offset(found).zip(replace(found)) {
                let start = std::ptr::from_mut(self.value).cast::<u8>();
                // SAFETY: serde was given an `&Entity` at this offset, and the value has been borrowed
                // exclusively since then.
                unsafe { start.add(offset).cast::<Entity>().write(new) };
            }
        }
        self.value
    }
}
