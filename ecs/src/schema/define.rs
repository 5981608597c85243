//! Makes component types while the program runs, and remembers them, since none is ever freed.
#![allow(unsafe_code)]

use std::sync::LazyLock;

use ahash::HashMap;
use serde::Serialize;

use crate::component::descriptor::{Description, Descriptor};
use crate::component::record::{Record, Scalar};
use crate::component::reflection::Reflection;
use crate::schema::ComponentType;
use crate::value::{Value, ValueError};
use parking_lot::Mutex;

const MAX_FIELDS: usize = 256;
/// The longest name that a save can hold, in bytes.
const MAX_NAME: usize = 255;

impl ComponentType {
    /// Defines a type with columns like any other, which forks, saves and counts in checksums.
    ///
    /// Each field is given by its default, which also sets its type: a `Bool`, `Int` (`i64`), `Float`
    /// (`f64`), `Text`, `Key`, `Entity`, or a `Vector` (`[f32; 3]`). The same name,
    /// fields and defaults give the same type every time.
    ///
    /// ```
    /// # use spaces_ecs::{ComponentType, Space, Value};
    /// let health = ComponentType::define("Health", &[("hp", 10.into()), ("regen", 0.5.into())])?;
    /// let mut space = Space::new("cellar");
    /// let rat = space.spawn(());
    /// space.insert_value(rat, health, &Value::None)?;
    /// assert_eq!(space.read_field(rat, &health.field("hp")?)?, Value::Int(10));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn define(name: &str, fields: &[(&str, Value)]) -> Result<Self, ValueError> {
        static DEFINED: LazyLock<Mutex<HashMap<String, ComponentType>>> =
            LazyLock::new(Mutex::default);
        let fields = check(name, fields)?;
        let identity = format!("{name:?}{fields:?}");
        Ok(*DEFINED.lock().entry(identity).or_insert_with(|| {
            let leak = |text: &str| &*text.to_owned().leak();
            let fields = fields.into_iter().map(|(name, default)| (leak(name), default)).collect();
            let name = leak(name);
            Self::new(describe(name, Box::leak(Box::new(Record::new(name, fields)))))
        }))
    }
}

fn check<'a>(
    name: &str,
    fields: &[(&'a str, Value)],
) -> Result<Vec<(&'a str, Scalar)>, ValueError> {
    if fields.len() > MAX_FIELDS {
        return Err(ValueError::new(format_args!("a type has at most {MAX_FIELDS} fields")));
    }
    let check_name = |name: &str| match name.len() {
        1..=MAX_NAME => Ok(()),
        _ => Err(ValueError::new(format_args!("a name has 1 to {MAX_NAME} bytes"))),
    };
    check_name(name)?;
    if name.starts_with("spaces::") || name.starts_with("spaces.") {
        return Err(ValueError::new(
            "names that begin with \"spaces::\" or \"spaces.\" are reserved",
        ));
    }
    let mut checked = Vec::new();
    for &(name, ref default) in fields {
        let refuse = |cause| ValueError::new(cause).within(name);
        check_name(name).map_err(|error| error.within(name))?;
        if checked.iter().any(|&(earlier, _)| earlier == name) {
            return Err(refuse("there are two fields of this name"));
        }
        let kinds = "a default is a flag, a number, text, three numbers, a key or an entity";
        checked.push((name, Scalar::of(default).ok_or_else(|| refuse(kinds))?));
    }
    Ok(checked)
}

fn describe(name: &'static str, record: &'static Record) -> Descriptor {
    fn of(descriptor: &Descriptor) -> &'static Record {
        descriptor.record.expect("a record's functions are given its own descriptor")
    }
    let mut descriptor = Descriptor {
        type_name: name,
        layout: record.layout,
        record: Some(record),
        #[cfg(feature = "save")]
        stored: Some(crate::component::stored::Stored::RECORD),
        // SAFETY: the contract of a descriptor's functions is that of a record's.
        default: Some(|this, to, count| unsafe { of(this).fill_with_defaults(to, count) }),
        // SAFETY: as above.
        clone: Some(|this, from, to, count| unsafe { of(this).clone_values(from, to, count) }),
        // SAFETY: as above.
        canonical: Some(|this, value, out| unsafe { of(this).view(value) }.serialize(out)),
        reflection: Reflection {
            // SAFETY: as above.
            encode: Some(Box::new(|value| Value::of(&unsafe { record.view(value) }))),
            // SAFETY: as above.
            decode: Some(Box::new(|to, input| unsafe { record.deserialize(to, input) })),
            members: record.members(),
            ..Reflection::default()
        },
        // Of `()`, so that it has no function that could misread a record.
        ..Description::<()>::new(name, &[], 0).0
    };
    if record.needs_drop() {
        // SAFETY: as above.
        descriptor.drop =
            Some(|this, values, count| unsafe { of(this).drop_values(values, count) });
    }
    if record.holds_entities() {
        // SAFETY: as above.
        descriptor.remap =
            Some(|this, values, count, map| unsafe { of(this).remap(values, count, map) });
    }
    descriptor
}
