//! Multicasts that skip the owner, or run on the server too.

use crate::support::*;

#[derive(Replicated, Default)]
#[rep(context = Log)]
struct Gun {
    #[rep(skip)]
    kicks: Vec<f32>,
}

#[derive(Default)]
struct Log(u32);

#[derive(Rpc)]
#[rpc(on = Pawn, to = "Multicast", skip_owner)]
struct Step(u32);

#[derive(Rpc)]
#[rpc(on = Pawn, to = "Multicast", skip_owner, unreliable)]
struct Dust;

#[derive(Rpc)]
#[rpc(on = Gun, to = "Multicast", skip_owner, run_on_server, handler = "kick")]
struct Kick(#[rep(precision = 0.5)] f32);

#[derive(Rpc)]
#[rpc(on = Gun, to = "Multicast", run_on_server, handler = "log")]
struct Jam;

impl Gun {
    fn kick(&mut self, call: Kick) {
        self.kicks.push(call.0);
    }

    fn log(&mut self, _: Jam, context: &mut CallContext<Log>) {
        context.game_mut().0 += 1;
    }
}

fn game(config: ServerConfig, link: Link) -> (Game, Handle<Gun>) {
    let schema = builder().register::<Gun>().register_rpc::<Step>().register_rpc::<Dust>();
    let schema = schema.register_rpc::<Kick>().register_rpc::<Jam>();
    let mut game = Game::of(schema, config, link, 1);
    let gun = game.sim.server_mut().add_subobject(game.pawn, Gun::default()).unwrap();
    game.sim.sync();
    (game, gun)
}

fn steps(sim: &mut Simulation, client: ConnectionId) -> Vec<u32> {
    received(sim, client).into_iter().map(|Step(number)| number).collect()
}

#[test]
fn it_skips_the_connection_that_owns_the_object_at_the_call() {
    let (Game { mut sim, alice, bob, pawn }, _) = game(ServerConfig::default(), faulty());
    for (number, owner) in (0..).zip([Some(alice), Some(bob), None]) {
        sim.server_mut().set_owner(pawn, owner).unwrap();
        sim.server_mut().call(pawn, Step(number)).unwrap();
    }
    sim.sync();
    assert_eq!([steps(&mut sim, alice), steps(&mut sim, bob)], [[1, 2], [0, 2]]);
}

#[test]
fn the_owner_is_sent_no_byte_of_it() {
    let (Game { mut sim, alice, bob, pawn }, _) = game(ServerConfig::default(), delayed());
    let keep_alive = replicate_tests::KEEP_ALIVE_BYTES;
    replicate_tests::assert_only_keep_alives(&mut sim, alice, keep_alive, |sim, number| {
        sim.server_mut().call(pawn, Step(number)).unwrap();
        sim.server_mut().call(pawn, Dust).unwrap();
    });
    sim.sync();
    assert_eq!(story(&mut sim, bob).iter().filter(|&&name| name == "Dust").count(), 90);
}

#[test]
fn a_kicked_owner_is_skipped_too() {
    let (Game { mut sim, alice, bob, pawn }, _) = game(ServerConfig::default(), delayed());
    sim.server_mut().call(pawn, Step(1)).unwrap();
    [alice, bob].into_iter().for_each(|client| sim.server_mut().disconnect(client, "").unwrap());
    sim.steps(30);
    assert_eq!([steps(&mut sim, alice), steps(&mut sim, bob)], [vec![], vec![1]]);
}

#[test]
fn the_server_runs_it_at_once_with_the_arguments_that_clients_get() {
    let (Game { mut sim, alice, bob, .. }, gun) = game(ServerConfig::default(), faulty());
    sim.server_mut().call(gun, Kick(1.4)).unwrap();
    assert_eq!(sim.server()[gun].kicks, [1.5]);
    sim.sync();
    let kicks =
        [&sim.server()[gun], sim.copy(bob, gun), sim.copy(alice, gun)].map(|gun| &gun.kicks);
    assert_eq!(kicks, [&[1.5][..], &[1.5], &[]]);
}

#[test]
fn a_refused_call_runs_nowhere() {
    let config = ServerConfig::default().call_queue_bytes(1024);
    let (Game { mut sim, bob, .. }, gun) = game(config, delayed());
    sim.client_mut(bob).set_context(Log::default());
    assert!(matches!(sim.server_mut().call(gun, Jam), Err(Error::MissingContext(_))));
    sim.server_mut().set_context(Log::default());
    let accepted = (0..100).filter(|_| sim.server_mut().call(gun, Jam).is_ok()).count() as u32;
    assert!((1..100).contains(&accepted));
    sim.sync();
    let logs = [sim.server().context::<Log>(), sim.client(bob).context()];
    assert_eq!(logs.map(|log| log.unwrap().0), [accepted; 2]);
}
