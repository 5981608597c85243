//! The encoded components of one entity, end to end in one allocation. Each is a *part*.
//!
//! Both sides keep these for every replicated entity, and the server reads them for every change. One short buffer
//! takes a fifth of the memory, and causes a fifth of the cache misses, that nested `Vec`s would. A part's *layout* is
//! the number of a description of its fields. In the format below, numbers are sizes in bytes, and `*` means repeated.
//!
//! ```text
//! part = position:2 field_count:1 note_count:1 layout:4 notes:8* ends:4* bytes
//! ```

/// One value, as the bytes of its fields, in buffers that are reused from value to value.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Encoded {
    pub layout: u32,
    pub bytes: Vec<u8>,
    /// The offset in `bytes` at which each field ends.
    pub ends: Vec<u32>,
}

impl Encoded {
    #[inline]
    pub(super) fn start(&mut self, layout: u32) {
        self.layout = layout;
        self.bytes.clear();
        self.ends.clear();
    }

    #[inline]
    pub(super) fn end_field(&mut self) {
        self.ends.push(self.bytes.len() as u32);
    }
}

/// The bytes of a `u64` that the server keeps with a part, such as when a field last changed. Notes are never sent.
pub(super) type Note = [u8; 8];

const HEAD: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    /// The position of the component's type in the server's list of types.
    pub position: u16,
    pub layout: u32,
    pub notes: &'a [Note],
    ends: &'a [[u8; 4]],
    pub bytes: &'a [u8],
}

impl<'a> Part<'a> {
    /// Reads the part that `bytes` start with, unless they are empty.
    #[inline]
    fn read(bytes: &'a [u8]) -> Option<Self> {
        let (head, rest) = bytes.split_first_chunk::<HEAD>()?;
        let [p0, p1, field_count, note_count, layout @ ..] = *head;
        let (notes, rest) = rest.split_at(size_of::<Note>() * usize::from(note_count));
        let (ends, rest) = rest.split_at(size_of::<u32>() * usize::from(field_count));
        let len = ends.last_chunk().map_or(0, |&end| u32::from_ne_bytes(end));
        Some(Self {
            position: u16::from_ne_bytes([p0, p1]),
            layout: u32::from_ne_bytes(layout),
            notes: notes.as_chunks().0,
            ends: ends.as_chunks().0,
            bytes: &rest[..len as usize],
        })
    }

    #[inline]
    fn size(self) -> usize {
        HEAD + size_of_val(self.notes) + size_of_val(self.ends) + self.bytes.len()
    }

    /// False for a tombstone: a part without fields, which the server keeps to remember that a component was removed.
    #[inline]
    pub(super) fn is_present(self) -> bool {
        !self.ends.is_empty()
    }

    #[inline]
    pub(super) fn field(self, number: usize) -> &'a [u8] {
        let end_of = |number: usize| u32::from_ne_bytes(self.ends[number]) as usize;
        &self.bytes[number.checked_sub(1).map_or(0, end_of)..end_of(number)]
    }

    /// A mask with a bit for each field in which `other` differs from this part. Both must have the same layout.
    #[inline]
    pub(super) fn differences(self, other: &Encoded) -> u64 {
        let (mut mask, mut start) = (0, 0);
        for (number, &end) in other.ends.iter().enumerate() {
            mask |= u64::from(*self.field(number) != other.bytes[start..end as usize]) << number;
            start = end as usize;
        }
        mask
    }

    pub(super) fn has_value_of(self, other: Part<'_>) -> bool {
        self.layout == other.layout && self.bytes == other.bytes
    }
}

#[derive(Clone, Default)]
pub(super) struct Parts(Vec<u8>);

impl Parts {
    /// An empty list with capacity for about `size` bytes, the size of the previous entity's parts. Consecutive
    /// entities tend to have the same components, so this spares most of them a reallocation.
    pub(super) fn with_room_like(size: usize) -> Self {
        Self(Vec::with_capacity(size.min(512)))
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = Part<'_>> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || Part::read(rest).inspect(|part| rest = &rest[part.size()..]))
    }

    #[inline]
    pub(super) fn get(&self, position: u16) -> Option<Part<'_>> {
        self.iter().find(|part| part.position == position)
    }

    /// The range of bytes that a part occupies, or the empty range at the end if there is no such part.
    #[inline]
    fn span(&self, position: u16) -> std::ops::Range<usize> {
        let mut start = 0;
        for part in self.iter() {
            if part.position == position {
                return start..start + part.size();
            }
            start += part.size();
        }
        start..start
    }

    pub(super) fn remove(&mut self, position: u16) {
        self.0.drain(self.span(position));
    }

    /// Adds or replaces a part, and returns its notes. If it had as many notes before, they are kept. Otherwise the
    /// caller must write them all.
    #[inline]
    pub(super) fn set(&mut self, position: u16, value: &Encoded, note_count: usize) -> &mut [Note] {
        let (old, notes_size, ends_size) =
            (self.span(position), note_count * size_of::<Note>(), size_of_val(&value.ends[..]));
        let end = old.start + HEAD + notes_size + ends_size + value.bytes.len();
        if end > old.end {
            let len = self.0.len();
            self.0.resize(len + end - old.end, 0);
            if old.end < len {
                self.0.copy_within(old.end..len, end);
            }
        } else if end < old.end {
            self.0.drain(end..old.end);
        }
        let (head, rest) = self.0[old.start..end].split_at_mut(HEAD);
        head[..2].copy_from_slice(&position.to_ne_bytes());
        (head[2], head[3]) = (value.ends.len() as u8, note_count as u8);
        head[4..].copy_from_slice(&value.layout.to_ne_bytes());
        let (notes, rest) = rest.split_at_mut(notes_size);
        let (ends, bytes) = rest.split_at_mut(ends_size);
        for (cell, end) in ends.as_chunks_mut().0.iter_mut().zip(&value.ends) {
            *cell = end.to_ne_bytes();
        }
        bytes.copy_from_slice(&value.bytes);
        notes.as_chunks_mut().0
    }
}
