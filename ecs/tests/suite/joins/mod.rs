//! Joins, text queries, look-ups by value and orders, each against plain loops on random graphs that change.

mod changes;
mod lookups;
mod orders;
mod text;
mod typed;
mod web;
