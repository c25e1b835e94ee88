//! The `devreg` command, run as users run it.
#![cfg(feature = "command")]

mod cache;
mod extract;
mod inspect;
mod merge;
mod streams;
mod support;
mod verify;
