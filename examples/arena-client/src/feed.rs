//! What a client learns, in words: from OnRep handlers, item callbacks, RPCs and events. It also
//! loads the maps that the server asks for.

use replicate_runtime::prelude::*;
use replicate_runtime::{CallContext, ClientEvent, Context, DespawnReason};

use crate::Result;
use crate::calls::{Denied, Detonated, Knockout};
use crate::maps::Map;
use crate::objects::{Player, Stack, Turret};

/// The source of the most frequent notes.
pub const HEALTH: &str = "on_rep_health";

pub struct Note {
    /// The handler, callback or event that it came from.
    pub source: &'static str,
    pub text: String,
}

/// The handlers' context.
#[derive(Default)]
pub struct Feed(Vec<Note>);

impl Feed {
    fn note(&mut self, source: &'static str, text: String) {
        self.0.push(Note { source, text });
    }
}

impl Player {
    pub fn on_rep_health(&mut self, old: u8, context: &mut Context<Feed>) {
        if !context.is_first_sight() {
            let text = format!("{}: {old} -> {}", self.name, self.health);
            context.game_mut().note(HEALTH, text);
        }
    }

    pub fn on_rep_stealthy(&mut self, context: &mut Context<Feed>) {
        let state = if self.stealthy { "is hidden from the enemy" } else { "can be seen again" };
        context.game_mut().note("on_rep_stealthy", format!("{} {state}", self.name));
    }

    pub fn post_add_inventory(&mut self, id: ItemId, context: &mut Context<Feed>) {
        let text = format!("{} gets a {}", self.name, self.inventory[id].item);
        context.game_mut().note("post_add_inventory", text);
    }

    pub fn post_change_inventory(&mut self, id: ItemId, context: &mut Context<Feed>) {
        let Stack { item, count } = &self.inventory[id];
        let text = format!("{} now has {item} x{count}", self.name);
        context.game_mut().note("post_change_inventory", text);
    }

    pub fn pre_remove_inventory(&mut self, id: ItemId, context: &mut Context<Feed>) {
        let text = format!("{} has no {} left", self.name, self.inventory[id].item);
        context.game_mut().note("pre_remove_inventory", text);
    }

    pub fn denied(&mut self, Denied(reason): Denied, context: &mut CallContext<Feed>) {
        context.game_mut().note("Denied (RPC)", reason);
    }

    pub fn detonated(&mut self, _call: Detonated, context: &mut CallContext<Feed>) {
        context.game_mut().note("Detonated (RPC)", format!("{} sets off a nova", self.name));
    }
}

impl Turret {
    pub fn on_rep_alert(&mut self, context: &mut Context<Feed>) {
        if !context.is_first_sight() {
            let state = if self.alert { "wakes" } else { "goes dormant" };
            let text = format!("the turret at {:.0} {state}", self.position);
            context.game_mut().note("on_rep_alert", text);
        }
    }
}

/// A client that is ready for the handlers above.
pub fn new_client(schema: &Schema) -> Client {
    let mut client = Client::new(schema.clone());
    client.set_context(Feed::default());
    client
}

/// The map that a client has loaded last.
pub fn map(client: &Client) -> Option<&'static Map> {
    client.context().copied()
}

/// All that has happened on a client since the last call.
pub fn drain(client: &mut Client) -> Result<Vec<Note>> {
    let mut feed = std::mem::take(client.context_mut::<Feed>().ok_or("the client has no feed")?);
    while let Some(event) = client.poll_event() {
        match event {
            ClientEvent::Connected { resumed: true, .. } => {
                feed.note("Connected", "back as the same player".to_owned());
            }
            ClientEvent::LoadLevel { level, name, .. } => {
                let map = Map::named(&name).ok_or_else(|| format!("there is no map {name:?}"))?;
                client.load_level(level, &map.level())?;
                client.set_context(map);
                feed.note("LoadLevel", format!("the map is the {}", map.name));
            }
            ClientEvent::Spawned { object, .. } => {
                if let Some(player) = object.handle::<Player>().and_then(|id| client.get(id)) {
                    feed.note("Spawned", format!("{} comes into view", player.name));
                }
            }
            ClientEvent::Despawned { value, reason, .. } => {
                let how = match reason {
                    DespawnReason::Irrelevant => "is out of range, or stealthy",
                    DespawnReason::Destroyed => "has left the game",
                    _ => continue,
                };
                if let Some(player) = value.get::<Player>() {
                    feed.note("Despawned", format!("{} {how}", player.name));
                }
            }
            ClientEvent::Call { call, .. } => {
                let Knockout { victim, by } =
                    call.take().map_err(|call| format!("nothing handles `{}`", call.name()))?;
                feed.note("Knockout (message)", format!("{by} knocks out {victim}"));
            }
            ClientEvent::LivesMissed { count, .. } => {
                feed.note("LivesMissed", format!("{count} shots came and went unseen"));
            }
            // The game stays within its bounds, so this is a bug.
            ClientEvent::Warning(warning) => return Err(format!("client: {warning}").into()),
            _ => {}
        }
    }
    Ok(feed.0)
}
