//! Loading saves from earlier releases of a program, whose types have since been renamed or have changed meaning.
//!
//! In safety comments, *the contract* is the rules that `include/spaces.h` sets for C callers.

use std::collections::BTreeMap;
use std::ffi::c_void;

use parking_lot::Mutex;
use serde::de::Error as _;
use spaces_ecs::dynamic::{self, StructType};
use spaces_ecs::save::Loader;
use spaces_ecs::{AnyComponent, ComponentType, Value, ValueError};

use crate::pointers::{Text, User, given, list};
use crate::status::{SP_INVALID, call, fail, returned, sp_status};
use crate::types::{all_types, known, sp_type};

/// Converts a value from one version of its type to the next. `after` starts as its type's default. The library owns
/// both values. Any status but SP_OK fails the load.
pub type sp_migrate_fn = Option<
    unsafe extern "C" fn(before: *const c_void, after: *mut c_void, user: User) -> sp_status,
>;

#[derive(Default)]
struct History {
    version: u32,
    former_names: Vec<&'static str>,
}

#[derive(Clone, Copy)]
struct Step {
    ty: ComponentType,
    before: ComponentType,
    after: ComponentType,
    migrate: unsafe extern "C" fn(*const c_void, *mut c_void, User) -> sp_status,
    user: User,
}

static HISTORIES: Mutex<BTreeMap<String, History>> = Mutex::new(BTreeMap::new());

/// The migrations, by the type's number and the version that each converts from.
static STEPS: Mutex<BTreeMap<(sp_type, u32), Step>> = Mutex::new(BTreeMap::new());

impl Step {
    fn take(self, old: Value) -> Result<Value, ValueError> {
        let mut before = AnyComponent::from_value(self.before, &old)?;
        let mut after = AnyComponent::from_value(self.after, &Value::None)?;
        let (from, to) = (dynamic::address(&mut before), dynamic::address(&mut after));
        // SAFETY: the contract, and the values are of the types that the function was registered with.
        let status = unsafe { (self.migrate)(from.cast(), to.cast(), self.user) };
        returned(status).map_err(|failure| ValueError::custom(failure.1))?;
        after.value()
    }
}

/// Adds the version and former names from `sp_type_history` to a type that is about to be defined.
pub(crate) fn with_history(name: &str, ty: StructType) -> StructType {
    match HISTORIES.lock().get(name) {
        Some(history) => ty.version(history.version).aliases(&history.former_names),
        None => ty,
    }
}

/// A loader with all the types and migrations that the program has given so far.
pub(crate) fn loader() -> Loader {
    let types = all_types();
    #[cfg(feature = "scenes")]
    let types = crate::scenes::add_types(types);
    let mut loader = Loader::new(&types);
    for (&(_, from), &step) in STEPS.lock().iter() {
        loader = loader.migration_of(step.ty, from, move |old| step.take(old));
    }
    loader
}

/// Gives a type the version with which it is saved, and the names under which older saves have it. Call it before
/// the type is defined. Without it the version is 0. Raise that when a field is renamed or changes its meaning; a
/// field that is added or dropped needs no migration.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sp_type_history(
    name: Text,
    version: u32,
    former_names: *const Text,
    count: usize,
) -> sp_status {
    call(|| {
        // SAFETY: the contract.
        let (name, former) =
            (name.get("name")?, unsafe { list(former_names, count, "former_names") }?);
        let former = former.iter().map(|name| name.get("former_names"));
        let former = former.collect::<Result<Vec<_>, _>>()?;
        let is_defined = all_types().get(name).is_some();
        let mut histories = HISTORIES.lock();
        let none = History::default();
        let known = histories.get(name).unwrap_or(&none);
        // A game library that is reloaded gives the same history again, which is allowed.
        if known.version == version && known.former_names == former {
            return Ok(());
        }
        if is_defined {
            return fail(
                SP_INVALID,
                format_args!("give the history of {name:?} before it is defined"),
            );
        }
        let former_names = former.iter().map(|&name| &*String::from(name).leak()).collect();
        histories.insert(name.into(), History { version, former_names });
        Ok(())
    })
}

/// Registers a function that converts a saved value of a type from version `from` to the next, for every later load. A
/// value that is several versions behind goes through each migration in turn. `before` and `after` are types with the
/// fields of those two versions, under any names. In the last migration, `after` is the type itself. `user` must stay
/// valid until another call replaces this migration.
#[unsafe(no_mangle)]
pub extern "C" fn sp_type_migration(
    r#type: sp_type,
    from: u32,
    before: sp_type,
    after: sp_type,
    migrate: sp_migrate_fn,
    user: User,
) -> sp_status {
    call(|| {
        let ty = known(r#type)?.ty;
        let version = HISTORIES.lock().get(ty.name()).map_or(0, |history| history.version);
        if from >= version {
            return fail(
                SP_INVALID,
                format_args!(
                    "{ty:?} has version {version}, so none follows {from}: see sp_type_history"
                ),
            );
        }
        if let Some(reason) = [before, after].into_iter().find_map(crate::layers::lacks_struct) {
            return fail(SP_INVALID, reason);
        }
        let (before, after, migrate) =
            (known(before)?.ty, known(after)?.ty, given(migrate, "migrate")?);
        STEPS.lock().insert((r#type, from), Step { ty, before, after, migrate, user });
        Ok(())
    })
}
