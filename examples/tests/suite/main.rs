//! The tests of the programs, a module for each.
#![allow(clippy::explicit_write, reason = "the harness would hide a skip told by `eprintln!`")]

mod crypt;
mod desk;
mod stored;
mod stress;
mod viewer;
