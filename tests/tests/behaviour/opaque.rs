//! Opaque values that hold `glam` types, and peers that disagree on what one holds.

use crate::support::*;

#[test]
fn an_opaque_value_can_hold_glam_types() {
    use replicate_runtime::glam::{Mat4, Quat, Vec3};
    #[derive(Replicated, Clone, Debug, Default, PartialEq)]
    struct Path(#[rep(opaque)] Vec<(Vec3, Quat, Mat4)>);
    let path = Path(vec![(Vec3::X, Quat::IDENTITY, Mat4::IDENTITY)]);
    let (sim, client, object) = watch(path.clone());
    assert_eq!(*sim.copy(client, object), path);
}

/// The fingerprint of a schema with an opaque `Coins`, in a module of its own.
macro_rules! fingerprint {
    ($field:ty $(, $coins:item)?) => {{
        $(#[derive(PartialEq, bitcode::Encode, bitcode::Decode)] $coins)?
        #[derive(Replicated, Default)]
        struct Purse(#[rep(opaque)] Option<$field>);
        schema_of::<Purse>().fingerprint()
    }};
}

#[test]
fn the_fingerprint_covers_an_opaque_types_names_and_structure() {
    let all = [
        fingerprint!(u32),
        fingerprint!(i32),
        fingerprint!(f64),
        fingerprint!(u64),
        fingerprint!(Gems, struct Gems(u32);),
        fingerprint!(Coins, struct Coins(u32);),
        fingerprint!(Coins, struct Coins(u16);),
        fingerprint!(Coins, struct Coins(f32);),
        fingerprint!(Coins, struct Coins([u8; 4]);),
        fingerprint!(Coins, struct Coins(u32, u32);),
        fingerprint!(Coins, struct Coins(u8, u32);),
        fingerprint!(Coins, struct Coins(u32, u8);),
        fingerprint!(Coins, struct Coins(u32, bool);),
        fingerprint!(Coins, struct Coins(Vec<u32>);),
        fingerprint!(Coins, struct Coins(Vec<f32>);),
        fingerprint!(
            Coins,
            enum Coins {
                A,
                B,
                C,
            }
        ),
        fingerprint!(
            Coins,
            enum Coins {
                A,
                B,
                C,
                D,
                E,
            }
        ),
        fingerprint!(
            Coins,
            enum Coins {
                A(u32),
                B,
            }
        ),
    ];
    for (place, fingerprint) in all.iter().enumerate() {
        assert!(!all[..place].contains(fingerprint), "type {place} is taken for an earlier one");
    }
    assert_eq!(
        fingerprint!(
            Coins,
            struct Coins {
                gold: u32,
            }
        ),
        all[5]
    );
    // It depends neither on the compiler's names for these types, nor on the width of a `usize`.
    assert_eq!(fingerprint!(std::collections::HashMap<String, usize>), 11_156_255_860_152_789_315);
}

/// One release of a game. The opaque type in its `Purse` is all that differs between them, and too
/// little for the handshake to notice.
macro_rules! release {
    ($module:ident, $coins:ty, $default:expr) => {
        mod $module {
            use super::*;

            #[derive(PartialEq, bitcode::Encode, bitcode::Decode)]
            pub struct Coins($coins);

            impl Default for Coins {
                fn default() -> Self {
                    Self($default)
                }
            }

            #[derive(Replicated, Default)]
            pub struct Purse {
                #[rep(opaque)]
                pub coins: Coins,
            }

            #[derive(Replicated, Default)]
            #[rep(authority = "Request")]
            pub struct Hero {
                pub purses: Vec<Purse>,
                #[rep(server)]
                pub story: String,
            }

            #[derive(Rpc)]
            #[rpc(to = "Client")]
            pub struct Pay(pub Purse);

            #[derive(Rpc)]
            #[rpc(to = "Client", unreliable)]
            pub struct Show(pub Purse);

            #[derive(Rpc)]
            #[rpc(to = "Server")]
            pub struct Buy(pub Purse);

            #[derive(Rpc)]
            #[rpc(to = "Server", unreliable)]
            pub struct Offer(pub Purse);

            pub fn schema() -> Schema {
                let types = Schema::builder().opaque_from_clients(true).register::<Hero>();
                let down = types.register_rpc::<Pay>().register_rpc::<Show>();
                down.register_rpc::<Buy>().register_rpc::<Offer>().build().unwrap()
            }
        }
    };
}

release!(old, (u32, char), (u32::MAX, 'a'));
release!(new, (char, u32), ('a', u32::MAX));

fn rich() -> old::Hero {
    old::Hero { purses: vec![old::Purse::default()], ..old::Hero::default() }
}

fn richer() -> new::Hero {
    new::Hero { purses: vec![new::Purse::default()], ..new::Hero::default() }
}

#[test]
fn an_opaque_value_that_does_not_decode_ends_the_connection_and_names_the_field() {
    let cases: [fn(&mut Rig, Handle<old::Hero>); 9] = [
        |rig, _| _ = rig.server.spawn(rich()).unwrap(),
        |rig, _| _ = rig.server.spawn(old::Hero { story: "x".repeat(5000), ..rich() }).unwrap(),
        // The client writes this one, so the value comes as a correction.
        |rig, hero| rig.server[hero] = rich(),
        |rig, _| rig.server.send_message(rig.connection, old::Pay(Default::default())).unwrap(),
        |rig, _| rig.server.send_message(rig.connection, old::Show(Default::default())).unwrap(),
        |rig, _| rig.client.send_message(new::Buy(Default::default())).unwrap(),
        |rig, _| rig.client.send_message(new::Offer(Default::default())).unwrap(),
        |rig, hero| *rig.client.get_mut(hero.id().into()).unwrap() = richer(),
        |rig, _| _ = rig.client.spawn(richer()).unwrap(),
    ];
    for (case, act) in cases.into_iter().enumerate() {
        let (mut server, client) = (Server::new(old::schema()), Client::new(new::schema()));
        let connection = server.connect().unwrap();
        server.admit(connection).unwrap();
        server.allow_client_spawns::<old::Hero>(1).unwrap();
        let hero = server.spawn(old::Hero::default()).unwrap();
        server.set_owner(hero, Some(connection)).unwrap();
        let mut rig = Rig { server, client, connection, now: Duration::ZERO };
        rig.sync();

        act(&mut rig, hero);
        for _ in 0..SECOND {
            rig.tick().iter().for_each(|packet| _ = rig.client.receive(rig.now, packet));
            rig.replies()
                .iter()
                .for_each(|packet| _ = rig.server.receive(rig.now, connection, packet));
        }
        let reason = rig.client.disconnect_reason().cloned();
        let Some(DisconnectReason::OpaqueMismatch { type_name, field, .. }) = &reason else {
            panic!("case {case} ended with {reason:?}");
        };
        assert_eq!([type_name, field], ["Purse", "coins"]);
        assert_eq!(departures(&mut rig.server), [(connection, reason.unwrap())]);
    }
}
