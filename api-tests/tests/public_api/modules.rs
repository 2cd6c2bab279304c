//! A crate's modules as its source has them, with every feature on, and what their names mean.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use syn::{Attribute, Item, UseTree};

use crate::text::{attributes, text};

/// The names from the crate's root down to a module or an item.
pub type Route = Vec<String>;

pub struct Module {
    pub items: Vec<Item>,
    /// Its own `cfg` attributes, and those of the modules around it.
    pub gates: Vec<String>,
}

pub struct Modules(pub BTreeMap<Route, Module>);

pub enum Meaning {
    /// Where this crate defines it.
    Own(Route),
    /// The crate that has it.
    Foreign(String),
    /// A primitive, a generic parameter or a name of the standard prelude.
    Ambient,
}

impl Modules {
    pub fn read(source: &Path) -> Self {
        let mut modules = Self(BTreeMap::new());
        modules.add(source, Route::new(), parse(&source.join("lib.rs")), Vec::new());
        modules
    }

    fn add(&mut self, folder: &Path, route: Route, items: Vec<Item>, gates: Vec<String>) {
        for item in &items {
            let Item::Mod(child) = item else { continue };
            let gates = [gates.clone(), attributes(&child.attrs, &["cfg"])].concat();
            if gates.iter().any(|gate| gate == "#[cfg(test)]") {
                continue;
            }
            let folder = folder.join(child.ident.to_string());
            let items = match &child.content {
                Some((_, items)) => items.clone(),
                None if folder.join("mod.rs").exists() => parse(&folder.join("mod.rs")),
                None => parse(&folder.with_extension("rs")),
            };
            self.add(&folder, join(&route, &child.ident), items, gates);
        }
        self.0.insert(route, Module { items, gates });
    }

    /// The module that defines an item, and the item.
    pub fn item<'a>(&self, route: &'a [String]) -> (&'a [String], &Item) {
        let (name, module) = route.split_last().expect("the root is no item");
        let is_it = |item: &&Item| head(item).is_some_and(|head| head.name == name);
        (module, self.0[module].items.iter().find(is_it).expect("a route leads to an item"))
    }

    /// What a path means in a module. Whatever follows a type, such as a variant, is passed over.
    pub fn resolve(&self, module: &[String], path: &[String]) -> Meaning {
        let Some((first, rest)) = path.split_first() else { return Meaning::Own(module.to_vec()) };
        let Some(Module { items, .. }) = self.0.get(module) else {
            return Meaning::Own(module.to_vec());
        };
        match first.as_str() {
            "crate" => return self.resolve(&[], rest),
            "self" => return self.resolve(module, rest),
            "super" => return self.resolve(&module[..module.len() - 1], rest),
            _ => {}
        }
        if items.iter().filter_map(head).any(|head| head.name == first) {
            return self.resolve(&join(module, first), rest);
        }
        match items.iter().flat_map(imports).find(|(name, _)| name == first) {
            Some((_, source)) if source[0] == *first => Meaning::Foreign(first.clone()),
            Some((_, source)) => self.resolve(module, &[&source, rest].concat()),
            None if !rest.is_empty() && first.starts_with(char::is_lowercase) => {
                Meaning::Foreign(first.clone())
            }
            None => Meaning::Ambient,
        }
    }

    pub fn meaning(&self, module: &[String], path: &syn::Path) -> Meaning {
        let names: Route = path.segments.iter().map(|segment| text(&segment.ident)).collect();
        self.resolve(module, &names)
    }
}

fn parse(file: &Path) -> Vec<Item> {
    let source = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    syn::parse_file(&source).unwrap_or_else(|error| panic!("{file:?}: {error}")).items
}

pub fn join(route: &[String], name: &impl ToString) -> Route {
    [route, &[name.to_string()]].concat()
}

pub struct Head<'a> {
    pub name: &'a syn::Ident,
    pub is_public: bool,
}

/// The name that an item defines, if it defines one.
pub fn head(item: &Item) -> Option<Head<'_>> {
    let (name, visibility, attrs) = match item {
        Item::Const(item) => (&item.ident, &item.vis, &item.attrs),
        Item::Enum(item) => (&item.ident, &item.vis, &item.attrs),
        Item::Fn(item) => (&item.sig.ident, &item.vis, &item.attrs),
        Item::Mod(item) => (&item.ident, &item.vis, &item.attrs),
        Item::Static(item) => (&item.ident, &item.vis, &item.attrs),
        Item::Struct(item) => (&item.ident, &item.vis, &item.attrs),
        Item::Trait(item) => (&item.ident, &item.vis, &item.attrs),
        Item::Type(item) => (&item.ident, &item.vis, &item.attrs),
        _ => return None,
    };
    Some(Head { name, is_public: is_public(visibility, attrs) })
}

pub fn is_public(visibility: &syn::Visibility, attrs: &[Attribute]) -> bool {
    matches!(visibility, syn::Visibility::Public(_)) && !is_hidden(attrs)
}

pub fn is_hidden(attrs: &[Attribute]) -> bool {
    let is_list = |attribute: &&Attribute| matches!(attribute.meta, syn::Meta::List(_));
    attrs.iter().filter(is_list).any(|attribute| text(attribute) == "#[doc(hidden)]")
}

/// Each name that a `use` brings in, with the path to it. That of a glob is `*`.
pub fn imports(item: &Item) -> Vec<(String, Route)> {
    fn flatten(tree: &UseTree, path: &[String]) -> Vec<(String, Route)> {
        match tree {
            UseTree::Path(step) => flatten(&step.tree, &join(path, &step.ident)),
            UseTree::Name(leaf) if leaf.ident == "self" => {
                vec![(path[path.len() - 1].clone(), path.to_vec())]
            }
            UseTree::Name(leaf) => vec![(text(&leaf.ident), join(path, &leaf.ident))],
            UseTree::Rename(leaf) => vec![(text(&leaf.rename), join(path, &leaf.ident))],
            UseTree::Glob(_) => vec![("*".to_owned(), path.to_vec())],
            UseTree::Group(all) => all.items.iter().flat_map(|tree| flatten(tree, path)).collect(),
        }
    }
    if let Item::Use(item) = item { flatten(&item.tree, &[]) } else { Vec::new() }
}
