//! When handlers run, and what they are given.

use std::mem::take;

use crate::support::*;

/// Its handlers are not in alphabetical order, and each logs its old value and all the new ones.
#[derive(Replicated)]
struct Pawn {
    #[rep(notify)]
    health: u8,
    #[rep(notify = "reloaded")]
    ammo: u8,
    #[rep(notify)]
    items: Vec<u8>,
    #[rep(skip)]
    log: Vec<String>,
}

impl Default for Pawn {
    fn default() -> Self {
        pawn(100, 0, &[])
    }
}

impl Pawn {
    fn on_rep_health(&mut self, old: u8) {
        self.note(format!("health {old}"));
    }
    fn reloaded(&mut self, old: &u8) {
        self.note(format!("ammo {old}"));
    }
    fn on_rep_items(&mut self, old: &[u8]) {
        self.note(format!("items {old:?}"));
    }
    fn note(&mut self, call: String) {
        self.log.push(format!("{call}: {} {} {:?}", self.health, self.ammo, self.items));
    }
}

fn pawn(health: u8, ammo: u8, items: &[u8]) -> Pawn {
    Pawn { health, ammo, items: items.into(), log: Vec::new() }
}

/// Settles, and takes a copy's log.
fn calls(sim: &mut Simulation, client: ConnectionId, pawn: Handle<Pawn>) -> Vec<String> {
    sim.sync();
    take(&mut sim.client_mut(client).get_mut(pawn).unwrap().log)
}

const NONE: [&str; 0] = [];

#[test]
fn when_a_client_joins_each_handler_fires_once_after_all_values_are_written() {
    let (mut sim, _, object) = watch(pawn(9, 9, &[9]));
    *sim.edit(object) = pawn(1, 2, &[3]);
    let client = sim.connect(faulty().duplicate(1.0));
    assert_eq!(
        calls(&mut sim, client, object),
        ["health 100: 1 2 [3]", "ammo 0: 1 2 [3]", "items []: 1 2 [3]"]
    );
}

#[test]
fn at_first_sight_handlers_fire_only_for_values_that_differ_from_the_default() {
    let (mut sim, client, plain) = watch(Pawn::default());
    let zeroed = sim.spawn(pawn(0, 0, &[]));
    assert_eq!(calls(&mut sim, client, plain), NONE);
    assert_eq!(calls(&mut sim, client, zeroed), ["health 100: 0 0 []"]);
}

#[test]
fn handlers_of_changed_fields_run_once_each_in_field_order_on_both_sides() {
    let (mut sim, client, object) = watch(Pawn::default());
    sim.set_link(client, faulty().duplicate(1.0));
    sim.edit(object).items.push(4);
    sim.edit(object).health = 50;
    sim.edit(object).health = 75;
    let expected = ["health 100: 75 0 [4]", "items []: 75 0 [4]"];
    assert_eq!(calls(&mut sim, client, object), expected);
    assert_eq!(sim.edit(object).log, expected);
}

#[test]
fn a_list_edited_on_the_client_becomes_the_servers_when_one_item_changes() {
    for local in [vec![], vec![9, 2, 3], vec![1, 2, 3, 4, 5], vec![1; 40]] {
        let (mut sim, client, object) = watch(pawn(100, 0, &[1, 2, 3]));
        *sim.client_mut(client).get_mut(object).unwrap() = pawn(100, 0, &local);
        sim.edit(object).items[1] = 7;
        let log = calls(&mut sim, client, object);
        assert!(log.len() == 1 && log[0].ends_with(": 100 0 [1, 7, 3]"), "{log:?}");
    }
}

#[test]
fn a_handler_compares_with_the_local_value_and_is_given_it() {
    let (mut sim, client, object) = watch(Pawn::default());
    *sim.client_mut(client).get_mut(object).unwrap() = pawn(75, 5, &[8]);
    *sim.edit(object) = pawn(75, 6, &[]);
    assert_eq!(calls(&mut sim, client, object), ["ammo 5: 75 6 [8]"]);
}

#[test]
fn a_final_state_runs_its_handlers_before_the_despawn() {
    let (mut sim, client, object) = watch(Pawn::default());
    sim.edit(object).health = 0;
    sim.server_mut().despawn(object).unwrap();
    sim.sync();
    assert_eq!(ended::<Pawn>(sim.client_mut(client))[0].1.log, ["health 100: 0 0 []"]);
}

#[test]
fn the_authority_runs_handlers_at_spawn_and_only_when_a_change_is_copied() {
    let mut sim = simulate!(Pawn);
    let object = sim.spawn(pawn(100, 1, &[]));
    sim.server_mut().set_copy_mode(object, CopyMode::Manual).unwrap();
    sim.step();
    sim.edit(object).ammo = 2;
    sim.step();
    assert_eq!(take(&mut sim.edit(object).log), ["ammo 0: 100 1 []"]);
    sim.server_mut().request_copy(object).unwrap();
    sim.step();
    assert_eq!(sim.edit(object).log, ["ammo 1: 100 2 []"]);
}

#[test]
fn a_schema_setting_turns_off_handlers_on_the_authority_alone() {
    let schema = Schema::builder().register::<Pawn>().notify_on_authority(false);
    let mut sim = Simulation::new(schema.build().unwrap(), 1);
    let object = sim.spawn(pawn(100, 1, &[]));
    let client = join(&mut sim);
    sim.edit(object).ammo = 2;
    assert_eq!(calls(&mut sim, client, object).len(), 2);
    assert_eq!(sim.edit(object).log, NONE);
}

#[test]
fn what_a_handler_writes_on_the_authority_goes_out_in_the_next_tick() {
    #[derive(Replicated, Debug, Default, PartialEq)]
    struct Trap(#[rep(notify = "spring")] bool, u8);
    impl Trap {
        fn spring(&mut self, context: &Context) {
            self.1 += u8::from(context.role() == Role::Authority);
        }
    }
    let (mut rig, trap) = Rig::with(Trap::default());
    let (first, second) = (rig.change(trap, |trap| trap.0 = true), rig.tick());
    rig.deliver(&first);
    assert_eq!(*rig.copy(trap), Trap(true, 0));
    rig.deliver(&second);
    assert_eq!(*rig.copy(trap), Trap(true, 1));
}

#[test]
fn notify_always_fires_on_each_receipt_even_of_the_local_value() {
    #[derive(Replicated, Default)]
    struct Gun {
        #[rep(notify_always)]
        ammo: u8,
        heat: u8,
        #[rep(skip)]
        olds: Vec<u8>,
    }
    impl Gun {
        fn on_rep_ammo(&mut self, old: u8) {
            self.olds.push(old);
        }
    }
    let (mut sim, client, gun) = watch(Gun { ammo: 9, ..Gun::default() });
    sim.client_mut(client).get_mut(gun).unwrap().ammo = 8;
    sim.edit(gun).ammo = 8;
    sim.sync();
    sim.edit(gun).heat = 1;
    sim.sync();
    assert_eq!(sim.copy(client, gun).olds, [0, 8]);
}

#[test]
fn every_handler_signature_is_called_with_its_arguments() {
    macro_rules! signatures {
        ($($field:ident ($($parameter:tt)*) $value:expr;)*) => {{
            $({
                #[derive(Replicated, Default)]
                #[rep(context = u32)]
                struct Sign(#[rep(notify = "handler")] String, #[rep(skip)] String);
                impl Sign {
                    fn handler(&mut self, $($parameter)*) {
                        self.1 = $value.to_string();
                    }
                }
                let mut sim = simulate!(Sign);
                let client = sim.connect(delayed());
                sim.server_mut().set_context(7u32);
                sim.client_mut(client).set_context(7u32);
                let sign = sim.spawn(Sign("old".into(), String::new()));
                sim.sync();
                *sim.edit(sign) = Sign("new".into(), String::new());
                sim.sync();
                assert_eq!(sim.copy(client, sign).1, stringify!($field));
                assert_eq!(sim.edit(sign).1, stringify!($field));
            })*
        }};
    }
    signatures! {
        called () "called";
        old (old: String) old;
        old (old: &String) old;
        old (old: &str) old;
        game7 (context: &Context<u32>) format!("game{}", context.game());
        game7 (context: &mut Context<u32>) format!("game{}", context.game_mut());
        old7 (old: String, context: &Context<u32>) format!("{old}{}", context.game());
        old7 (old: String, context: &mut Context<u32>) format!("{old}{}", context.game_mut());
        old7 (old: &str, context: &Context<u32>) format!("{old}{}", context.game());
        old7 (old: &String, context: &mut Context<u32>) format!("{old}{}", context.game_mut());
    }
}

type Calls = Vec<(ObjectId, Role, u64, bool)>;

#[derive(Replicated, Default)]
#[rep(context = Calls)]
struct Bell(#[rep(notify = "ring")] u8);

impl Bell {
    fn ring(&mut self, context: &mut Context<Calls>) {
        let call = (context.object(), context.role(), context.tick(), context.is_first_sight());
        context.game_mut().push(call);
    }
}

#[test]
fn the_context_gives_the_object_the_role_the_tick_first_sight_and_the_games_value() {
    let mut sim = simulate!(Bell);
    let [owner, other] = [(); 2].map(|()| sim.connect(delayed()));
    sim.server_mut().set_context(Calls::new());
    sim.client_mut(owner).set_context(Calls::new());
    sim.client_mut(other).set_context(Calls::new());
    sim.sync();
    let (bell, spawned) = (sim.spawn(Bell(1)), sim.server().current_tick() + 1);
    sim.server_mut().set_owner(bell, Some(owner)).unwrap();
    let changed = spawned + sim.settle().unwrap();
    sim.edit(bell).0 = 2;
    sim.sync();

    let calls = |role| vec![(bell.id(), role, spawned, true), (bell.id(), role, changed, false)];
    assert_eq!(sim.server().context(), Some(&calls(Role::Authority)));
    assert_eq!(sim.client(owner).context(), Some(&calls(Role::Owner)));
    assert_eq!(sim.client(other).context(), Some(&calls(Role::Remote)));
}

#[test]
fn a_missing_context_is_an_error_on_either_side() {
    let mut sim = simulate!(Bell);
    assert!(matches!(sim.server_mut().spawn(Bell(1)), Err(Error::MissingContext(_))));
    sim.connect(delayed());
    assert!(matches!(sim.settle(), Err(SettleError::Refused(_, PacketError::MissingContext(_)))));
}

#[test]
fn a_local_value_that_overflows_its_wire_form_counts_as_changed() {
    #[derive(Replicated, Default)]
    struct Gauge {
        #[rep(notify = "count", range = 0..=100)]
        level: u8,
        #[rep(notify = "count", array_size = 2)]
        marks: Vec<u8>,
        #[rep(notify = "keep", opaque, max_len = 8)]
        note: String,
        #[rep(skip)]
        calls: u32,
        #[rep(skip)]
        old_note: String,
    }
    impl Gauge {
        fn count(&mut self) {
            self.calls += 1;
        }

        fn keep(&mut self, old: String) {
            self.old_note = old;
        }
    }
    let (mut sim, client, gauge) = watch(Gauge { note: "a".into(), ..Gauge::default() });
    let copy = sim.client_mut(client).get_mut(gauge).unwrap();
    (copy.level, copy.marks, copy.note) = (200, vec![1, 2, 3], "x".repeat(50));
    let live = sim.edit(gauge);
    (live.level, live.marks, live.note) = (100, vec![1, 2], "b".into());
    sim.sync();
    let copy = sim.copy(client, gauge);
    assert_eq!((copy.level, &copy.marks[..], copy.calls), (100, &[1, 2][..], 2));
    assert_eq!((&copy.note[..], &copy.old_note[..]), ("b", "a"));
}

#[test]
fn first_sight_handlers_have_run_by_the_spawned_event_which_comes_alone() {
    let (mut rig, _) = Rig::with(Pawn::default());
    seen(&mut rig.client);
    let object = rig.server.spawn(pawn(1, 0, &[])).unwrap();
    let spawn = rig.tick();
    rig.deliver(&spawn);
    assert_eq!(rig.copy(object).log, ["health 100: 1 0 []"]);
    assert_eq!(seen(&mut rig.client), [Seen::Spawned(object.id())]);
}

#[derive(Replicated, Default)]
struct Gauge {
    #[rep(notify)]
    request: u32,
    #[rep(notify)]
    level: u32,
    #[rep(skip)]
    levels_seen: Vec<u32>,
}

impl Gauge {
    fn on_rep_request(&mut self) {
        self.level = self.request;
    }

    fn on_rep_level(&mut self) {
        self.levels_seen.push(self.level);
    }
}

#[test]
fn what_a_handler_writes_counts_as_a_local_edit_until_that_property_arrives() {
    let schema = Schema::builder().register::<Gauge>().notify_on_authority(false);
    let mut sim = replicate_runtime::sim::Simulation::new(schema.build().unwrap(), 1);
    let player = sim.connect(replicate_tests::faulty());
    let gauge = sim.server_mut().spawn(Gauge::default()).unwrap();
    for (request, level) in [(0, 0), (5, 0), (5, 5), (5, 6), (9, 6), (9, 5)] {
        *sim.server_mut().get_mut(gauge).unwrap() = Gauge { request, level, ..Gauge::default() };
        sim.settle().unwrap();
    }
    assert_eq!(sim.client(player).get(gauge).unwrap().levels_seen, [6, 5]);
}
