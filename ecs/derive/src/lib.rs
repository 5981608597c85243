//! The derive macros of `spaces-ecs`.
