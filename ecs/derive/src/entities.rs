//! Code that visits every entity inside a value.
//!
//! It follows a field's type as written, through tuples, arrays and type arguments, so that
//! `HashMap<Entity, (f32, Vec<Entity>)>` needs nothing from `f32`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    Data, DeriveInput, Field, Fields, GenericArgument, PathArguments, Type, WherePredicate,
    parse_quote,
};

use crate::members;

pub struct Mapping {
    /// A `bool`: whether there may be anything to visit.
    pub holds: TokenStream,
    /// A `bool`: whether the walk is sure to meet every entity that serde would.
    pub complete: TokenStream,
    /// Statements that fail to compile if an `entities` attribute cannot be honoured.
    pub checks: TokenStream,
    /// The body of `map_entities`.
    pub body: TokenStream,
    pub bounds: Vec<WherePredicate>,
}

pub fn mapping(input: &DeriveInput) -> syn::Result<Mapping> {
    let variants: Vec<(TokenStream, &Fields)> = match &input.data {
        Data::Struct(data) => vec![(quote!(Self), &data.fields)],
        Data::Enum(data) => {
            let variants = data.variants.iter().map(|variant| (&variant.ident, &variant.fields));
            variants.map(|(ident, fields)| (quote!(Self::#ident), fields)).collect()
        }
        Data::Union(_) => {
            return Err(syn::Error::new_spanned(&input.ident, "a union cannot be a component"));
        }
    };
    let fields = || variants.iter().flat_map(|(_, fields)| fields.iter());

    let (mut bounds, mut checks) = (Vec::new(), TokenStream::new());
    for field in fields() {
        if promises_entities(field)? {
            let ty = &field.ty;
            bounds.push(parse_quote!(#ty: ::spaces_ecs::MapEntities));
            let (holds, serialised) = (any_holds([ty]), !members::is_skipped(field));
            checks.extend(quote_spanned! {ty.span()=>
                const {
                    ::core::assert!(
                        #holds || (#serialised && ::spaces_ecs::__private::BySerde::<Self>::KNOWN),
                        "the entities in this field cannot be found: implement `MapEntities` for its \
                         type, or derive `Serialize` and `Deserialize` for the component"
                    )
                };
            });
        }
    }

    let packed = is_packed(input);
    let arms = variants.iter().map(|(path, fields)| {
        let members = fields.members();
        let names: Vec<_> = (0..fields.len()).map(|i| format_ident!("field{i}")).collect();
        let visits = fields.iter().zip(&names).map(|(field, name)| visit(&field.ty, quote!(#name)));
        if packed {
            // A packed field cannot be borrowed, only copied out and back.
            let visits = members.zip(&names).zip(visits).map(|((member, name), visit)| {
                quote! {{
                    let mut copy = self.#member;
                    let #name = &mut copy;
                    #visit
                    self.#member = copy;
                }}
            });
            quote!(_ => { #(#visits)* })
        } else {
            quote!(#path { #(#members: ref mut #names),* } => { #(#visits)* })
        }
    });
    let holds = any_holds(fields().map(|field| &field.ty));
    let complete =
        all_known(fields().filter(|field| !members::is_skipped(field)).map(|field| &field.ty));
    Ok(Mapping { holds, complete, checks, body: quote!(match *self { #(#arms)* }), bounds })
}

fn is_packed(input: &DeriveInput) -> bool {
    let reprs = input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr"));
    reprs
        .filter_map(|repr| repr.meta.require_list().ok())
        .any(|list| list.tokens.clone().into_iter().any(|token| token.to_string() == "packed"))
}

fn promises_entities(field: &Field) -> syn::Result<bool> {
    let mut promised = false;
    for attribute in field.attrs.iter().filter(|a| a.path().is_ident("component")) {
        attribute.parse_nested_meta(|meta| {
            promised = meta.path.is_ident("entities");
            if promised { Ok(()) } else { Err(meta.error("expected `entities`")) }
        })?;
    }
    Ok(promised)
}

/// The types written directly inside `ty`.
fn parts(ty: &Type) -> Vec<&Type> {
    match ty {
        Type::Array(array) => vec![&array.elem],
        Type::Slice(slice) => vec![&slice.elem],
        Type::Group(group) => vec![&group.elem],
        Type::Paren(paren) => vec![&paren.elem],
        Type::Tuple(tuple) => tuple.elems.iter().collect(),
        Type::Path(path) => {
            // Any other type's argument may be a constant, which looks the same.
            const CONTAINERS: [&str; 9] = [
                "Option", "Result", "Box", "Vec", "VecDeque", "HashMap", "BTreeMap", "HashSet",
                "BTreeSet",
            ];
            let last = path.path.segments.last();
            let container = last.filter(|last| CONTAINERS.iter().any(|name| last.ident == name));
            let Some(PathArguments::AngleBracketed(list)) = container.map(|last| &last.arguments)
            else {
                return Vec::new();
            };
            let types = list.args.iter().take(2).map_while(|argument| match argument {
                GenericArgument::Type(ty) => Some(ty),
                _ => None,
            });
            types.collect()
        }
        _ => Vec::new(),
    }
}

fn any_holds<'a>(types: impl IntoIterator<Item = &'a Type>) -> TokenStream {
    let each = types.into_iter().map(|ty| {
        let inside = any_holds(parts(ty));
        quote!(::spaces_ecs::__private::Whole::<#ty>::HOLDS || #inside)
    });
    quote!((false #(|| #each)*))
}

/// A `bool`: whether these types consist only of containers that the walk enters, and of types that
/// hide nothing from it.
fn all_known<'a>(types: impl IntoIterator<Item = &'a Type>) -> TokenStream {
    let each = types.into_iter().map(|ty| {
        let (parts, is_path) = (parts(ty), matches!(ty, Type::Path(_)));
        if parts.is_empty() && !matches!(ty, Type::Tuple(_)) {
            return quote!(::spaces_ecs::__private::Leaf::<#ty>::KNOWN);
        }
        let entered = parts.iter().enumerate().filter(|_| is_path).map(|(position, part)| {
            let holds = any_holds([*part]);
            quote!((!#holds || ::spaces_ecs::__private::Inside::<#ty, #part, #position>::KNOWN))
        });
        let inside = all_known(parts.iter().copied());
        quote!(#inside #(&& #entered)*)
    });
    quote!((true #(&& #each)*))
}

/// Statements that visit `place`, a `&mut` to a value of type `ty`.
fn visit(ty: &Type, place: TokenStream) -> TokenStream {
    let inside = parts(ty).into_iter().enumerate().map(|(position, part)| {
        let visit_part = visit(part, quote!(part));
        let holds = any_holds([part]);
        let code = match ty {
            Type::Array(_) | Type::Slice(_) => {
                quote!(for part in #place.iter_mut() { #visit_part })
            }
            Type::Tuple(_) => {
                let position = syn::Index::from(position);
                quote!(let part = &mut #place.#position; #visit_part)
            }
            Type::Path(_) => quote! {
                ::spaces_ecs::__private::Inside::<#ty, #part, #position>::each(
                    #place,
                    &mut |part| { #visit_part },
                );
            },
            _ => quote!(let part = &mut *#place; #visit_part),
        };
        quote!(if #holds { #code })
    });
    quote! {
        if ::spaces_ecs::__private::Whole::<#ty>::HOLDS {
            ::spaces_ecs::__private::Whole::<#ty>::map(#place, map);
        } else {
            #(#inside)*
        }
    }
}
