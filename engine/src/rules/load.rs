//! From files to compiled rules: parameters, `extends`, and errors that name the file and line.

use std::rc::Rc;

use serde_json::Value;

use super::grammar::Grammar;
use super::node::{Mistake, Node, Read};
use super::overrides;
use super::parameters::{self, Origin, Parameter};
use super::rule::{Form, Rule};
use super::yaml;
use crate::base::text::{nearest, unknown};

pub const FILE_KEYS: [&str; 7] =
    ["version", "metadata", "grammar", "invariants", "for_each_tool", "sequences", "checks"];
pub const METADATA_KEYS: [&str; 5] = ["name", "authors", "tags", "parameters", "extends"];
const MAX_EXTENDS_DEPTH: usize = 4;

#[derive(Clone, Debug)]
pub struct Source {
    /// How errors name the file.
    pub label: String,
    /// The name under which it was found, if it is a pack.
    pub pack: Option<String>,
    pub text: String,
}

/// Where packs and the values of their parameters come from.
pub trait Library {
    fn pack(&self, name: &str) -> Result<Source, String>;

    /// The value for a parameter of the last of these packs, each of which extends the next.
    fn parameter(&self, packs: &[&str], name: &str) -> Option<(String, Origin)>;
}

#[derive(Debug, thiserror::Error)]
#[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct LoadError {
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
}

/// A file and all that it extends.
pub struct RuleSet {
    pub description: String,
    pub extends: Vec<String>,
    /// The file's own text with its parameters filled in, and the secret ones redacted.
    pub text: String,
    /// Each parameter, with the pack that declares it.
    pub parameters: Vec<(Option<String>, Parameter)>,
    /// The rules of the packs that it extends come first.
    pub rules: Vec<Rule>,
}

/// A parsed file. Its source's text has the parameters filled in.
struct File {
    source: Source,
    /// The text for [`RuleSet::text`].
    shown: String,
    /// As it is written, with placeholders for the parameters.
    draft: Value,
    document: Value,
    parameters: Vec<Parameter>,
    description: String,
    extends: Vec<String>,
}

impl RuleSet {
    pub fn load(source: Source, library: &dyn Library) -> Result<Self, LoadError> {
        let mut parents = Vec::new();
        let own = File::open(source, &[], library, &mut parents)?;
        let files = || parents.iter().chain([&own]);

        // One grammar for all, so that a file can add variants to a pack that it extends.
        let mut grammar = Grammar::default();
        files().try_for_each(|file| file.read(|root| grammar.extend(root)))?;
        let grammar = Rc::new(grammar);

        let (mut rules, mut parameters) = (Vec::new(), Vec::new());
        for file in files() {
            rules.extend(file.read(|root| file.rules(root, &grammar))?);
            parameters.extend(
                file.parameters.iter().map(|parameter| (file.source.pack.clone(), parameter.clone())),
            );
        }
        Ok(Self { description: own.description, extends: own.extends, text: own.shown, parameters, rules })
    }
}

impl File {
    /// Parses a file, and adds to `parents` those above it that are not there yet.
    fn open(
        mut source: Source,
        children: &[&str],
        library: &dyn Library,
        parents: &mut Vec<File>,
    ) -> Result<Self, LoadError> {
        source.text = source.text.trim_start_matches('\u{FEFF}').to_owned();
        let own_name = source.pack.clone();
        let chain: Vec<&str> = children.iter().copied().chain([own_name.as_deref().unwrap_or("")]).collect();

        let draft = source.parse()?;
        let declared = Node::root(&draft).optional("metadata", parameters::read);
        let mut parameters = declared.map_err(|mistake| source.locate(mistake))?.unwrap_or_default();
        for parameter in &mut parameters {
            if let Some(given) = library.parameter(&chain, &parameter.name) {
                (parameter.value, parameter.origin) = given;
            }
        }
        let shown = parameters::shown(&source.text, &parameters);
        source.text = parameters::substitute(&source.text, &parameters);
        let document = source.parse().map_err(|error| LoadError {
            message: format!("once the parameters are filled in: {}", error.message),
            ..error
        })?;

        let mut file = Self {
            source,
            shown,
            draft,
            document,
            parameters,
            description: String::new(),
            extends: Vec::new(),
        };
        (file.description, file.extends) = file.read(|root| file.header(root))?;
        for name in &file.extends {
            let route = || vec!["metadata".into(), "extends".into()];
            let refuse = |message| file.source.locate(Mistake { route: route(), message });
            if let Some(start) = chain.iter().position(|child| child == name) {
                return Err(refuse(format!(
                    "`extends` goes in a circle: {} > {name}",
                    chain[start..].join(" > ")
                )));
            }
            if chain.len() > MAX_EXTENDS_DEPTH {
                return Err(refuse(format!("`extends` may go at most {MAX_EXTENDS_DEPTH} levels deep")));
            }
            if !parents.iter().any(|parent| parent.source.pack.as_ref() == Some(name)) {
                let parent = Self::open(library.pack(name).map_err(refuse)?, &chain, library, parents)?;
                parents.push(parent);
            }
        }
        Ok(file)
    }

    fn read<T>(&self, read: impl FnOnce(&Node) -> Read<T>) -> Result<T, LoadError> {
        read(&Node::root(&self.document)).map_err(|mistake| self.source.locate(mistake))
    }

    /// Checks all but the rules, and gives the description and the packs extended.
    fn header(&self, root: &Node) -> Read<(String, Vec<String>)> {
        if root.value.is_null() {
            return Err(root.mistake("the file is empty"));
        }
        for (key, member) in root.members()? {
            if !FILE_KEYS.contains(&key)
                && !key.starts_with("x-")
                && key != "description"
                && !self.holds_anchors(key)
            {
                return Err(member.mistake(unknown("key", key, &FILE_KEYS)));
            }
        }
        parameters::refuse_undeclared(root)?;
        let version = root.required("version")?;
        if !(1..=3).contains(&version.integer()?) {
            return Err(version.mistake("the version must be 1, 2 or 3"));
        }
        let Some(metadata) = root.get("metadata") else { return Ok(Default::default()) };
        metadata.allow(&METADATA_KEYS)?;
        let description = metadata.optional("description", Node::text)?.unwrap_or_default();
        Ok((description.trim().to_owned(), metadata.optional("extends", Node::texts)?.unwrap_or_default()))
    }

    /// People keep their anchors under a top-level key of any name, but a misspelt section is no such key.
    fn holds_anchors(&self, key: &str) -> bool {
        let lines = self.source.text.lines().skip_while(|line| !line.starts_with(&format!("{key}:")));
        let inside =
            |line: &&str| line.is_empty() || line.starts_with([' ', '-', '#']) || line.starts_with(key);
        nearest(key, &FILE_KEYS).is_none() && lines.take_while(inside).any(|line| line.contains(" &"))
    }

    fn rules(&self, root: &Node, grammar: &Rc<Grammar>) -> Read<Vec<Rule>> {
        let secrets = self.parameters.iter().filter(|parameter| parameter.is_secret());
        let secrets: Vec<_> = secrets.map(|parameter| parameter.value.clone()).collect();
        let mut rules = Vec::new();
        for form in Form::IN_FILES {
            let mut drafts = self.draft[form.section()].as_array().into_iter().flatten();
            rules.extend(root.each(form.section(), |node| {
                let mut rule = Rule::read(form, node, grammar)?;
                rule.pack.clone_from(&self.source.pack);
                rule.unset_parameters = self.unset(node)?;
                rule.secret_parameters.clone_from(&secrets);
                rule.overrides = overrides::unset(drafts.next().unwrap_or(&Value::Null), &self.parameters);
                Ok(rule)
            })?);
        }
        Ok(rules)
    }

    /// The parameters that a rule `needs` and that nobody has given a value.
    fn unset(&self, rule: &Node) -> Read<Vec<String>> {
        let declared: Vec<_> =
            self.parameters.iter().map(|parameter| (parameter.name.as_str(), parameter)).collect();
        let needed = rule.each("needs", |name| name.choice(&declared))?;
        let unset = needed.into_iter().filter(|parameter| parameter.origin == Origin::Default);
        Ok(unset.map(|parameter| parameter.name.clone()).collect())
    }
}

impl Source {
    fn parse(&self) -> Result<Value, LoadError> {
        yaml::parse(&self.text).map_err(|error| LoadError {
            file: self.label.clone(),
            line: error.line,
            message: error.message,
        })
    }

    fn locate(&self, mistake: Mistake) -> LoadError {
        let line = yaml::line_of(&self.text, &mistake.route);
        LoadError { file: self.label.clone(), line, message: mistake.message }
    }
}
