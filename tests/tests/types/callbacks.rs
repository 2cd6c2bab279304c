//! Callbacks by key. Each test runs for a `HashMap`, a `BTreeMap` and a `FastMap`.

use crate::support::*;

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
pub struct Score {
    points: u32,
    rival: Handle<Player>,
    #[rep(skip)]
    widget: u32,
}

fn score(points: u32) -> Score {
    Score { points, ..Score::default() }
}

macro_rules! tests {
    ($($module:ident: $map:ident),*) => {$(
        mod $module {
            use super::*;

            #[derive(Replicated, Clone, Default)]
            #[rep(authority = "Request")]
            struct Board {
                #[rep(pre_remove, post_add, post_change, notify)]
                rows: $map<String, Score>,
                #[rep(skip)]
                log: Vec<String>,
                /// The rows as the callbacks have told of them.
                #[rep(skip)]
                told: BTreeMap<String, u32>,
            }

            impl Board {
                fn pre_remove_rows(&mut self, key: &str, context: &Context) {
                    let Score { points, widget, .. } = self.rows[key];
                    self.log.push(format!("-{key} {points}"));
                    assert!(self.told.remove(key).is_some());
                    assert!(widget == 1 || context.role() == Role::Authority);
                }

                fn post_add_rows(&mut self, key: String) {
                    self.log.push(format!("+{key}"));
                    self.rows.get_mut(&key).unwrap().widget = 1;
                    assert_eq!(self.told.insert(key.clone(), self.rows[&key].points), None);
                }

                fn post_change_rows(&mut self, key: &str, _: &mut Context) {
                    self.log.push(format!("~{key}"));
                    *self.told.get_mut(key).unwrap() = self.rows[key].points;
                }

                fn on_rep_rows(&mut self, old: &$map<String, Score>) {
                    self.log.push(format!("had {}", old.len()));
                }

                fn of(rows: &[(&str, u32)]) -> Self {
                    let rows = rows.iter().map(|&(key, points)| (key.into(), score(points)));
                    Self { rows: rows.collect(), ..Self::default() }
                }

                fn is_told(&self) -> bool {
                    self.told == self.rows.iter().map(|(key, it)| (key.clone(), it.points)).collect()
                }
            }

            /// Takes the logs of the server and of a client.
            fn logs(sim: &mut Simulation, client: ConnectionId, board: Handle<Board>) -> [String; 2] {
                sim.sync();
                let copy = std::mem::take(&mut sim.client_mut(client).get_mut(board).unwrap().log);
                [std::mem::take(&mut sim.edit(board).log), copy].map(|log| log.join(", "))
            }

            #[test]
            fn they_run_in_order_on_both_sides_whichever_writes() {
                let (mut sim, client, board) = watch(Board::of(&[("a", 1), ("b", 2)]));
                assert_eq!(logs(&mut sim, client, board), ["+a, +b, had 0"; 2]);

                let rows = &mut sim.edit(board).rows;
                rows.remove("a");
                rows.insert("c".into(), score(3));
                rows.get_mut("b").unwrap().points = 5;
                assert_eq!(logs(&mut sim, client, board), ["-a 1, +c, ~b, had 2"; 2]);
                assert!(!sim.server()[board].rows.contains_key("a"));

                sim.server_mut().set_owner(board, Some(client)).unwrap();
                assert_eq!(logs(&mut sim, client, board), [""; 2]);
                let rows = &mut sim.client_mut(client).get_mut(board).unwrap().rows;
                rows.remove("b");
                rows.insert("d".into(), score(4));
                assert_eq!(logs(&mut sim, client, board), ["-b 5, +d, had 2"; 2]);
            }

            #[test]
            fn a_replaced_map_is_matched_by_key() {
                let (mut sim, client, board) = watch(Board::of(&[("a", 1), ("b", 2), ("c", 3)]));
                logs(&mut sim, client, board);
                sim.edit(board).rows = Board::of(&[("c", 3), ("b", 9), ("d", 4)]).rows;
                assert_eq!(logs(&mut sim, client, board), ["-a 1, +d, ~b, had 3"; 2]);
                assert!(sim.copy(client, board).rows.values().all(|row| row.widget == 1));
            }

            #[test]
            fn an_entry_changes_when_an_object_that_it_names_comes_or_goes() {
                let (mut sim, client, board) = watch(Board::of(&[("a", 1), ("b", 2)]));
                let rival = sim.spawn(Player(1));
                sim.server_mut().set_colliding(rival, false).unwrap();
                sim.edit(board).rows.get_mut("b").unwrap().rival = rival;
                logs(&mut sim, client, board);
                for hidden in [true, false] {
                    sim.server_mut().set_hidden(rival, hidden).unwrap();
                    assert_eq!(logs(&mut sim, client, board), ["", "~b, had 2"]);
                }
            }

            #[test]
            fn an_update_undoes_a_clients_edits_and_says_what_that_took() {
                let (mut sim, client, board) = watch(Board::of(&[("a", 1), ("b", 2)]));
                logs(&mut sim, client, board);
                let copy = sim.client_mut(client).get_mut(board).unwrap();
                copy.rows.remove("a");
                copy.told.remove("a");
                sim.edit(board).rows.get_mut("b").unwrap().points = 3;
                assert_eq!(logs(&mut sim, client, board)[1], "+a, ~b, had 1");
            }

            #[test]
            fn they_tell_of_every_change_under_loss_pauses_and_replacements() {
                let (mut sim, _, board) = watch(Board::default());
                let (client, mut rng) = (sim.connect(faulty()), fastrand::Rng::with_seed(1));
                for _ in 0..600 {
                    let (key, points) = (rng.u8(..12).to_string(), rng.u32(..4));
                    let mut other = sim.server()[board].clone();
                    other.rows = Board::of(&[(&key, points), ("0", 1)]).rows;
                    match rng.u8(..24) {
                        0 => sim.server_mut().set(board, &other).unwrap(),
                        1 => sim.edit(board).rows = other.rows,
                        2 => sim.server_mut().pause(board).unwrap(),
                        3..6 => sim.server_mut().resume(board).unwrap(),
                        6..12 => _ = sim.edit(board).rows.remove(&key),
                        _ => _ = sim.edit(board).rows.insert(key, score(points)),
                    }
                    sim.steps(rng.usize(..2));
                    assert!(sim.client(client).get(board).is_none_or(Board::is_told));
                }
                sim.server_mut().resume(board).unwrap();
                sim.sync();
                assert!(sim.server()[board].is_told());
                assert_eq!(sim.copy(client, board).told, sim.server()[board].told);
            }
        }
    )*};
}

tests!(hash_map: HashMap, btree_map: BTreeMap, fast_map: FastMap);

#[test]
fn a_set_of_handles_has_them_too_and_first_sight_adds_what_the_default_has() {
    #[derive(Replicated)]
    struct Team {
        #[rep(pre_remove = "leave", post_add = "join")]
        members: HashSet<Handle<Player>>,
        #[rep(post_add = "join")]
        roles: FastMap<Handle<Player>, u8>,
        #[rep(skip)]
        count: i32,
    }
    impl Default for Team {
        fn default() -> Self {
            let roles = [(Handle::default(), 1)].into_iter().collect();
            Self { members: [Handle::default()].into(), roles, count: 0 }
        }
    }
    impl Team {
        fn join(&mut self, _: Handle<Player>) {
            self.count += 1;
        }

        fn leave(&mut self, member: &Handle<Player>) {
            self.count -= i32::from(self.members.contains(member));
        }
    }

    let (mut sim, client, team) = watch(Team::default());
    assert_eq!([sim.server()[team].count, sim.copy(client, team).count], [2; 2]);
    sim.edit(team).members = [1, 2, 3].map(|it| sim.spawn(Player(it))).into();
    sim.sync();
    assert_eq!([sim.server()[team].count, sim.copy(client, team).count], [4; 2]);
}
