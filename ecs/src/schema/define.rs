//! Makes component types while the program runs, and remembers them, since none is ever freed.

use std::sync::LazyLock;

use ahash::HashMap;

use crate::component::TargetDeath;
use crate::component::native::Native;
use crate::component::struct_type::StructType;
use crate::schema::ComponentType;
use crate::value::{Value, ValueError};
use parking_lot::Mutex;

const MAX_FIELDS: usize = 256;
/// The longest name that a save can hold, in bytes.
const MAX_NAME: usize = 255;

/// The types that were made from fields and defaults, by their [`identity`].
static DEFINED: LazyLock<Mutex<HashMap<String, ComponentType>>> = LazyLock::new(Mutex::default);

fn identity(
    name: &str,
    fields: &[(&str, Native)],
    sparse: bool,
    death: Option<TargetDeath>,
) -> String {
    format!("{name:?}{fields:?}{sparse}{death:?}")
}

impl ComponentType {
    /// Defines a component type at run time. It is stored in columns like any other, and is included in forks,
    /// saves and checksums.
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
        Self::define_as(name, fields, false, None)
    }

    /// Like [`define`](Self::define), for a type that is stored as `#[component(sparse)]` ones are.
    pub fn define_sparse(name: &str, fields: &[(&str, Value)]) -> Result<Self, ValueError> {
        Self::define_as(name, fields, true, None)
    }

    /// Like [`define`](Self::define), for a relation. Its targets are its fields that are entities.
    pub fn define_relation(
        name: &str,
        fields: &[(&str, Value)],
        death: TargetDeath,
    ) -> Result<Self, ValueError> {
        Self::define_as(name, fields, true, Some(death))
    }

    /// The type that [`define`](Self::define) or [`define_relation`](Self::define_relation) would give, or `None`
    /// if it has not been defined yet. It defines nothing, but fails for the same arguments as they do.
    #[cfg(feature = "prefab")]
    pub(crate) fn defined(
        name: &str,
        fields: &[(&str, Value)],
        death: Option<TargetDeath>,
    ) -> Result<Option<Self>, ValueError> {
        let identity = identity(name, &check(name, fields, death)?, death.is_some(), death);
        Ok(DEFINED.lock().get(&identity).copied())
    }

    fn define_as(
        name: &str,
        fields: &[(&str, Value)],
        sparse: bool,
        death: Option<TargetDeath>,
    ) -> Result<Self, ValueError> {
        let fields = check(name, fields, death)?;
        let identity = identity(name, &fields, sparse, death);
        Ok(*DEFINED.lock().entry(identity).or_insert_with(|| {
            let ty = StructType::of_natives(name, fields);
            StructType { sparse, tracked: death.is_some(), relation: death, ..ty }.register()
        }))
    }
}

impl StructType {
    /// Registers this description as a new component type, which lives as long as the process.
    pub fn define(self) -> Result<ComponentType, ValueError> {
        check_type(&self.name, self.fields.len())?;
        self.fields
            .iter()
            .filter(|field| !field.name.is_empty())
            .try_for_each(|field| check_name(&field.name))?;
        self.check()?;
        if self.relation.is_some() && !self.holds_handles() {
            return Err(ValueError::new("a relation needs a field that is an entity"));
        }
        Ok(self.register())
    }

    fn register(self) -> ComponentType {
        // No type is ever freed. This list keeps the types reachable, so that leak checkers do not
        // report them.
        static ALL: Mutex<Vec<ComponentType>> = Mutex::new(Vec::new());
        let ty = ComponentType::new(Box::leak(Box::new(self)).describe());
        ALL.lock().push(ty);
        ty
    }
}

fn check_name(name: &str) -> Result<(), ValueError> {
    match name.len() {
        1..=MAX_NAME => Ok(()),
        _ => Err(ValueError::new(format_args!("a name has 1 to {MAX_NAME} bytes"))),
    }
}

/// Checks a type's own name, and how many fields it has.
fn check_type(name: &str, fields: usize) -> Result<(), ValueError> {
    if fields > MAX_FIELDS {
        return Err(ValueError::new(format_args!("a type has at most {MAX_FIELDS} fields")));
    }
    if name.starts_with("spaces::") || name.starts_with("spaces.") {
        return Err(ValueError::new(
            "names that begin with \"spaces::\" or \"spaces.\" are reserved",
        ));
    }
    check_name(name)
}

fn check<'a>(
    name: &str,
    fields: &[(&'a str, Value)],
    death: Option<TargetDeath>,
) -> Result<Vec<(&'a str, Native)>, ValueError> {
    if death.is_some() && !fields.iter().any(|(_, default)| matches!(default, Value::Entity(_))) {
        return Err(ValueError::new("a relation needs a field that is an entity"));
    }
    check_type(name, fields.len())?;
    let mut checked = Vec::new();
    for &(name, ref default) in fields {
        let refuse = |cause| ValueError::new(cause).within(name);
        check_name(name).map_err(|error| error.within(name))?;
        if checked.iter().any(|&(earlier, _)| earlier == name) {
            return Err(refuse("there are two fields of this name"));
        }
        let kinds = "a default is a flag, a number, text, three numbers, a key or an entity";
        checked.push((name, Native::of(default).ok_or_else(|| refuse(kinds))?));
    }
    Ok(checked)
}
