//! Registration and the fingerprint.

use std::collections::HashMap;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::num::NonZeroU8;

use crate::support::*;

/// The fingerprint of a schema with one type, `Thing`.
macro_rules! fingerprint {
    ($(#[$key:meta])? $kind:ident { $($body:tt)* }) => {{
        #[derive(Replicated, Default)]
        $(#[$key])?
        #[allow(dead_code)]
        $kind Thing { $($body)* }
        schema_of::<Thing>().fingerprint()
    }};
}

/// Each field, as the only one of a type, beside its fingerprint.
macro_rules! each_field {
    ($($(#[$key:meta])? $name:ident: $type:ty,)*) => {
        [$((stringify!($($key)? $name: $type), fingerprint!(struct { $(#[$key])? $name: $type })),)*]
    };
}

#[test]
fn a_fingerprint_is_the_same_on_every_compiler_and_platform() {
    let fingerprint = fingerprint!(struct {
        #[rep(range = 0..=100)] health: u16,
        #[rep(precision = 0.01)] place: [f32; 3],
        #[rep(cond = "OwnerOnly", array_size = 8)] path: Vec<Point>,
        title: Option<String>,
        count: usize,
    });
    assert_eq!(fingerprint, 13_176_989_649_588_356_581);
}

#[test]
fn the_order_of_registration_does_not_matter() {
    let forward = Schema::builder().register::<Point>().register::<Blob>().build().unwrap();
    let backward = Schema::builder().register::<Blob>().register::<Point>().build().unwrap();
    assert_eq!(forward.fingerprint(), backward.fingerprint());

    let mut sim = Simulation::new(forward, 1);
    let client = sim.connect_client(Client::new(backward), delayed());
    sim.server_mut().admit(client).unwrap();
    let object = sim.spawn(point(1, 2));
    sim.sync();
    assert_eq!(*sim.copy(client, object), point(1, 2));
}

#[test]
fn every_type_and_key_that_affects_the_wire_changes_the_fingerprint() {
    #[derive(Replicated, Default)]
    struct Narrow(u8);
    #[derive(Replicated, Default)]
    struct Clamped(#[rep(range = 0..=5)] u8);
    let fields = each_field! {
        a: u8, b: u8, a: i8, a: u16, a: u32, a: u64, a: u128, a: bool, a: char, a: f32, a: f64,
        a: String, a: Name, a: ObjectId, a: ConnectionId, a: TypeRef, a: Handle<Thing>,
        a: Option<u8>, a: [u8; 2], a: [u8; 3], a: (u8, u16), a: (u16, u8), a: Vec<u8>, a: Vec<u16>,
        a: [f32; 4], a: Narrow, a: Clamped, a: (Option<u8>, u8), a: Option<(u8, u8)>,
        a: VecDeque<u8>, a: BTreeSet<u8>, a: BTreeMap<u8, u16>, a: BTreeMap<u16, u8>,
        a: FastMap<u8, u16>, a: FastArray<(u8, u16)>, a: Duration, a: Option<NonZeroU8>,
        a: Option<Result<u8, u16>>, a: Option<Result<u16, u8>>,
        #[rep(range = 0..=9)] a: u8,
        #[rep(range = 1..=9)] a: u8,
        #[rep(range = 0..=10)] a: u8,
        #[rep(range = 0.0..=1.0)] a: f32,
        #[rep(precision = 0.1)] a: f32,
        #[rep(precision = 0.2)] a: f32,
        #[rep(precision = 0.1, range = 0.0..=1.0)] a: f32,
        #[rep(precision = 0.1, range = 1.0..=2.0)] a: f32,
        #[rep(array_size = 31)] a: Vec<u8>,
        #[rep(max_len = 32)] a: Vec<u8>,
        #[rep(max_len = 32)] a: String,
        #[rep(quat_bits = 10)] a: [f32; 4],
        #[rep(quat_bits = 11)] a: [f32; 4],
        #[rep(opaque)] a: String,
        #[rep(opaque, max_len = 32)] a: String,
        #[rep(cond = "OwnerOnly")] a: u8,
        #[rep(cond = "InitialOnly")] a: u8,
        #[rep(skip)] a: u8,
    };
    let shapes = [
        ("a, b", fingerprint!(struct { a: u8, b: u8 })),
        ("b, a", fingerprint!(struct { b: u8, a: u8 })),
        ("renamed", fingerprint!(#[rep(name = "Other")] struct { a: u8 })),
        ("A, B", fingerprint!(enum { #[default] A, B })),
        ("B, A", fingerprint!(enum { B, #[default] A })),
        ("A, B, C", fingerprint!(enum { #[default] A, B, C })),
        ("A, B(u8)", fingerprint!(enum { #[default] A, B(u8) })),
    ];
    let mut known = HashMap::new();
    for (label, fingerprint) in fields.into_iter().chain(shapes) {
        assert_eq!(known.insert(fingerprint, label), None, "`{label}` is no different");
    }
}

#[test]
fn the_default_bounds_change_the_fingerprint() {
    #[derive(Replicated, Default)]
    struct Note(Vec<u8>, String);
    let plain = Schema::builder().register::<Note>();
    for builder in [plain.clone().default_array_size(8), plain.default_max_len(8)] {
        assert_ne!(builder.build().unwrap().fingerprint(), schema_of::<Note>().fingerprint());
    }
}

#[test]
fn local_matters_leave_the_fingerprint_alone() {
    let plain = fingerprint!(struct { a: u8 });
    assert_eq!(fingerprint!(struct { a: u8, #[rep(skip)] b: u8 }), plain);
    assert_eq!(fingerprint!(#[rep(copy = "Manual")] struct { a: u8 }), plain);
}

#[test]
fn peers_whose_defaults_differ_are_refused_or_agree_on_the_value() {
    #[derive(Replicated)]
    struct Lamp<const LEVEL: u8>(u8);
    impl<const LEVEL: u8> Default for Lamp<LEVEL> {
        fn default() -> Self {
            Self(LEVEL)
        }
    }
    let mut sim = simulate!(Lamp<1>);
    let client = sim.connect_client(Client::new(schema_of::<Lamp<2>>()), delayed());
    sim.server_mut().admit(client).unwrap();
    let lamps = [0, 1, 2].map(|level| sim.spawn(Lamp::<1>(level)).id());
    match sim.settle() {
        Ok(_) => assert_eq!(lamps.map(|id| sim.copy::<Lamp<2>>(client, id.into()).0), [0, 1, 2]),
        Err(error) => assert!(matches!(
            error,
            SettleError::Disconnected(_, DisconnectReason::SchemaMismatch(_))
        )),
    }
}

#[test]
fn two_types_with_one_name_are_an_error_until_one_is_renamed() {
    #[derive(Replicated, Default)]
    struct Slot<T>(T);
    let first = Schema::builder().register::<Slot<u8>>();
    let error = first.clone().register::<Slot<bool>>().build().unwrap_err();
    assert_eq!(error, SchemaError::DuplicateName("Slot".into()));

    let mut sim = Simulation::new(first.register_as::<Slot<bool>>("Flag").build().unwrap(), 1);
    let (number, flag) = (sim.spawn(Slot(7u8)), sim.spawn(Slot(true)));
    let client = join(&mut sim);
    assert_eq!((sim.copy(client, number).0, sim.copy(client, flag).0), (7, true));
}

#[test]
fn the_default_array_size_is_from_1_to_64() {
    let error = |size| Schema::builder().default_array_size(size).build().err();
    let refused = |size| Some(SchemaError::DefaultArraySize(size));
    assert_eq!([0, 1, 64, 65].map(error), [refused(0), None, None, refused(65)]);
}

#[test]
fn the_default_max_len_is_from_1_byte_to_64_mib() {
    const MAX: usize = 64 << 20;
    let error = |len| Schema::builder().default_max_len(len).build().err();
    let refused = |len| Some(SchemaError::DefaultMaxLen(len));
    assert_eq!([0, 1, MAX, MAX + 1].map(error), [refused(0), None, None, refused(MAX + 1)]);
}

#[test]
fn a_type_can_be_registered_twice_but_not_under_two_names() {
    let once = Schema::builder().register::<Point>();
    let twice = once.clone().register::<Point>().build().unwrap();
    assert_eq!(twice.fingerprint(), schema_of::<Point>().fingerprint());

    let error = once.register_as::<Point>("Spot").build().unwrap_err();
    assert_eq!(error, SchemaError::TwoNames("Point".into(), "Spot".into()));
}

#[test]
fn an_empty_name_is_refused() {
    let builder = Schema::builder().register::<Blob>().register_as::<Point>("");
    assert_eq!(builder.build().unwrap_err(), SchemaError::EmptyName);
}

#[test]
fn a_type_that_contains_itself_is_refused_at_the_field_that_closes_the_cycle() {
    #[derive(Replicated, Default)]
    struct Tree {
        children: Vec<Tree>,
    }
    #[derive(Replicated, Default)]
    struct Room {
        chests: Vec<Chest>,
    }
    #[derive(Replicated)]
    struct Chest {
        inside: Option<Room>,
    }
    #[derive(Replicated, Default)]
    struct House(Room);
    let cycle = |builder: SchemaBuilder| match builder.build().unwrap_err() {
        SchemaError::Recursive { type_name, field, .. } => (type_name, field),
        other => panic!("{other}"),
    };
    assert_eq!(cycle(Schema::builder().register::<Tree>()), ("Tree", "children"));
    assert_eq!(cycle(Schema::builder().register::<House>()), ("Chest", "inside"));
}

#[test]
fn bounds_that_allow_more_than_256_mib_are_refused() {
    #[derive(Replicated, Default)]
    struct Film<const REELS: usize>(#[rep(array_size = REELS, max_len = 64 << 20)] Vec<String>);
    assert_eq!(Schema::builder().register::<Film<3>>().build().err(), None);
    let error = Schema::builder().register::<Film<5>>().build().unwrap_err();
    assert_eq!(error, SchemaError::TooLarge("Film".into()));
}

#[test]
fn a_default_whose_opaque_value_is_over_its_bound_is_refused() {
    #[derive(Replicated)]
    struct Save<const LEN: usize> {
        #[rep(opaque, max_len = 16)]
        data: String,
    }
    impl<const LEN: usize> Default for Save<LEN> {
        fn default() -> Self {
            Self { data: "x".repeat(LEN) }
        }
    }
    assert_eq!(Schema::builder().register::<Save<4>>().build().err(), None);
    assert!(matches!(
        Schema::builder().register::<Save<17>>().build(),
        Err(SchemaError::OversizedDefault { type_name: "Save", field: "data", .. })
    ));
}
