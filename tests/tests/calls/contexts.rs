//! What a call's handler learns from its context: its role, and the other objects.

use std::panic::{AssertUnwindSafe, catch_unwind};

use replicate_runtime::{Role, Transfer};

use crate::support::*;

#[derive(Replicated, Default)]
#[rep(singleton)]
struct Rules {
    reach: u32,
}

#[derive(Replicated, Default)]
#[rep(authority = "Server")]
struct Door {
    place: u32,
    opened: u32,
    #[rep(skip)]
    roles: Vec<Role>,
    #[rep(skip)]
    saw: Option<Sight>,
}

#[derive(Debug, PartialEq)]
struct Sight {
    named: Option<u32>,
    doors: Vec<u32>,
    reach: Option<u32>,
    lock: Option<u32>,
    parent: Option<ObjectId>,
}

#[derive(Replicated, Default)]
struct Lock(u32);

#[derive(Rpc)]
#[rpc(on = Door, to = "Server", any_caller, handler = "open")]
struct Open;

#[derive(Rpc)]
#[rpc(on = Door, to = "Multicast", run_on_server, handler = "look")]
struct Look(Handle<Door>);

#[derive(Rpc)]
#[rpc(on = Door, to = "Multicast", run_on_server, handler = "slam")]
struct Slam;

impl Door {
    /// A pawn's health stands for its place.
    fn open(&mut self, _: Open, context: &CallContext) {
        let (_, rules) = context.singleton::<Rules>().unwrap();
        let is_near = |(_, pawn): (_, &Pawn)| pawn.health.abs_diff(self.place) <= rules.reach;
        self.opened += u32::from(context.owned_by_caller().any(is_near));
        self.roles.push(context.role());
    }

    fn look(&mut self, Look(named): Look, context: &mut CallContext) {
        let lock = context.component::<Lock>(context.object());
        self.roles.push(context.role());
        self.saw = Some(Sight {
            named: context.get(named).map(|door| door.place),
            doors: context.iter::<Door>().map(|(_, door)| door.place).collect(),
            reach: context.singleton::<Rules>().map(|(_, rules)| rules.reach),
            lock: lock.and_then(|lock| context.get(lock)).map(|lock| lock.0),
            parent: lock.and_then(|lock| context.parent_of(lock)),
        });
        assert_eq!(context.owned_by_caller::<Pawn>().count(), 0);
    }

    fn slam(&mut self, _: Slam, _: &CallContext) {
        self.opened = 9;
        panic!("the game has a fault");
    }
}

fn game(link: Link) -> (Simulation, [ConnectionId; 2], Handle<Door>) {
    let schema = builder().register::<Rules>().register::<Door>().register::<Lock>();
    let schema = schema.register_rpc::<Open>().register_rpc::<Look>().register_rpc::<Slam>();
    let mut sim = Simulation::new(schema.build().unwrap(), 1);
    let clients = [(); 2].map(|()| sim.connect(link));
    sim.spawn(Rules { reach: 2 });
    let door = sim.spawn(Door { place: 10, ..Door::default() });
    sim.sync();
    (sim, clients, door)
}

#[test]
fn a_door_opens_only_for_a_caller_whose_own_pawn_stands_near() {
    let (mut sim, [alice, bob], door) = game(faulty());
    let [near, far] = [11, 50].map(|place| sim.spawn(Pawn::with_health(place)));
    let controller = sim.spawn(Statue(0));
    sim.server_mut().set_owner(controller, Some(alice)).unwrap();
    sim.server_mut().set_owning_object(near, controller).unwrap();
    sim.server_mut().set_owner(far, Some(bob)).unwrap();
    for (caller, opened) in [(bob, 0), (alice, 1)] {
        sim.client_mut(caller).call(door, Open).unwrap();
        sim.sync();
        assert_eq!(sim.copy(bob, door).opened, opened);
    }
    assert_eq!(sim.server()[door].roles, [Role::Authority; 2]);
}

#[test]
fn a_handler_reads_every_object_of_its_peer_but_its_own() {
    let (mut sim, [alice, _], door) = game(faulty());
    let other = sim.spawn(Door { place: 20, ..Door::default() });
    let lock = sim.server_mut().add_component(door, Lock(7)).unwrap();
    let gone = sim.spawn(Door::default());
    sim.sync();
    sim.server_mut().despawn(gone).unwrap();
    sim.sync();
    for (named, place) in [(other, Some(20)), (door, None), (gone, None), (lock.id().into(), None)]
    {
        sim.server_mut().call(door, Look(named)).unwrap();
        sim.sync();
        let parent = Some(door.id());
        let sight = Sight { named: place, doors: vec![20], reach: Some(2), lock: Some(7), parent };
        assert_eq!(sim.server()[door].saw.as_ref(), Some(&sight));
        assert_eq!(sim.copy(alice, door).saw, Some(sight));
    }
}

#[test]
fn a_handler_has_the_role_that_its_peer_reports() {
    let (mut sim, [alice, bob], door) = game(faulty());
    sim.server_mut().set_owner(door, Some(alice)).unwrap();
    for transfer in [Transfer::Server, Transfer::Request, Transfer::Server] {
        sim.server_mut().set_transfer(door, transfer).unwrap();
        sim.sync();
        sim.server_mut().call(door, Look(door)).unwrap();
        sim.sync();
        assert_eq!(sim.copy(alice, door).roles.last().copied(), sim.client(alice).role(door));
    }
    assert_eq!(sim.copy(alice, door).roles, [Role::Owner, Role::Authority, Role::Owner]);
    assert_eq!(sim.copy(bob, door).roles, [Role::Remote; 3]);
    assert_eq!(sim.server()[door].roles, [Role::Authority; 3]);
}

#[test]
fn an_object_outlives_a_panic_in_its_handler() {
    let (mut sim, [alice, _], door) = game(delayed());
    assert!(catch_unwind(AssertUnwindSafe(|| sim.server_mut().call(door, Slam))).is_err());
    sim.sync();
    assert_eq!(sim.copy(alice, door).opened, 9);
}
