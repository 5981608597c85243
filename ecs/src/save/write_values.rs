//! Writes columns of values as blocks, and gathers the catalogue that describes them.
//!
//! A *block* is a run of encoded values of one type. Each block names its *form*: the type's version, and the
//! *shape* that describes how the values are encoded. The *catalogue*, at the end of the save, lists the names of
//! the types and the forms.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use ahash::HashMap;
use serde::Serialize;

use super::catalogue::{Catalogue, Form, stored_name};
use super::envelope::Sink;
use super::error::{Fault, Result, SaveError};
use super::links::Link;
use super::unknown::{Kept, Unknown};
use crate::codec::{Kind, Packer, Shape, put};
use crate::entity::SpaceId;
use crate::schema::ComponentType;
use crate::storage::Table;

/// A form for the catalogue. Its shape is either still being built from the values that are written, or is fixed,
/// as for a derived type or a type that the loader did not know.
enum Draft {
    Learning { version: u32, packer: Packer },
    Done(Arc<Form>),
}

pub(crate) struct Writer<'a> {
    sink: Sink<'a>,
    block: Vec<u8>,
    names: HashMap<Arc<str>, usize>,
    forms: Vec<Draft>,
    /// By component id, the position of the type's name in the catalogue.
    name_of: HashMap<usize, usize>,
    /// By component id, the position in `forms` of the type's latest form.
    form_of: HashMap<usize, usize>,
    /// By the address of an unknown type's form, its position in `forms`. `forms` keeps the form alive, so the
    /// address is not reused.
    kept_forms: HashMap<*const Form, usize>,
    /// The Rust type that each name and alias belongs to, among the types that have values in the save.
    claims: HashMap<&'static str, &'static str>,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(writer: &'a mut dyn Write) -> Self {
        let (block, names, forms, name_of, form_of, kept_forms, claims) = Default::default();
        Self { sink: Sink::new(writer), block, names, forms, name_of, form_of, kept_forms, claims }
    }

    pub(crate) fn finish(self, links: Vec<Link>) -> Result {
        let mut names: Vec<_> = self.names.into_iter().collect();
        names.sort_unstable_by_key(|&(_, number)| number);
        let forms = self.forms.into_iter().map(|draft| match draft {
            Draft::Learning { version, packer } => {
                Arc::new(Form { version: Some(version), shape: packer.shape })
            }
            Draft::Done(form) => form,
        });
        let names = names.into_iter().map(|(name, _)| name).collect();
        Ok(self.sink.finish(&Catalogue { names, forms: forms.collect(), links }.encode())?)
    }

    #[inline]
    pub(crate) fn put(&mut self, value: impl Serialize) {
        put(&mut self.sink.bytes, &value);
    }

    /// Flushes what has been [put](Self::put) to the writer, if the buffer is full.
    pub(super) fn pause(&mut self) -> Result {
        Ok(self.sink.append(&[])?)
    }

    pub(super) fn name(&mut self, name: &Arc<str>) {
        let number = self.number_of(name.clone());
        self.put(number);
    }

    pub(crate) fn type_name(&mut self, ty: ComponentType) {
        let number = self.name_of.get(&ty.id()).copied().unwrap_or_else(|| {
            let number = self.number_of(stored_name(ty).into());
            self.name_of.insert(ty.id(), number);
            number
        });
        self.put(number);
    }

    fn number_of(&mut self, name: Arc<str>) -> usize {
        let next = self.names.len();
        *self.names.entry(name).or_insert(next)
    }

    /// Writes some rows of one column. Handles are encoded relative to the space being saved.
    pub(crate) fn values(
        &mut self,
        table: &Table,
        ty: ComponentType,
        mut rows: Range<usize>,
    ) -> Result {
        while !rows.is_empty() {
            let form = self.form_of.get(&ty.id()).copied().map_or_else(|| self.new_form(ty), Ok)?;
            let count = match &mut self.forms[form] {
                Draft::Learning { packer, .. } => table
                    .pack(ty, rows.clone(), packer, &mut self.block)
                    .map_err(|error| unsavable(ty, error))?,
                Draft::Done(_) => {
                    self.block.clear();
                    self.block.resize(rows.len(), 0);
                    rows.len()
                }
            };
            if count == 0 {
                self.new_form(ty)?;
            } else {
                self.end_block(form, count)?;
                rows.start += count;
            }
        }
        Ok(())
    }

    fn new_form(&mut self, ty: ComponentType) -> Result<usize> {
        let descriptor = ty.descriptor();
        for name in descriptor.aliases.iter().copied().chain([stored_name(ty)]) {
            let other = *self.claims.entry(name).or_insert(descriptor.type_name);
            if other != descriptor.type_name {
                let advice = "give one another with #[component(name = …)]";
                return Err(unsavable(ty, format_args!("{other} is named {name:?} too; {advice}")));
            }
        }
        self.forms.push(if descriptor.derived {
            Draft::Done(Arc::new(Form { version: None, shape: Shape::leaf(Kind::Unit) }))
        } else if descriptor.stored.is_some() {
            Draft::Learning { version: descriptor.version, packer: Packer::default() }
        } else {
            let advice =
                "derive Serialize and Deserialize for it, or mark it #[component(derived)]";
            return Err(unsavable(ty, advice));
        });
        self.form_of.insert(ty.id(), self.forms.len() - 1);
        Ok(self.forms.len() - 1)
    }

    /// Writes values of an unknown type. Consecutive values that were loaded from one block go into one block
    /// again.
    pub(super) fn kept_values(&mut self, values: &[&Kept], space: SpaceId) -> Result {
        if let Some(kept) = values.iter().find(|kept| kept.has_left_its_handles(space)) {
            let cause = format!(
                "{} is an opaque value from a save of format 1, whose handles cannot follow it into \
                 another space; first load and save it with a program that has the type",
                kept.block.name
            );
            return Err(unsavable(ComponentType::of::<Unknown>(), cause));
        }
        for run in values.chunk_by(|a, b| Arc::ptr_eq(&a.block, &b.block)) {
            let form = &run[0].block.form;
            let number = *self.kept_forms.entry(Arc::as_ptr(form)).or_insert_with(|| {
                self.forms.push(Draft::Done(form.clone()));
                self.forms.len() - 1
            });
            self.block.clear();
            run.iter().for_each(|kept| kept.encode(&mut self.block));
            self.end_block(number, run.len())?;
        }
        Ok(())
    }

    fn end_block(&mut self, form: usize, count: usize) -> Result {
        self.put((form, count, self.block.len()));
        Ok(self.sink.append(&self.block)?)
    }

    /// Writes the ticks at which a column's values were added and changed, if it is tracked, with run-length
    /// encoding.
    pub(super) fn ticks(&mut self, lanes: Option<[&[u64]; 2]>) -> Result {
        self.put(lanes.is_some());
        for run in lanes.into_iter().flatten().flat_map(|lane| lane.chunk_by(u64::eq)) {
            self.put((run.len(), run[0]));
        }
        self.pause()
    }
}

fn unsavable(ty: ComponentType, cause: impl ToString) -> SaveError {
    Fault::Unsavable { component: ty.descriptor().type_name, cause: cause.to_string().into() }
        .into()
}
