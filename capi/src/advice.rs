//! Rewrites the advice in the ECS's error messages, which is meant for Rust programmers, in the terms of C and C++.

/// Each phrase of a Rust message, and its replacement.
const PHRASES: &[(&str, &str)] = &[
    (
        "derive Clone for it, or mark it #[component(derived)]",
        "give it a copy function, which in C++ is a copy constructor, or define it as SP_DERIVED",
    ),
    (
        "derive Serialize and Deserialize for it, or mark it #[component(derived)]",
        "define it with its fields, or as SP_DERIVED",
    ),
    (
        "derive Serialize for it, or mark it #[component(derived)]",
        "define it with its fields, or as SP_DERIVED",
    ),
    ("it needs Serialize and Deserialize", "it needs to be defined with its fields"),
    ("derive Serialize for", "define the fields of"),
    ("derive Deserialize for", "define the fields and the default of"),
    ("derive Clone for", "give a copy function to"),
    ("derive Clone, Serialize and Deserialize for it", "define it with its fields"),
    ("mark it #[component(tracked)]", "define it as SP_TRACKED"),
    ("another with #[component(name = …)]", "another name where it is defined"),
    ("has no Default", "has no default"),
    ("`forget_reader`", "sp_forget_reader"),
    (
        "add them to its types, give a renamed one an alias, or ask it to keep unknown types",
        "define them before the load, or keep unknown types",
    ),
];

pub(crate) fn for_c(message: String) -> String {
    PHRASES.iter().fold(message, |message, (rust, c)| {
        if message.contains(rust) { message.replace(rust, c) } else { message }
    })
}
