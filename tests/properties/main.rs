//! Each registry against a model made of plain maps, over random operations.
//!
//! The seed is fixed, so a failure repeats. `PROPTEST_RNG_SEED` and `PROPTEST_CASES` explore further.

mod cubin;
mod mapping;
mod pointers;
mod var;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use devreg::error::{Error, Kind, Result};

/// Gives `check` sequences of up to `longest` operations, and shrinks one that fails.
fn for_sequences<S: Strategy>(operation: S, longest: usize, check: impl Fn(Vec<S::Value>)) {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let outcome = TestRunner::new(config).run(&prop::collection::vec(operation, 1..longest), |operations| {
        check(operations);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}

/// What a callback returns when it is told to fail.
fn refusal() -> Error {
    Error::new(Kind::CallbackFailed, format_args!("refused"))
}

fn kind<T>(result: Result<T>) -> Result<T, Kind> {
    result.map_err(|error| error.kind())
}
