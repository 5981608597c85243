//! Models, levels and materials in scene files. It needs the feature `prefab`.
//!
//! ```no_run
//! use spaces_ecs::{Space, prefab::Content};
//! use spaces_render::{Assets, scene_files};
//!
//! let (mut space, mut assets) = (Space::new("yard"), Assets::new());
//! let mut content = Content::open("content", spaces_render::plugin().types())?;
//! scene_files::extend(&mut content, &assets);
//! content.load(["yard.xml"])?;
//!
//! // Again after each reload.
//! scene_files::add_assets(content.factory(), &mut assets);
//! content.factory().spawn_scene(&mut space, "yard.xml")?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod characters;
mod levels;
mod materials;
mod supplied;

use std::sync::Arc;

use ahash::{HashMap, HashSet};
use parking_lot::Mutex;
use spaces_ecs::prefab::{Content, Element, Extension, Factory, Reading};
use spaces_ecs::{AnyComponent, ComponentType, LoadAttempt, Value, Written, did_you_mean};
use spaces_spatial::{Bounds, Spawner, Transform};

use self::levels::{Cache, Opened};
use self::supplied::Supplied;
use crate::{
    animation::Animator,
    assets::{Asset, Assets},
    color::Color,
    handle::Handle,
    lighting::{Light, Lighting},
    material::{AlphaMode, Material},
    model::Model,
};

/// Lets the scene files of `content` place glTF files and define materials, starting with its next load. It also gives
/// models their `Bounds`, and warns of unknown names. `assets` are the program's own assets, which the files may refer
/// to.
///
/// ```
/// # use spaces_ecs::prefab::Content;
/// # use spaces_render::{Assets, scene_files};
/// let scene = r#"<scene><entity name="ball"><Model mesh="sphere" color="tomato"/></entity></scene>"#;
/// let mut content = Content::embedded([("yard.xml", scene)], spaces_render::plugin().types());
/// scene_files::extend(&mut content, &Assets::new());
/// content.load(["yard.xml"])?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn extend(content: &mut Content, assets: &Assets) {
    let known = assets.clone();
    let (cache, supplied) = (Arc::<Mutex<Cache>>::default(), Arc::<Mutex<Supplied>>::default());
    content.extend_with(move || Importer {
        known_revision: known.revision,
        assets: Mutex::new(known.clone()),
        opened: Mutex::default(),
        kit_nodes: Mutex::default(),
        cache: cache.clone(),
        supplied: supplied.clone(),
    });
}

/// Adds the assets that the scene files of `factory` define or open, and removes those that only another load of the
/// same content had. The assets of a glTF file are named after its path from the content folder.
pub fn add_assets(factory: &Factory, assets: &mut Assets) {
    if let Some(importer) = factory.extension::<Importer>() {
        importer.supplied.lock().replace(assets, &importer.assets.lock(), importer.known_revision);
    }
}

/// The scene-file extension for one load of the content.
struct Importer {
    /// The program's assets, plus those that the files have added.
    assets: Mutex<Assets>,
    /// The revision of `assets` before any file added to it.
    known_revision: u64,
    opened: Mutex<Cache>,
    /// Maps each node name to the *kit* in which it was last found. A kit is a glTF file that a `<meshes>` element
    /// names, which makes its meshes available under the names of their nodes.
    kit_nodes: Mutex<HashMap<String, String>>,
    /// What the last load opened, so that an edit to a scene does not decode its models again.
    cache: Arc<Mutex<Cache>>,
    supplied: Arc<Mutex<Supplied>>,
}

impl Extension for Importer {
    fn definitions(&self) -> &[&str] {
        &["mark", "material", "meshes"]
    }

    fn define(
        &self,
        element: &str,
        fields: &Value,
        reading: &mut Reading<'_>,
    ) -> Result<(), String> {
        let mut written = Written::new(fields.clone(), &Value::None);
        if element == "mark" {
            return self.define_mark(written, reading);
        }
        if element == "material" {
            return materials::define(
                written,
                reading,
                &mut self.assets.lock(),
                self.known_revision,
            );
        }
        let file =
            reading.locate(&written.take::<String>("file")?.ok_or("it needs a \"file\"")?)?;
        refuse_others(&written, &["file"])?;
        self.add_kit(&file, reading)
    }

    fn rewrite(
        &self,
        element: Element<'_>,
        written: &mut Written<'_>,
        reading: &mut Reading<'_>,
    ) -> Result<(), String> {
        if element.ty == Some(ComponentType::of::<Animator>()) {
            return self.rewrite_animator(written, reading);
        }
        let is_level = element.ty.is_none() && element.name == "Level";
        if !is_level && element.ty != Some(ComponentType::of::<Model>()) {
            return Ok(());
        }
        let was_file = written.inherited.field("file").is_some();
        let file = match written.take::<String>("file")? {
            Some(file) => reading.locate(&file)?,
            None if was_file && written.fields.field("mesh").is_none() => {
                inherited(written, "file")?.unwrap_or_default()
            }
            None if is_level => return Err("it needs a \"file\"".into()),
            None if !was_file => return Ok(()),
            None => {
                // Here `mesh` overrides an inherited `file`. A `<Model file>` expands to child entities and leaves no
                // `Model` component to inherit from, so copy these fields explicitly.
                for name in ["material", "color"] {
                    if let (None, Some(value)) =
                        (written.fields.field(name), written.inherited.field(name))
                    {
                        written.set(name, value.clone());
                    }
                }
                return Ok(());
            }
        };
        // An inherited `<Model mesh>` that named no material has the default one. Ignore that, or it would replace the
        // glTF file's own materials.
        let chosen = inherited::<Handle<Material>>(written, "material")?
            .filter(|&material| was_file || material != Model::default().material);
        let is_restyled =
            ["material", "color"].iter().any(|name| written.fields.field(name).is_some());
        let material = written.take("material")?.or(chosen);
        let color =
            written.take::<Color>("color")?.or(inherited(written, "color")?).unwrap_or_default();
        if ["translation", "rotation", "scale", "position"]
            .iter()
            .any(|name| written.fields.field(name).is_some())
        {
            return Err("its place and size go in a <Transform> beside it".into());
        }
        refuse_others(written, &["file", "material", "color"])?;
        let mut first = None;
        let restyle = |model: Model| {
            let model = Model { material: material.unwrap_or(model.material), color, ..model };
            first.get_or_insert(model);
            model
        };
        let prefab = self.open(&file, reading)?.level.prefab(restyle);
        reading.expand(prefab.map_err(|cause| format!("{file}: {cause}"))?);
        reading.supply(Transform::IDENTITY);
        material.inspect(|&material| expect(&self.assets.lock(), material, "material", reading));
        if is_restyled && let Some(model) = &first {
            check_alpha(&self.assets.lock(), model, reading);
        }

        written.set("file", file);
        written.set("color", color.to_string());
        material.inspect(|material| material.with_name(|name| written.set("material", name)));
        Ok(())
    }

    fn complete(&self, component: &AnyComponent, fields: &Value, reading: &mut Reading<'_>) {
        if let Some(model) = component.downcast_ref::<Model>() {
            self.complete_model(model, fields, reading);
        } else if let Some(animator) = component.downcast_ref::<Animator>() {
            self.complete_animator(animator, fields, reading);
        } else if let Some(light) = component.downcast_ref::<Light>() {
            if light.cone.is_some_and(|[_, outer]| outer > std::f32::consts::PI) {
                reading.warn("Light: cone is in radians; for degrees, write cone=\"20deg 30deg\"");
            }
        } else if component.ty() == ComponentType::of::<Lighting>() {
            reading.warn_if_several::<Lighting>();
        } else if let Some(spawner) = component.downcast_ref::<Spawner>()
            && fields.field("waves").is_some()
        {
            spawner
                .waves
                .iter()
                .for_each(|wave| reading.warn_unless_prefab("Spawner.waves", &wave.what));
        }
    }

    fn finish(&self, _: &mut Reading<'_>) {
        let cache = self.cache.clone();
        let earlier = std::mem::replace(&mut *cache.lock(), self.opened.lock().clone());
        // If this load fails, the asset names that it interned are freed, and the handles in the files that it opened
        // become invalid. So go back to the earlier cache.
        LoadAttempt::on_end(move |accepted| {
            if !accepted {
                *cache.lock() = earlier;
            }
        });
    }
}

impl Importer {
    /// Opens a glTF file, by its path from the content folder, and adds its assets to this load's.
    fn open(&self, file: &str, reading: &mut Reading<'_>) -> Result<Arc<Opened>, String> {
        if let Some(opened) = self.opened.lock().get(file) {
            return Ok(opened.clone());
        }
        let earlier =
            self.cache.lock().get(file).filter(|earlier| earlier.is_current(reading)).cloned();
        let opened = earlier.map_or_else(|| Opened::read(file, reading).map(Arc::new), Ok)?;
        opened.level.warnings().iter().for_each(|warning| reading.warn(warning));
        self.assets.lock().adopt(&opened.assets, self.known_revision);
        self.opened.lock().insert(file.into(), opened.clone());
        Ok(opened)
    }

    /// Adds the meshes of a glTF file to the assets under the names of their nodes, and warns if two nodes have one
    /// name.
    fn add_kit(&self, file: &str, reading: &mut Reading<'_>) -> Result<(), String> {
        let mut opened = self.open(file, reading)?;
        if opened.kit.is_none() {
            opened = Arc::new(opened.with_kit());
            self.opened.lock().insert(file.into(), opened.clone());
        }
        opened.kit.iter().for_each(|kit| self.assets.lock().adopt(kit, self.known_revision));
        let (mut kit_nodes, mut own) = (self.kit_nodes.lock(), HashSet::default());
        for (name, _) in opened.nodes() {
            let earlier = kit_nodes.insert(name.into(), file.into());
            let is_repeated = !own.insert(name);
            // Two scene files may each name the same kit.
            if let Some(earlier) = earlier
                && (earlier != file || is_repeated)
            {
                reading.warn(format_args!(
                    "meshes: the node {name:?} of {file} takes the place of the one of that name in {earlier}"
                ));
            }
        }
        Ok(())
    }

    /// Gives a model its mesh's `Bounds`, and warns of mistakes. It checks only the fields that this element sets
    /// itself. Otherwise everything that inherits from a prefab would repeat its warnings.
    fn complete_model(&self, model: &Model, fields: &Value, reading: &mut Reading<'_>) {
        let (assets, has) = (self.assets.lock(), |name| fields.field(name).is_some());
        if has("mesh") {
            expect(&assets, model.mesh, "mesh", reading);
        }
        if has("material") {
            expect(&assets, model.material, "material", reading);
        }
        if has("color") || has("material") {
            check_alpha(&assets, model, reading);
        }
        if let Some((_, mesh)) = assets.find(model.mesh) {
            reading.supply(Bounds(mesh.bounds()));
        }
    }
}

fn check_alpha(assets: &Assets, Model { material, color, .. }: &Model, reading: &mut Reading<'_>) {
    let alpha_mode = assets.find(*material).map(|(_, material)| material.alpha_mode);
    if color.0[3] < 255 && alpha_mode == Some(AlphaMode::Opaque) {
        reading.warn(format_args!(
            "Model: the alpha of {color} does nothing, since the material {material:?} is opaque; define one with \
             <material name=\"glass\" alpha_mode=\"Blend\"/>"
        ));
    }
}

/// Warns if there is no such asset, unless its name has a `#`. Such a name refers to a glTF file, which the program may
/// open later.
fn expect<T: Asset>(assets: &Assets, handle: Handle<T>, kind: &str, reading: &mut Reading<'_>) {
    if assets.find(handle).is_some() {
        return;
    }
    let name = handle.with_name(str::to_owned);
    let hint = if [".glb", ".gltf"].iter().any(|extension| name.ends_with(extension)) {
        format!("; write file={name:?}")
    } else if name.parse::<Color>().is_ok() {
        format!("; write color={name:?}")
    } else if name.contains('#') {
        return;
    } else {
        let known = assets.handles::<T>().into_iter().map(|known| known.with_name(str::to_owned));
        let known = Vec::from_iter(known.filter(|known| !known.contains('#')));
        did_you_mean(&name, known.iter().map(String::as_str))
    };
    reading.warn(format_args!("Model: no {kind} {name:?}{hint}"));
}

fn inherited<T: serde::de::DeserializeOwned>(
    written: &Written<'_>,
    name: &str,
) -> Result<Option<T>, String> {
    written.inherited.field(name).map(Value::to).transpose().map_err(|error| error.to_string())
}

/// Fails if any field is left once those that are `known` have been taken.
fn refuse_others(written: &Written<'_>, known: &[&str]) -> Result<(), String> {
    match written.fields.fields() {
        [] => Ok(()),
        [(name, _), ..] => {
            Err(format!("no field {name:?}{}", did_you_mean(name, known.iter().copied())))
        }
    }
}
