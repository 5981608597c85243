//! Compiles the C++ side of the EnTT benchmarks, if EnTT's headers are installed or `ENTT_INCLUDE` names their folder.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(entt)");
    println!("cargo::rerun-if-env-changed=ENTT_INCLUDE");
    println!("cargo::rerun-if-changed=src/with_entt.cpp");
    #[cfg(feature = "peers")]
    compile_entt();
}

#[cfg(feature = "peers")]
fn compile_entt() {
    use std::path::PathBuf;

    let has_entt = |folder: &PathBuf| folder.join("entt/entt.hpp").exists();
    let chosen = std::env::var_os("ENTT_INCLUDE").map(PathBuf::from);
    assert!(chosen.as_ref().is_none_or(has_entt), "ENTT_INCLUDE has no entt/entt.hpp");
    let installed = ["/usr/local/include", "/usr/include"].map(PathBuf::from);
    let Some(folder) = chosen.into_iter().chain(installed).find(has_entt) else { return };
    cc::Build::new()
        .cpp(true)
        .std("c++20")
        .include(folder)
        .define("NDEBUG", None)
        // No fused multiply-add, since every library must produce bit-identical results.
        .flag_if_supported("-ffp-contract=off")
        .file("src/with_entt.cpp")
        .compile("with_entt");
    println!("cargo::rustc-cfg=entt");
}
