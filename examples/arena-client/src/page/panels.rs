//! The text around the field: the status, the scoreboard, the news and the link.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::VecDeque;
use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::Link;

use super::dom::{self, set_attribute, set_text};
use super::session::{Session, Status};
use crate::feed::Note;
use crate::objects::{Item, Scoreboard, Team};
use crate::pilot::own_player;

const REFRESH: Duration = Duration::from_millis(100);
const NEWS_TIME: Duration = Duration::from_secs(5);
const MAX_NEWS: usize = 4;
/// The notes that a player cares about.
const NEWSWORTHY: [&str; 4] = ["Knockout (message)", "Denied (RPC)", "LoadLevel", "Connected"];

#[derive(Default)]
pub struct Panels {
    next_refresh: Duration,
    news: VecDeque<(Duration, String)>,
    /// The link's totals of bytes, down and up, over the last second.
    totals: VecDeque<(Duration, [u64; 2])>,
}

fn slider(id: &str) -> u32 {
    dom::input(id).value_as_number() as u32
}

impl Panels {
    /// What the player has asked to add to the link.
    pub fn faults(&self) -> Link {
        let loss = f64::from(slider("loss").min(100)) / 100.0;
        Link::default().latency_ms(slider("latency") / 2).loss(loss)
    }

    pub fn show(&mut self, now: Duration, session: &Session, notes: Vec<Note>) {
        let news = notes.into_iter().filter(|note| NEWSWORTHY.contains(&note.source));
        self.news.extend(news.map(|note| (now, note.text)));
        status(&session.status);
        if now >= self.next_refresh {
            self.next_refresh = now + REFRESH;
            self.news(now);
            self.link(now, session);
            scoreboard(&session.client);
            player(&session.client);
        }
    }

    fn news(&mut self, now: Duration) {
        self.news.retain(|(at, _)| now < *at + NEWS_TIME);
        self.news.drain(..self.news.len().saturating_sub(MAX_NEWS));
        let list = dom::element("news");
        list.set_text_content(None);
        self.news.iter().for_each(|(_, text)| _ = dom::append(&list, "li", "", text));
    }

    fn link(&mut self, now: Duration, session: &Session) {
        set_text("added-latency", &format!("{} ms", slider("latency")));
        set_text("added-loss", &format!("{}%", slider("loss")));
        let Some(stats) = session.stats() else { return self.totals.clear() };
        let totals = [stats.bytes_received, stats.bytes_sent];
        self.totals.retain(|(at, _)| now <= *at + Duration::from_secs(1));
        let (since, before) = *self.totals.front().unwrap_or(&(now, totals));
        self.totals.push_back((now, totals));
        let seconds = (now - since).max(REFRESH).as_secs_f32();
        let [down, up] =
            [0, 1].map(|way| totals[way].saturating_sub(before[way]) as f32 / seconds / 1000.0);
        set_text("round-trip", &format!("{} ms", stats.round_trip.as_millis()));
        set_text("rates", &format!("↓ {down:.1}  ↑ {up:.1} kB/s"));
    }
}

fn status(status: &Status) {
    let (name, title, detail) = match status {
        Status::Lobby => ("lobby", "Arena", "Knock out the other team, and mind the turrets."),
        Status::Joining => ("joining", "Joining…", ""),
        Status::Playing => ("playing", "", ""),
        Status::Rejoining { .. } => ("rejoining", "Rejoining…", "Your place is kept for you."),
        Status::Refused(why) => ("refused", "Could not join", why.as_str()),
        Status::Lost(why) => ("lost", "Connection lost", why.as_str()),
    };
    set_attribute("page", "data-status", name);
    set_text("title", title);
    set_text("detail", detail);
}

fn scoreboard(client: &Client) {
    let table = dom::element("scores");
    table.set_text_content(None);
    let Some((_, board)) = client.singleton::<Scoreboard>() else { return };
    for (team, class) in [(Team::Blue, "Blue"), (Team::Red, "Red")] {
        let rows = board.rows.iter().filter(|(_, row)| row.team == team);
        // A heap is several kilobytes less wasm than a sort.
        let ranks: BinaryHeap<_> = rows.map(|(&id, row)| (Reverse(row.knockouts), id)).collect();
        let add = |class: &str, name: &str, knockouts: u32| {
            let row = dom::append(&table, "tr", class, "");
            dom::append(&row, "td", "", name);
            dom::append(&row, "td", "", &knockouts.to_string());
        };
        add(class, class, ranks.iter().map(|(Reverse(knockouts), _)| knockouts).sum());
        for (_, owner) in ranks.into_sorted_vec() {
            let row = &board.rows[&owner];
            let class = if client.connection_id() == Some(owner) { "me" } else { "" };
            add(if row.is_away { "away" } else { class }, &row.name, row.knockouts);
        }
    }
}

fn player(client: &Client) {
    let Some((me, predicted)) = own_player(client) else { return };
    set_attribute("health", "value", &predicted.health.to_string());
    for item in Item::ALL {
        let count = predicted.stack_of(item).map_or(0, |(_, stack)| stack.count);
        set_attribute(&item.to_string(), "data-count", &count.to_string());
    }
    // For whoever inspects the page: who the player is, and where each side has it.
    set_attribute("field", "data-player", &me.id().to_string());
    for (name, player) in [("data-predicted", Some(predicted)), ("data-server", client.get(me))] {
        let [x, y] = player.unwrap_or(predicted).position.to_array();
        set_attribute("field", name, &format!("{x:.2} {y:.2}"));
    }
}
