//! The hooks before and after a receipt.

use crate::support::*;

type Log = Vec<String>;

#[derive(Replicated, Default)]
#[rep(context = Log, pre_receive, post_receive = "after")]
struct Door {
    #[rep(notify)]
    angle: u8,
}

impl Door {
    fn pre_receive(&mut self, context: &mut Context<Log>) {
        context.game_mut().push(format!("pre {}", self.angle));
    }
    fn after(&mut self, context: &mut Context<Log>) {
        context.game_mut().push(format!("post {}", self.angle));
    }
    fn on_rep_angle(&mut self, context: &mut Context<Log>) {
        context.game_mut().push(format!("handler {}", self.angle));
    }
}

fn doors<const N: usize>(angles: [u8; N]) -> (Rig, [Handle<Door>; N]) {
    let mut rig = Rig::unconnected::<Door>();
    rig.server.set_context(Log::new());
    rig.client.set_context(Log::new());
    let doors = angles.map(|angle| rig.server.spawn(Door { angle }).unwrap());
    rig.sync();
    (rig, doors)
}

/// Opens every door by one more, and returns what that made the client log.
fn open(rig: &mut Rig) -> Log {
    rig.client.set_context(Log::new());
    rig.server.iter_mut::<Door>().for_each(|(_, door)| door.angle += 1);
    rig.sync();
    rig.client.context::<Log>().unwrap().clone()
}

#[test]
fn hooks_bracket_the_writes_of_a_spawn_and_of_a_change_but_not_on_the_authority() {
    let (mut rig, _) = doors([1]);
    assert_eq!(rig.client.context::<Log>().unwrap(), &["pre 0", "post 1", "handler 1"]);
    assert_eq!(open(&mut rig), ["pre 1", "post 2", "handler 2"]);
    assert_eq!(rig.server.context::<Log>().unwrap(), &["handler 1", "handler 2"]);
}

#[test]
fn all_the_objects_of_a_packet_are_written_before_any_handler_runs() {
    let (mut rig, _) = doors([1, 1]);
    assert_eq!(open(&mut rig), ["pre 1", "post 2", "pre 1", "post 2", "handler 2", "handler 2"]);
}

#[test]
fn each_hook_can_be_switched_off_and_on_per_object() {
    let (mut rig, [first, second]) = doors([10, 20]);
    let hooks = |rig: &mut Rig| {
        let mut log = open(rig);
        log.retain(|call| !call.starts_with("handler"));
        log.sort();
        log
    };
    rig.client.set_receive_hook(first, ReceiveHook::Pre, false).unwrap();
    rig.client.set_receive_hook(second, ReceiveHook::Post, false).unwrap();
    assert_eq!(hooks(&mut rig), ["post 11", "pre 20"]);
    rig.client.set_receive_hook(first, ReceiveHook::Pre, true).unwrap();
    assert_eq!(hooks(&mut rig), ["post 12", "pre 11", "pre 21"]);
}

#[test]
fn a_doubled_or_overtaken_packet_runs_no_hook() {
    let (mut rig, [door]) = doors([1]);
    rig.client.set_context(Log::new());
    let [old, new] = [2, 3].map(|angle| rig.change(door, |door| door.angle = angle));
    [&new, &new, &old].into_iter().for_each(|packets| rig.deliver(packets));
    assert_eq!(rig.client.context::<Log>().unwrap(), &["pre 1", "post 3", "handler 3"]);
}
