//! What a program can name in a crate, and the ways in which that could not grow.

use std::collections::{BTreeMap, BTreeSet};

use syn::punctuated::Punctuated;
use syn::visit::Visit;
use syn::{Attribute, Fields, ImplItem, Item, TraitItem};

use crate::modules::{Meaning, Modules, Route, head, imports, is_hidden, is_public, join};
use crate::text::{attributes, last_name, signature, text};

/// The hidden trait behind `PropertyType`. As a supertrait it seals, and its impls are listed.
const SEAL: &str = "Wire";

#[derive(Default)]
pub struct Surface {
    /// By public path, so that moving code between files changes nothing.
    entries: BTreeMap<String, Entry>,
    /// The public path of each item that has one.
    paths: BTreeMap<Route, String>,
    /// The types and variants that could not take another field or variant.
    pub closed: BTreeSet<String>,
    /// The types and traits in public signatures that are neither public here nor standard.
    pub leaked: BTreeSet<String>,
}

#[derive(Default)]
struct Entry {
    declaration: String,
    /// In their order, on which the wire or a cast can depend.
    variants: Vec<String>,
    members: BTreeSet<String>,
}

impl Surface {
    pub fn of(modules: &Modules) -> Self {
        let mut surface = Self::default();
        surface.export(modules, &[], "");
        for (route, path) in surface.paths.clone() {
            let (module, item) = modules.item(&route);
            Reader { modules, module, surface: &mut surface, path }.declare(item);
        }
        for (module, contents) in &modules.0 {
            let mut reader = Reader { modules, module, surface: &mut surface, path: String::new() };
            for item in &contents.items {
                match item {
                    Item::Impl(block) if !is_hidden(&block.attrs) => reader.implement(block),
                    Item::Macro(call) => reader.invoke(call),
                    _ => {}
                }
            }
        }
        surface
    }

    /// Finds the public names of a module, and then of those inside it.
    fn export(&mut self, modules: &Modules, module: &[String], prefix: &str) {
        let mut children = Vec::new();
        for item in &modules.0[module].items {
            let (names, gates) = match (item, head(item)) {
                (Item::Use(import), _) if is_public(&import.vis, &import.attrs) => {
                    (imports(item), attributes(&import.attrs, &["cfg"]).concat())
                }
                (_, Some(head)) if head.is_public => {
                    (vec![(text(head.name), vec![text(head.name)])], String::new())
                }
                _ => continue,
            };
            for (name, source) in names {
                assert_ne!(name, "*", "name each export of {source:?}");
                let path = format!("{prefix}{name}");
                let original = match modules.resolve(module, &source) {
                    Meaning::Own(route) if modules.0.contains_key(&route) => {
                        children.push((route, path + "::"));
                        continue;
                    }
                    Meaning::Own(route) if !self.paths.contains_key(&route) => {
                        self.paths.insert(route, path);
                        continue;
                    }
                    _ => source.join("::"),
                };
                let line = format!("{gates} use {original} as {path}");
                self.entry(&format!("{prefix}(re-exports)")).members.insert(line.trim().into());
            }
        }
        children.iter().for_each(|(child, prefix)| self.export(modules, child, prefix));
    }

    fn entry(&mut self, path: &str) -> &mut Entry {
        self.entries.entry(path.to_owned()).or_default()
    }

    /// The public types that do not implement `Debug`.
    pub fn undebuggable(&self) -> Vec<&str> {
        let is_type = |line: &str| line.contains("struct ") || line.contains("enum ");
        let is_debug = |line: &String| line == "derive Debug" || line.contains("Debug for ");
        let lacks =
            |entry: &Entry| is_type(&entry.declaration) && !entry.members.iter().any(is_debug);
        self.entries.iter().filter(|(_, entry)| lacks(entry)).map(|(path, _)| &**path).collect()
    }

    pub fn listing(&self) -> String {
        let mut listing = String::new();
        for (path, Entry { declaration, variants, members }) in &self.entries {
            listing += &format!("\n## {path}\n");
            let lines = [declaration].into_iter().chain(variants).chain(members);
            listing.extend(lines.filter(|line| !line.is_empty()).map(|line| format!("{line}\n")));
        }
        listing
    }
}

/// Reads the items of one module into the entry at `path`.
struct Reader<'a> {
    modules: &'a Modules,
    module: &'a [String],
    surface: &'a mut Surface,
    path: String,
}

impl Reader<'_> {
    fn declare(&mut self, item: &Item) {
        let (attrs, declaration, generics) = match item {
            Item::Struct(item) => {
                let fields = self.fields(&item.fields, false);
                let is_whole = fields.len() == item.fields.len();
                self.note_closed(is_whole, &item.attrs, self.path.clone());
                fields.into_iter().for_each(|field| self.add(&[], format!("field {field}")));
                (&item.attrs, format!("struct {}", item.ident), &item.generics)
            }
            Item::Enum(item) => {
                self.note_closed(true, &item.attrs, self.path.clone());
                item.variants.iter().for_each(|variant| self.variant(variant));
                (&item.attrs, format!("enum {}", item.ident), &item.generics)
            }
            Item::Trait(item) => {
                for bound in &item.supertraits {
                    self.visit_type_param_bound(bound);
                    self.add(&[], format!("requires {}", text(bound)));
                }
                item.items.iter().for_each(|member| self.trait_member(member));
                (&item.attrs, format!("trait {}", item.ident), &item.generics)
            }
            Item::Fn(item) => {
                self.visit_signature(&item.sig);
                (&item.attrs, signature(&item.sig), &syn::Generics::default())
            }
            Item::Const(item) => {
                self.visit_type(&item.ty);
                (&item.attrs, format!("const {}: {}", item.ident, text(&item.ty)), &item.generics)
            }
            _ => panic!("{} is of a kind that this test cannot read yet", self.path),
        };
        for derive in attrs.iter().filter(|attribute| attribute.path().is_ident("derive")) {
            let traits =
                derive.parse_args_with(Punctuated::<syn::Path, syn::Token![,]>::parse_terminated);
            traits.unwrap().iter().for_each(|name| self.add(&[], format!("derive {}", text(name))));
        }
        self.visit_generics(generics);
        let line = format!("{declaration}{} {}", text(generics), text(&generics.where_clause));
        let gates = self.modules.0[self.module].gates.join(" ");
        let line = format!("{} {gates}", marked(attrs, line.trim()));
        self.surface.entry(&self.path).declaration = line.trim().to_owned();
    }

    fn variant(&mut self, variant: &syn::Variant) {
        let (name, fields) = (&variant.ident, self.fields(&variant.fields, true).join(", "));
        let is_struct = matches!(variant.fields, Fields::Named(_));
        self.note_closed(is_struct, &variant.attrs, format!("{}::{name}", self.path));
        let line = match variant.fields {
            Fields::Named(_) => format!("variant {name} {{ {fields} }}"),
            Fields::Unnamed(_) => format!("variant {name}({fields})"),
            Fields::Unit => format!("variant {name}"),
        };
        self.surface.entry(&self.path).variants.push(marked(&variant.attrs, &line));
    }

    fn fields(&mut self, fields: &Fields, are_public: bool) -> Vec<String> {
        let public =
            fields.iter().filter(|field| are_public || is_public(&field.vis, &field.attrs));
        let describe = |field: &syn::Field| {
            self.visit_type(&field.ty);
            let label = field.ident.as_ref().map(|name| format!("{name}: "));
            label.unwrap_or_default() + &text(&field.ty)
        };
        public.map(describe).collect()
    }

    fn trait_member(&mut self, member: &TraitItem) {
        let (attrs, line, is_required) = match member {
            TraitItem::Fn(it) => (&it.attrs, signature(&it.sig), it.default.is_none()),
            TraitItem::Const(it) => {
                (&it.attrs, format!("const {}: {}", it.ident, text(&it.ty)), it.default.is_none())
            }
            TraitItem::Type(it) => {
                (&it.attrs, format!("type {}: {}", it.ident, text(&it.bounds)), true)
            }
            _ => panic!("{} has a member that this test cannot read yet", self.path),
        };
        if !is_hidden(attrs) {
            match member {
                TraitItem::Fn(it) => self.visit_signature(&it.sig),
                _ => self.visit_trait_item(member),
            }
            self.add(
                attrs,
                format!("{} {line}", if is_required { "required" } else { "provided" }),
            );
        } else if is_required {
            self.add(&[], "sealed by a hidden member".to_owned());
        }
    }

    fn implement(&mut self, block: &syn::ItemImpl) {
        let mut target = &*block.self_ty;
        while let syn::Type::Reference(reference) = target {
            target = &reference.elem;
        }
        let owner = match target {
            syn::Type::Path(target) => self.modules.meaning(self.module, &target.path),
            _ => Meaning::Ambient,
        };
        let implemented = block.trait_.as_ref().map(|(path, _)| path);
        let meaning = implemented.map(|path| self.modules.meaning(self.module, path));
        let (Ok(owner), Ok(of_trait)) =
            (self.public_path(&owner), meaning.map_or(Ok(None), |it| self.public_path(&it)))
        else {
            return;
        };
        let Some(path) = owner.or(of_trait) else { return };
        self.path = path;

        let (generics, target) = (text(&block.generics), text(&block.self_ty));
        let bounds = text(&block.generics.where_clause);
        let header = implemented.map(|path| format!("impl{generics} {} for {target}", text(path)));
        if let Some(header) = &header {
            self.add(&block.attrs, format!("{header} {bounds}"));
        }
        let is_bounded = generics.contains(':') || !bounds.is_empty();
        let context =
            if is_bounded { format!(" in impl{generics} {bounds}") } else { String::new() };
        for member in &block.items {
            let (attrs, line) = match (member, &header) {
                (ImplItem::Fn(it), None) if is_public(&it.vis, &it.attrs) => {
                    self.visit_signature(&it.sig);
                    (&it.attrs, signature(&it.sig) + &context)
                }
                (ImplItem::Const(it), None) if is_public(&it.vis, &it.attrs) => {
                    self.visit_type(&it.ty);
                    (&it.attrs, format!("const {}: {}", it.ident, text(&it.ty)))
                }
                (ImplItem::Type(it), Some(header)) => {
                    (&it.attrs, format!("{header}: type {} = {}", it.ident, text(&it.ty)))
                }
                _ => continue,
            };
            self.add(&[&block.attrs[..], attrs].concat(), line);
        }
    }

    /// Macros are not expanded. A call is listed with the headers of its macro's impls, if those
    /// are of public or standard traits.
    fn invoke(&mut self, call: &syn::ItemMacro) {
        let items = &self.modules.0[self.module].items;
        let Some(rules) = items.iter().find_map(|item| match item {
            Item::Macro(it) if call.mac.path.is_ident(it.ident.as_ref()?) => Some(&it.mac.tokens),
            _ => None,
        }) else {
            return;
        };
        let (rules, call) = (text(rules), text(&call.mac));
        for (header, _) in rules.split("impl").skip(1).filter_map(|rest| rest.split_once(" {")) {
            let Some((before, _)) = header.split_once(" for") else { continue };
            // A trait that is a parameter of the macro is taken to be its first argument.
            let name = match last_name(before) {
                name if name.starts_with('$') => call.split(['(', ':']).nth(1).unwrap_or_default(),
                name => name,
            };
            let meaning = self.modules.resolve(self.module, &[name.to_owned()]);
            if self.public_path(&meaning).is_ok() {
                let line = format!("impl{header} by {call}");
                self.surface.entry("(impls by macros)").members.insert(line);
            }
        }
    }

    /// The path of one of the crate's public items, or an error for a private one.
    fn public_path(&self, meaning: &Meaning) -> Result<Option<String>, String> {
        match meaning {
            Meaning::Own(route) if *route == join(&["value".into()], &SEAL) => {
                Ok(Some("PropertyType".to_owned()))
            }
            Meaning::Own(route) => {
                self.surface.paths.get(route).cloned().map(Some).ok_or(route.join("::"))
            }
            _ => Ok(None),
        }
    }

    fn add(&mut self, attrs: &[Attribute], line: String) {
        let line = marked(attrs, line.trim());
        self.surface.entry(&self.path).members.insert(line);
    }

    fn note_closed(&mut self, is_exposed: bool, attrs: &[Attribute], name: String) {
        if is_exposed && attributes(attrs, &["non_exhaustive"]).is_empty() {
            self.surface.closed.insert(name);
        }
    }
}

/// Visiting a signature notes the names in it that a program could not write.
impl Visit<'_> for Reader<'_> {
    fn visit_path(&mut self, path: &syn::Path) {
        let leaked = match self.modules.meaning(self.module, path) {
            Meaning::Foreign(name) if !["std", "core"].contains(&&*name) => Some(text(path)),
            meaning => self.public_path(&meaning).err(),
        };
        self.surface.leaked.extend(leaked.map(|name| format!("{name} in {}", self.path)));
        syn::visit::visit_path(self, path);
    }

    fn visit_attribute(&mut self, _: &Attribute) {}
}

/// A line with those attributes that matter to a caller. They follow it, to keep the sort by name.
fn marked(attrs: &[Attribute], line: &str) -> String {
    let marks = attributes(attrs, &["cfg", "deprecated", "must_use", "non_exhaustive", "repr"]);
    [vec![line.to_owned()], marks].concat().join(" ")
}
