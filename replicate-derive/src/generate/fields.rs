//! One private `Field` constant for each replicated field. All other code goes through these,
//! so a type that cannot replicate is reported once.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Lit};

use super::blaming;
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
}

pub fn properties<'a>(variant: &'a Variant<'a>) -> impl Iterator<Item = Property<'a>> {
    (variant.fields.iter()).filter_map(|field| Property::of(variant, field))
}

pub fn constants(item: &Item) -> TokenStream {
    let owner = item.name();
    let mut constants: TokenStream = (item.variants.iter().flat_map(properties))
        .map(|property| constant(&owner, &property))
        .collect();
    if item.is_enum() {
        constants.extend(quote! {
            const __REP_VALUE: __rep::__private::Field<Self> =
                __rep::__private::Field::plain(__rep::__private::Spec::new(#owner, "value"));
        });
    }
    constants
}

fn constant(owner: &str, property: &Property) -> TokenStream {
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
    let spec = quote! {
        __rep::__private::Spec {
            #(#given,)* #interpolate #non_finite ..__rep::__private::Spec::new(#owner, #name)
        }
    };
    let span = blaming(ty.span());
    let constructor = match field.written.has("opaque") {
        true => Ident::new("opaque", span),
        false => Ident::new("plain", span),
    };
    quote_spanned! {span=>
        const #constant: __rep::__private::Field<#ty> =
            __rep::__private::Field::<#ty>::#constructor(#spec);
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
