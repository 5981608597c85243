//! Structs that stand for the tuple of their fields: bundles, query data and system parameters.
//!
//! Each derived impl forwards every call to the impl for that tuple, and converts between the tuple and the struct.
//! So the `unsafe` impls for bundles and queries are sound because the tuple's impls are.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Data, DeriveInput, GenericParam, Type, parse_quote};

pub struct Composite<'a> {
    input: &'a DeriveInput,
    /// The type that each field has in the tuple: the field's own type, or the one given in its `#[query(…)]`.
    types: Vec<Type>,
    /// A variable for each field.
    variables: Vec<syn::Ident>,
    /// `Struct { a: field_0, b: field_1 }`, which serves both as a pattern and as an expression.
    whole: TokenStream,
}

pub fn expand(
    input: proc_macro::TokenStream,
    derive: fn(&Composite<'_>) -> syn::Result<TokenStream>,
) -> proc_macro::TokenStream {
    let expanded = syn::parse(input).and_then(|input: DeriveInput| {
        let Data::Struct(data) = &input.data else {
            return Err(syn::Error::new_spanned(
                &input.ident,
                "this can be derived only for a struct",
            ));
        };
        let types = data.fields.iter().map(|field| {
            let given = field.attrs.iter().find(|attribute| attribute.path().is_ident("query"));
            given.map_or_else(|| Ok(field.ty.clone()), syn::Attribute::parse_args)
        });
        let types = types.collect::<syn::Result<Vec<Type>>>()?;
        let variables = Vec::from_iter((0..types.len()).map(|at| format_ident!("field_{at}")));
        let (name, members) = (&input.ident, data.fields.members());
        let whole = quote!(#name { #(#members: #variables),* });
        derive(&Composite { input: &input, types, variables, whole })
    });
    expanded.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// A tuple of the parts. The traits are implemented for tuples of up to twelve, so a longer list is nested.
fn tuple(parts: &[impl ToTokens]) -> TokenStream {
    match parts.split_at_checked(11) {
        Some((first, rest)) if parts.len() > 12 => {
            let rest = tuple(rest);
            quote!((#(#first,)* #rest))
        }
        _ => quote!((#(#parts,)*)),
    }
}

impl Composite<'_> {
    /// The struct's type, with its lifetime parameter replaced by `'__s`.
    fn borrowed(&self) -> syn::Result<TokenStream> {
        let (name, generics) = (&self.input.ident, &self.input.generics);
        if let Some(second) = generics.lifetimes().nth(1) {
            return Err(syn::Error::new_spanned(second, "use one lifetime for all the fields"));
        }
        let arguments = generics.params.iter().map(|parameter| match parameter {
            GenericParam::Lifetime(_) => quote!('__s),
            GenericParam::Type(ty) => ty.ident.to_token_stream(),
            GenericParam::Const(constant) => constant.ident.to_token_stream(),
        });
        Ok(quote!(#name<#(#arguments),*>))
    }
}

pub fn bundle(composite: &Composite<'_>) -> syn::Result<TokenStream> {
    let Composite { input, types, variables, whole } = composite;
    let mut generics = input.generics.clone();
    generics
        .make_where_clause()
        .predicates
        .push(parse_quote!(Self: ::core::marker::Send + 'static));
    let (name, (parameters, arguments, conditions)) = (&input.ident, generics.split_for_impl());
    let (flat, parts) = (tuple(types), tuple(variables));
    let inner = quote!(<#flat as __p::Parts>);
    Ok(quote! {
        const _: () = {
            use ::spaces_ecs::__private as __p;

            #[automatically_derived]
            unsafe impl #parameters __p::Parts for #name #arguments #conditions {
                const TRACKED: bool = #inner::TRACKED;
                const MANAGED: bool = #inner::MANAGED;
                const SPARSE: bool = #inner::SPARSE;
                const DENSE: bool = #inner::DENSE;
                const RULED: bool = #inner::RULED;
                type Columns = #inner::Columns;
                type Replaced = #inner::Replaced;

                #[inline(always)]
                fn each_type(visit: &mut impl FnMut(::spaces_ecs::ComponentType)) {
                    #inner::each_type(visit)
                }
                #[inline(always)]
                fn each_type_id(visit: &mut impl FnMut(::core::any::TypeId, &'static str)) {
                    #inner::each_type_id(visit)
                }
                fn each_value(self, visit: &mut impl FnMut(::spaces_ecs::AnyComponent)) {
                    let #whole = self;
                    #inner::each_value(#parts, visit)
                }
                #[inline(always)]
                fn columns(table: &__p::Table) -> Self::Columns {
                    #inner::columns(table)
                }
                #[inline(always)]
                unsafe fn write(self, columns: Self::Columns, table: &mut __p::Table, row: usize, now: u64) {
                    let #whole = self;
                    unsafe { #inner::write(#parts, columns, table, row, now) }
                }
                #[inline(always)]
                unsafe fn put(
                    self, columns: Self::Columns, table: &mut __p::Table, row: usize, had: &__p::Archetype, now: u64,
                ) -> Self::Replaced {
                    let #whole = self;
                    unsafe { #inner::put(#parts, columns, table, row, had, now) }
                }
                #[inline(always)]
                unsafe fn read(columns: Self::Columns, table: &mut __p::Table, row: usize) -> Self {
                    let #parts = unsafe { #inner::read(columns, table, row) };
                    #whole
                }
            }
        };
    })
}

/// Whether a type has `mut` or `Mut` in it.
fn mentions_writing(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        proc_macro2::TokenTree::Ident(word) => word == "mut" || word == "Mut",
        proc_macro2::TokenTree::Group(group) => mentions_writing(group.stream()),
        _ => false,
    })
}

pub fn query_data(composite: &Composite<'_>) -> syn::Result<TokenStream> {
    let Composite { input, types, variables, whole } = composite;
    let (name, (parameters, arguments, conditions)) =
        (&input.ident, input.generics.split_for_impl());
    let (flat, parts, item) = (tuple(types), tuple(variables), composite.borrowed()?);
    let inner = quote!(<#flat as ::spaces_ecs::QueryData>);
    // This test sees only syntax, so it misses a `&mut` behind a type alias. That is still sound: the impl of
    // `Reads` below has a `where` clause that such a field does not meet.
    let (read_only, reads) = match mentions_writing(flat.clone()) {
        true => (quote!(#inner::ReadOnly), None),
        false => {
            let mut generics = input.generics.clone();
            generics.make_where_clause().predicates.push(parse_quote!(#flat: __p::Reads));
            let conditions = &generics.where_clause;
            (
                quote!(Self),
                Some(
                    quote!(unsafe impl #parameters __p::Reads for #name #arguments #conditions {}),
                ),
            )
        }
    };
    Ok(quote! {
        const _: () = {
            use ::spaces_ecs::__private as __p;

            #reads
            unsafe impl #parameters __p::Vouched for #name #arguments #conditions {}

            impl #parameters __p::Terms for #name #arguments #conditions {
                const SPARSE: bool = <#flat as __p::Terms>::SPARSE;
                const SEES_DISABLED: bool = <#flat as __p::Terms>::SEES_DISABLED;
                const JOINS: bool = <#flat as __p::Terms>::JOINS;
                const WATCHES: bool = <#flat as __p::Terms>::WATCHES;

                #[inline(always)]
                fn terms(visit: &mut impl FnMut(__p::Term)) {
                    <#flat as __p::Terms>::terms(visit)
                }
            }

            #[automatically_derived]
            impl #parameters ::spaces_ecs::QueryData for #name #arguments #conditions {
                type Item<'__s> = #item;
                type Slice<'__s> = #inner::Slice<'__s>;
                type ReadOnly = #read_only;
                type Ids = #inner::Ids;
                type Columns<'__s> = #inner::Columns<'__s>;
                type Memo<'__s> = #inner::Memo<'__s>;

                #[inline(always)]
                fn ids() -> Self::Ids {
                    #inner::ids()
                }
                #[inline(always)]
                fn requirements(ids: Self::Ids, visit: &mut dyn FnMut(__p::Requirement)) {
                    #inner::requirements(ids, visit)
                }
                #[inline(always)]
                fn columns(ids: Self::Ids, source: __p::Source<'_>) -> ::core::option::Option<Self::Columns<'_>> {
                    #inner::columns(ids, source)
                }
                #[inline(always)]
                fn present(columns: Self::Columns<'_>, word: usize) -> u64 {
                    #inner::present(columns, word)
                }
                #[inline(always)]
                fn memo(ids: Self::Ids, scope: __p::Scope<'_>) -> Self::Memo<'_> {
                    #inner::memo(ids, scope)
                }
                #[inline(always)]
                fn narrow<'__s>(
                    columns: Self::Columns<'__s>, memo: &mut Self::Memo<'__s>, word: usize, rows: &mut u64, rows_left: usize,
                ) -> usize {
                    #inner::narrow(columns, memo, word, rows, rows_left)
                }
                #[inline(always)]
                fn follow<'__s>(
                    columns: Self::Columns<'__s>, memo: &mut Self::Memo<'__s>, row: usize,
                ) -> ::core::option::Option<Self::Columns<'__s>> {
                    #inner::follow(columns, memo, row)
                }
                #[inline(always)]
                fn follow_cached<'__s>(
                    columns: Self::Columns<'__s>, memo: &Self::Memo<'__s>, row: usize,
                ) -> ::core::option::Option<Self::Columns<'__s>> {
                    #inner::follow_cached(columns, memo, row)
                }
                #[inline(always)]
                fn raise(columns: Self::Columns<'_>, extent: __p::Extent) {
                    #inner::raise(columns, extent)
                }
                #[inline(always)]
                unsafe fn stamp(columns: Self::Columns<'_>, start: usize, len: usize) {
                    unsafe { #inner::stamp(columns, start, len) }
                }
                #[inline(always)]
                unsafe fn slice<'__s>(columns: Self::Columns<'__s>, start: usize, len: usize) -> Self::Slice<'__s> {
                    unsafe { #inner::slice(columns, start, len) }
                }
                #[inline(always)]
                fn unslice<'__s>(slice: Self::Slice<'__s>) -> Self::Columns<'__s> {
                    #inner::unslice(slice)
                }
                #[inline(always)]
                unsafe fn item<'__s>(columns: Self::Columns<'__s>, row: usize) -> Self::Item<'__s> {
                    let #parts = unsafe { #inner::item(columns, row) };
                    #whole
                }
                #[inline(always)]
                fn addresses(columns: Self::Columns<'_>, row: usize, visit: &mut impl FnMut(*const u8, usize)) {
                    #inner::addresses(columns, row, visit)
                }
                #[inline(always)]
                fn dispatch<'__s, __F>(
                    slice: Self::Slice<'__s>, simd: __p::Simd, f: &mut __F, body: impl Fn(Self::Slice<'__s>, &mut __F),
                ) {
                    #inner::dispatch(slice, simd, f, body)
                }
            }
        };
    })
}

pub fn system_param(composite: &Composite<'_>) -> syn::Result<TokenStream> {
    let Composite { input, types, variables, whole } = composite;
    let (name, (parameters, arguments, conditions)) =
        (&input.ident, input.generics.split_for_impl());
    let (flat, parts, item) = (tuple(types), tuple(variables), composite.borrowed()?);
    Ok(quote! {
        #[automatically_derived]
        impl #parameters ::spaces_ecs::__private::Composite for #name #arguments #conditions {
            type Fields = #flat;
            type Whole<'__s> = #item;

            #[inline(always)]
            fn assemble<'__s>(#parts: <#flat as ::spaces_ecs::SystemParam>::Item<'__s>) -> Self::Whole<'__s> {
                #whole
            }
        }
    })
}
