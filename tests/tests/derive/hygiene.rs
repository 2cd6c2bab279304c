//! Generated code works whatever the names, visibility and macros around it.

use crate::support::*;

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

#[test]
fn the_runtime_can_be_found_elsewhere() {
    use crate::engine;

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
fn opaque_types_derive_through_the_reexport() {
    #[derive(PartialEq, replicate_runtime::bitcode::Encode, replicate_runtime::bitcode::Decode)]
    #[bitcode(crate = "replicate_runtime::bitcode")]
    struct Journal(std::collections::BTreeMap<u8, String>);

    #[derive(Replicated)]
    struct Hero(#[rep(opaque, cond = OwnerOnly)] Journal);

    assert!(property::<Hero>("0").is_opaque());
}
