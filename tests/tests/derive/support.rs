//! The imports, types and look-ups that the topics share.

pub use replicate_runtime::prelude::*;
pub use replicate_runtime::{Context, CopyMode, Name, PropertyDescriptor, Rotator, TypeDescriptor};

pub const SLOTS: usize = 8;

#[derive(Replicated, Default)]
pub struct Player {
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
pub enum Stance {
    #[default]
    Idle = 7,
    Running(#[rep(precision = 0.1)] f32) = 3,
    Aiming {
        #[rep(skip)]
        _sway: f32,
        target: Option<Handle<Player>>,
    },
}

pub fn property<T: Replicated>(name: &str) -> &'static PropertyDescriptor {
    T::descriptor().property(name).expect("no such property")
}

pub fn names<T: Replicated>() -> Vec<&'static str> {
    let properties = T::descriptor().properties().iter();
    properties.map(PropertyDescriptor::name).collect()
}

pub fn type_names<T: Replicated>() -> Vec<&'static str> {
    let properties = T::descriptor().properties().iter();
    properties.map(PropertyDescriptor::type_name).collect()
}
