//! What the derive accepts, and what its descriptors say.

#![deny(warnings)]

use replicate_runtime::prelude::*;
use replicate_runtime::{Context, CopyMode, Name, PropertyDescriptor, Rotator, TypeDescriptor};

const SLOTS: usize = 8;

#[derive(Replicated, Default)]
struct Player {
    #[rep(notify, range = 0..=100)]
    health: u16,
    #[rep(skip)]
    hits_taken: u32,
    #[rep(precision = 0.01, range = -512.5..=512.5)]
    position: [f32; 3],
    #[rep(notify_always, cond = "OwnerOnly", array_size = SLOTS)]
    inventory: Vec<u32>,
    #[rep(quat_bits = 12)]
    facing: glam::Quat,
    #[rep(opaque, max_len = 200)]
    quests: Vec<(String, bool)>,
    stance: Stance,
}

impl Player {
    fn on_rep_health(&mut self, old: u16) {
        self.hits_taken += u32::from(self.health < old);
    }

    fn on_rep_inventory(&mut self) {}
}

#[derive(Replicated, Default)]
#[repr(u8)]
enum Stance {
    #[default]
    Idle = 7,
    Running(#[rep(precision = 0.1)] f32) = 3,
    Aiming {
        #[rep(skip)]
        _sway: f32,
        target: Option<Handle<Player>>,
    },
}

fn property<T: Replicated>(name: &str) -> &'static PropertyDescriptor {
    T::descriptor().property(name).expect("no such property")
}

fn names<T: Replicated>() -> Vec<&'static str> {
    let properties = T::descriptor().properties().iter();
    properties.map(PropertyDescriptor::name).collect()
}

fn type_names<T: Replicated>() -> Vec<&'static str> {
    let properties = T::descriptor().properties().iter();
    properties.map(PropertyDescriptor::type_name).collect()
}

#[test]
fn a_descriptor_is_a_constant() {
    const PLAYER: &TypeDescriptor = Player::DESCRIPTOR;
    const INVENTORY: &PropertyDescriptor = &PLAYER.properties()[2];
    const SEEN: (&str, usize, Option<usize>) =
        (PLAYER.name(), PLAYER.properties().len(), INVENTORY.array_size());
    assert_eq!(SEEN, ("Player", 6, Some(SLOTS)));
}

#[test]
fn accessors_report_each_key() {
    let health = property::<Player>("health");
    assert_eq!((health.index(), health.type_name()), (0, "u16"));
    assert!(health.notifies() && !health.notifies_always());
    assert_eq!(health.range(), Some(0.0..=100.0));

    let position = property::<Player>("position");
    assert_eq!((position.index(), position.precision()), (1, Some(0.01)));

    let inventory = property::<Player>("inventory");
    assert_eq!(inventory.condition(), Condition::OwnerOnly);
    assert!(inventory.notifies() && inventory.notifies_always());

    assert_eq!(property::<Player>("facing").quat_bits(), Some(12));

    let quests = property::<Player>("quests");
    assert_eq!((quests.is_opaque(), quests.max_len()), (true, Some(200)));

    assert!(Player::descriptor().property("hits_taken").is_none());
    assert!(Player::descriptor().variants().is_empty());
    assert_eq!(Player::descriptor().copy_mode(), CopyMode::Auto);
}

#[test]
fn a_field_without_keys_has_none() {
    let stance = property::<Player>("stance");
    assert_eq!(stance.condition(), Condition::None);
    assert!(!stance.notifies() && !stance.is_opaque());
    assert_eq!((stance.array_size(), stance.max_len()), (None, None));
    assert_eq!((stance.precision(), stance.range()), (None, None));
    assert_eq!(stance.quat_bits(), None);
}

#[test]
fn a_struct_prints_as_a_table() {
    let table = "\
Player
  #  name       type                 condition  notify     bounds
  0  health     u16                  None       on change  range = 0..=100
  1  position   [f32; 3]             None       -          precision = 0.01, range = -512.5..=512.5
  2  inventory  Vec<u32>             OwnerOnly  always     array_size = 8
  3  facing     glam::Quat           None       -          quat_bits = 12
  4  quests     Vec<(String, bool)>  None       -          opaque, max_len = 200
  5  stance     Stance               None       -          -";
    assert_eq!(Player::descriptor().to_string(), table);
}

#[test]
fn an_enum_is_one_property_and_prints_by_variant() {
    let table = "\
Stance
  #  name        type                    condition  notify  bounds
  0  value       Stance                  None       -       -
       Idle
       Running
         0       f32                                        precision = 0.1
       Aiming
         target  Option<Handle<Player>>                     -";
    assert_eq!(Stance::descriptor().to_string(), table);
    let aiming = Stance::descriptor().variants()[2];
    assert_eq!((aiming.name(), aiming.fields()[0].index()), ("Aiming", 0));
}

#[test]
fn type_keys_reach_the_descriptor() {
    #[derive(Replicated)]
    #[rep(name = "game.Marker", copy = "Manual")]
    struct Marker;

    #[derive(Replicated)]
    #[rep(copy = Manual, name = "Switch")]
    enum Lever {
        Only,
    }

    let table = "game.Marker (copy = Manual)\n  no properties";
    assert_eq!(Marker::descriptor().to_string(), table);
    assert_eq!(Lever::descriptor().copy_mode(), CopyMode::Manual);
    assert_eq!(type_names::<Lever>(), ["Switch"]);
}

#[test]
fn opt_in_takes_only_marked_fields() {
    #[derive(Replicated)]
    #[rep(opt_in)]
    struct Door {
        _opened_at: std::time::Instant,
        #[rep]
        open: bool,
        #[rep(max_len = "16")]
        label: String,
    }

    assert_eq!(names::<Door>(), ["open", "label"]);
    assert_eq!(property::<Door>("label").max_len(), Some(16));
}

#[test]
fn raw_identifiers_and_positions_name_fields_and_handlers() {
    #[derive(Replicated)]
    #[allow(non_camel_case_types)]
    struct r#struct {
        #[rep(notify)]
        r#type: u8,
        #[rep(notify = "r#move")]
        r#loop: r#enum,
    }

    impl r#struct {
        fn on_rep_type(&mut self) {}
        fn r#move(&mut self) {}
    }

    #[derive(Replicated)]
    #[allow(non_camel_case_types)]
    enum r#enum {
        r#if { r#else: u8 },
    }

    #[derive(Replicated)]
    struct Pair(#[rep(skip)] (), #[rep(notify)] u8);

    impl Pair {
        fn on_rep_1(&mut self) {}
    }

    assert_eq!(r#struct::descriptor().name(), "struct");
    assert_eq!(names::<r#struct>(), ["type", "loop"]);
    assert_eq!(r#enum::descriptor().variants()[0].name(), "if");
    assert_eq!(property::<Pair>("1").index(), 0);
}

#[test]
fn every_condition_is_accepted_in_each_spelling() {
    macro_rules! conditions {
        ($($name:ident)*) => {$({
            #[derive(Replicated)]
            struct Probe(#[rep(cond = $name)] u8);
            assert_eq!(property::<Probe>("0").condition(), Condition::$name);
        })*};
    }
    conditions! {
        None InitialOnly OwnerOnly SkipOwner SimulatedOnly AutonomousOnly SimulatedOrPhysics
        InitialOrOwner ReplayOrOwner ReplayOnly SkipReplay SimulatedOnlyNoReplay
        SimulatedOrPhysicsNoReplay Custom Dynamic Never
    }

    #[derive(Replicated)]
    struct Unreal(#[rep(cond = "COND_SkipOwner")] u8, #[rep(cond = COND_Never)] u8);
    assert_eq!(property::<Unreal>("0").condition(), Condition::SkipOwner);
    assert_eq!(property::<Unreal>("1").condition(), Condition::Never);
}

#[test]
fn numbers_keep_their_exact_value() {
    const REACH: f32 = 2.5;
    const BITS: u32 = 40;

    #[derive(Replicated)]
    struct Numbers(
        #[rep(range = -9_223_372_036_854_775_807..=0x7fff_ffff_ffff_fffe)] i64,
        #[rep(range = 1..=u64::MAX)] u64,
        #[rep(range = -(1 << BITS)..=(1 << 40) - 1)] i64,
        #[rep(range = -170141183460469231731687303715884105728..=0)] i128,
        #[rep(range = -5..=5.0)] u8,
        #[rep(precision = 2, range = -REACH..=REACH)] f64,
        #[rep(precision = Self::STEP, range = 0.0..=f32::INFINITY)] f32,
        #[rep(precision = 1.0 / 8.0, range = b'a'..=b'z')] (f32, u8),
    );

    impl Numbers {
        const STEP: f64 = 0.5;
    }

    let table = Numbers::descriptor().to_string();
    let bounds = table.lines().skip(2).filter_map(|row| row.rsplit("  ").next());
    let expected = [
        "range = -9223372036854775807..=9223372036854775806",
        "range = 1..=18446744073709551615",
        "range = -1099511627776..=1099511627775",
        "range = -170141183460469231731687303715884105728..=0",
        "range = -5..=5",
        "precision = 2, range = -2.5..=2.5",
        "precision = 0.5, range = 0..=inf",
        "precision = 0.125, range = 97..=122",
    ];
    assert_eq!(bounds.collect::<Vec<_>>(), expected);
}

#[test]
fn keys_reach_through_aliases_and_containers() {
    type Path = Option<Vec<(Name, [f32; 2])>>;

    #[derive(Replicated)]
    struct Deep {
        #[rep(array_size = "64", precision = 0.5)]
        path: Path,
        #[rep(array_size = 1, max_len = 67_108_864)]
        chunks: Vec<Vec<u8>>,
        #[rep(quat_bits = 30, precision = 0.5)]
        pose: (glam::Vec3, [f32; 4]),
        #[rep(range = -180..=180)]
        view: Rotator,
    }

    assert_eq!(property::<Deep>("path").array_size(), Some(64));
    assert_eq!(property::<Deep>("chunks").max_len(), Some(64 << 20));
    assert_eq!(property::<Deep>("pose").quat_bits(), Some(30));
    assert_eq!(property::<Deep>("view").range(), Some(-180.0..=180.0));
}

#[test]
fn type_names_are_tidy() {
    #[derive(Replicated)]
    #[rustfmt::skip]
    struct Spellings(
        ::std::vec::Vec < Option < u8 , > >,
        [ [u8;2] ; SLOTS*2 ],
        ( u8 , ),
        ( u8 , ( ) , ),
        <Vec<u8> as IntoIterator>::Item,
    );

    let expected = [
        "::std::vec::Vec<Option<u8>>",
        "[[u8; 2]; SLOTS * 2]",
        "(u8,)",
        "(u8, ())",
        "<Vec<u8> as IntoIterator>::Item",
    ];
    assert_eq!(type_names::<Spellings>(), expected);
}

#[test]
fn every_handler_signature_is_accepted() {
    type Game = std::collections::HashMap<u8, u8>;

    macro_rules! handlers {
        ($($name:ident: $field:ty => ($($parameter:ty),*);)*) => {
            #[derive(Replicated)]
            #[rep(context = std::collections::HashMap<u8, u8>, pre_receive, post_receive = "after")]
            struct Listener {
                $(#[rep(notify = $name)] $name: $field,)*
            }

            impl Listener {
                $(fn $name(&mut self $(, _: $parameter)*) {})*
                fn pre_receive(&mut self, _: &Context<Game>) {}
                fn after(&mut self, _: &mut Context<Game>) {}
            }
        };
    }
    handlers! {
        nothing: u8 => ();
        shared: u8 => (&Context<Game>);
        exclusive: u8 => (&mut Context<Game>);
        owned: String => (String);
        owned_shared: Stance => (Stance, &Context<Game>);
        owned_exclusive: u8 => (u8, &mut Context<'_, Game>);
        borrowed: Stance => (&Stance);
        borrowed_shared: u8 => (&u8, &Context<Game>);
        borrowed_exclusive: String => (&String, &mut Context<Game>);
        text: String => (&str);
        text_shared: String => (&str, &Context<Game>);
        slice: Vec<u8> => (&[u8]);
        slice_exclusive: Vec<Stance> => (&[Stance], &mut Context<Game>);
    }

    let properties = Listener::descriptor().properties();
    assert_eq!(properties.iter().filter(|p| p.notifies()).count(), 13);
}

#[test]
fn notify_always_shares_a_handler_with_notify() {
    #[derive(Replicated)]
    #[rep(post_receive)]
    struct Bell(
        #[rep(notify, notify_always)] u8,
        #[rep(notify_always = "ring")] u8,
        #[rep(notify = "ring", notify_always)] u8,
        #[rep(notify, notify_always = "ring")] u8,
        #[rep(notify = "ring")]
        #[rep(notify_always = "ring")]
        u8,
    );

    impl Bell {
        fn on_rep_0(&mut self, _: &Context) {}
        fn ring(&mut self) {}
        fn post_receive(&mut self) {}
    }

    let properties = Bell::descriptor().properties();
    assert!(properties.iter().all(PropertyDescriptor::notifies_always));
}

/// Implements none of the traits that a needless bound would ask for.
struct Plain;

#[derive(Replicated)]
struct Nest<T>(T);

#[test]
fn generics_are_bounded_only_as_their_fields_need() {
    #[derive(Replicated)]
    struct Bag<T, Local, I = Vec<u8>, const N: usize = 4>
    where
        I: IntoIterator,
    {
        #[rep(array_size = N, notify)]
        items: Vec<T>,
        #[rep(opaque)]
        first: Option<I::Item>,
        #[rep(range = 0..=N)]
        counts: [u8; N],
        link: Handle<Local>,
        next: Option<Handle<Self>>,
        #[rep(skip)]
        _local: Local,
    }

    impl<T, Local, I: IntoIterator, const N: usize> Bag<T, Local, I, N> {
        fn on_rep_items(&mut self, _: &[T]) {}
    }

    #[derive(Replicated)]
    #[rep(context = Vec<R>)]
    enum Either<L, R> {
        Left(#[rep(precision = 0.5)] L),
        Right(#[rep(skip)] R),
    }

    assert_eq!(property::<Bag<Stance, Plain>>("items").array_size(), Some(4));
    let wide = property::<Bag<u8, Plain, [i8; 1], 9>>("counts");
    assert_eq!(wide.range(), Some(0.0..=9.0));
    assert_eq!(Either::<f32, u8>::descriptor().variants().len(), 2);
    assert_eq!(type_names::<Nest<Nest<u8>>>(), ["T"]);
}

#[test]
fn a_type_may_contain_itself() {
    #[derive(Replicated)]
    struct Tree<T, Local> {
        children: Vec<Tree<T, Local>>,
        labelled: Vec<(T, Self)>,
        #[rep(skip)]
        _local: Local,
    }

    #[derive(Replicated)]
    enum List {
        End,
        More(Vec<List>),
    }

    assert_eq!(names::<Tree<u8, u8>>(), ["children", "labelled"]);
    assert_eq!(names::<Nest<List>>(), ["0"]);
}

#[test]
fn an_object_needs_no_default_for_a_skipped_field() {
    #[derive(Replicated)]
    struct Body {
        mass: f32,
        #[rep(skip)]
        _solver: Plain,
        #[rep(skip)]
        _on_hit: Box<dyn Fn(&u8) + Send + Sync>,
    }

    assert_eq!(names::<Body>(), ["mass"]);
}

#[test]
fn a_condition_of_none_still_nests() {
    #[derive(Replicated)]
    #[rep(opt_in, name = "Renamed")]
    struct Inner(#[rep(cond = None)] u8);

    assert_eq!(names::<Nest<Option<Inner>>>(), ["0"]);
}

pub mod private_parts {
    use replicate_runtime::Replicated;

    #[derive(Replicated, Default)]
    struct Hidden<T>(T);

    #[derive(Replicated)]
    pub struct Public<T> {
        concrete: Hidden<u8>,
        generic: Hidden<T>,
        #[rep(skip)]
        _local: Hidden<T>,
        #[deprecated]
        pub old: u8,
    }
}

#[test]
fn a_public_type_may_have_private_field_types() {
    let expected = ["concrete", "generic", "old"];
    assert_eq!(names::<private_parts::Public<u8>>(), expected);
}

#[no_implicit_prelude]
#[allow(dead_code, non_camel_case_types, non_upper_case_globals)]
mod shadowed {
    struct Option;
    struct Some;
    struct None;
    struct Default;
    struct Send;
    struct Sync;
    struct f64;
    struct i128;
    struct usize;
    mod core {}
    mod replicate_runtime {}
    const out: () = ();
    const input: () = ();

    #[derive(::replicate_runtime::Replicated)]
    pub enum Shadowed<T> {
        Some(#[rep(precision = 1, range = -1..=1 << 2)] T),
        None(#[rep(skip)] u8),
        Context,
    }
}

#[test]
fn output_does_not_rely_on_the_prelude() {
    let variants = shadowed::Shadowed::<f32>::descriptor().variants();
    assert_eq!(variants[0].fields()[0].range(), Some(-1.0..=4.0));
}

pub use replicate_runtime as engine;

#[test]
fn the_runtime_can_be_found_elsewhere() {
    #[derive(Replicated)]
    #[rep(crate = crate::engine)]
    struct Unquoted(u8);

    #[derive(Replicated)]
    #[rep(crate = "engine")]
    struct Quoted(Unquoted);

    assert_eq!(type_names::<Quoted>(), ["Unquoted"]);
}

#[test]
fn fragments_of_a_declarative_macro_are_seen_through() {
    macro_rules! declare {
        ($name:ident, $ty:ty, $size:expr, $range:expr, $end:literal, $cond:expr, $key:meta,
         $text:literal, $runtime:path) => {
            #[derive(Replicated)]
            #[rep(crate = $runtime, context = $ty, name = $text)]
            struct $name<T> {
                #[rep(array_size = $size, range = $range, cond = $cond, $key)]
                list: $ty,
                #[rep(range = $end..=-$end, notify)]
                level: T,
            }

            impl<T> $name<T> {
                fn on_rep_level(&mut self) {}
            }

            #[derive(Replicated)]
            #[rep(crate = $crate::engine)]
            struct Local;
        };
    }
    declare!(
        Made,
        Vec<i8>,
        2 + 2,
        -3..=3,
        -1.5,
        "OwnerOnly",
        notify = "changed",
        "Named",
        crate::engine
    );

    impl<T> Made<T> {
        fn changed(&mut self, _: &[i8], _: &Context<Vec<i8>>) {}
    }

    let table = "\
Named
  #  name   type     condition  notify     bounds
  0  list   Vec<i8>  OwnerOnly  on change  array_size = 4, range = -3..=3
  1  level  T        None       on change  range = -1.5..=1.5";
    assert_eq!(Made::<f32>::descriptor().to_string(), table);
    assert_eq!(Local::descriptor().name(), "Local");
}

#[test]
fn three_hundred_fields_work() {
    macro_rules! wide {
        ([] $($ty:tt)*) => {
            #[derive(Replicated)]
            struct Wide($(#[rep(range = 0..=9)] $ty),*);
        };
        ([x $($more:tt)*] $($ty:tt)*) => {
            wide!([$($more)*] $($ty)* $($ty)* $($ty)* $($ty)* $($ty)* $($ty)* $($ty)* $($ty)* $($ty)* $($ty)*);
        };
    }
    wide!([x x] u8 i64 f32);

    assert_eq!(Wide::descriptor().properties().len(), 300);
    assert_eq!(property::<Wide>("299").index(), 299);
}

#[test]
fn opaque_types_derive_through_the_reexport() {
    #[derive(PartialEq, replicate_runtime::bitcode::Encode, replicate_runtime::bitcode::Decode)]
    #[bitcode(crate = "replicate_runtime::bitcode")]
    struct Journal(std::collections::BTreeMap<u8, String>);

    #[derive(Replicated)]
    struct Hero(#[rep(opaque, cond = OwnerOnly)] Journal);

    assert!(property::<Hero>("0").is_opaque());
}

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
                of.uses_owner_relevancy(),
                of.is_kept_when_irrelevant(),
            ]
        }};
    }
    assert_eq!(flags!(always_relevant), [true, false, false, false]);
    assert_eq!(flags!(owner_only), [false, true, false, false]);
    assert_eq!(flags!(use_owner_relevancy), [false, false, true, false]);
    assert_eq!(flags!(keep_when_irrelevant), [false, false, false, true]);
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
