//! Lists a struct's fields and how serde treats each, so that a script can read or assign one field directly.
//!
//! An attribute that is not understood here only costs speed: its field is then reached through the
//! type's own `Serialize` and `Deserialize`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Attribute, Data, DeriveInput, Expr, ExprLit, Field, Lit, Meta, Token, Visibility};

/// An expression for each field's description.
pub fn members(input: &DeriveInput) -> Vec<TokenStream> {
    let Data::Struct(data) = &input.data else { return Vec::new() };
    // A packed field cannot be borrowed.
    if settings(&input.attrs, "repr").iter().any(|setting| is(setting, &["packed"])) {
        return Vec::new();
    }
    let harmless = ["default", "deny_unknown_fields", "rename", "bound", "crate", "expecting"];
    let ordinary = settings(&input.attrs, "serde").iter().all(|setting| is(setting, &harmless));
    let is_wrapper =
        settings(&input.attrs, "serde").iter().any(|setting| is(setting, &["transparent"]));
    let describe = |(field, member): (&Field, syn::Member)| {
        // A public type's private fields may have invariants that its `Deserialize` enforces, so they are not
        // assigned directly.
        let open = is_public(&field.vis) || !is_public(&input.vis);
        let role = role(field, ordinary && open);
        let names = if is_wrapper { Vec::new() } else { names_of(field) };
        let is_unwritten = settings(&field.attrs, "serde")
            .iter()
            .any(|setting| is(setting, &["skip_serializing"]));
        quote! {
            ::spaces_ecs::__private::MemberOf::<Self, _>::new(
                ::spaces_ecs::__private::Role::#role,
                |this| &this.#member,
                |this| &mut this.#member,
            )
            .named(&[#(#names),*], #is_unwritten)
            .detect_serialize()
            .detected()
        }
    };
    data.fields.iter().zip(data.fields.members()).map(describe).collect()
}

/// Whether serde does not read the field back.
pub fn is_skipped(field: &Field) -> bool {
    settings(&field.attrs, "serde")
        .iter()
        .any(|setting| is(setting, &["skip", "skip_deserializing"]))
}

/// A closure that compares the enum variants of two values: of the values themselves or, for a struct, of each
/// field that serde always writes and reads. A save uses it to check that an untagged enum, whose variant is not
/// written, is read back as the same variant.
pub fn same_variants(input: &DeriveInput) -> TokenStream {
    let packed = settings(&input.attrs, "repr").iter().any(|setting| is(setting, &["packed"]));
    let same = |a, b| quote!(::spaces_ecs::__private::same_variant(#a, #b));
    let each = match &input.data {
        Data::Struct(data) if !packed => {
            let fields = data.fields.iter().zip(data.fields.members());
            let is_whole = |field: &Field| {
                let partial =
                    ["skip", "skip_serializing", "skip_serializing_if", "skip_deserializing"];
                !settings(&field.attrs, "serde").iter().any(|setting| is(setting, &partial))
            };
            let kept = fields.filter(|(field, _)| is_whole(field));
            kept.map(|(_, member)| same(quote!(&a.#member), quote!(&b.#member))).collect()
        }
        _ => vec![same(quote!(a), quote!(b))],
    };
    quote!(#[allow(unused_variables)] |a: &Self, b: &Self| true #(&& #each)*)
}

/// A field's name in Rust, and each that `rename` or `alias` gives it.
fn names_of(field: &Field) -> Vec<String> {
    let mut names = Vec::from_iter(field.ident.as_ref().map(|ident| ident.unraw().to_string()));
    for setting in settings(&field.attrs, "serde") {
        match &setting {
            Meta::List(list) if is(&setting, &["rename"]) => {
                let directions =
                    list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
                names.extend(directions.iter().flatten().filter_map(text_of));
            }
            _ if is(&setting, &["rename", "alias"]) => names.extend(text_of(&setting)),
            _ => {}
        }
    }
    names
}

/// The text in a setting of the form `name = "text"`.
fn text_of(setting: &Meta) -> Option<String> {
    match &setting.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}

fn role(field: &Field, may_be_plain: bool) -> TokenStream {
    let mut name = match &field.ident {
        Some(ident) if may_be_plain => Some(ident.unraw().to_string()),
        _ => None,
    };
    if is_skipped(field) {
        return quote!(Skipped);
    }
    for setting in settings(&field.attrs, "serde") {
        if let Some(text) = text_of(&setting)
            && is(&setting, &["rename"])
        {
            name = name.map(|_| text);
        } else if !is(
            &setting,
            &["default", "alias", "bound", "skip_serializing", "skip_serializing_if"],
        ) {
            name = None;
        }
    }
    name.map_or(quote!(Other), |name| quote!(Plain(#name)))
}

/// The settings inside every `#[name(…)]`. An attribute that does not parse is ignored: serde or the compiler will
/// report it.
fn settings(attributes: &[Attribute], name: &str) -> Vec<Meta> {
    let attributes = attributes.iter().filter(|attribute| attribute.path().is_ident(name));
    let lists =
        attributes.flat_map(|a| a.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated));
    lists.flatten().collect()
}

fn is(setting: &Meta, words: &[&str]) -> bool {
    words.iter().any(|word| setting.path().is_ident(word))
}

fn is_public(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}

/// The names of the type's variants and fields, in order.
pub fn names(input: &DeriveInput) -> Vec<String> {
    let of = |fields: &syn::Fields| {
        Vec::from_iter(fields.iter().filter_map(|field| field.ident.clone()))
    };
    let names = match &input.data {
        syn::Data::Struct(data) => of(&data.fields),
        syn::Data::Enum(data) => data
            .variants
            .iter()
            .flat_map(|variant| [vec![variant.ident.clone()], of(&variant.fields)])
            .flatten()
            .collect(),
        syn::Data::Union(_) => Vec::new(),
    };
    names.iter().map(ToString::to_string).collect()
}
