//! The operations that a value must survive. None is generic.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use spaces_ecs::prefab::{Content, Prefab};
use spaces_ecs::prelude::*;
use spaces_ecs::replicate::{Feed, Protocol, Replica};
use spaces_ecs::save::{self, Loader};
use spaces_ecs::script::{Behaviour, Scripts};
use spaces_ecs::{Template, Value};

use super::{Inputs, Outcome, Shape, Wrong};

macro_rules! named {
    ($($operation:ident),* $(,)?) => { &[$((stringify!($operation), $operation)),*] };
}

type Operation = fn(&Shape) -> Outcome;

pub(super) const ALL: &[(&str, Operation)] = named![
    clone_entity,
    transfer,
    parcel,
    duplicate,
    restore,
    template,
    checksum,
    save_and_load,
    migration,
    replication,
    insert_value,
    patch,
    patch_handles,
    write_field,
    prefab_override,
    reload,
    script_copy,
    script_spawn,
];

const OLD: u32 = 1001;
const NEW: u32 = 1002;

/// A space in which `holder` has a shape's value, whose handles lead to its two children.
struct Scene {
    space: Space,
    holder: Entity,
    inputs: Inputs,
}

impl Scene {
    fn new(shape: &Shape) -> Self {
        let mut space = Space::new("hall");
        let [holder, a, b] = [(); 3].map(|()| space.spawn(()));
        [a, b].into_iter().for_each(|child| space.set_parent(child, holder).unwrap());
        let inputs = Inputs { a, b, n: OLD, hidden: 7 };
        space.insert_any(holder, (shape.make)(inputs)).unwrap();
        Self { space, holder, inputs }
    }

    /// The inputs of the value as serde would read it back.
    fn visible(&self) -> Inputs {
        Inputs { hidden: 0, ..self.inputs }
    }

    /// Passes on an operation's result, once it is sure that a refusal has changed nothing.
    fn unless_refused<T>(
        &mut self,
        shape: &Shape,
        result: Result<T, spaces_ecs::Error>,
    ) -> Result<T, Box<dyn std::error::Error>> {
        if result.is_err() {
            shape.expect(&mut self.space, self.holder, self.inputs)?;
        }
        Ok(result?)
    }
}

/// Passes if the holder's handles lead to its children.
fn expect_family(shape: &Shape, space: &mut Space, holder: Entity, inputs: Inputs) -> Outcome {
    let [a, b] = space.children(holder)?[..].try_into()?;
    shape.expect(space, holder, Inputs { a, b, ..inputs })
}

/// A space whose handles have other numbers than a new one's.
fn attic() -> Space {
    let mut attic = Space::new("attic");
    attic.spawn_batch([(); 5]);
    attic
}

/// The smallest patch that turns one value into another.
fn difference(old: &Value, new: &Value) -> Value {
    match (old, new) {
        (Value::Struct(_), Value::Struct(fields)) => {
            Value::from_fields(fields.iter().filter_map(|(name, new)| match old.field(name) {
                Some(old) if format!("{old:?}") == format!("{new:?}") => None,
                old => Some((name.clone(), difference(old.unwrap_or(&Value::None), new))),
            }))
        }
        (Value::Variant(was, old), Value::Variant(is, new)) if was == is => {
            Value::Variant(is.clone(), difference(old, new).into())
        }
        _ => new.clone(),
    }
}

fn clone_entity(shape: &Shape) -> Outcome {
    let mut scene = Scene::new(shape);
    let copy = scene.space.clone_entity(scene.holder);
    let copy = scene.unless_refused(shape, copy)?;
    shape.expect(&mut scene.space, scene.holder, scene.inputs)?;
    expect_family(shape, &mut scene.space, copy, scene.inputs)
}

fn transfer(shape: &Shape) -> Outcome {
    let (mut scene, mut attic) = (Scene::new(shape), attic());
    let moved = scene.space.transfer(scene.holder, &mut attic);
    let moved = scene.unless_refused(shape, moved)?;
    expect_family(shape, &mut attic, moved, scene.inputs)
}

fn parcel(shape: &Shape) -> Outcome {
    let (mut scene, mut attic) = (Scene::new(shape), attic());
    let parcel = scene.space.detach(&[scene.holder]);
    let moved = attic.attach(scene.unless_refused(shape, parcel)?, None)?[0];
    expect_family(shape, &mut attic, moved, scene.inputs)
}

fn duplicate(shape: &Shape) -> Outcome {
    let scene = Scene::new(shape);
    let mut twin = scene.space.duplicate()?;
    let holder = twin.entity_at(scene.holder.index()).unwrap();
    expect_family(shape, &mut twin, holder, scene.inputs)
}

fn restore(shape: &Shape) -> Outcome {
    let mut scene = Scene::new(shape);
    let fork = scene.space.fork()?;
    scene.space.insert_any(scene.holder, (shape.make)(Inputs { n: NEW, ..scene.visible() }))?;
    scene.space.restore(&fork)?;
    shape.expect(&mut scene.space, scene.holder, scene.inputs)
}

fn template(shape: &Shape) -> Outcome {
    let (mut scene, mut template) = (Scene::new(shape), Template::new());
    template.add(None, None, [Arc::new((shape.make)(scene.inputs))])?;
    let copy = scene.space.spawn_template(&template, None, [()])?.next().unwrap();
    shape.expect(&mut scene.space, copy, scene.inputs)
}

fn checksum(shape: &Shape) -> Outcome {
    let with = |n| -> Result<_, Box<dyn std::error::Error>> {
        let mut scene = Scene::new(shape);
        scene.space.insert_any(scene.holder, (shape.make)(Inputs { n, ..scene.inputs }))?;
        Ok((scene.space.checksum()?, (shape.show)(&scene.space, scene.holder)))
    };
    let (first, again, other) = (with(OLD)?, with(OLD)?, with(NEW)?);
    if first.0 != again.0 || (first.0 == other.0) != (first.1 == other.1) {
        return Err(Wrong("the checksum does not follow the value".into()).into());
    }
    Ok(())
}

fn reloaded(scene: &Scene, loader: &Loader) -> Result<(Space, Entity), Box<dyn std::error::Error>> {
    let mut bytes = Vec::new();
    save::write(&mut bytes, &scene.space)?;
    let space = loader.load(&bytes)?.into_space()?;
    let holder = space.entity_at(scene.holder.index()).unwrap();
    Ok((space, holder))
}

fn save_and_load(shape: &Shape) -> Outcome {
    let scene = Scene::new(shape);
    let (mut space, holder) = reloaded(&scene, &Loader::new(&shape.types))?;
    expect_family(shape, &mut space, holder, scene.visible())
}

fn migration(shape: &Shape) -> Outcome {
    /// The next version of every shape. It holds what the migration was given.
    #[derive(Component, Serialize, Deserialize)]
    #[component(name = "Shape", version = 1)]
    struct Next(Value);

    let scene = Scene::new(shape);
    let loader = Loader::new(&Types::new().with::<Next>());
    let (mut space, holder) =
        reloaded(&scene, &loader.migration::<Next>(0, |old| Value::of(&old)))?;
    let Next(stored) = space.remove::<Next>(holder)?;
    space.insert_value(holder, shape.ty, &stored)?;
    expect_family(shape, &mut space, holder, scene.visible())
}

fn replication(shape: &Shape) -> Outcome {
    let (mut scene, mut client) = (Scene::new(shape), attic());
    let protocol = Protocol::new(&shape.types.clone().with::<Parent>())?;
    let (mut feed, mut replica) = (Feed::new(&protocol), Replica::new(&protocol));
    replica.packets().try_for_each(|packet| feed.receive(packet).map(drop))?;
    feed.update(&mut scene.space);
    feed.packets().try_for_each(|packet| replica.receive(packet).map(drop))?;
    replica.apply(&mut client);
    if let Some(problem) =
        scene.space.take_problems().into_iter().chain(client.take_problems()).next()
    {
        return Err(problem.into());
    }
    let [holder, a, b] = [scene.holder, scene.inputs.a, scene.inputs.b]
        .map(|entity| replica.counterpart(entity).unwrap());
    shape.expect(&mut client, holder, Inputs { a, b, ..scene.visible() })
}

/// The handles are foreign to the space that gets the value.
fn insert_value(shape: &Shape) -> Outcome {
    let (scene, mut attic) = (Scene::new(shape), attic());
    let holder = attic.spawn(());
    attic.insert_value(holder, shape.ty, &scene.space.read(scene.holder, shape.ty)?)?;
    shape.expect(&mut attic, holder, scene.visible())
}

fn patch(shape: &Shape) -> Outcome {
    let mut scene = Scene::new(shape);
    let wanted = Inputs { n: NEW, ..scene.inputs };
    let change = difference(&shape.value(scene.inputs)?, &shape.value(wanted)?);
    let patched = scene.space.patch(scene.holder, shape.ty, &change);
    scene.unless_refused(shape, patched)?;
    shape.expect(&mut scene.space, scene.holder, wanted)
}

/// A list that a patch names is replaced whole, so this value has nothing hidden in it.
fn patch_handles(shape: &Shape) -> Outcome {
    let mut scene = Scene::new(shape);
    scene.inputs = scene.visible();
    scene.space.insert_any(scene.holder, (shape.make)(scene.inputs))?;
    let wanted = Inputs { b: attic().spawn(()), ..scene.inputs };
    let patched = scene.space.patch(scene.holder, shape.ty, &shape.value(wanted)?);
    scene.unless_refused(shape, patched)?;
    shape.expect(&mut scene.space, scene.holder, wanted)
}

fn write_field(shape: &Shape) -> Outcome {
    let mut scene = Scene::new(shape);
    let (wanted, other) = (Inputs { n: NEW, ..scene.visible() }, scene.space.spawn(()));
    scene.space.insert_any(scene.holder, (shape.make)(scene.visible()))?;
    scene.space.insert_any(other, (shape.make)(wanted))?;
    let value = shape.value(wanted)?;
    let names = value.fields().iter().map(|(name, _)| &**name).chain(["value"]);
    let fields = Vec::from_iter(names.filter_map(|name| shape.ty.field(name).ok()));
    for field in &fields {
        let read = scene.space.read_field(other, field)?;
        scene.space.write_field(scene.holder, field, &read)?;
    }
    shape.expect(&mut scene.space, scene.holder, wanted)
}

fn content_with(shape: &Shape, inputs: Inputs) -> Result<Content, Box<dyn std::error::Error>> {
    let mut content = Content::embedded([("none.xml", "<scene/>")], &shape.types);
    content.define([("Thing", Prefab::new().set("Shape", shape.value(inputs)?))])?;
    Ok(content)
}

fn prefab_override(shape: &Shape) -> Outcome {
    let mut scene = Scene::new(shape);
    let (content, wanted) =
        (content_with(shape, scene.visible())?, Inputs { n: NEW, ..scene.visible() });
    let change = difference(&shape.value(scene.visible())?, &shape.value(wanted)?);
    let overrides = Prefab::new().set("Shape", change);
    let thing = content.factory().spawn_with(&mut scene.space, "Thing", &overrides)?;
    shape.expect(&mut scene.space, thing, wanted)
}

/// Play has set the hidden fields of an instance, and then its prefab changes.
fn reload(shape: &Shape) -> Outcome {
    let mut scene = Scene::new(shape);
    let mut content = content_with(shape, scene.inputs)?;
    let thing = content.factory().spawn(&mut scene.space, "Thing")?;
    scene.space.insert_any(thing, (shape.make)(scene.inputs))?;
    let wanted = Inputs { n: NEW, ..scene.inputs };
    content.define([("Thing", Prefab::new().set("Shape", shape.value(wanted)?))])?;
    content.factory().refresh(&mut scene.space);
    shape.expect(&mut scene.space, thing, wanted)
}

/// Runs a handler on a child of the holder, which must make one more entity with the value.
fn scripted(shape: &Shape, body: &str) -> Outcome {
    let mut scene = Scene::new(shape);
    let source =
        format!("function on_step(self) local value = self:parent():get('Shape') {body} end");
    let mut content = Content::embedded([("a.luau", source)], &shape.types);
    let scripts = Scripts::new(&mut content);
    content.load(["a.luau"])?;
    scene.space.insert(scene.inputs.a, Behaviour::new("a.luau"))?;
    let schedule = Schedule::new().with_plugins([&scripts.plugin()])?;
    if let Some(problem) = schedule.run([&mut scene.space], 0.1).unwrap().problems().first() {
        return Err(problem.to_string().into());
    }
    let holders = scene.space.entities_with(&[shape.ty]);
    let copy = holders.into_iter().find(|&entity| entity != scene.holder);
    let (copy, visible) = (copy.ok_or(Wrong("there is no copy".into()))?, scene.visible());
    shape.expect(&mut scene.space, copy, visible)
}

// A type without fields is `nil` to a script.
fn script_copy(shape: &Shape) -> Outcome {
    scripted(shape, "self.Shape = value or {}")
}

fn script_spawn(shape: &Shape) -> Outcome {
    scripted(shape, "space:spawn(nil, { Shape = value or {} })")
}
