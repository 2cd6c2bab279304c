use replicate_runtime::Role;
use replicate_runtime::prelude::*;

#[derive(Replicated, Default)]
pub struct Player {
    pub letter: char,
    pub at: [i8; 2],
    #[rep(notify, cond = "OwnerOnly")]
    pub purse: u8,
}

impl Player {
    fn on_rep_purse(&mut self, context: &Context) {
        // A handler runs on the server too.
        if context.role() == Role::Owner {
            println!("Coins in your purse: {}", self.purse);
        }
    }
}

#[derive(Replicated, Default)]
#[rep(cull_distance = 4)]
pub struct Coin {
    #[rep(position)]
    pub at: [i8; 2],
}

#[derive(Rpc)]
#[rpc(on = Player, to = "Server", validate)]
pub struct Walk(pub [i8; 2]);

impl Walk {
    fn validate(&self) -> bool {
        matches!(self.0, [0, -1 | 1] | [-1 | 1, 0])
    }
}

pub fn schema() -> Schema {
    let builder = Schema::builder().register::<Player>().register::<Coin>();
    builder.register_rpc::<Walk>().build().expect("the schema is valid")
}

use replicate_runtime::Error;

pub const WIDTH: i8 = 20;
pub const HEIGHT: i8 = 5;

pub fn scatter_coins(server: &mut Server) -> Result<(), Error> {
    for at in [[3, 0], [9, 3], [16, 1]] {
        server.spawn(Coin { at })?;
    }
    Ok(())
}

pub fn add_player(
    server: &mut Server,
    connection: ConnectionId,
    letter: char,
) -> Result<Handle<Player>, Error> {
    let player = server.spawn(Player { letter, ..Player::default() })?;
    server.set_owner(player, Some(connection))?;
    server.set_viewer(connection, [0.0; 3])?;
    Ok(player)
}

/// Acts on all that has happened since the last tick.
pub fn update(server: &mut Server) -> Result<(), Error> {
    while let Some(event) = server.poll_event() {
        match event {
            ServerEvent::Call { call, .. } => {
                if let (Some(player), Ok(Walk(step))) = (call.handle(), call.take()) {
                    walk(server, player, step)?;
                }
            }
            ServerEvent::OwnerLeft { object, .. } => server.despawn_any(object)?,
            ServerEvent::Warning(warning) => eprintln!("{warning}"),
            _ => {}
        }
    }
    Ok(())
}

fn walk(server: &mut Server, handle: Handle<Player>, step: [i8; 2]) -> Result<(), Error> {
    // The caller may have left since it called.
    let (Some(owner), Some(player)) = (server.owner(handle), server.get_mut(handle)) else {
        return Ok(());
    };
    let x = (player.at[0] + step[0]).clamp(0, WIDTH - 1);
    let y = (player.at[1] + step[1]).clamp(0, HEIGHT - 1);
    player.at = [x, y];
    server.set_viewer(owner, [x.into(), y.into(), 0.0])?;

    let underfoot = server.iter::<Coin>().find(|(_, coin)| coin.at == [x, y]);
    if let Some((coin, _)) = underfoot {
        server.despawn(coin)?;
        server[handle].purse += 1;
    }
    Ok(())
}
