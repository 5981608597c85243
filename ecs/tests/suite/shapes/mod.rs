//! Every shape of serde type, through every operation. Each cell keeps the value, or is refused by name.
//!
//! `types` lists the shapes and `operations` the operations, which know a shape only through a [`Shape`].
//! So a new shape costs one component's code, however many operations there are.

mod operations;
mod types;

use spaces_ecs::prelude::*;
use spaces_ecs::{AnyComponent, ComponentType, Value};

/// What a shape's value is made from.
#[derive(Clone, Copy)]
struct Inputs {
    a: Entity,
    b: Entity,
    /// A number that occurs nowhere else in the value, so that an operation can find and change it.
    n: u32,
    /// For the fields that do not survive serde. With 0, they have their defaults.
    hidden: u32,
}

/// A component type called `Shape`, with its Rust type forgotten.
struct Shape {
    name: &'static str,
    ty: ComponentType,
    types: Types,
    make: fn(Inputs) -> AnyComponent,
    /// Its `Debug` form, which includes what serde skips.
    show: fn(&Space, Entity) -> Option<String>,
    /// The operations that must refuse it.
    refused_by: &'static [&'static str],
}

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// An operation went through, and the value is not what it should be.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Wrong(String);

impl Shape {
    fn value(&self, inputs: Inputs) -> Result<Value, spaces_ecs::ValueError> {
        (self.make)(inputs).value()
    }

    /// All that can be seen of an entity's value, in an order that does not depend on hashing. Handles are
    /// listed apart, since their `Debug` form leaves out their space.
    fn observe(&self, space: &Space, entity: Entity) -> (Vec<String>, Vec<Entity>) {
        let shown = (self.show)(space, entity).unwrap_or_default();
        let mut lines = Vec::from_iter(shown.lines().map(|line| line.trim().to_owned()));
        if shown.contains("hashed") {
            lines.sort();
        }
        let mut handles = Vec::new();
        space.read(entity, self.ty).unwrap_or_default().visit_mut(|part| {
            if let Value::Entity(handle) = part {
                handles.push(*handle);
            }
        });
        handles.sort();
        (lines, handles)
    }

    /// Passes if an entity has the value that these inputs make, and its space has reported nothing.
    fn expect(&self, space: &mut Space, entity: Entity, inputs: Inputs) -> Outcome {
        if let Some(problem) = space.take_problems().pop() {
            return Err(problem.into());
        }
        let mut model = Space::new("model");
        let holder = model.spawn(());
        model.insert_any(holder, (self.make)(inputs))?;
        let (found, expected) = (self.observe(space, entity), self.observe(&model, holder));
        if found != expected {
            let [found, expected] = [found, expected]
                .map(|(lines, handles)| format!("{} {handles:?}", lines.join(" ")));
            return Err(Wrong(format!("found {found}, expected {expected}")).into());
        }
        Ok(())
    }
}

#[test]
fn each_shape_survives_each_operation_or_is_refused_by_name() {
    let mut failures = Vec::new();
    for shape in types::all() {
        for (operation, run) in operations::ALL {
            let must_refuse = shape.refused_by.contains(operation);
            let failure = match run(&shape) {
                Ok(()) if must_refuse => "it was not refused".into(),
                Ok(()) => continue,
                Err(error) if error.is::<Wrong>() || !must_refuse => error.to_string(),
                // A script's error names its line instead.
                Err(error)
                    if ["Shape", "a.luau:1"]
                        .iter()
                        .any(|name| error.to_string().contains(name)) =>
                {
                    continue;
                }
                Err(error) => format!("the refusal does not name the type: {error}"),
            };
            failures.push(format!("{} through {operation}: {failure}", shape.name));
        }
    }
    assert!(failures.is_empty(), "{} cells fail:\n{}", failures.len(), failures.join("\n"));
}
