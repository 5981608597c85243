//! The index from component values to the entities that have them, for a type that is defined while the program runs,
//! and so has no `Hash` or `Eq`.
//!
//! It keeps a key for each different value: the value's fields one after another, with no padding and no pointers.

use std::any::Any;
use std::ops::Range;

use ahash::HashMap;

use super::any::AnyComponent;
use super::index_set::IndexSet;
use super::store::Storage;
use super::table::Table;
use super::value_index::AnyIndex;
use crate::schema::ComponentType;
use crate::value::Value;

pub(super) struct StructIndex {
    ty: ComponentType,
    holders: HashMap<Vec<u8>, IndexSet>,
}

/// All values of a type have one shape, so only what varies in length needs to be delimited.
fn write_key(value: &Value, key: &mut Vec<u8>) {
    let mut write_all = |parts: &mut dyn Iterator<Item = &Value>| {
        for part in parts {
            key.push(1);
            write_key(part, key);
        }
        key.push(0);
    };
    match value {
        Value::List(items) => write_all(&mut items.iter()),
        Value::Struct(fields) => write_all(&mut fields.iter().map(|(_, field)| field)),
        Value::Bool(flag) => key.push(u8::from(*flag)),
        Value::Int(number) => {
            key.push(0);
            key.extend(number.to_le_bytes());
        }
        Value::Text(text) | Value::BigInt(text) => {
            // 0xff never occurs in UTF-8, so it can delimit the text.
            key.push(0xff);
            key.extend(text.bytes());
            key.push(0xff);
        }
        // A marker has no data, and the type's check has refused every other kind of field.
        _ => {}
    }
}

fn key_of(value: &Value) -> Vec<u8> {
    let mut key = Vec::new();
    write_key(value, &mut key);
    key
}

impl StructIndex {
    pub(super) fn of(storage: &Storage, ty: ComponentType) -> Self {
        let mut index = Self { ty, holders: HashMap::default() };
        for table in storage.tables().iter().filter(|table| table.holds(ty)) {
            for (row, &holder) in table.indices().iter().enumerate() {
                index.add(storage, holder, table, row);
            }
        }
        index
    }

    /// The key of a row's value. A value that cannot be read, such as text that is not UTF-8, is in no index.
    fn key_in(&self, table: &Table, row: usize) -> Option<Vec<u8>> {
        Some(key_of(&table.any_in_row(self.ty, row)?.value().ok()?))
    }
}

impl AnyIndex for StructIndex {
    fn add(&mut self, _: &Storage, holder: u32, table: &Table, row: usize) {
        if let Some(key) = self.key_in(table, row) {
            self.holders.entry(key).or_default().insert(holder);
        }
    }

    fn remove(&mut self, _: &Storage, holder: u32, table: &Table, row: usize) {
        let Some(key) = self.key_in(table, row) else { return };
        let is_empty = self.holders.get_mut(&key).is_some_and(|holders| holders.remove(holder));
        if is_empty {
            self.holders.remove(&key);
        }
    }

    fn replace(&mut self, _: &Storage, _: u32, _: &Table, _: usize, _: &dyn Any) {
        unreachable!("a type that is defined at run time has no Rust values")
    }

    fn mend(&mut self, from: &Storage, to: &Storage, stretches: &[(usize, Range<usize>)]) {
        // All removals come first, since an entity may have moved from one range of rows to another.
        type Change = fn(&mut StructIndex, &Storage, u32, &Table, usize);
        for (storage, change) in [(from, Self::remove as Change), (to, Self::add)] {
            for (number, rows) in stretches {
                let Some(table) = storage.tables().get(*number) else { continue };
                for row in rows.start..rows.end.min(table.len()) {
                    change(self, storage, table.indices()[row], table, row);
                }
            }
        }
    }

    fn for_reading(&self, _: &Storage) -> &dyn Any {
        self
    }

    fn holders_of_any(&self, _: &Storage, value: &AnyComponent) -> Vec<u32> {
        let holders = value.value().ok().and_then(|value| self.holders.get(&key_of(&value)));
        holders.into_iter().flat_map(IndexSet::iter).collect()
    }

    fn is_index_of(&self, storage: &Storage) -> bool {
        let fresh = Self::of(storage, self.ty).holders;
        let is_same = |(key, holders): (&Vec<u8>, &IndexSet)| {
            self.holders.get(key).is_some_and(|own| own.iter().eq(holders.iter()))
        };
        self.holders.len() == fresh.len() && fresh.iter().all(is_same)
    }
}
