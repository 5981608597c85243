//! Puts the ABI version into the shared library's SONAME, so that the loader never gives a program an incompatible
//! library.

fn main() {
    println!("cargo::rerun-if-changed=src/status.rs");
    let source = std::fs::read_to_string("src/status.rs").expect("the crate has this file");
    let version = source
        .lines()
        .find_map(|line| line.strip_prefix("pub const SP_ABI_VERSION: u32 = ")?.strip_suffix(';'))
        .expect("status.rs defines SP_ABI_VERSION");

    let target = |key| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("VENDOR") == "apple" {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-install_name,@rpath/libspaces.{version}.dylib");
    } else if target("FAMILY") == "unix" {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libspaces.so.{version}");
    }
}
