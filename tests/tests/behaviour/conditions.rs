//! Who receives which property.

use crate::support::*;

#[derive(Clone, Copy, Debug)]
struct Facts {
    i: bool,
    o: bool,
    s: bool,
    p: bool,
    y: bool,
}

type Rule = (Condition, fn(Facts) -> bool);

/// Declares the truth table, and a type with a field for each of its rows.
macro_rules! table {
    ($($field:ident $condition:ident $rule:expr;)*) => {
        #[derive(Replicated, Default)]
        struct Every {
            $(#[rep(cond = $condition)] $field: u8,)*
        }
        impl Every {
            fn of(value: u8) -> Self {
                Self { $($field: value,)* }
            }
            fn values(&self) -> Vec<(Condition, u8)> {
                vec![$((Condition::$condition, self.$field),)*]
            }
        }
        const TABLE: &[Rule] = &[$((Condition::$condition, $rule),)*];
    };
}

table! {
    a None |_| true;
    b InitialOnly |f| f.i;
    c OwnerOnly |f| f.o;
    d SkipOwner |f| !f.o;
    e SimulatedOnly |f| f.s;
    f AutonomousOnly |f| !f.s;
    g SimulatedOrPhysics |f| f.s || f.p;
    h InitialOrOwner |f| f.i || f.o;
    i ReplayOrOwner |f| f.y || f.o;
    j ReplayOnly |f| f.y;
    k SkipReplay |f| !f.y;
    l SimulatedOnlyNoReplay |f| f.s && !f.y;
    m SimulatedOrPhysicsNoReplay |f| (f.s || f.p) && !f.y;
    n Custom |_| true;
    o Dynamic |_| true;
    p Never |_| false;
}

/// Sets owner, autonomy, physics and replay from four bits. Returns the facts after first sight.
fn arrange(sim: &mut Simulation, client: ConnectionId, object: ObjectId, bits: u8) -> Facts {
    let [o, autonomous, p, y] = [1, 2, 4, 8].map(|bit| bits & bit != 0);
    let server = sim.server_mut();
    server.set_owner(object, o.then_some(client)).unwrap();
    server.set_autonomous(object, autonomous).unwrap();
    server.set_replicates_physics(object, p).unwrap();
    server.set_replay(client, y).unwrap();
    Facts { i: false, o, s: !(o && autonomous), p, y }
}

#[test]
fn every_condition_follows_the_table_at_first_sight_and_across_every_change_of_facts() {
    for (from, to) in (0..16).flat_map(|from| (0..16).map(move |to| (from, to))) {
        let mut sim = simulate!(seed u64::from(from * 16 + to); Every);
        let (client, object) = (sim.connect(faulty()), sim.spawn(Every::of(1)));
        let mut expected = Every::default().values();
        let mut check = |sim: &mut Simulation, facts: Facts, value: u8| {
            *sim.edit(object) = Every::of(value);
            sim.sync();
            for ((_, rule), (_, held)) in TABLE.iter().zip(&mut expected) {
                *held = if rule(facts) { value } else { *held };
            }
            assert_eq!(sim.copy(client, object).values(), expected, "{from} to {to}, at {facts:?}");
        };
        let facts = arrange(&mut sim, client, object.id(), from);
        check(&mut sim, Facts { i: true, ..facts }, 1);
        check(&mut sim, facts, 2);
        let facts = arrange(&mut sim, client, object.id(), to);
        check(&mut sim, facts, 2);
        check(&mut sim, facts, 3);
        let facts = arrange(&mut sim, client, object.id(), from);
        check(&mut sim, facts, 4);
    }
}

#[derive(Replicated, Default)]
struct Switched {
    #[rep(cond = "Custom")]
    custom: u8,
    #[rep(cond = "Dynamic")]
    dynamic: u8,
}

#[test]
fn a_dynamic_condition_follows_the_table() {
    let settable = TABLE
        .iter()
        .filter(|(condition, _)| ![Condition::Custom, Condition::Dynamic].contains(condition));
    for (&(condition, rule), bits) in settable.flat_map(|row| (0..16).map(move |bits| (row, bits)))
    {
        let mut sim = simulate!(Switched);
        let (client, object) =
            (sim.connect(delayed()), sim.spawn(Switched { custom: 0, dynamic: 1 }));
        let facts = arrange(&mut sim, client, object.id(), bits);
        sim.server_mut().set_dynamic_condition(object, "dynamic", condition).unwrap();
        sim.sync();
        sim.edit(object).dynamic = 2;
        sim.sync();
        let expected = if rule(facts) { 2 } else { rule(Facts { i: true, ..facts }).into() };
        assert_eq!(sim.copy(client, object).dynamic, expected, "{condition} at {facts:?}");
    }
}

#[test]
fn a_custom_switch_withholds_one_objects_property_until_it_is_on_again() {
    let (mut sim, client, off) = watch(Switched { custom: 1, dynamic: 0 });
    let on = sim.spawn(Switched::default());
    sim.server_mut().set_custom_condition(off, "custom", false).unwrap();
    (sim.edit(off).custom, sim.edit(on).custom) = (2, 2);
    let late = join(&mut sim);
    assert_eq!(
        [client, late].map(|id| [off, on].map(|object| sim.copy(id, object).custom)),
        [[1, 2], [0, 2]]
    );

    sim.server_mut().set_custom_condition(off, "custom", true).unwrap();
    sim.sync();
    assert_eq!([client, late].map(|id| sim.copy(id, off).custom), [2, 2]);
}

#[test]
fn a_switch_on_the_wrong_property_is_an_error() {
    let (mut sim, _, object) = watch(Switched::default());
    let server = sim.server_mut();
    assert!(matches!(
        server.set_custom_condition(object, "dynamic", true),
        Err(Error::WrongCondition { .. })
    ));
    assert!(matches!(
        server.set_custom_condition(object, "other", true),
        Err(Error::NoSuchProperty { .. })
    ));
    let outcome = server.set_dynamic_condition(object, "dynamic", Condition::NetGroup);
    assert_eq!(outcome, Err(Error::InvalidCondition(Condition::NetGroup)));
}

#[derive(Replicated, Default)]
struct Spy {
    cover: u32,
    #[rep(cond = "OwnerOnly", max_len = 5000)]
    secret: String,
    #[rep(cond = "OwnerOnly")]
    codes: (u32, Vec<Name>),
    #[rep(cond = "InitialOnly")]
    origin: u32,
    #[rep(cond = "Never")]
    thoughts: u32,
}

#[test]
fn the_new_owner_gets_an_owner_only_value_that_did_not_change() {
    let (mut sim, first, spy) = watch(Spy { secret: "plans".into(), ..Spy::default() });
    let second = sim.connect(faulty());
    for owner in [first, second] {
        sim.sync();
        assert_eq!(sim.copy(owner, spy).secret, "");
        sim.server_mut().set_owner(spy, Some(owner)).unwrap();
        sim.sync();
        assert_eq!(sim.copy(owner, spy).secret, "plans");
    }
    assert_eq!(sim.copy(first, spy).secret, "plans");
}

#[test]
fn a_resend_carries_no_value_from_after_the_condition_turned_false() {
    let (mut rig, spy) = Rig::with(Spy::default());
    rig.server.set_owner(spy, Some(rig.connection)).unwrap();
    rig.sync();
    let lost = rig.change(spy, |spy| spy.secret = "permitted".into());
    assert_eq!(appearances(&lost, "permitted"), 1);
    rig.server.set_owner(spy, None).unwrap();
    rig.server.get_mut(spy).unwrap().secret = "withheld".into();
    assert_eq!(appearances(&rig.sync(), "withheld"), 0);
    assert_ne!(rig.copy(spy).secret, "withheld");
}

#[test]
fn a_condition_that_turns_true_again_overwrites_what_the_copy_kept() {
    let (mut sim, client, spy) = watch(Spy::default());
    for (owner, code, held) in [(Some(client), 5, 5), (None, 0, 5), (Some(client), 0, 0)] {
        sim.server_mut().set_owner(spy, owner).unwrap();
        sim.edit(spy).codes.0 = code;
        sim.sync();
        assert_eq!(sim.copy(client, spy).codes.0, held);
    }
}

#[test]
fn each_connection_gets_an_initial_value_as_of_its_own_first_sight_even_after_a_loss() {
    let (mut sim, early, _) = watch(Spy::default());
    let unlucky = join(&mut sim);
    sim.set_link(unlucky, dead());
    let spy = sim.spawn(Spy { origin: 1, ..Spy::default() });
    sim.steps(10);
    sim.set_link(unlucky, delayed());
    sim.sync();
    sim.edit(spy).origin = 2;
    let late = join(&mut sim);
    assert_eq!([early, unlucky, late].map(|id| sim.copy(id, spy).origin), [1, 1, 2]);
}

#[test]
fn a_copy_keeps_its_initial_value_while_its_spawn_is_unacknowledged() {
    let (mut rig, _) = Rig::with(Spy::default());
    let spy = rig.server.spawn(Spy { origin: 1, ..Spy::default() }).unwrap();
    let spawn = rig.tick();
    rig.deliver(&spawn);
    let change = rig.change(spy, |spy| (spy.cover, spy.origin) = (2, 2));
    rig.deliver(&change);
    rig.sync();
    assert_eq!((rig.copy(spy).cover, rig.copy(spy).origin), (2, 1));
}

#[test]
fn a_change_to_a_withheld_value_sends_nothing() {
    let (mut sim, client, spy) = watch(Spy::default());
    assert_silent(&mut sim, client, |sim, count| {
        let spy = sim.edit(spy);
        (spy.codes.0, spy.origin, spy.thoughts) = (count, count, count);
    });
}

/// Every step's packets to a client that owns some spies for a while. `noise` decides how and
/// when the values that it may not see change.
fn overheard(seed: u64, link: Link, noise: Option<u64>) -> Vec<Packets> {
    let mut sim = simulate!(seed seed; Spy);
    let spies = [(); 3].map(|()| sim.spawn(Spy::default()));
    let (client, rival) = (join(&mut sim), join(&mut sim));
    sim.set_link(client, link);
    let (mut script, mut noise) =
        (fastrand::Rng::with_seed(seed), noise.map(fastrand::Rng::with_seed));
    let mut step = |step: usize| {
        for (index, spy) in spies.into_iter().enumerate() {
            let (owned, end) = ((step / 20 + index).is_multiple_of(3), 200 + 10 * index);
            if step > end {
                continue;
            }
            sim.server_mut().set_owner(spy, Some(if owned { client } else { rival })).unwrap();
            if script.u8(..5) == 0 {
                sim.edit(spy).cover += 1;
            }
            if owned {
                let spy = sim.edit(spy);
                (spy.secret, spy.codes) = ("known".into(), (step as u32 / 8, vec!["known".into()]));
            }
            if let Some(noise) = noise.as_mut().and_then(|noise| noise.bool().then_some(noise)) {
                let spy = sim.edit(spy);
                (spy.origin, spy.thoughts) = (noise.u32(..), noise.u32(..));
                if !owned {
                    spy.secret = "?".repeat(noise.usize(..3000));
                    spy.codes = (noise.u32(..), vec![noise.u32(..).to_string().into()]);
                }
            }
            if step == end {
                sim.server_mut().despawn(spy).unwrap();
            }
        }
        sent(&mut sim, client)
    };
    (0..300).map(&mut step).collect()
}

#[test]
fn runs_that_differ_only_in_withheld_values_give_a_connection_identical_bytes() {
    for seed in 0..8 {
        for link in [delayed(), faulty(), faulty().latency_ms(700)] {
            let (quiet, noisy) = (overheard(seed, link, None), overheard(seed, link, Some(seed)));
            assert!(appearances(&quiet.concat(), "known") > 0);
            for (step, (quiet, noisy)) in quiet.iter().zip(&noisy).enumerate() {
                assert_eq!(quiet, noisy, "step {step} of seed {seed} on {link:?}");
            }
        }
    }
}

#[test]
fn how_long_a_secret_takes_to_reach_its_owner_does_not_show_in_the_ids_that_others_see() {
    let [short, long] = [0, 4000].map(|len| {
        let mut sim = simulate!(Spy);
        let (client, rival) = (join(&mut sim), join(&mut sim));
        sim.server_mut().set_bandwidth(rival, 8000).unwrap();
        let spy = sim.spawn(Spy::default());
        sim.server_mut().set_owner(spy, Some(rival)).unwrap();
        sim.steps(SECOND);
        sim.edit(spy).secret = "?".repeat(len);
        sim.server_mut().despawn(spy).unwrap();
        let (mut packets, mut rival_held, mut is_reused) = (Packets::new(), 0, false);
        for _ in 0..2 * SECOND {
            let new = sim.spawn(Spy::default());
            // The low half of an id is its slot.
            is_reused |= new.id().to_bits() as u32 == spy.id().to_bits() as u32;
            packets.extend(sent(&mut sim, client));
            rival_held += u32::from(sim.client(rival).contains(spy));
        }
        assert!(is_reused);
        (packets, rival_held)
    });
    assert!(long.1 > short.1 + 5, "{} steps against {}", long.1, short.1);
    assert!(short.0 == long.0);
}
