//! Mixes subobjects and lives with every other feature, and compares each client at each step
//! with a slow and obvious model. `MODEL_SEED=n` replays a seed, and `MODEL_SEEDS=a..b` a range.

/// Fails the run with a message, unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    };
}

mod observer;
mod run;
pub mod script;
#[path = "../../model/search.rs"]
mod search;
mod truth;

/// A broken promise is an `Err` that describes it.
pub type Verdict<T = ()> = Result<T, String>;

#[test]
fn families_and_lives_follow_the_model() {
    search::run_seeds(0..40, script::generate, run::follows_the_model);
}
