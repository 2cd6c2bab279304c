//! Arguments, handlers and the schema.

use replicate_runtime::{Bound, CallContext, Name, SchemaBuilder, SchemaError, Warning};

use crate::support::*;

#[derive(Rpc, Clone, Debug, PartialEq)]
#[rpc(to = "Server")]
enum Command {
    Stop,
    Go {
        #[rep(precision = 0.5, range = -10.0..=10.0)]
        to: [f32; 2],
        #[rep(array_size = 2)]
        with: Vec<Handle<Pawn>>,
    },
    Say(#[rep(max_len = 4)] String, [Name; 3], Option<i128>),
}

#[derive(Rpc, Debug, PartialEq)]
#[rpc(to = "Server")]
struct Scores(#[rep(opaque, max_len = 16)] Vec<u64>);

#[derive(Replicated, Default)]
#[rep(context = Vec<ObjectId>)]
struct Bell;

#[derive(Rpc)]
#[rpc(on = Bell, to = "Multicast", handler = "ring")]
struct Ring;

impl Bell {
    fn ring(&mut self, _: Ring, context: &mut CallContext<Vec<ObjectId>>) {
        let object = context.object();
        assert_eq!(context.caller(), None);
        context.game_mut().push(object);
    }
}

fn start(schema: SchemaBuilder) -> (Simulation, ConnectionId) {
    let mut sim = Simulation::new(schema.build().unwrap(), 1);
    let client = sim.connect(faulty());
    (sim, client)
}

#[test]
fn arguments_are_bounded_like_properties_with_one_warning_a_field() {
    let (mut sim, client) = start(builder().register_rpc::<Command>());
    let pawn = sim.spawn(Pawn::default());
    let names = ["wave", "", "wave"].map(Name::new);
    let long = Command::Go { to: [1.3, 50.0], with: vec![pawn; 3] };
    for command in
        [Command::Stop, long.clone(), long, Command::Say("żółw".into(), names.clone(), Some(-1))]
    {
        sim.client_mut(client).send_message(command).unwrap();
    }
    sim.sync();
    let cut = Command::Go { to: [1.5, 10.0], with: vec![pawn; 2] };
    let expected = [Command::Stop, cut.clone(), cut, Command::Say("żó".into(), names, Some(-1))];
    assert_eq!(served(&mut sim), expected.map(|command| (client, command)));
    let bound = |event| match event {
        ClientEvent::Warning(Warning::OutOfBounds { bound, .. }) => Some(bound),
        _ => None,
    };
    let bounds: Vec<_> = sim.client_mut(client).drain_events().filter_map(bound).collect();
    assert_eq!(bounds, [Bound::Range(-10.0, 10.0), Bound::ArraySize(2), Bound::MaxLen(4)]);
}

#[test]
fn opaque_values_come_from_clients_only_where_the_schema_opts_in() {
    let schema = builder().register_rpc::<Scores>();
    assert_eq!(schema.clone().build().err(), Some(SchemaError::OpaqueFromClient("Scores")));
    let (mut sim, client) = start(schema.opaque_from_clients(true));
    let refused = sim.client_mut(client).send_message(Scores(vec![u64::MAX, 0, 1 << 40]));
    assert!(matches!(refused, Err(Error::CallTooLarge { rpc: "Scores", max_len: 16, .. })));
    sim.client_mut(client).send_message(Scores(vec![1, 2])).unwrap();
    sim.sync();
    assert_eq!(served(&mut sim), [(client, Scores(vec![1, 2]))]);
}

#[test]
fn a_handler_gets_the_games_context_and_without_one_the_call_is_an_event() {
    let (mut sim, client) = start(builder().register::<Bell>().register_rpc::<Ring>());
    let bell = sim.spawn(Bell);
    sim.sync();
    sim.client_mut(client).drain_events().for_each(drop);
    sim.client_mut(client).set_tag(bell, 7).unwrap();
    sim.server_mut().call(bell, Ring).unwrap();
    sim.sync();
    let events: Vec<_> = sim.client_mut(client).drain_events().collect();
    let [
        ClientEvent::Warning(Warning::MissingContext { rpc: "Ring", .. }),
        ClientEvent::Call { call, .. },
    ] = &events[..]
    else {
        panic!("{events:?}");
    };
    assert_eq!(call.object().unwrap().tag(), Some(7));

    sim.client_mut(client).set_context(Vec::<ObjectId>::new());
    sim.server_mut().call(bell, Ring).unwrap();
    sim.sync();
    assert_eq!(sim.client(client).context(), Some(&vec![bell.id()]));
}

#[test]
fn mistakes_of_registration_are_errors() {
    #[derive(Rpc)]
    #[rpc(to = "Client")]
    #[rep(name = "Notice")]
    struct Twin;
    #[derive(Rpc)]
    #[rpc(to = "Client")]
    struct Huge(#[rep(max_len = 20_000_000)] Vec<u8>);

    let error = |schema: SchemaBuilder| schema.build().unwrap_err();
    assert_eq!(error(builder().register_rpc::<Twin>()), SchemaError::DuplicateRpc("Notice"));
    assert_eq!(error(builder().register_rpc::<Huge>()), SchemaError::RpcTooLarge("Huge"));
    assert!(matches!(
        error(builder().register_rpc::<Ring>()),
        SchemaError::UnregisteredTarget { rpc: "Ring", type_name: "Bell", .. }
    ));
    let (mut sim, client) = start(builder());
    assert!(matches!(sim.server_mut().send_message(client, Twin), Err(Error::Unregistered(_))));
}

#[test]
fn the_fingerprint_covers_every_key_and_not_the_order_of_registration() {
    macro_rules! fingerprints {
        ($(($($keys:tt)+) $field:ty;)+) => { [$({
            #[derive(Rpc)]
            #[rpc($($keys)+)]
            struct Probe($field);
            builder().register_rpc::<Probe>().build().unwrap().fingerprint()
        }),+] };
    }
    let mut all = fingerprints! {
        (on = Pawn, to = "Server") u8;
        (on = Pawn, to = "Server") u16;
        (on = Statue, to = "Server") u8;
        (on = Pawn, to = "Server", unreliable) u8;
        (on = Pawn, to = "Server", any_caller) u8;
        (on = Pawn, to = "Owner") u8;
        (on = Pawn, to = "Multicast") u8;
        (to = "Server") u8;
        (to = "Client") u8;
    };
    all.sort_unstable();
    assert!(all.is_sorted_by(|a, b| a < b));

    let one = Schema::builder().register_rpc::<Vote>().register_rpc::<Ping>();
    let other =
        Schema::builder().register_rpc::<Ping>().register_rpc::<Vote>().register_rpc::<Ping>();
    assert_eq!(one.build().unwrap().fingerprint(), other.build().unwrap().fingerprint());
}

#[test]
fn the_handshake_names_an_rpc_that_one_side_lacks() {
    let (mut sim, _) = start(builder());
    let schema = builder().register_rpc::<Command>().build().unwrap();
    let stranger = sim.connect_client(Client::new(schema), delayed());
    sim.steps(200);
    let Some(DisconnectReason::SchemaMismatch(mismatch)) = sim.client(stranger).disconnect_reason()
    else {
        panic!("the stranger was let in");
    };
    assert_eq!(mismatch.type_name(), "Command");
}
