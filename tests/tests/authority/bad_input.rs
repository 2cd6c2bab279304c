//! Damaged writes, and types that clients cannot safely write.

use replicate_runtime::{Name, RefusedWrites, SchemaError};

use crate::support::*;

/// A game, and a packet of Alice's that has not been delivered.
fn scene(act: impl Fn(&mut Client, Handle<Cart>)) -> (Game, Handle<Cart>, Vec<u8>) {
    let mut game = Game::driven(1, Link::default(), Transfer::Request);
    let Game { sim, alice, bob, cart } = &mut game;
    sim.server_mut().allow_client_spawns::<Cart>(1).unwrap();
    let bobs = sim.spawn(Cart::default());
    sim.server_mut().set_owner(bobs, Some(*bob)).unwrap();
    sim.sync();
    act(sim.client_mut(*alice), *cart);
    let (now, mut packet) = (sim.now() + Duration::from_millis(30), Vec::new());
    sim.client_mut(*alice).send(now, |bytes| packet = bytes.to_vec());
    (game, bobs, packet)
}

fn write(client: &mut Client, cart: Handle<Cart>) {
    let cart = client.get_mut(cart).unwrap();
    (cart.x, cart.label, cart.fuel) = (5, "żółw".into(), 3);
    cart.cargo.push(1);
}

fn spawn_and_release(client: &mut Client, cart: Handle<Cart>) {
    client.spawn(Cart { x: 1, label: "new".into(), fuel: 2, ..Cart::default() }).unwrap();
    client.release_authority(cart).unwrap();
    client.request_authority(cart).unwrap();
}

#[test]
fn no_flipped_bit_writes_what_is_not_the_clients() {
    let mut refused = RefusedWrites::default();
    for act in [write, spawn_and_release] {
        for bit in 0..scene(act).2.len() * 8 {
            let (Game { mut sim, alice, bob, cart }, bobs, mut packet) = scene(act);
            packet[bit / 8] ^= 1 << (bit % 8);
            let now = sim.now();
            _ = sim.server_mut().receive(now, alice, &packet);
            let server = sim.server();
            refused += server.refused_writes();
            let is_blank = |cart: &Cart| cart.x == 0 && cart.label.is_empty() && cart.fuel == 0;
            assert!(is_blank(server.get(bobs).unwrap()) && server.writer(bobs) == Some(bob));
            if server.refused_writes().total() > 0 {
                assert!(is_blank(server.get(cart).unwrap()) && server.iter::<Cart>().count() == 2);
            }
            for (_, cart) in server.iter::<Cart>() {
                assert!(cart.price == 0 && cart.rumour == 0 && cart.label.len() <= 16);
            }
            sim.set_link(alice, dead());
            sim.steps(3);
            assert!(sim.client(bob).is_connected());
        }
    }
    let RefusedWrites { not_writer, server_property, malformed, .. } = refused;
    assert!(not_writer > 0 && server_property > 0 && malformed > 0, "{refused:?}");
}

#[test]
fn random_damage_causes_no_panic_and_little_allocation() {
    let mut rng = fastrand::Rng::with_seed(3);
    for round in 0..600 {
        let (Game { mut sim, alice, .. }, _, mut packet) =
            scene([write, spawn_and_release][round % 2]);
        let len = packet.len();
        (0..rng.usize(1..5)).for_each(|_| packet[rng.usize(6..len)] = rng.u8(..));
        let now = sim.now();
        let heap =
            allocation_counter::measure(|| _ = sim.server_mut().receive(now, alice, &packet));
        assert!(heap.bytes_max < 256 << 10, "{} bytes for {packet:?}", heap.bytes_max);
        sim.steps(3);
    }
}

#[test]
fn a_stalled_writer_queues_a_bounded_amount() {
    let Game { mut sim, alice, cart, .. } = Game::driven(1, delayed(), Transfer::Request);
    sim.set_link(alice, dead());
    let mut run = |steps: i32| {
        let heap = allocation_counter::measure(|| {
            for step in 0..steps {
                own(&mut sim, alice, cart).label = step.to_string();
                sim.step();
            }
        });
        heap.bytes_current
    };
    run(50);
    assert!(run(400) < 2000);
}

#[test]
fn opaque_values_need_the_schemas_consent_and_names_are_refused() {
    #[derive(Replicated, Default)]
    #[rep(authority = "Player")]
    struct Bag {
        #[rep(opaque)]
        things: Vec<u8>,
        #[rep(server)]
        maker: Name,
    }

    #[derive(Replicated, Default)]
    #[rep(authority = "Player")]
    struct Tags {
        names: FastArray<Name>,
    }

    let refusal = Schema::builder().register::<Tags>().build().unwrap_err();
    assert!(matches!(refusal, SchemaError::NameWrittenByClient { field: "names", .. }));
    let builder = Schema::builder().register::<Bag>();
    let refusal = builder.clone().build().unwrap_err();
    assert!(matches!(refusal, SchemaError::OpaqueWrittenByClient { field: "things", .. }));

    let mut sim = Simulation::new(builder.opaque_from_clients(true).build().unwrap(), 1);
    let alice = sim.connect(faulty());
    let bag = sim.spawn(Bag { things: vec![], maker: "acme".into() });
    sim.server_mut().set_owner(bag, Some(alice)).unwrap();
    sim.server_mut().set_write_check::<Bag>(|_| Verdict::Accept).unwrap();
    sim.sync();
    own(&mut sim, alice, bag).things.push(4);
    sim.sync();
    assert_eq!(everywhere(&sim, bag, |bag| bag.things == [4] && bag.maker == "acme"), [true; 2]);
}

#[test]
fn who_writes_a_property_is_part_of_the_fingerprint() {
    #[derive(Replicated, Default)]
    #[rep(authority = "Request", name = "Wheel")]
    struct Guarded {
        #[rep(server)]
        turns: i32,
    }

    let [open, guarded] =
        [Schema::builder().register::<Wheel>(), Schema::builder().register::<Guarded>()];
    assert_ne!(open.build().unwrap().fingerprint(), guarded.build().unwrap().fingerprint());
}
