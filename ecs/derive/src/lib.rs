//! The derive macro of `spaces-ecs`. Use it through that crate.
//!
//! A macro sees only syntax, so the code made here asks the compiler: it calls methods that exist
//! only where a type has a trait, and otherwise resolve to fallbacks that do nothing.

mod composite;
mod entities;
mod members;
mod options;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{DeriveInput, parse_macro_input, parse_quote};

use crate::options::Options;

/// Makes a type usable as a component, a resource or an event. See the trait of the same name.
#[proc_macro_derive(Component, attributes(component))]
pub fn derive_component(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    expand(&input).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Lets the entities in a type be found, when it is part of a component. See the trait of the same name.
#[proc_macro_derive(MapEntities)]
pub fn derive_map_entities(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    let mut generics = input.generics.clone();
    generics.make_where_clause().predicates.push(parse_quote!(Self: 'static));
    let expanded = entities::mapping(&input).map(|mapping| mapping.implement(&input, &generics));
    expanded.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes a struct of components and bundles a bundle. See the trait of the same name.
#[proc_macro_derive(Bundle)]
pub fn derive_bundle(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    composite::expand(input, composite::bundle)
}

/// Makes a struct of query data fetchable by a query. See the trait of the same name.
#[proc_macro_derive(QueryData, attributes(query))]
pub fn derive_query_data(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    composite::expand(input, composite::query_data)
}

/// Makes a struct of system parameters a parameter. See the trait of the same name.
#[proc_macro_derive(SystemParam)]
pub fn derive_system_param(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    composite::expand(input, composite::system_param)
}

fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let Options {
        name,
        aliases,
        version,
        tracked,
        sparse,
        derived,
        mirror,
        opaque,
        indexed,
        relation,
        requires,
        spelling,
        trail,
        on_insert,
        disables,
        managed,
        bounds,
    } = Options::parse(input)?;
    let mapping = entities::mapping(input)?;
    let entities::Mapping { holds, complete, transparent, plain, comparable, checks, .. } =
        &mapping;
    // "Plain data" has no interior mutability. Change tracking already assumes that every change goes through
    // `&mut`, so for a tracked type it is enough evidence that its fields have `PartialEq`.
    let plain = if tracked { comparable } else { plain };

    let mut generics = input.generics.clone();
    let is_generic = !generics.params.is_empty();
    if is_generic {
        let predicates = &mut generics.make_where_clause().predicates;
        predicates.push(parse_quote!(Self: ::core::marker::Send + ::core::marker::Sync + 'static));
        predicates.extend(bounds.into_iter().chain(mapping.bounds.iter().cloned()));
    }
    let (parameters, arguments, conditions) = generics.split_for_impl();
    let ident = &input.ident;

    // A static in a generic function is shared by every instance, so a generic type cannot cache its component id
    // in one.
    let cache = (!is_generic).then(|| {
        quote! {
            const CACHE: ::core::option::Option<&'static ::spaces_ecs::__private::Cache<Self>> = {
                static CACHE: ::spaces_ecs::__private::Cache<#ident> =
                    ::spaces_ecs::__private::Cache::new();
                ::core::option::Option::Some(&CACHE)
            };
        }
    });
    let members = members::members(input);
    let likeness = entities::likeness(&parse_quote!(Self));
    let same_variants = members::same_variants(input);
    // `.generic()` appends the type arguments to the name. That is done only for a literal name, since a computed
    // name may already differ between the instances.
    let generic = (is_generic && matches!(name, syn::Expr::Lit(_))).then(|| quote!(.generic()));
    let derived = derived.then(|| if mirror { quote!(.mirror()) } else { quote!(.derived()) });
    let opaque = opaque.then(|| {
        let names = members::names(input);
        quote!(.opaque(&[#(#names),*]))
    });
    let spelling = spelling.map(|function| quote!(.spelling(#function)));
    let trail = trail.map(|function| quote!(.trail(#function)));
    let (is_relation, has_requirements) =
        (relation.is_some(), !requires.is_empty() || on_insert.is_some());
    let on_insert = on_insert.map(|function| quote!(.on_insert(#function)));
    let sole_target = if is_relation { sole_target(input) } else { None };
    let relation = relation.map(|death| quote!(.relation(::spaces_ecs::TargetDeath::#death)));
    let index = indexed.then(|| quote!(.indexed()));
    let map_entities = mapping.implement(input, &generics);

    Ok(quote! {
        #[automatically_derived]
        impl #parameters ::spaces_ecs::Component for #ident #arguments #conditions {
            const NAME: &'static str = #name;
            const TRACKED: bool = #tracked;
            const SPARSE: bool = #sparse;
            const MANAGED: bool = #managed;
            const RELATION: bool = #is_relation;
            const INDEXED: bool = #indexed;
            const REQUIRES: bool = #has_requirements;
            const DISABLES: bool = #disables;

            fn describe() -> ::spaces_ecs::__private::Description<Self> {
                #[allow(unused_imports)]
                use ::spaces_ecs::__private::{Incomparable as _, Undetected as _, WithoutEntities as _};
                #checks
                let unseen = !(#managed || #complete);
                ::spaces_ecs::__private::Description::<Self>::new(
                    <Self as ::spaces_ecs::Component>::NAME, &[#(#aliases),*], #version,
                )
                .detect_clone()
                .detect_copy()
                .detect_default()
                .detect_serialize()
                .detect_deserialize()
                .detect_stored(#same_variants)
                .detect_members(|| ::std::vec::Vec::<::spaces_ecs::__private::Described<Self>>::from([#(#members),*]))
                .plain_data(#plain)
                .likeness(#likeness)
                .holds_entities(#holds, !(#managed || #transparent))
                .detect_unseen(unseen)
                .detect_rebuilding(unseen)
                #generic
                #derived
                #opaque
                #relation
                #index
                #spelling
                #trail
                #on_insert
                #(.require::<#requires>())*
            }

            #cache
            #sole_target
        }

        #map_entities
    })
}

/// `Component::sole_target`, for a struct with one field. The optimiser decides whether that field is a handle.
fn sole_target(input: &DeriveInput) -> Option<TokenStream> {
    let syn::Data::Struct(syn::DataStruct { fields, .. }) = &input.data else { return None };
    let member = fields.members().next()?;
    (fields.len() == 1 && input.generics.params.is_empty()).then(|| {
        quote! {
            #[inline(always)]
            fn sole_target(&self) -> ::core::option::Option<::spaces_ecs::Entity> {
                <dyn ::core::any::Any>::downcast_ref(&self.#member).copied()
            }
        }
    })
}
