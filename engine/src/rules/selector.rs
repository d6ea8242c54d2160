//! `where`: finds the tools and arguments that a rule is about, whatever a server calls them.

use regex::Regex;

use super::node::{Node, Read};
use crate::base::text::name_words;
use crate::lexicon::purpose::Verb;
use crate::model::catalog::Tool;
use crate::schema::{Kind, Role, Slot};

pub const NAMING_KEYS: [&str; 4] = ["name", "name_matches", "name_words", "description_matches"];
pub const TOOL_KEYS: [&str; 5] = ["role", "annotations", "takes", "any", "unless"];
pub const ARGUMENT_KEYS: [&str; 5] = ["role", "type", "items", "required", "or_any"];
pub const HINTS: [&str; 4] = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];

pub const TOOL_ROLES: [(&str, Verb); 7] = [
    ("login", Verb::Login),
    ("logout", Verb::Logout),
    ("read", Verb::Read),
    ("list", Verb::List),
    ("create", Verb::Create),
    ("update", Verb::Update),
    ("delete", Verb::Delete),
];

pub const ARGUMENT_ROLES: [(&str, Role); 14] = [
    ("path", Role::Path),
    ("url", Role::Url),
    ("host", Role::Host),
    ("command", Role::Command),
    ("sql", Role::Sql),
    ("table", Role::Table),
    ("id", Role::Id),
    ("cursor", Role::Cursor),
    ("limit", Role::Limit),
    ("delay", Role::Delay),
    ("secret", Role::Secret),
    ("prompt", Role::Prompt),
    ("pattern", Role::Pattern),
    ("text", Role::Other),
];

const KINDS: [(&str, Kind); 6] = [
    ("string", Kind::String),
    ("integer", Kind::Integer),
    ("number", Kind::Number),
    ("boolean", Kind::Boolean),
    ("array", Kind::Array),
    ("object", Kind::Object),
];

/// The names that a rule has for a tool's arguments, each with the argument's JSON pointer.
pub type Takes = Vec<(String, String)>;

#[derive(Clone, Default)]
pub struct Selector {
    /// Completes "no tool ...".
    pub purpose: Option<String>,
    naming: Naming,
    roles: Vec<Verb>,
    annotations: Vec<(String, bool)>,
    takes: Vec<(String, Argument)>,
    any: Vec<Selector>,
    unless: Vec<Selector>,
}

#[derive(Clone, Default)]
struct Naming {
    /// Exact names. If there are any, the other tests are skipped, which lets a parameter override a guess.
    exact: Vec<String>,
    name: Option<Regex>,
    words: Option<Regex>,
    description: Option<Regex>,
}

#[derive(Clone)]
struct Argument {
    naming: Naming,
    roles: Vec<Role>,
    kinds: Vec<Kind>,
    item_kinds: Vec<Kind>,
    required: Option<bool>,
    /// On a tool that was chosen by name, any argument of the right type will do.
    or_any: bool,
}

impl Selector {
    pub fn named(name: &str) -> Self {
        Self { naming: Naming { exact: vec![name.to_owned()], ..Naming::default() }, ..Self::default() }
    }

    pub fn read(node: &Node) -> Read<Self> {
        node.allow(&[&NAMING_KEYS[..], &TOOL_KEYS].concat())?;
        node.optional("annotations", |annotations| annotations.allow(&HINTS))?;
        let unless = node.get("unless").map(|unless| unless.one_or_more()).unwrap_or_default();
        Ok(Self {
            purpose: node.optional("description", Node::text)?,
            naming: Naming::read(node)?,
            roles: choices(node, "role", &TOOL_ROLES)?,
            annotations: node.each_named("annotations", Node::flag)?,
            takes: node.each_named("takes", Argument::read)?,
            any: node.each("any", Self::read)?,
            unless: unless.iter().map(Self::read).collect::<Read<_>>()?,
        })
    }

    pub fn is_by_name(&self) -> bool {
        !self.naming.exact.is_empty()
    }

    pub fn argument_names(&self) -> impl Iterator<Item = &str> {
        self.takes.iter().map(|(name, _)| name.as_str())
    }

    pub fn fit(&self, tool: &Tool) -> Option<Takes> {
        let described = || {
            (self.roles.is_empty() || tool.verb().is_some_and(|verb| self.roles.contains(&verb)))
                && self.annotations.iter().all(|(hint, wanted)| tool.hint(hint) == Some(*wanted))
                && (self.any.is_empty() || self.any.iter().any(|choice| choice.fit(tool).is_some()))
                && self.unless.iter().all(|excluded| excluded.fit(tool).is_none())
        };
        if !self.naming.fits(&tool.name, tool.description()) || !(self.is_by_name() || described()) {
            return None;
        }
        let mut takes = Takes::new();
        for (name, argument) in &self.takes {
            let slots = tool.declared_input().slots();
            let free = || slots.iter().filter(|slot| takes.iter().all(|(_, taken)| *taken != slot.pointer));
            let best = |fits: &dyn Fn(&Slot) -> bool| {
                free().filter(|slot| fits(slot)).min_by_key(|slot| !slot.required)
            };
            let typed = |slot: &Slot| argument.has_type(slot, slots);
            let may_be_any = self.is_by_name() && argument.or_any && argument.naming.exact.is_empty();
            let slot = best(&|slot| typed(slot) && argument.fits(slot))
                .or_else(|| best(&typed).filter(|_| may_be_any))?;
            takes.push((name.clone(), slot.pointer.clone()));
        }
        Some(takes)
    }

    /// Why none of these tools fits.
    pub fn absence(&self, tools: &[Tool]) -> String {
        let names = self.naming.exact.join("` or `");
        if !self.is_by_name() {
            format!("no tool {}", self.purpose.as_deref().unwrap_or("meets the rule's conditions"))
        } else if tools.iter().any(|tool| self.naming.exact.contains(&tool.name)) {
            format!(
                "`{names}` lacks an argument to serve as {}",
                self.argument_names().collect::<Vec<_>>().join(" or ")
            )
        } else {
            format!("the server lists no tool `{names}`")
        }
    }
}

impl Naming {
    fn read(node: &Node) -> Read<Self> {
        Ok(Self {
            exact: node.optional("name", Node::texts)?.unwrap_or_default(),
            name: node.optional("name_matches", Node::regex)?,
            words: node.optional("name_words", Node::regex)?,
            description: node.optional("description_matches", Node::regex)?,
        })
    }

    fn fits(&self, name: &str, description: &str) -> bool {
        if !self.exact.is_empty() {
            return self.exact.iter().any(|exact| exact == name);
        }
        let holds =
            |regex: &Option<Regex>, text: &str| regex.as_ref().is_none_or(|regex| regex.is_match(text));
        holds(&self.name, name)
            && holds(&self.words, &name_words(name).join(" "))
            && holds(&self.description, description)
    }
}

impl Argument {
    fn read(node: &Node) -> Read<Self> {
        node.allow(&[NAMING_KEYS.as_slice(), &ARGUMENT_KEYS].concat())?;
        Ok(Self {
            naming: Naming::read(node)?,
            roles: choices(node, "role", &ARGUMENT_ROLES)?,
            kinds: choices(node, "type", &KINDS)?,
            item_kinds: choices(node, "items", &KINDS)?,
            required: node.optional("required", Node::flag)?,
            or_any: node.is_set("or_any")?,
        })
    }

    fn has_type(&self, slot: &Slot, slots: &[Slot]) -> bool {
        let is_item = |item: &&Slot| item.pointer.strip_suffix("/0") == Some(&slot.pointer);
        let untyped_and_named = slot.kind == Kind::Any && !self.naming.exact.is_empty();
        (self.kinds.is_empty() || self.kinds.contains(&slot.kind) || untyped_and_named)
            && (self.item_kinds.is_empty()
                || slots.iter().find(is_item).is_some_and(|item| self.item_kinds.contains(&item.kind)))
    }

    fn fits(&self, slot: &Slot) -> bool {
        let is_free_text = slot.kind == Kind::String && !slot.closed && slot.format.is_empty();
        let has_role = self.roles.contains(&slot.role) && (slot.role != Role::Other || is_free_text);
        let described = (self.roles.is_empty() || has_role)
            && self.required.is_none_or(|required| required == slot.required);
        self.naming.fits(&slot.name, &slot.description) && (described || !self.naming.exact.is_empty())
    }
}

fn choices<T: Copy>(node: &Node, key: &str, known: &[(&str, T)]) -> Read<Vec<T>> {
    node.get(key).iter().flat_map(Node::one_or_more).map(|word| word.choice(known)).collect()
}
