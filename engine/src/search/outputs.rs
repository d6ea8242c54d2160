//! The places in a call and its result that a later call could take a value from, and how well each suits.

use std::rc::Rc;

use serde_json::Value;

use super::names::made_a_file;
use super::paths;
use crate::base::json;
use crate::base::text::name_words;
use crate::lexicon::notation::extension_of;
use crate::lexicon::purpose::{Verb, nouns, singular};
use crate::model::program::Program;
use crate::model::program::template::{Directive, words};
use crate::model::trace::Exchange;
use crate::schema::{Kind, Role, Slot};

/// From this affinity on, an output is a better guess than a stock value.
pub const LIKELY: u32 = 8;
const OUTPUTS_PER_CALL: usize = 24;
const WORDS_PER_TEXT: usize = 120;
const LARGEST_MINED_REPLY: usize = 64 << 10;
/// Members of the protocol's own wrapping.
const WRAPPING: [&str; 9] =
    ["type", "isError", "mimeType", "resultType", "cacheScope", "ttlMs", "blob", "data", "version"];
const FILE_WORDS: [&str; 7] = ["file", "path", "name", "filename", "filepath", "input", "source"];
const IDENTIFYING: [&str; 12] =
    ["id", "uuid", "key", "name", "handle", "token", "hash", "sha", "ref", "slug", "path", "uri"];

#[derive(Clone)]
pub struct Output {
    /// Ends in the step that has the value.
    pub producer: Rc<Program>,
    place: Place,
    /// The words of the key that the value stands under, or the word before it in a text.
    name: Vec<String>,
    /// The words of the producer's name and of the keys further out.
    context: Vec<String>,
    /// The kind of thing that the value names, such as `sheet`, if it names one.
    thing: Option<String>,
    /// It names something that the producer made.
    is_new: bool,
    /// That of the file which it names, if any.
    pub extension: String,
    pub is_number: bool,
    looks: Looks,
}

#[derive(Clone, PartialEq)]
enum Place {
    Input(String),
    Result(String, Option<usize>),
}

#[derive(Clone, Copy, PartialEq)]
enum Looks {
    Number,
    Identifier,
    Path,
    Word,
}

/// A slot, prepared for comparison with many outputs.
pub struct Wanted<'a> {
    slot: &'a Slot,
    tool: &'a str,
    name: Vec<String>,
    context: Vec<String>,
    /// The kind of thing that the slot may name, unless its tool makes that thing.
    thing: Option<String>,
}

fn is_identifying(word: &str) -> bool {
    IDENTIFYING.contains(&word) || word == "number"
}

/// The noun of `sheet_name` or `/sheets/0/name`. A bare `name` is that of the tool's own noun.
fn thing_named(place: &str, tool: &str) -> Option<String> {
    let is_noun = |word: &String| {
        !is_identifying(word)
            && !["structured", "content", "text", "result", "item", "data"].contains(&word.as_str())
            && word.parse::<usize>().is_err()
    };
    stems(place).into_iter().rfind(is_noun).or_else(|| nouns(tool).pop())
}

fn stems(name: &str) -> Vec<String> {
    name_words(name).iter().map(|word| singular(word)).collect()
}

impl Output {
    pub fn all_of(producer: &Rc<Program>, exchange: &Exchange) -> Vec<Self> {
        let subject = producer.steps.last().map_or("", |step| step.subject());
        let mut outputs = Vec::new();
        let mut add = |place: Place, name: &str, value: &Value| {
            let (Place::Input(pointer) | Place::Result(pointer, _)) = &place;
            if let Some(looks) = Looks::of(value).filter(|_| outputs.len() < OUTPUTS_PER_CALL) {
                let context = stems(&format!("{subject} {pointer}"));
                let is_word = matches!(place, Place::Result(_, Some(_)));
                let thing = thing_named(if is_word { name } else { pointer }, subject);
                let (makes, own) = (Verb::in_name(subject) == Some(Verb::Create), nouns(subject).pop());
                let is_a_name = match &place {
                    Place::Input(_) if !makes || thing != own => false,
                    Place::Result(_, Some(_)) => looks != Looks::Word,
                    _ => {
                        pointer.ends_with("/0")
                            || stems(name)
                                .last()
                                .is_some_and(|word| is_identifying(word) || Some(word) == own.as_ref())
                    }
                };
                let is_a_new_file = matches!(place, Place::Input(_)) && made_a_file(exchange, value);
                outputs.push(Self {
                    is_new: is_a_new_file || (is_a_name && makes && thing == own && looks != Looks::Path),
                    thing: thing.filter(|_| is_a_name),
                    producer: producer.clone(),
                    place,
                    name: stems(name),
                    context,
                    extension: extension_of(value.as_str().unwrap_or_default()).to_owned(),
                    is_number: value.is_number(),
                    looks,
                });
            }
        };
        let is_first_of_its_list = |pointer: &str| {
            pointer.split('/').all(|token| token.parse::<usize>().map_or(true, |index| index == 0))
        };
        json::visit(&exchange.sent, &mut |pointer, value| {
            if is_first_of_its_list(pointer) && !pointer.contains('$') {
                add(Place::Input(pointer.to_owned()), json::last_key(pointer), value);
            }
        });
        let Some(result) = exchange.result().filter(|_| exchange.reply_text().len() <= LARGEST_MINED_REPLY)
        else {
            return outputs;
        };
        let mut texts = Vec::new();
        json::visit_embedded(result, &mut |pointer, value| {
            let key = json::last_key(pointer);
            if !is_first_of_its_list(pointer) || WRAPPING.contains(&key) || pointer.contains("/_meta") {
                return;
            }
            match value.as_str() {
                Some(text) if text.contains(char::is_whitespace) => {
                    texts.push((pointer.to_owned(), text.to_owned()))
                }
                _ => add(Place::Result(pointer.to_owned(), None), key, value),
            }
        });
        for (pointer, text) in texts.iter().take(2) {
            let words: Vec<&str> = words(text).take(WORDS_PER_TEXT).collect();
            for (index, word) in
                words.iter().enumerate().filter(|(_, word)| !json::mentions(&exchange.sent, word))
            {
                let value = Value::from(*word);
                // Among many words, the plain ones are prose.
                if words.len() <= 4 || Looks::of(&value) != Some(Looks::Word) {
                    add(Place::Result(pointer.clone(), Some(index)), words[index.saturating_sub(1)], &value);
                }
            }
        }
        outputs
    }

    pub fn wanted_by<'a>(slot: &'a Slot, tool: &'a str) -> Wanted<'a> {
        let name = stems(&slot.name);
        let is_made = |thing: &String| {
            name.iter().any(|word| word == "new")
                || (Verb::in_name(tool) == Some(Verb::Create) && nouns(tool).last() == Some(thing))
        };
        let thing = thing_named(&slot.name, tool).filter(|thing| !is_made(thing));
        Wanted { slot, tool, name, thing, context: stems(&format!("{tool} {}", slot.pointer)) }
    }

    fn subject(&self) -> &str {
        self.producer.steps.last().map_or("", |step| step.subject())
    }

    pub fn is_same_place(&self, other: &Self) -> bool {
        self.place == other.place && self.subject() == other.subject()
    }

    /// The last step of `program` that would have this output too.
    pub fn step_in(&self, program: &Program) -> Option<usize> {
        program.steps.iter().rposition(|step| {
            step.subject() == self.subject()
                && match &self.place {
                    Place::Input(pointer) => {
                        step.payload().is_some_and(|payload| payload.pointer(pointer).is_some())
                    }
                    Place::Result(..) => true,
                }
        })
    }

    pub fn reference(&self, step: usize) -> Value {
        match self.place.clone() {
            Place::Input(path) => Directive::Input { step, path },
            Place::Result(path, word) => Directive::Result { step, path, word },
        }
        .into()
    }

    /// 0 if the value cannot fill the slot, and more the likelier it is to be what the slot means.
    pub fn affinity(&self, wanted: &Wanted) -> u32 {
        let Wanted { slot, tool, name, context, thing } = wanted;
        let is_input = matches!(self.place, Place::Input(_));
        let wants_number = matches!(slot.kind, Kind::Integer | Kind::Number);
        let wants_a_new_one = name.first().is_some_and(|word| word == "new");
        if (is_input && (self.subject() == *tool || wants_a_new_one))
            || (wants_number && self.looks != Looks::Number)
        {
            return 0;
        }
        let identifies =
            |name: &[String]| name.last().is_some_and(|word| IDENTIFYING.contains(&word.as_str()));
        let wants_identifier =
            identifies(name) || matches!(slot.role, Role::Id | Role::Cursor | Role::Secret);
        let is_identifier = identifies(&self.name) || self.looks == Looks::Identifier;
        let related = context.iter().any(|word| {
            word.len() > 2 && !IDENTIFYING.contains(&word.as_str()) && self.context.contains(word)
        });
        let by_name = if slot.role == Role::Path {
            let is_wanted = self.is_new && is_input && !paths::is_an_output(slot);
            let is_of_any_file =
                |word: &String| FILE_WORDS.contains(&word.as_str()) || self.context.contains(word);
            match self.looks == Looks::Path {
                true if is_wanted && self.name == *name => 70,
                true if is_wanted && name.iter().all(is_of_any_file) => 12,
                is_a_path => 2 * u32::from(is_a_path),
            }
        } else if thing.is_some()
            && *thing == self.thing
            && (!self.is_number || wants_identifier || wants_number)
        {
            // A name is no id, though both are of the same thing.
            let is_id = |name: &[String]| name.last().is_some_and(|word| word.ends_with("id"));
            let is_alike =
                is_id(name) == is_id(&self.name) || (is_id(name) && !is_input && self.looks != Looks::Word);
            if is_alike {
                24 + 4 * u32::from(self.is_new) + 2 * u32::from(name.last() == self.name.last())
            } else {
                8
            }
        } else if wants_identifier && is_identifier && thing.is_some() && self.thing.is_some() {
            // The id of another kind of thing, unless the server has two words for one.
            if is_input { 1 } else { 3 }
        } else if name.last() == self.name.last() {
            // An id that the server made can only come from its reply, whereas our own input can be sent again
            // as a literal.
            match (wants_identifier, is_input) {
                (true, false) => 20,
                (true, true) => 12,
                (false, _) => 3,
            }
        } else if self.looks == Looks::Path && !self.extension.is_empty() {
            1
        } else if wants_identifier && (is_identifier || (!is_input && self.looks == Looks::Number)) {
            if is_input { 3 } else { 8 }
        } else if !self.is_number || wants_number {
            if is_identifier { 2 } else { u32::from(!is_input) }
        } else {
            0
        };
        by_name * if related { 3 } else { 1 }
    }
}

impl Looks {
    fn of(value: &Value) -> Option<Self> {
        let text = match value {
            Value::Number(_) => return Some(Self::Number),
            Value::String(text)
                if (1..=256).contains(&text.len()) && text.contains(char::is_alphanumeric) =>
            {
                text
            }
            _ => return None,
        };
        let has_extension = text.rsplit_once('.').is_some_and(|(_, end)| {
            (1..=4).contains(&end.len()) && end.bytes().all(|byte| byte.is_ascii_lowercase())
        });
        Some(if text.trim_start_matches('#').parse::<i64>().is_ok() {
            Self::Number
        } else if text.starts_with('/') || has_extension {
            Self::Path
        } else if text.contains(|character: char| character.is_ascii_digit()) {
            Self::Identifier
        } else {
            Self::Word
        })
    }
}
