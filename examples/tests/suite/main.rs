//! The tests of the programs, a module for each.

mod crypt;
mod desk;
mod stress;
mod viewer;
