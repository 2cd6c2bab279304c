//! The spellings and values that field keys take.

use crate::support::*;

#[test]
fn opt_in_takes_only_marked_fields() {
    #[derive(Replicated)]
    #[rep(opt_in)]
    struct Door {
        _opened_at: std::time::Instant,
        #[rep]
        open: bool,
        #[rep(max_len = "16")]
        label: String,
    }

    assert_eq!(names::<Door>(), ["open", "label"]);
    assert_eq!(property::<Door>("label").max_len(), Some(16));
}

#[test]
fn every_condition_is_accepted_in_each_spelling() {
    macro_rules! conditions {
        ($($name:ident)*) => {$({
            #[derive(Replicated)]
            struct Probe(#[rep(cond = $name)] u8);
            assert_eq!(property::<Probe>("0").condition(), Condition::$name);
        })*};
    }
    conditions! {
        None InitialOnly OwnerOnly SkipOwner SimulatedOnly AutonomousOnly SimulatedOrPhysics
        InitialOrOwner ReplayOrOwner ReplayOnly SkipReplay SimulatedOnlyNoReplay
        SimulatedOrPhysicsNoReplay Custom Dynamic Never TeamOnly
    }

    #[derive(Replicated)]
    struct Unreal(#[rep(cond = "COND_SkipOwner")] u8, #[rep(cond = COND_Never)] u8);
    assert_eq!(property::<Unreal>("0").condition(), Condition::SkipOwner);
    assert_eq!(property::<Unreal>("1").condition(), Condition::Never);
}

#[test]
fn numbers_keep_their_exact_value() {
    const REACH: f32 = 2.5;
    const BITS: u32 = 40;

    #[derive(Replicated)]
    struct Numbers(
        #[rep(range = -9_223_372_036_854_775_807..=0x7fff_ffff_ffff_fffe)] i64,
        #[rep(range = 1..=u64::MAX)] u64,
        #[rep(range = -(1 << BITS)..=(1 << 40) - 1)] i64,
        #[rep(range = -170141183460469231731687303715884105728..=0)] i128,
        #[rep(range = -5..=5.0)] u8,
        #[rep(precision = 2, range = -REACH..=REACH)] f64,
        #[rep(precision = Self::STEP, range = 0.0..=f32::INFINITY)] f32,
        #[rep(precision = 1.0 / 8.0, range = b'a'..=b'z')] (f32, u8),
    );

    impl Numbers {
        const STEP: f64 = 0.5;
    }

    let table = Numbers::descriptor().to_string();
    let bounds = table.lines().skip(2).filter_map(|row| row.rsplit("  ").next());
    let expected = [
        "range = -9223372036854775807..=9223372036854775806",
        "range = 1..=18446744073709551615",
        "range = -1099511627776..=1099511627775",
        "range = -170141183460469231731687303715884105728..=0",
        "range = -5..=5",
        "precision = 2, range = -2.5..=2.5",
        "precision = 0.5, range = 0..=inf",
        "precision = 0.125, range = 97..=122",
    ];
    assert_eq!(bounds.collect::<Vec<_>>(), expected);
}

#[test]
fn keys_reach_through_aliases_and_containers() {
    type Path = Option<Vec<(Name, [f32; 2])>>;

    #[derive(Replicated)]
    struct Deep {
        #[rep(array_size = "64", precision = 0.5)]
        path: Path,
        #[rep(array_size = 1, max_len = 67_108_864)]
        chunks: Vec<Vec<u8>>,
        #[rep(quat_bits = 30, precision = 0.5)]
        pose: (glam::Vec3, [f32; 4]),
        #[rep(range = -180..=180)]
        view: Rotator,
    }

    assert_eq!(property::<Deep>("path").array_size(), Some(64));
    assert_eq!(property::<Deep>("chunks").max_len(), Some(64 << 20));
    assert_eq!(property::<Deep>("pose").quat_bits(), Some(30));
    assert_eq!(property::<Deep>("view").range(), Some(-180.0..=180.0));
}
