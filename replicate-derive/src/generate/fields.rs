//! One private `Field` constant for each replicated field. All other code goes through these,
//! so a type that cannot replicate is reported once.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Lit, Path, Type};

use super::blaming;
use super::bounds::generic_parts;
use crate::model::{Field, Item, Number, Variant};

/// A replicated field, and the name of its constant.
pub struct Property<'a> {
    pub field: &'a Field<'a>,
    pub index: usize,
    pub constant: Ident,
}

impl<'a> Property<'a> {
    pub fn of(variant: &Variant, field: &'a Field<'a>) -> Option<Self> {
        let index = field.index?;
        let constant = match variant.ident {
            Some(variant) => format_ident!("__REP_{}_{}", variant, index),
            None => format_ident!("__REP_{}", index),
        };
        Some(Self {
            field,
            index,
            constant: Ident::new(&constant.to_string(), blaming(field.ty.span())),
        })
    }

    /// The value of this field of `owner` as its wire type, by reference.
    pub fn wire_value(&self, owner: TokenStream) -> TokenStream {
        let member = &self.field.member;
        match &self.field.keys.with {
            Some(module) => {
                quote_spanned!(blaming(module.span())=> &#module::to_wire(&#owner.#member))
            }
            None => quote!(&#owner.#member),
        }
    }

    /// The `Field` of that wire type.
    pub fn wire_field(&self) -> TokenStream {
        let constant = &self.constant;
        match &self.field.keys.with {
            Some(module) => quote_spanned! {blaming(module.span())=>
                Self::#constant.stand_in(|__value| #module::to_wire(__value))
            },
            None => quote!(Self::#constant),
        }
    }

    /// That wire type. Only the compiler knows a `with` field's.
    pub fn wire_type(&self) -> TokenStream {
        match &self.field.keys.with {
            Some(_) => quote_spanned!(blaming(self.field.ty.span())=> _),
            None => self.field.ty.to_token_stream(),
        }
    }

    /// A statement that runs `edit`, in which `__value` borrows `self`'s field as its wire type.
    pub fn edit_wire_value(&self, edit: TokenStream) -> TokenStream {
        let member = &self.field.member;
        match &self.field.keys.with {
            Some(module) => quote_spanned!(blaming(module.span())=> {
                let mut __wire = #module::to_wire(&self.#member);
                let __value = &mut __wire;
                #edit;
                self.#member = #module::from_wire(__wire);
            }),
            None => quote!({ let __value = &mut self.#member; #edit; }),
        }
    }
}

pub fn properties<'a>(variant: &'a Variant<'a>) -> impl Iterator<Item = Property<'a>> {
    (variant.fields.iter()).filter_map(|field| Property::of(variant, field))
}

pub fn constants(item: &Item) -> TokenStream {
    let owner = item.name();
    let mut constants: TokenStream = (item.variants.iter().flat_map(properties))
        .map(|property| constant(item, &property))
        .collect();
    if item.is_enum() {
        constants.extend(quote! {
            const __REP_VALUE: __rep::__private::Field<Self> =
                __rep::__private::Field::plain(__rep::__private::Spec::new(#owner, "value"));
        });
    }
    constants
}

fn constant(item: &Item, property: &Property) -> TokenStream {
    let owner = item.name();
    let Property { field, constant, .. } = property;
    let (ty, name, keys) = (field.ty, field.name(), &field.keys);
    let range = keys.range.as_ref().map(|(min, max)| {
        let (float_min, float_max) = (cast(min, quote!(f64)), cast(max, quote!(f64)));
        let (int_min, int_max) = (cast(min, quote!(i128)), cast(max, quote!(i128)));
        quote! {
            __rep::__private::Bounds { float: (#float_min, #float_max), int: (#int_min, #int_max) }
        }
    });
    let precision = keys.precision.as_ref().map(|step| cast(step, quote!(f64)));
    let given = [
        (quote!(array_size), typed(&keys.array_size, quote!(usize))),
        (quote!(max_len), typed(&keys.max_len, quote!(usize))),
        (quote!(precision), precision),
        (quote!(range), range),
        (quote!(quat_bits), typed(&keys.quat_bits, quote!(u32))),
    ]
    .into_iter()
    .filter(|(_, value)| value.is_some())
    .map(|(key, value)| quote!(#key: ::core::option::Option::Some(#value)));
    let interpolate = field.is_smoothed().then(|| quote!(interpolate: true,));
    let non_finite = field.written.has("non_finite").then(|| quote!(non_finite: true,));
    let is_generic = (!generic_parts(item, field).is_empty()).then(|| quote!(is_generic: true,));
    let spec = quote! {
        __rep::__private::Spec {
            #(#given,)* #interpolate #non_finite #is_generic
            ..__rep::__private::Spec::new(#owner, #name)
        }
    };
    let span = blaming(ty.span());
    let constructor = ["opaque", "with"].into_iter().find(|key| field.written.has(key));
    let constructor = Ident::new(constructor.unwrap_or("plain"), span);
    let with = keys.with.iter().map(|module| with(module, ty));
    quote_spanned! {span=>
        const #constant: __rep::__private::Field<#ty> =
            __rep::__private::Field::<#ty>::#constructor(#spec #(, #with)*);
    }
}

/// The `With` of a module. Its own `INTERIOR_MUTABILITY`, if it has one, shadows the default.
fn with(module: &Path, ty: &Type) -> TokenStream {
    let span = blaming(module.span());
    let wire = quote_spanned!(span=> __rep::__private::Wire);
    let capture = quote_spanned! {span=>
        |__value, __spec, __out| #wire::capture(&#module::to_wire(__value), __spec, __out)
    };
    let load = quote_spanned! {span=> {
        // Ties the type that is loaded to the one that `to_wire` gives.
        let __to_wire: fn(&#ty) -> _ = |__value| #module::to_wire(__value);
        #module::from_wire(__rep::__private::With::load(__to_wire, __spec, __input))
    }};
    quote_spanned! {span=>
        __rep::__private::With {
            to_wire: |__value| #module::to_wire(__value),
            interior_mutability: {
                #[allow(dead_code)]
                const INTERIOR_MUTABILITY: ::core::primitive::bool = true;
                {
                    #[allow(unused_imports)]
                    use #module::*;
                    INTERIOR_MUTABILITY
                }
            },
            capture: #capture,
            overwrite: #capture,
            load: |__spec, __input| #load,
            update: |__value, __spec, __input| *__value = #load,
        }
    }
}

/// A constant of the wrong type then gets a plain "expected `usize`".
fn typed(value: &Option<TokenStream>, primitive: TokenStream) -> Option<TokenStream> {
    let value = value.as_ref()?;
    Some(quote!({ let __value: ::core::primitive::#primitive = #value; __value }))
}

pub fn cast(number: &Number, primitive: TokenStream) -> TokenStream {
    let value = match number {
        Number::Int(int) => Literal::i128_suffixed(*int).into_token_stream(),
        Number::Float(float) => Literal::f64_suffixed(*float).into_token_stream(),
        // Left to itself, `1 << 40` would be an `i32`.
        Number::Constant(expr) if is_untyped_integer(expr) => {
            quote!(::core::convert::identity::<::core::primitive::i128>(#expr))
        }
        Number::Constant(expr) => {
            let span = blaming(expr.span());
            let primitive = Ident::new(&primitive.to_string(), span);
            return quote_spanned!(span=> (#expr) as ::core::primitive::#primitive);
        }
    };
    quote!(#value as ::core::primitive::#primitive)
}

fn is_untyped_integer(expr: &Expr) -> bool {
    use syn::BinOp::{Shl, Shr};

    match expr {
        Expr::Lit(literal) => matches!(&literal.lit, Lit::Int(int) if int.suffix().is_empty()),
        Expr::Group(group) => is_untyped_integer(&group.expr),
        Expr::Paren(paren) => is_untyped_integer(&paren.expr),
        Expr::Unary(unary) => is_untyped_integer(&unary.expr),
        Expr::Binary(binary) => {
            let is_shift = matches!(binary.op, Shl(_) | Shr(_));
            is_untyped_integer(&binary.left) && (is_shift || is_untyped_integer(&binary.right))
        }
        _ => false,
    }
}
