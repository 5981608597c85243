//! What `#[component(…)]` says about a type.

use syn::ext::IdentExt;
use syn::{DeriveInput, Expr, Ident, LitInt, LitStr, Token, Type, WherePredicate, parse_quote};

pub struct Options {
    pub name: Expr,
    pub aliases: Vec<LitStr>,
    pub version: u32,
    pub tracked: bool,
    pub sparse: bool,
    pub derived: bool,
    pub mirror: bool,
    pub opaque: bool,
    pub indexed: bool,
    /// For a relation, the variant of `TargetDeath`.
    pub relation: Option<Ident>,
    pub requires: Vec<Type>,
    pub spelling: Option<Expr>,
    pub trail: Option<Expr>,
    pub on_insert: Option<Expr>,
    pub disables: bool,
    pub managed: bool,
    /// Extra `where` clauses for a generic type, from options such as `clone` and `serde`. Without them, the
    /// generated code could not detect those traits.
    pub bounds: Vec<WherePredicate>,
}

impl Options {
    pub fn parse(input: &DeriveInput) -> syn::Result<Self> {
        let name = input.ident.unraw().to_string();
        let mut options = Self {
            name: parse_quote!(#name),
            aliases: Vec::new(),
            version: 0,
            tracked: false,
            sparse: false,
            derived: false,
            mirror: false,
            opaque: false,
            indexed: false,
            relation: None,
            requires: Vec::new(),
            spelling: None,
            trail: None,
            on_insert: None,
            disables: false,
            managed: false,
            bounds: Vec::new(),
        };
        for attribute in input.attrs.iter().filter(|a| a.path().is_ident("component")) {
            attribute.parse_nested_meta(|meta| {
                let word = meta.path.require_ident()?.to_string();
                match word.as_str() {
                    "name" => options.name = meta.value()?.parse()?,
                    "alias" => options.aliases.push(meta.value()?.parse()?),
                    "version" => {
                        options.version = meta.value()?.parse::<LitInt>()?.base10_parse()?
                    }
                    "spelling" => options.spelling = Some(meta.value()?.parse()?),
                    "tracked" => options.tracked = true,
                    "sparse" => options.sparse = true,
                    "opaque" => options.opaque = true,
                    "indexed" => {
                        (options.indexed, options.tracked) = (true, true);
                        options.bounds.push(parse_quote!(Self: ::core::hash::Hash + ::core::cmp::Eq));
                    }
                    "relation" => {
                        let given = meta.input.peek(Token![=]).then(|| meta.value()?.parse::<LitStr>());
                        options.relation = Some(match given.transpose()?.map(|text| text.value()).as_deref() {
                            None | Some("remove") => parse_quote!(Remove),
                            Some("despawn") => parse_quote!(Despawn),
                            _ => return Err(meta.error("expected \"remove\" or \"despawn\"")),
                        });
                        (options.tracked, options.sparse) = (true, true);
                    }
                    "requires" => {
                        let types;
                        syn::parenthesized!(types in meta.input);
                        options.requires.extend(types.parse_terminated(syn::parse::Parse::parse, Token![,])?.into_iter().collect::<Vec<Type>>());
                    }
                    "trail" => options.trail = Some(meta.value()?.parse()?),
                    "__on_insert" => options.on_insert = Some(meta.value()?.parse()?),
                    "__disables" => options.disables = true,
                    "__managed" => options.managed = true,
                    "derived" | "mirror" => {
                        options.derived = true;
                        options.mirror |= word == "mirror";
                        options.bounds.push(parse_quote!(Self: ::core::default::Default));
                    }
                    "clone" => options.bounds.push(parse_quote!(Self: ::core::clone::Clone)),
                    "copy" => options.bounds.push(parse_quote!(Self: ::core::marker::Copy)),
                    "default" => options.bounds.push(parse_quote!(Self: ::core::default::Default)),
                    "serde" => options.bounds.push(parse_quote! {
                        Self: ::spaces_ecs::__private::Serialize
                            + ::spaces_ecs::__private::DeserializeOwned
                    }),
                    _ => {
                        return Err(meta.error(
                            "expected `name`, `alias`, `version`, `tracked`, `sparse`, `derived`, `mirror`, \
                             `opaque`, `relation`, `indexed`, `requires`, `spelling` or `trail`, \
                             or on a generic type `clone`, `copy`, `default` or `serde`",
                        ));
                    }
                }
                Ok(())
            })?;
        }
        if options.derived && options.relation.is_some() {
            return Err(syn::Error::new_spanned(&input.ident, "a relation cannot be derived"));
        }
        if options.indexed && (options.derived || options.relation.is_some()) {
            let message = "an indexed component cannot be derived, or be a relation";
            return Err(syn::Error::new_spanned(&input.ident, message));
        }
        Ok(options)
    }
}
