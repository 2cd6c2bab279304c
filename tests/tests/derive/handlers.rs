//! The handlers and hooks that a type can name.

use crate::support::*;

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
