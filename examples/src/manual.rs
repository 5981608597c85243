//! Compiles and runs the code in the README and the manual, as doctests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    animation: "docs/animation.md",
    clusters: "docs/clusters.md",
    collisions_and_waves: "docs/collisions-and-waves.md",
    culling: "docs/culling.md",
    embedding: "docs/embedding.md",
    events: "docs/events.md",
    inspector: "docs/inspector.md",
    joins: "docs/joins.md",
    levels: "docs/levels.md",
    lighting: "docs/lighting.md",
    many_spaces: "docs/many-spaces.md",
    models_in_scenes: "docs/models-in-scenes.md",
    names_and_transfer: "docs/names-and-transfer.md",
    reflection: "docs/reflection.md",
    rendering: "docs/rendering.md",
    plugins: "docs/plugins-and-states.md",
    relations: "docs/relations.md",
    replication: "docs/replication.md",
    saves: "docs/saves.md",
    scene_files: "docs/scene-files.md",
    scripts: "docs/scripts.md",
    spaces_and_systems: "docs/spaces-and-systems.md",
}
