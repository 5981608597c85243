//! Generates the *walk* of a type: the code that visits every entity handle inside a value.
//!
//! The walk follows a field's type as written, through tuples, arrays and type arguments, so that
//! `HashMap<Entity, (f32, Vec<Entity>)>` needs nothing from `f32`. Any type that is not written as a tuple, an
//! array or a standard container is a *leaf*. A leaf is walked by its own `MapEntities` or, failing that, through
//! serde.
//!
//! `Whole`, `Inside`, `Leaf`, `Copied` and `BySerde` are probe types from `component::remap` in `spaces-ecs`.
//! Through them, the generated code asks the compiler which traits a type has.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    Data, DeriveInput, Field, Fields, GenericArgument, Generics, PathArguments, Type,
    WherePredicate, parse_quote,
};

use crate::members;

/// The generated walk, and generated expressions that describe the type.
pub struct Mapping {
    /// A `bool`: whether there may be anything to visit.
    pub holds: TokenStream,
    /// A `bool`: whether the walk is sure to visit every entity that serialising the value would find.
    pub complete: TokenStream,
    /// A `bool`: whether the walk needs no help from serde, or from another type's walk.
    pub transparent: TokenStream,
    /// A `bool`: whether no field has interior mutability.
    pub plain: TokenStream,
    /// A `bool`: whether each field either passes the test for `plain` or has `PartialEq`. Locks and atomics lack
    /// `PartialEq`, so having it is evidence against interior mutability.
    pub comparable: TokenStream,
    /// Statements that fail to compile if an `entities` attribute cannot be honoured.
    pub checks: TokenStream,
    /// The body of the walk.
    body: TokenStream,
    pub bounds: Vec<WherePredicate>,
}

impl Mapping {
    /// The impl of `MapEntities`.
    pub fn implement(&self, input: &DeriveInput, generics: &Generics) -> TokenStream {
        let (parameters, arguments, conditions) = generics.split_for_impl();
        let (ident, body) = (&input.ident, &self.body);
        quote! {
            #[automatically_derived]
            impl #parameters ::spaces_ecs::__private::MapEntities for #ident #arguments #conditions {
                fn map_entities(&mut self, map: &mut ::spaces_ecs::__private::Mapper<'_>) {
                    let walk = &mut ::spaces_ecs::__private::Walk::replacing(map);
                    ::spaces_ecs::__private::MapEntities::__walk(self, walk);
                }

                #[inline]
                #[allow(unused_variables, unused_imports)]
                fn __walk(&mut self, walk: &mut ::spaces_ecs::__private::Walk<'_>) {
                    use ::spaces_ecs::__private::{Closed as _, Incomparable as _, WithoutEntities as _};
                    #body
                }
            }
        }
    }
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
    let holds = any_leaf(fields().map(|field| &field.ty), &quote!(holds()));
    let serialised = || fields().filter(|field| !members::is_skipped(field)).map(|field| &field.ty);
    let all = || fields().map(|field| &field.ty);
    let is_transparent = |ty: &Type| quote!(::spaces_ecs::__private::Leaf::<#ty>::KNOWN);
    let is_complete = |ty: &Type| {
        let (is_transparent, by_serde) = (is_transparent(ty), by_serde(ty, quote!(KNOWN)));
        quote!((#is_transparent || #by_serde))
    };
    let is_plain = |ty: &Type| {
        let is_transparent = is_transparent(ty);
        quote!((#is_transparent || ::spaces_ecs::__private::Copied::<#ty>::KNOWN))
    };
    let is_comparable = |ty: &Type| {
        let is_plain = is_plain(ty);
        quote!((#is_plain || ::spaces_ecs::__private::ByEquality::<#ty>::COMPARE.is_some()))
    };
    Ok(Mapping {
        holds,
        complete: all_leaves(serialised(), &is_complete),
        transparent: all_leaves(all(), &is_transparent),
        plain: all_leaves(all(), &is_plain),
        comparable: all_leaves(all(), &is_comparable),
        checks,
        body: quote!(match *self { #(#arms)* }),
        bounds,
    })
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
        Type::Path(_) => {
            // Only these known containers are entered. The argument of any other type may be a const generic, which
            // a macro cannot tell from a type.
            const CONTAINERS: [&str; 11] = [
                "Option",
                "Result",
                "Box",
                "Vec",
                "VecDeque",
                "HashMap",
                "BTreeMap",
                "HashSet",
                "BTreeSet",
                "LinkedList",
                "BinaryHeap",
            ];
            if !is_named(ty, &CONTAINERS) {
                return Vec::new();
            }
            let mut types = arguments(ty);
            // The second argument of any other container is a hasher or an allocator.
            types.truncate(if is_named(ty, &["Result", "HashMap", "BTreeMap"]) { 2 } else { 1 });
            match types[..] {
                // A boxed slice is treated like a `Vec` of its items, since an item can be removed by replacing the
                // slice with a shorter one.
                [Type::Slice(slice)] if is_named(ty, &["Box"]) => vec![&slice.elem],
                _ => types,
            }
        }
        _ => Vec::new(),
    }
}

/// The type arguments at the end of a path.
fn arguments(ty: &Type) -> Vec<&Type> {
    let Type::Path(path) = ty else { return Vec::new() };
    let last = path.path.segments.last().map(|last| &last.arguments);
    let Some(PathArguments::AngleBracketed(list)) = last else { return Vec::new() };
    let types = list.args.iter().map_while(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    });
    types.collect()
}

/// Whether a type is written as `Entity`, or as standard containers around that.
fn names_entity(ty: &Type) -> bool {
    is_named(ty, &["Entity"]) || parts(ty).into_iter().any(names_entity)
}

fn is_leaf(ty: &Type) -> bool {
    parts(ty).is_empty() && !matches!(ty, Type::Tuple(_))
}

fn is_named(ty: &Type, names: &[&str]) -> bool {
    let Type::Path(path) = ty else { return false };
    path.path.segments.last().is_some_and(|last| names.iter().any(|name| last.ident == name))
}

/// A `bool`: whether a leaf is walked through serde, and the associated item `test` of `BySerde` is true for it.
fn by_serde(ty: &Type, test: TokenStream) -> TokenStream {
    // A walk through serde deserialises a new value, so an `Arc` would no longer be shared. That does no harm to a
    // collection of handles, which cannot change while it is shared. Any other `Arc`, and any `Weak`, is rebuilt
    // only if the component's own `Serialize` includes it.
    let is_shared = is_named(ty, &["Weak"])
        || is_named(ty, &["Arc"]) && !arguments(ty).into_iter().any(names_entity);
    if !is_leaf(ty) || is_shared {
        return quote!(false);
    }
    quote! {(
        ::spaces_ecs::__private::BySerde::<#ty>::#test
            && !::spaces_ecs::__private::Leaf::<#ty>::KNOWN
            && !::spaces_ecs::__private::Whole::<#ty>::HOLDS
    )}
}

/// An expression for the functions that compare two values of a type, by `PartialEq` and by `Debug`. They detect
/// data that a round trip through serde would lose. Only heap data can be lost that way, so no code is generated
/// for a type that lacks serde or owns no memory.
pub fn likeness(ty: &Type) -> TokenStream {
    quote! {
        const {
            if ::spaces_ecs::__private::BySerde::<#ty>::KNOWN && ::core::mem::needs_drop::<#ty>() {
                [
                    ::spaces_ecs::__private::ByEquality::<#ty>::COMPARE,
                    ::spaces_ecs::__private::ByDebug::<#ty>::COMPARE,
                ]
            } else {
                [::core::option::Option::None; 2]
            }
        }
    }
}

/// Whether a type is a number or the like. No code is made for those, which keeps builds short.
fn is_primitive(ty: &Type) -> bool {
    const PRIMITIVES: [&str; 16] = [
        "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16",
        "u32", "u64", "u128", "usize",
    ];
    is_named(ty, &PRIMITIVES)
}

/// A constant `bool`: whether a value of any of these types may hold an entity.
fn any_holds<'a>(types: impl IntoIterator<Item = &'a Type>) -> TokenStream {
    any_leaf(types, &quote!(HOLDS))
}

/// Like `any_holds`, but for a leaf that only serde can look into, the answer is the associated item `test` of
/// `BySerde`.
fn any_leaf<'a>(types: impl IntoIterator<Item = &'a Type>, test: &TokenStream) -> TokenStream {
    let each = types.into_iter().filter(|ty| !is_primitive(ty)).map(|ty| {
        let (by_serde, inside) = (by_serde(ty, test.clone()), any_leaf(parts(ty), test));
        quote!(::spaces_ecs::__private::Whole::<#ty>::HOLDS || #by_serde || #inside)
    });
    quote!((false #(|| #each)*))
}

/// A `bool`: whether these types consist only of standard containers, and of leaves that pass a test.
fn all_leaves<'a>(
    types: impl IntoIterator<Item = &'a Type>,
    test: &dyn Fn(&Type) -> TokenStream,
) -> TokenStream {
    let each = types.into_iter().filter(|ty| !is_primitive(ty)).map(|ty| {
        if is_leaf(ty) {
            return test(ty);
        }
        let parts = parts(ty);
        let mut conditions = vec![all_leaves(parts.iter().copied(), test)];
        // Another crate's type may have the name of a standard container, so ask the compiler whether the walk can
        // really enter this one.
        if matches!(ty, Type::Path(_)) {
            conditions.extend(parts.iter().enumerate().map(|(position, part)| {
                quote!(::spaces_ecs::__private::Inside::<#ty, #part, #position>::KNOWN)
            }));
        }
        quote!(#(#conditions)&&*)
    });
    quote!((true #(&& #each)*))
}

/// Statements that apply `walk` to each handle in `place`, a `&mut` to a value of type `ty`.
fn visit(ty: &Type, place: TokenStream) -> TokenStream {
    if is_primitive(ty) {
        return TokenStream::new();
    }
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
                    walk,
                    |part, walk| { #visit_part },
                );
            },
            _ => quote!(let part = &mut *#place; #visit_part),
        };
        quote!(if const { #holds } { #code })
    });
    let through_serde = is_leaf(ty).then(|| {
        let (by_serde, likeness) = (by_serde(ty, quote!(HOLDS)), likeness(ty));
        quote! {
            if const { #by_serde } {
                ::spaces_ecs::__private::BySerde::<#ty>::walk_part(#place, #likeness, walk);
            }
        }
    });
    quote! {
        if ::spaces_ecs::__private::Whole::<#ty>::HOLDS {
            ::spaces_ecs::__private::Whole::<#ty>::walk(#place, walk);
        } else {
            #through_serde
            #(#inside)*
        }
    }
}
