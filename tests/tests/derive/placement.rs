//! The keys for position, relevancy, dormancy and priority.

use crate::support::*;

#[test]
fn a_type_without_placement_keys_has_the_defaults() {
    let player = Player::descriptor();
    assert!(!player.is_always_relevant() && !player.is_owner_only());
    assert!(!player.uses_owner_relevancy() && !player.is_kept_when_irrelevant());
    assert_eq!((player.cull_distance(), player.priority(), player.update_hz()), (150.0, 1.0, None));
    assert_eq!(player.dormancy(), Dormancy::Awake);
    assert!(player.position().is_none());
    assert_eq!(Player::default().__position(), None);
}

#[test]
fn each_relevancy_flag_sets_only_itself() {
    macro_rules! flags {
        ($key:ident) => {{
            #[derive(Replicated)]
            #[rep($key)]
            struct Flagged;

            let of = Flagged::descriptor();
            assert!(of.to_string().starts_with(concat!("Flagged (", stringify!($key), ")")));
            [
                of.is_always_relevant(),
                of.is_owner_only(),
                of.is_team_only(),
                of.uses_owner_relevancy(),
                of.is_kept_when_irrelevant(),
            ]
        }};
    }
    assert_eq!(flags!(always_relevant), [true, false, false, false, false]);
    assert_eq!(flags!(owner_only), [false, true, false, false, false]);
    assert_eq!(flags!(team_only), [false, false, true, false, false]);
    assert_eq!(flags!(use_owner_relevancy), [false, false, false, true, false]);
    assert_eq!(flags!(keep_when_irrelevant), [false, false, false, false, true]);
}

#[test]
fn placement_numbers_are_literals_or_constants() {
    #[derive(Replicated)]
    #[rep(cull_distance = 0, priority = 2.5, update_hz = 0.001)]
    struct Literals;

    #[derive(Replicated)]
    #[rep(cull_distance = f32::INFINITY, priority = SLOTS, update_hz = Self::RATE)]
    struct Constants;

    impl Constants {
        const RATE: f64 = 1000.0;
    }

    #[derive(Replicated)]
    #[rep(update_hz = HZ)]
    struct Generic<const HZ: u32>;

    const fn numbers<T: Replicated>() -> (f32, f32, Option<f32>) {
        (T::DESCRIPTOR.cull_distance(), T::DESCRIPTOR.priority(), T::DESCRIPTOR.update_hz())
    }
    assert_eq!(numbers::<Literals>(), (0.0, 2.5, Some(0.001)));
    assert_eq!(numbers::<Constants>(), (f32::INFINITY, 8.0, Some(1000.0)));
    assert_eq!(numbers::<Generic<20>>(), (150.0, 1.0, Some(20.0)));
}

#[test]
fn a_dormancy_has_three_spellings() {
    macro_rules! dormancy {
        ($value:tt) => {{
            #[derive(Replicated)]
            #[rep(dormancy = $value)]
            struct Door;

            Door::descriptor().dormancy()
        }};
    }
    assert_eq!(dormancy!("DormantAll"), Dormancy::DormantAll);
    assert_eq!(dormancy!(DormantPartial), Dormancy::DormantPartial);
    assert_eq!(dormancy!("DORM_Never"), Dormancy::Never);
    assert_eq!(dormancy!(DORM_Awake), Dormancy::Awake);
}

#[test]
fn the_table_shows_placement_keys() {
    #[derive(Replicated)]
    #[rep(copy = Manual, cull_distance = 80, priority = 1, update_hz = 10, dormancy = DormantAll)]
    struct Chest {
        #[rep(skip)]
        _opened: bool,
        gold: u8,
        #[rep(position, notify, cond = SkipOwner, precision = 0.5, range = -9..=9)]
        at: [f32; 2],
    }

    impl Chest {
        fn on_rep_at(&mut self) {}
    }

    let table = "\
Chest (copy = Manual, cull_distance = 80.0, update_hz = 10, dormancy = DormantAll, position = at)
  #  name  type      condition  notify     bounds
  0  gold  u8        None       -          -
  1  at    [f32; 2]  SkipOwner  on change  precision = 0.5, range = -9..=9";
    assert_eq!(Chest::descriptor().to_string(), table);
    assert_eq!(Chest::descriptor().position().map(PropertyDescriptor::index), Some(1));
    assert_eq!(
        Chest { _opened: false, gold: 0, at: [1.0, 2.0] }.__position(),
        Some([1.0, 2.0, 0.0])
    );
}

#[test]
fn arrays_and_glam_vectors_are_places() {
    #[derive(Replicated)]
    struct At<P>(#[rep(position)] P);

    #[derive(Replicated)]
    struct Cell<T, const N: usize>(#[rep(position)] [T; N]);

    assert_eq!(At([1.5f32, -2.0, 3.0]).__position(), Some([1.5, -2.0, 3.0]));
    assert_eq!(Cell([-4i16, 5]).__position(), Some([-4.0, 5.0, 0.0]));
    assert_eq!(At(glam::Vec3::new(1.0, 2.0, 3.0)).__position(), Some([1.0, 2.0, 3.0]));
    assert_eq!(At(glam::Vec2::new(1.0, 2.0)).__position(), Some([1.0, 2.0, 0.0]));
    assert_eq!(At(glam::DVec3::new(0.1, 0.2, 0.3)).__position(), Some([0.1, 0.2, 0.3]));
    assert_eq!(At(glam::IVec2::new(-1, 2)).__position(), Some([-1.0, 2.0, 0.0]));
}
