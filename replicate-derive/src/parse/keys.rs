//! Every key: where it goes, how it is written, and where its value is kept.

use syn::Result;

use super::entry::Entry;
use super::value::Value;
use crate::model::{FieldKeys, TypeKeys};

/// The keys that one kind of place takes.
pub struct Place<Keys: 'static> {
    /// The name of the attribute that holds them.
    pub attribute: &'static str,
    pub description: &'static str,
    pub keys: &'static [Key<Keys>],
}

pub struct Key<Keys> {
    pub name: &'static str,
    /// Shown after "write" when the value is missing or of the wrong kind.
    pub usage: &'static str,
    pub read: fn(&Value, &mut Keys) -> Result<()>,
}

impl<Keys> Place<Keys> {
    pub fn find(&self, name: &str) -> Option<&Key<Keys>> {
        self.keys.iter().find(|key| key.name == name)
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.keys.iter().map(|key| key.name)
    }
}

impl<Keys> Key<Keys> {
    pub fn read(&self, entry: &Entry, keys: &mut Keys) -> Result<()> {
        (self.read)(&Value::new(entry, self.usage), keys)
    }
}

pub const FIELD_KEYS: Place<FieldKeys> = Place {
    attribute: "rep",
    description: "a field",
    keys: &[
        Key { name: "skip", usage: "`skip` alone", read: |value, _| value.absent() },
        Key {
            name: "notify",
            usage: "`notify` or `notify = \"method\"`",
            read: |value, keys| value.method().map(|method| keys.notify = method),
        },
        Key {
            name: "notify_always",
            usage: "`notify_always` or `notify_always = \"method\"`",
            read: |value, keys| value.method().map(|method| keys.notify_always = method),
        },
        Key {
            name: "cond",
            usage: "a condition, as in `cond = \"OwnerOnly\"`",
            read: |value, keys| set(&mut keys.cond, value.condition()),
        },
        Key {
            name: "array_size",
            usage: "a whole number or a constant, as in `array_size = 32`",
            read: |value, keys| set(&mut keys.array_size, value.count(array_size)),
        },
        Key {
            name: "max_len",
            usage: "a whole number or a constant, as in `max_len = 200`",
            read: |value, keys| set(&mut keys.max_len, value.count(max_len)),
        },
        Key {
            name: "precision",
            usage: "a number or a constant, as in `precision = 0.01`",
            read: |value, keys| set(&mut keys.precision, value.precision()),
        },
        Key {
            name: "range",
            usage: "both ends as numbers or constants, as in `range = -10.0..=10.0`",
            read: |value, keys| set(&mut keys.range, value.range()),
        },
        Key {
            name: "quat_bits",
            usage: "a whole number or a constant, as in `quat_bits = 12`",
            read: |value, keys| set(&mut keys.quat_bits, value.count(quat_bits)),
        },
        Key { name: "opaque", usage: "`opaque` alone", read: |value, _| value.absent() },
        Key {
            name: "with",
            usage: "the path of a module with `to_wire` and `from_wire`, as in `with = my_codec`",
            read: |value, keys| set(&mut keys.with, value.module()),
        },
        Key { name: "non_finite", usage: "`non_finite` alone", read: |value, _| value.absent() },
        Key { name: "position", usage: "`position` alone", read: |value, _| value.absent() },
        Key { name: "server", usage: "`server` alone", read: |value, _| value.absent() },
        Key { name: "pulse", usage: "`pulse` alone", read: |value, _| value.absent() },
        Key {
            name: "interpolate",
            usage: "`interpolate` alone, or with `= \"degrees\"`, `\"radians\"` or `\"slerp\"`",
            read: |value, keys| match value.absent() {
                Ok(()) => Ok(()),
                Err(_) => set(&mut keys.interpolate, value.choice("interpolation", &BLENDS)),
            },
        },
        Key {
            name: "body",
            usage: "a part of a physics body, as in `body = \"position\"`",
            read: |value, keys| set(&mut keys.body, value.choice("part of a body", &BODY_PARTS)),
        },
        Key {
            name: "pre_remove",
            usage: "`pre_remove` or `pre_remove = \"method\"`",
            read: |value, keys| value.method().map(|method| keys.item_callbacks[0] = method),
        },
        Key {
            name: "post_add",
            usage: "`post_add` or `post_add = \"method\"`",
            read: |value, keys| value.method().map(|method| keys.item_callbacks[1] = method),
        },
        Key {
            name: "post_change",
            usage: "`post_change` or `post_change = \"method\"`",
            read: |value, keys| value.method().map(|method| keys.item_callbacks[2] = method),
        },
    ],
};

pub const TYPE_KEYS: Place<TypeKeys> = Place {
    attribute: "rep",
    description: "the type",
    keys: &[
        Key { name: "opt_in", usage: "`opt_in` alone", read: |value, _| value.absent() },
        Key {
            name: "name",
            usage: "a string that is not empty, as in `name = \"Player\"`",
            read: |value, keys| set(&mut keys.name, value.text()),
        },
        Key {
            name: "crate",
            usage: "the path of the runtime, as in `crate = engine::replicate`",
            read: |value, keys| set(&mut keys.runtime, value.module()),
        },
        Key {
            name: "context",
            usage: "a type without quotes, as in `context = Game`",
            read: |value, keys| set(&mut keys.context, value.parse()),
        },
        Key {
            name: "copy",
            usage: "`copy = \"Manual\"` or `copy = \"Auto\"`",
            read: |value, keys| set(&mut keys.copy, value.choice("copy mode", &COPY_MODES)),
        },
        Key {
            name: "pre_receive",
            usage: "`pre_receive` or `pre_receive = \"method\"`",
            read: |value, keys| set(&mut keys.pre_receive, value.hook()),
        },
        Key {
            name: "post_receive",
            usage: "`post_receive` or `post_receive = \"method\"`",
            read: |value, keys| set(&mut keys.post_receive, value.hook()),
        },
        Key {
            name: "acquired",
            usage: "`acquired` or `acquired = \"method\"`",
            read: |value, keys| set(&mut keys.acquired, value.hook()),
        },
        Key {
            name: "released",
            usage: "`released` or `released = \"method\"`",
            read: |value, keys| set(&mut keys.released, value.hook()),
        },
        Key { name: "singleton", usage: "`singleton` alone", read: |value, _| value.absent() },
        Key {
            name: "always_relevant",
            usage: "`always_relevant` alone",
            read: |value, _| value.absent(),
        },
        Key { name: "owner_only", usage: "`owner_only` alone", read: |value, _| value.absent() },
        Key { name: "team_only", usage: "`team_only` alone", read: |value, _| value.absent() },
        Key {
            name: "use_owner_relevancy",
            usage: "`use_owner_relevancy` alone",
            read: |value, _| value.absent(),
        },
        Key {
            name: "keep_when_irrelevant",
            usage: "`keep_when_irrelevant` alone",
            read: |value, _| value.absent(),
        },
        Key {
            name: "cull_distance",
            usage: "a number or a constant, as in `cull_distance = 150.0`",
            read: |value, keys| set(&mut keys.cull_distance, value.float(cull_distance)),
        },
        Key {
            name: "priority",
            usage: "a number or a constant, as in `priority = 3.0`",
            read: |value, keys| set(&mut keys.priority, value.float(priority)),
        },
        Key {
            name: "update_hz",
            usage: "a number or a constant, as in `update_hz = 10`",
            read: |value, keys| set(&mut keys.update_hz, value.float(update_hz)),
        },
        Key {
            name: "dormancy",
            usage: "a dormancy, as in `dormancy = \"DormantAll\"`",
            read: |value, keys| set(&mut keys.dormancy, value.dormancy()),
        },
        Key {
            name: "authority",
            usage: "a transfer mode, as in `authority = \"Request\"`",
            read: |value, keys| set(&mut keys.authority, value.choice("transfer mode", &TRANSFERS)),
        },
        Key {
            name: "input",
            usage: "a type without quotes, as in `input = Pad`",
            read: |value, keys| set(&mut keys.input, value.parse()),
        },
        Key {
            name: "predict",
            usage: "`predict` alone, or `predict = \"Everyone\"`",
            read: |value, keys| match value.absent() {
                Ok(()) => Ok(()),
                Err(_) => set(&mut keys.predict, value.choice("predictor", &PREDICTORS)),
            },
        },
        Key { name: "rewind", usage: "`rewind` alone", read: |value, _| value.absent() },
    ],
};

const BLENDS: [&str; 3] = ["degrees", "radians", "slerp"];
const BODY_PARTS: [&str; 4] = ["position", "rotation", "velocity", "spin"];
const COPY_MODES: [&str; 2] = ["Auto", "Manual"];
const PREDICTORS: [&str; 2] = ["Owner", "Everyone"];
const TRANSFERS: [&str; 5] = ["Request", "Take", "Player", "Master", "Server"];

pub fn set<T>(slot: &mut Option<T>, value: Result<T>) -> Result<()> {
    *slot = Some(value?);
    Ok(())
}

// The runtime's `declare::check` holds constants to the same limits.

fn array_size(size: i128) -> Option<&'static str> {
    match size {
        ..=0 => Some("`array_size` must be 1 to 64; to send nothing, write `skip`"),
        1..=64 => None,
        _ => Some("`array_size` must be 1 to 64; for a longer list, remove it"),
    }
}

fn max_len(len: i128) -> Option<&'static str> {
    (!(1..=64 << 20).contains(&len))
        .then_some("`max_len` must be 1 to 67108864 (64 MiB, or items of a `FastArray`)")
}

fn cull_distance(distance: f32) -> Option<&'static str> {
    (distance < 0.0).then_some(
        "`cull_distance` must be zero or more, as in `cull_distance = 150.0`; \
         for no limit, write `f32::INFINITY`",
    )
}

fn priority(priority: f32) -> Option<&'static str> {
    (priority <= 0.0 || priority.is_infinite())
        .then_some("`priority` must be positive and finite as an `f32`, as in `priority = 3.0`")
}

fn update_hz(rate: f32) -> Option<&'static str> {
    (!(0.001..=1000.0).contains(&rate)).then_some(
        "`update_hz` must be 0.001 to 1000, as in `update_hz = 10`; for no limit, remove it",
    )
}

fn quat_bits(bits: i128) -> Option<&'static str> {
    (!(2..=30).contains(&bits)).then_some("`quat_bits` must be 2 to 30")
}
