//! A type and its `#[rep]` attributes, as parsed.

use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::{Attribute, Data, DeriveInput, Expr, Ident, Member, Path, Type};

/// The type keys that stand alone and set the member of their name in the runtime's `Placement`.
pub const PLACEMENT_FLAGS: [&str; 6] = [
    "singleton",
    "always_relevant",
    "owner_only",
    "team_only",
    "use_owner_relevancy",
    "keep_when_irrelevant",
];

/// The field keys that name a collection's callbacks, in the order in which those run.
pub const ITEM_CALLBACKS: [&str; 3] = ["pre_remove", "post_add", "post_change"];

pub struct Item<'a> {
    pub input: &'a DeriveInput,
    pub keys: TypeKeys,
    pub written: Written<'a>,
    /// A struct is one variant without a name.
    pub variants: Vec<Variant<'a>>,
}

pub struct Variant<'a> {
    pub ident: Option<&'a Ident>,
    pub fields: Vec<Field<'a>>,
}

pub struct Field<'a> {
    pub member: Member,
    pub ty: &'a Type,
    pub keys: FieldKeys,
    pub written: Written<'a>,
    /// Its place among the variant's replicated fields. A local field has none.
    pub index: Option<usize>,
}

/// What the attributes on one type or field spell out, whether or not their values are valid.
#[derive(Default)]
pub struct Written<'a> {
    /// There is a `#[rep]` of any form.
    pub marked: bool,
    /// A `#[rep]` without keys.
    pub bare: Option<&'a Attribute>,
    pub keys: Vec<Ident>,
}

#[derive(Default)]
pub struct TypeKeys {
    pub name: Option<String>,
    pub runtime: Option<Path>,
    pub context: Option<Type>,
    pub copy: Option<Ident>,
    pub pre_receive: Option<Ident>,
    pub post_receive: Option<Ident>,
    pub acquired: Option<Ident>,
    pub released: Option<Ident>,
    pub cull_distance: Option<Number>,
    pub priority: Option<Number>,
    pub update_hz: Option<Number>,
    pub dormancy: Option<Ident>,
    pub authority: Option<Ident>,
    pub input: Option<Type>,
    /// Who predicts its objects, if the key says.
    pub predict: Option<Ident>,
}

#[derive(Default)]
pub struct FieldKeys {
    /// The method that the key names, if it names one. Likewise `notify_always`.
    pub notify: Option<Ident>,
    pub notify_always: Option<Ident>,
    /// Likewise, in the order of `ITEM_CALLBACKS`.
    pub item_callbacks: [Option<Ident>; 3],
    pub cond: Option<Ident>,
    pub array_size: Option<TokenStream>,
    pub max_len: Option<TokenStream>,
    pub precision: Option<Number>,
    pub range: Option<(Number, Number)>,
    pub quat_bits: Option<TokenStream>,
    /// The way of blending that the key names, if it names one.
    pub interpolate: Option<Ident>,
    pub body: Option<Ident>,
    pub with: Option<Path>,
}

#[derive(Default)]
pub struct RpcKeys {
    pub to: Option<Ident>,
    pub on: Option<Type>,
    pub validate: Option<Ident>,
    pub handler: Option<Ident>,
    pub response: Option<Type>,
    pub timeout: Option<Number>,
}

pub enum Number {
    Int(i128),
    Float(f64),
    /// Only the compiler knows its type and value.
    Constant(Box<Expr>),
}

impl Item<'_> {
    pub fn name(&self) -> String {
        let given = self.keys.name.clone();
        given.unwrap_or_else(|| self.input.ident.unraw().to_string())
    }

    pub fn is_enum(&self) -> bool {
        matches!(self.input.data, Data::Enum(_))
    }

    pub fn is_generic(&self) -> bool {
        !self.input.generics.params.is_empty()
    }

    pub fn is_predicted(&self) -> bool {
        self.written.has("predict")
    }

    /// Whether it has a `crate` key that did not parse, so that no code can be written for it.
    pub fn runtime_is_unknown(&self) -> bool {
        self.written.has("crate") && self.keys.runtime.is_none()
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field<'_>> {
        self.variants.iter().flat_map(|variant| &variant.fields)
    }

    /// The fields with a `position` key. A valid type has at most one.
    pub fn positions(&self) -> impl Iterator<Item = &Field<'_>> {
        self.fields().filter(|field| field.is_position())
    }

    /// Whether all its attributes keep their meaning when it is inside another type.
    pub fn nests(&self) -> bool {
        const OBJECT_KEYS: [&str; 14] = [
            "authority",
            "input",
            "predict",
            "rewind",
            "context",
            "copy",
            "pre_receive",
            "post_receive",
            "acquired",
            "released",
            "cull_distance",
            "priority",
            "update_hz",
            "dormancy",
        ];

        let needs_object = |field: &Field| {
            let conditional = field.keys.cond.as_ref().is_some_and(|cond| cond != "None");
            let has_methods = field.handler().is_some() || field.item_callbacks().next().is_some();
            conditional || has_methods || field.written.has("body")
        };
        !OBJECT_KEYS.iter().chain(&PLACEMENT_FLAGS).any(|key| self.written.has(key))
            && !self.fields().any(needs_object)
    }

    /// Whether a replicated field's type is spelled as a `FastArray`. Asking the types instead
    /// would make a cycle of constants in a type that contains itself.
    pub fn has_array(&self) -> bool {
        fn is_array(ty: &Type) -> bool {
            match ty {
                Type::Group(group) => is_array(&group.elem),
                Type::Path(ty) => {
                    ty.path.segments.last().is_some_and(|last| last.ident == "FastArray")
                }
                _ => false,
            }
        }

        // An enum's are refused where they are declared.
        !self.is_enum() && self.fields().any(|field| field.is_replicated() && is_array(field.ty))
    }
}

impl Field<'_> {
    pub fn name(&self) -> String {
        match &self.member {
            Member::Named(ident) => ident.unraw().to_string(),
            Member::Unnamed(position) => position.index.to_string(),
        }
    }

    pub fn is_replicated(&self) -> bool {
        self.index.is_some()
    }

    pub fn is_position(&self) -> bool {
        self.is_replicated() && self.written.has("position")
    }

    pub fn is_smoothed(&self) -> bool {
        self.written.has("interpolate") || self.written.has("body")
    }

    /// The method to call on a change, with the span of the tokens that ask for it.
    pub fn handler(&self) -> Option<Ident> {
        let named = self.keys.notify.as_ref();
        named.or(self.keys.notify_always.as_ref()).cloned().or_else(|| {
            let key = self.written.span("notify");
            let key = key.or(self.written.span("notify_always"))?;
            Some(Ident::new(&format!("on_rep_{}", self.name()), key))
        })
    }

    /// Each callback's key and method, with the span of the tokens that ask for it.
    pub fn item_callbacks(&self) -> impl Iterator<Item = (&'static str, Ident)> {
        ITEM_CALLBACKS.into_iter().zip(&self.keys.item_callbacks).filter_map(|(key, named)| {
            let span = self.written.span(key)?;
            let usual = || Ident::new(&format!("{key}_{}", self.name()), span);
            Some((key, named.clone().unwrap_or_else(usual)))
        })
    }
}

impl Written<'_> {
    pub fn span(&self, name: &str) -> Option<Span> {
        self.keys.iter().find(|key| *key == name).map(Ident::span)
    }

    pub fn has(&self, name: &str) -> bool {
        self.span(name).is_some()
    }
}
