//! Generic, recursive, nested and very wide types.

use crate::support::*;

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
