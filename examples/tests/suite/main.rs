//! The tests of the programs, a module for each.

mod stress;
