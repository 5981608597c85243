//! An entity component system for thousands of separate worlds.
