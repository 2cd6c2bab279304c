//! The rows that each add a feature to the baseline game.

use crate::game::{Components, Setup, Size, play};
use crate::units::*;

pub struct Feature {
    pub group: &'static str,
    pub name: &'static str,
    pub about: &'static str,
    pub play: fn(Setup, Size) -> [f64; 3],
    pub setup: Setup,
}

const PERFECT: Setup = Setup::BASELINE;

const DISTANT: Setup = Setup {
    round_trips_ms: [20, 200],
    ..PERFECT
};

const REAL: Setup = Setup {
    jitter_ms: 10,
    loss: 0.01,
    ..DISTANT
};

const EVERYTHING: Setup = Setup {
    owned: 64,
    components: Components::Idle,
    viewers: true,
    draws: true,
    multicasts: 10,
    budget: Some(1_000_000),
    ..REAL
};

pub fn baseline(size: Size) -> [f64; 3] {
    play::<Plain>(Setup::BASELINE, size)
}

/// Each row has a name, a type of object, a setup with its changes, and a description.
macro_rules! rows {
    ($($group:literal {
        $($name:literal: $unit:ty, $setup:ident { $($field:ident: $value:expr),* }, $about:literal;)*
    })*) => {
        vec![$($(Feature {
            group: $group,
            name: $name,
            about: $about,
            play: play::<$unit>,
            setup: Setup { $($field: $value,)* ..$setup },
        },)*)*]
    };
}

pub fn all() -> Vec<Feature> {
    use Components::{Changing, Idle, OnOwned};
    rows! {
        "server" {
            "baseline": Plain, PERFECT {},
                "nothing, so its ratios show the noise";
            "idle-components": Plain, PERFECT { components: Idle },
                "a component that never changes, on each object";
            "idle-components-link": Plain, REAL { components: Idle },
                "the same, on the link of the row `link`";
            "busy-components": Plain, PERFECT { components: Changing },
                "a component on each object, which changes with each move";
            "busy-components-link": Plain, REAL { components: Changing },
                "the same, on the link of the row `link`";
            "loose-budget": Plain, PERFECT { budget: Some(1_000_000) },
                "a budget of 1 MB/s, which never binds";
            "tight-budget": Plain, PERFECT { budget: Some(12_000) },
                "a budget of 12 kB/s, which binds";
            "reliable-multicasts": Plain, PERFECT { multicasts: 100, reliable: true },
                "100 reliable multicasts a tick";
            "multicasts-skip-owner": Armed, PERFECT { owned: 300, multicasts: 100, reliable: true },
                "the same with `skip_owner` and `run_on_server`, on 300 owned objects";
            "requests": Armed, PERFECT { owned: 64, requests: true },
                "each owner makes a request a tick, whose handler reads the caller's objects";
            "client-writes": Written, PERFECT { owned: 300, owners_write: true },
                "clients write all 300 movers";
            "128hz-300ms": Plain, PERFECT { hz: 128, round_trips_ms: [300, 300] },
                "128 Hz, with a round trip of 300 ms";
            "everything": Full, EVERYTHING {},
                "every kind of field, components, owners, viewers, a budget, 10 multicasts and `link`";
        }
        "client" {
            "interpolate": Interpolated, PERFECT { draws: true },
                "an interpolated position, and `begin_frame` in each tick";
            "handler": WithHandler, PERFECT {},
                "a handler on the position";
            "predicted": Predicted, PERFECT { draws: true, predicts: true, owned: 64 },
                "as `interpolate`, and each client steers and predicts an object, all with `rewind`";
            "predicted-link": Predicted, REAL { draws: true, predicts: true, owned: 64 },
                "the same, on the link of the row `link`";
            "predicted-shared": Predicted,
                PERFECT { draws: true, predicts: true, owned: 64, shared: 20 },
                "as `predicted`, and every client also predicts the same 20 movers";
        }
        "fields" {
            "option": WithOption, PERFECT {},
                "an `Option` that changes in one move of thirty";
            "string": WithString, PERFECT {},
                "likewise a `String`";
            "vec": WithVec, PERFECT {},
                "likewise one item in a `Vec` of 8";
            "map": WithMap, PERFECT {},
                "likewise one entry in a `HashMap` of 8";
            "map-callback": WithWatchedMap, PERFECT {},
                "the same, with a callback by key";
            "fast-map": WithFastMap, PERFECT {},
                "likewise one entry in a `FastMap` of 8";
            "queue": WithQueue, PERFECT {},
                "likewise a `VecDeque` of 8 drops its front and gains a back";
            "nested": Nested, PERFECT { draws: true },
                "as `interpolate`, with the position in a nested generic struct";
            "with": Foreign, PERFECT {},
                "the position is another crate's type, converted by `with`";
            "idle-string": WithIdleString, PERFECT {},
                "a `String` that never changes";
            "owner-only-0": WithSecret, PERFECT {},
                "an owner-only field, and no owners";
            "owner-only-64": WithSecret, PERFECT { owned: 64 },
                "an owner-only field, and 64 owned objects";
            "owner-only-300": WithSecret, PERFECT { owned: 300 },
                "an owner-only field, and 300 owned objects";
        }
        "teams" {
            "team-only-2": WithTeamSecret, PERFECT { owned: 300, teams: 2 },
                "a team-only field, 300 owned objects and two teams";
            "team-only-16": WithTeamSecret, PERFECT { owned: 300, teams: 16 },
                "the same with 16 teams";
            "following": Culled, PERFECT { viewers: true, following: true },
                "as `culled`, with viewers that follow objects";
            "spectators": Culled, PERFECT { viewers: true, following: true, spectators: true },
                "the same, and every other client spectates in place of having a viewer";
            "spectators-owner-only": WithSecret, PERFECT { owned: 300, spectators: true },
                "as `owner-only-300`, and every other client spectates";
            "priority-rule": Plain,
                PERFECT { budget: Some(12_000), owned: 300, teams: 2, priority_rule: true },
                "as `tight-budget`, with owners and a rule that favours teammates";
        }
        "links" {
            "100ms": Plain, PERFECT { round_trips_ms: [100, 100] },
                "a round trip of 100 ms";
            "20-200ms": Plain, DISTANT {},
                "round trips from 20 to 200 ms";
            "loss-1": Plain, PERFECT { loss: 0.01 },
                "1% loss";
            "loss-5": Plain, PERFECT { loss: 0.05 },
                "5% loss";
            "link": Plain, REAL {},
                "round trips from 20 to 200 ms, 10 ms of jitter and 1% loss";
            "link-loss-5": Plain, REAL { loss: 0.05 },
                "the same with 5% loss";
            "60hz-200ms": Plain, PERFECT { hz: 60, round_trips_ms: [200, 200] },
                "60 Hz, with a round trip of 200 ms";
            "60hz-400ms": Plain, PERFECT { hz: 60, round_trips_ms: [400, 400] },
                "60 Hz, with a round trip of 400 ms";
            "128hz": Plain, PERFECT { hz: 128 },
                "128 Hz";
            "128hz-300ms-history": Plain,
                PERFECT { hz: 128, round_trips_ms: [300, 300], history_ticks: Some(64) },
                "128 Hz, with a round trip of 300 ms and 64 ticks of history";
        }
        "other" {
            "varied-movers": Plain, PERFECT { movers_vary: true },
                "another 300 objects move in each tick";
            "varied-movers-link": Plain, REAL { movers_vary: true },
                "the same, on the link of the row `link`";
            "owners": Plain, PERFECT { owned: 64 },
                "64 owned objects";
            "owned-components": Plain, PERFECT { owned: 64, components: OnOwned },
                "64 owned objects, each with a component that never changes";
            "update-rate": Slow, PERFECT {},
                "`update_hz = 10`";
            "all-in-range": SeenFromAfar, PERFECT { viewers: true },
                "viewers, with every object in range";
            "culled": Culled, PERFECT { viewers: true },
                "viewers, with a fifth of the objects in range";
            "client-writes-64": Written, PERFECT { owned: 64, owners_write: true },
                "clients write 64 of the movers";
            "one-reliable-multicast": Plain, PERFECT { multicasts: 1, reliable: true },
                "one reliable multicast a tick";
            "unreliable-multicasts": Plain, PERFECT { multicasts: 100 },
                "100 unreliable multicasts a tick";
            "everything-lighter": Full, EVERYTHING { components: Components::None, multicasts: 0 },
                "`everything` without components and multicasts";
            "everything-heavier": Full, EVERYTHING { multicasts: 100 },
                "`everything` with 100 multicasts";
        }
    }
}
