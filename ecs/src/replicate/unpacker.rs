//! The client's fast path for decoding a *part*, which is one component as the server encoded it, if its type is made
//! only of numbers. A part's *layout* describes the names and kinds of its fields.
//!
//! The first value of each layout goes through the *general decoder*, which builds a `Value` and matches fields by
//! name. If the client's type turns out to have exactly the layout's fields, a [`Shortcut`] converts later values to
//! the format of a save file, and the code that loads saves decodes them.

use super::glossary::Glossary;
use super::index_map::IndexMap;
use super::parts::Part;
use super::shortcut::Shortcut;
use crate::codec::{FlatValue, Input, Packer, Shape};
use crate::storage::{Filling, Table};
use crate::{AnyComponent, ComponentType};

struct Unpacker {
    shortcut: Shortcut,
    shape: Shape,
}

#[derive(Default)]
pub(super) struct Unpackers {
    /// By the number of a layout. It is `None` for a layout that has been found to need the general decoder.
    known: IndexMap<Option<Unpacker>>,
    flat: Vec<u8>,
}

impl Unpacker {
    fn new(glossary: &Glossary, layout: u32, sample: &AnyComponent) -> Option<Self> {
        let (ty, node, mut flat) =
            (sample.ty(), &glossary.layout(layout.into()).ok()?.root, FlatValue::new());
        let is_suitable = ty.descriptor().stored.is_some()
            && sample.view().flatten(&mut flat)
            && node.has_numbers_of(&sample.value().ok()?);
        if !is_suitable {
            return None;
        }
        let (mut list, mut packer, mut saved) = (Table::list(ty), Packer::default(), Vec::new());
        list.push_any(sample.try_clone()?);
        list.pack(ty, 0..1, &mut packer, &mut saved).ok()?;
        let shortcut = Shortcut::new(&flat, layout, node)?;
        (saved == flat.bytes()).then_some(Self { shortcut, shape: packer.shape })
    }
}

impl Unpackers {
    /// Finds out whether a layout can take the fast path. `sample` is a value of that layout, as the general decoder
    /// has decoded it.
    pub(super) fn learn(&mut self, glossary: &Glossary, layout: u32, sample: &AnyComponent) {
        if self.known.get(layout).is_none() {
            self.known.insert(layout, Unpacker::new(glossary, layout, sample));
        }
    }

    /// The component of a part, or `None` if it needs the general decoder.
    pub(super) fn one(&mut self, ty: ComponentType, part: Part<'_>) -> Option<AnyComponent> {
        let Unpacker { shortcut, shape } = self.known.get(part.layout)?.as_ref()?;
        self.flat.clear();
        shortcut.decode(part.bytes, &mut self.flat)?;
        AnyComponent::unpack(ty, shape, &mut Input::new(&self.flat))
    }

    /// Decodes some parts of one layout into a table with one column. Returns `None` if any needs the general decoder.
    pub(super) fn column<'a>(
        &mut self,
        ty: ComponentType,
        layout: u32,
        mut parts: impl ExactSizeIterator<Item = &'a [u8]>,
    ) -> Option<Table> {
        let Unpacker { shortcut, shape } = self.known.get(layout)?.as_ref()?;
        let count = parts.len();
        self.flat.clear();
        parts.try_for_each(|fields| shortcut.decode(fields, &mut self.flat))?;
        let mut list = Table::list(ty);
        let mut filling = Filling::new(&mut list, &vec![0; count], &[])?;
        filling.unpack(ty, count, shape, &mut Input::new(&self.flat)).ok()?;
        filling.finish();
        Some(list)
    }
}
