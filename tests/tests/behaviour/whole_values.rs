//! A value that declares no bound arrives whole, and past the limit is held back whole.

use std::fmt::Debug;

use allocation_counter::measure;
use replicate_tests::noise;

use crate::support::*;

const LIMIT: usize = 16 << 20;

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
struct Holder<T>(T);

/// Each value must arrive as a change, on a bad link, and the last also at first sight.
fn assert_whole<T: PropertyType + Clone + Debug + Default + PartialEq + Send + Sync>(
    values: impl IntoIterator<Item = T>,
) {
    let mut sim = simulate!(Holder<T>);
    let (client, object) = (sim.connect(faulty()), sim.spawn(Holder(T::default())));
    for value in values {
        sim.edit(object).0 = value.clone();
        sim.sync();
        assert!(sim.copy(client, object).0 == value);
    }
    let late = join(&mut sim);
    assert!(*sim.copy(late, object) == sim.server()[object]);
    assert_eq!(sim.warnings(), []);
}

#[test]
fn a_vec_without_a_bound_arrives_whole() {
    assert_whole(
        [40, 62, 63, 64, 0, 65, 100_000, 99_999, 3].map(|len| Vec::from_iter(0..len as u32)),
    );
    assert_whole([noise(70_000, 1)]);
}

#[test]
fn a_string_without_a_bound_arrives_whole() {
    assert_whole([1025, 32_766, 32_767, 32_768, 0, 300_000].map(|len| "x".repeat(len)));
}

#[test]
fn nested_lists_arrive_whole() {
    let lines = |count: usize| Vec::from_iter((0..count).map(|line| "é".repeat(line * 9)));
    assert_whole([vec![lines(70); 40], vec![lines(3), lines(90)]]);
    assert_whole([vec![vec![vec![Some(vec![lines(2)])]]]]);
}

#[test]
fn items_that_take_no_bits_are_counted() {
    #[derive(Replicated, Clone, Debug, PartialEq)]
    enum Only {
        One,
    }
    assert_whole([5, 1000, 70].map(|len| vec![(); len]));
    assert_whole([5, 1000, 70].map(|len| vec![Only::One; len]));
}

#[test]
fn a_fast_array_without_a_bound_arrives_whole() {
    #[derive(Replicated, Default)]
    struct Rows(FastArray<u32>, FastArray<String>);
    let (sim, client, rows) =
        watch(Rows((0..70_000).collect(), ["x".repeat(5000)].into_iter().collect()));
    let (copy, live) = (sim.copy(client, rows), &sim.server()[rows]);
    assert!(copy.0 == live.0 && copy.1 == live.1);
}

#[derive(Replicated, Default)]
struct Journal {
    count: u32,
    #[rep(opaque)]
    lines: Vec<u64>,
}

#[test]
fn an_opaque_value_without_a_bound_keeps_up_with_its_object() {
    let (mut sim, client, journal) = watch(Journal { count: 1, lines: vec![1] });
    let lines: Vec<_> = (0..300).map(|n| u64::MAX / 301 * n).collect();
    *sim.edit(journal) = Journal { count: 300, lines: lines.clone() };
    sim.sync();
    let copy = sim.copy(client, journal);
    assert_eq!((copy.count, &copy.lines), (300, &lines));
}

#[test]
fn a_string_of_exactly_the_limit_arrives() {
    let (sim, client, object) = watch(Holder("x".repeat(LIMIT)));
    assert_eq!(sim.copy(client, object).0.len(), LIMIT);
}

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
struct Archive {
    text: String,
    numbers: Vec<u8>,
    pages: Vec<String>,
    #[rep(opaque)]
    packed: String,
    name: Name,
    rows: FastArray<String>,
    marks: FastArray<()>,
    #[rep(cond = "OwnerOnly")]
    secret: String,
    version: u32,
}

fn archive() -> Archive {
    let text = || "whole".to_owned();
    Archive {
        text: text(),
        numbers: vec![1, 2],
        pages: vec![text()],
        packed: text(),
        name: text().into(),
        rows: [text()].into_iter().collect(),
        marks: [()].into_iter().collect(),
        ..Archive::default()
    }
}

fn too_long() -> String {
    "x".repeat(LIMIT + 1)
}

#[test]
fn past_the_limit_copies_keep_the_last_whole_value_and_explain_says_so() {
    type Case = (&'static str, usize, fn(&mut Archive));
    let cases: [Case; 6] = [
        ("text", LIMIT, |it| it.text = too_long()),
        ("numbers", LIMIT, |it| it.numbers = vec![0; LIMIT / 4 + 1]),
        ("pages", LIMIT, |it| it.pages = vec!["x".repeat(LIMIT / 2 + 8); 2]),
        ("packed", LIMIT, |it| it.packed = too_long()),
        ("name", Name::MAX_LEN, |it| it.name = "x".repeat(Name::MAX_LEN + 1).into()),
        ("rows", LIMIT, |it| it.rows.extend(["fits".into(), too_long()])),
    ];
    for (name, limit, grow) in cases {
        let (mut sim, client, object) = watch(archive());
        grow(sim.edit(object));
        sim.edit(object).version = 1;
        let late = join(&mut sim);
        for id in [client, late] {
            assert_eq!(*sim.copy(id, object), Archive { version: 1, ..archive() });
        }
        assert!(matches!(
            sim.warnings()[..],
            [Warning::OutOfBounds { field, bound, .. }] if (field, bound) == (name, Bound::Size(limit))
        ));
        let explain = |property| sim.server().explain_property(client, object, property).unwrap();
        let (held, other) = (explain(name), explain("version"));
        assert!(held.is_too_large && !held.is_sent() && other.is_sent());
        assert!(held.to_string().contains("last whole value"), "{held}");
        assert_eq!(held.object.delivery, Delivery::TooLarge);

        *sim.edit(object) = Archive { version: 2, ..Archive::default() };
        sim.sync();
        assert_eq!(*sim.copy(client, object), sim.server()[object]);
        assert_eq!(sim.server().explain(client, object).unwrap().delivery, Delivery::UpToDate);
    }
}

#[test]
fn a_fast_array_with_too_many_items_is_held_back_whole() {
    let (mut sim, client, object) = watch(archive());
    sim.edit(object).marks.extend(std::iter::repeat_n((), LIMIT / 4));
    sim.sync();
    assert_eq!(sim.copy(client, object).marks.len(), 1);
    assert!(sim.server().explain_property(client, object, "marks").unwrap().is_too_large);
}

#[test]
fn edits_to_an_array_that_was_held_back_arrive_once_it_fits() {
    let (mut sim, client, object) = watch(archive());
    let rows = &mut sim.edit(object).rows;
    rows[0].push('!');
    let [_, giant] = ["second".into(), too_long()].map(|row| rows.push(row));
    sim.sync();
    sim.edit(object).rows.remove(giant);
    sim.sync();
    assert_eq!(Vec::from_iter(sim.copy(client, object).rows.values()), ["whole!", "second"]);
}

#[test]
fn a_value_that_was_never_whole_arrives_as_its_default() {
    let (sim, client, object) = watch(Archive { text: too_long(), ..archive() });
    assert_eq!(*sim.copy(client, object), Archive { text: String::new(), ..archive() });
}

#[test]
fn a_withheld_value_past_the_limit_is_not_this_copys_trouble() {
    let (sim, client, object) = watch(Archive { secret: too_long(), ..archive() });
    assert_eq!(sim.server().explain(client, object).unwrap().delivery, Delivery::UpToDate);
}

#[test]
fn a_default_past_the_limit_is_refused() {
    #[derive(Replicated)]
    struct Giant(String);
    impl Default for Giant {
        fn default() -> Self {
            Self(too_long())
        }
    }
    let refusal = Schema::builder().register::<Giant>().build().unwrap_err();
    assert!(matches!(refusal, SchemaError::OversizedDefault { field: "0", .. }));
}

#[derive(Replicated, Default)]
struct Unbounded(Vec<u16>, String);

#[derive(Replicated, Default)]
struct Bounded(#[rep(array_size = 32)] Vec<u16>, #[rep(max_len = 1024)] String);

#[test]
fn short_values_cost_the_bytes_and_the_memory_of_bounded_ones() {
    fn play<T: Replicated + Default>(make: fn(Vec<u16>, String) -> T) -> (u64, u64) {
        let mut bytes = 0;
        let heap = measure(|| {
            let (mut sim, client, _) = watch(T::default());
            let objects: Vec<_> = (0..100).map(|_| sim.spawn(T::default())).collect();
            for len in 0..=32 {
                let value = || make((0..len).collect(), "x".repeat(usize::from(len) * 3));
                objects.iter().for_each(|&object| *sim.edit(object) = value());
                sim.step();
            }
            sim.sync();
            bytes = sim.bytes_to(client);
        });
        (bytes, heap.bytes_max)
    }
    let (bounded, unbounded) = (play(Bounded), play(Unbounded));
    assert_eq!(unbounded.0, bounded.0);
    assert!(unbounded.1 < bounded.1 * 5 / 4, "{unbounded:?} against {bounded:?}");
}

#[test]
fn one_changed_slot_of_a_long_vec_costs_a_few_bytes() {
    let (mut sim, client, object) = watch(Holder(Vec::from_iter(0..20_000_u32)));
    assert!(cost(&mut sim, client, |sim| sim.edit(object).0[12_345] += 1) < 40);
}

#[derive(Replicated, Default, Clone)]
struct Board {
    #[rep(post_add = "count", pre_remove = "count")]
    rows: FastArray<(u128, u16)>,
    #[rep(skip)]
    comings_and_goings: u32,
}

impl Board {
    fn count(&mut self, _: ItemId) {
        self.comings_and_goings += 1;
    }
}

#[test]
fn set_sends_only_what_differs_in_a_fast_array() {
    let rows = || (0..100).map(|row| (u128::MAX - row, 0)).collect();
    let mut mine = Board { rows: rows(), comings_and_goings: 0 };
    let (mut sim, client, board) = watch(mine.clone());
    let mut set = |mine: &Board| {
        let before = sim.copy(client, board).comings_and_goings;
        let bytes = cost(&mut sim, client, |sim| sim.server_mut().set(board, mine).unwrap());
        assert!(bytes < 100, "one edit cost {bytes} bytes");
        assert_eq!(sim.copy(client, board).rows, mine.rows);
        sim.copy(client, board).comings_and_goings - before
    };
    mine.rows[3].1 += 1;
    assert_eq!(set(&mine), 0);
    mine.rows.move_item(0, 50);
    assert_eq!(set(&mine), 0);
    mine.rows.remove_at(7);
    mine.rows.push((1, 1));
    assert_eq!(set(&mine), 2);
    // An array that is built afresh has the first ids again, one of which has been removed.
    mine.rows = rows();
    assert_eq!(set(&mine), 2);
}

#[test]
fn set_converges_when_ids_come_back_under_loss() {
    let mut sim = simulate!(Board);
    let (client, board) = (sim.connect(faulty()), sim.spawn(Board::default()));
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 1..=600 {
        let rows = (0..rng.usize(..8)).map(|_| (rng.u128(..3), rng.u16(..2))).collect();
        sim.server_mut().set(board, &Board { rows, comings_and_goings: 0 }).unwrap();
        sim.step();
        if round % 20 == 0 {
            sim.sync();
            assert_eq!(sim.copy(client, board).rows, sim.server()[board].rows);
        }
    }
}
