//! Other crates' types, through `with` and `mint`.

use std::net::Ipv4Addr;
use std::sync::Mutex;

use crate::support::*;

mod address {
    use std::net::Ipv4Addr;

    pub const INTERIOR_MUTABILITY: bool = false;

    pub fn to_wire(address: &Ipv4Addr) -> [u8; 4] {
        address.octets()
    }

    pub fn from_wire(octets: [u8; 4]) -> Ipv4Addr {
        octets.into()
    }
}

mod locked {
    use std::sync::Mutex;

    pub fn to_wire<T: Clone>(lock: &Mutex<T>) -> T {
        lock.lock().unwrap().clone()
    }

    pub fn from_wire<T>(value: T) -> Mutex<T> {
        value.into()
    }
}

#[derive(Replicated, Debug, Default, PartialEq)]
enum Route {
    #[default]
    Direct,
    Relay(#[rep(with = address)] Ipv4Addr),
}

#[derive(Replicated, Default)]
struct Lobby {
    routes: Vec<Route>,
    #[rep(with = "locked", precision = 0.5, notify)]
    load: Mutex<f32>,
    #[rep(skip)]
    last_load: f32,
}

impl Lobby {
    fn on_rep_load(&mut self, old: Mutex<f32>) {
        self.last_load = old.into_inner().unwrap();
    }
}

#[test]
fn a_module_converts_a_field_whose_keys_apply_to_what_it_makes() {
    let routes = || vec![Route::Relay(Ipv4Addr::LOCALHOST)];
    let (mut sim, client, lobby) =
        watch(Lobby { routes: routes(), load: 1.1.into(), last_load: 0.0 });
    // No mutable borrow marks this write.
    *sim.server()[lobby].load.lock().unwrap() = 2.4;
    sim.steps(10);
    let copy = sim.copy(client, lobby);
    assert_eq!((&copy.routes, *copy.load.lock().unwrap(), copy.last_load), (&routes(), 2.5, 1.0));
}

#[test]
fn a_module_converts_a_calls_argument() {
    #[derive(Rpc)]
    #[rpc(to = "Server")]
    struct Report(#[rep(with = locked)] Mutex<f32>);
    let mut sim = Simulation::new(Schema::builder().register_rpc::<Report>().build().unwrap(), 1);
    let client = sim.connect(delayed());
    sim.sync();
    let refused = sim.client_mut(client).send_message(Report(f32::NAN.into()));
    assert!(matches!(refused, Err(Error::ValueNotFinite { .. })));
    sim.client_mut(client).send_message(Report(3.0.into())).unwrap();
    sim.sync();
    let report = sim.server_mut().drain_events().find_map(|event| match event {
        ServerEvent::Call { call, .. } => call.take::<Report>().ok(),
        _ => None,
    });
    assert_eq!(report.unwrap().0.into_inner().unwrap(), 3.0);
}

/// A math library, which knows `mint` and nothing of replicate.
mod math {
    #[derive(Clone, Default)]
    pub struct Vector<T>(pub [T; 3]);

    impl<T> From<::mint::Vector3<T>> for Vector<T> {
        fn from(vector: ::mint::Vector3<T>) -> Self {
            Self(vector.into())
        }
    }

    #[expect(clippy::from_over_into, reason = "`nalgebra` and `euclid` do so")]
    impl<T> Into<::mint::Vector3<T>> for Vector<T> {
        fn into(self) -> ::mint::Vector3<T> {
            self.0.into()
        }
    }

    #[derive(Clone, Default)]
    pub struct Turn(pub [f32; 4]);

    impl From<::mint::Quaternion<f32>> for Turn {
        fn from(turn: ::mint::Quaternion<f32>) -> Self {
            Self(turn.into())
        }
    }

    impl From<Turn> for ::mint::Quaternion<f32> {
        fn from(turn: Turn) -> Self {
            turn.0.into()
        }
    }
}

#[test]
fn any_math_librarys_vectors_take_the_keys_of_vectors() {
    use replicate_runtime::mint::{quaternion, vector3};
    #[derive(Replicated, Default)]
    struct Ship {
        #[rep(with = vector3, position, precision = 0.5, interpolate)]
        at: math::Vector<f32>,
        #[rep(with = quaternion, quat_bits = 16, interpolate)]
        facing: math::Turn,
        #[rep(with = vector3, body = "position")]
        hull: math::Vector<f32>,
        marks: Vec<::mint::Point2<i16>>,
    }
    let (facing, marks) = (math::Turn([0.0, 0.0, 0.0, 1.0]), vec![[1, -2].into()]);
    let (mut sim, client, ship) = watch(Ship { facing, marks: marks.clone(), ..Ship::default() });
    sim.server_mut().set_viewer(client, [0.0; 3]).unwrap();
    for tick in 1..=40 {
        let (x, (sin, cos)) = (tick as f32, (tick as f32 / 50.0).sin_cos());
        let value = sim.edit(ship);
        (value.at.0[0], value.hull.0[0], value.facing.0) = (x + 0.1, x, [0.0, 0.0, sin, cos]);
        sim.step();
        let now = sim.now() + Duration::from_millis(11);
        sim.client_mut(client).begin_frame(now);
    }
    let Ship { at, facing, hull, marks: sampled_marks } = sim.client(client).sample(ship).unwrap();
    let x = at.0[0];
    assert!((20.0..40.0).contains(&x) && x % 0.5 != 0.0, "{x}");
    assert!((hull.0[0] - x).abs() < 1e-3 && (facing.0[2].asin() * 50.0 - x).abs() < 0.01);
    assert_eq!((sim.copy(client, ship).at.0[0] % 1.0, sampled_marks), (0.0, marks));

    sim.edit(ship).at.0[0] = 500.0;
    sim.sync();
    assert!(!sim.client(client).contains(ship));
}
