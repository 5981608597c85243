//! The header that is checked in is the one that the source gives.

#[test]
fn the_header_is_current() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let mut bytes = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(folder.join("src/lib.rs"))
        .generate()
        .unwrap()
        .write(&mut bytes);
    // cbindgen puts a space after the name of any type, also one that ends in a star.
    let made =
        String::from_utf8(bytes).unwrap().replace("char * ", "char *").replace("void * ", "void *");
    // It also writes the `const` of an array of texts in front of the name.
    let made = made.replace("const const char **", "const char *const *");

    let path = folder.join("include/spaces.h");
    if std::env::var_os("WRITE_HEADER").is_some() {
        std::fs::write(&path, &made).unwrap();
    }
    let checked_in = std::fs::read_to_string(path).unwrap();
    assert!(checked_in.lines().eq(made.lines()), "run `WRITE_HEADER=1 cargo test -p spaces-c`");
}
