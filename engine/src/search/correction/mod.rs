//! Does what a refusal says, to the argument that it is about.

mod demand;
#[cfg(test)]
mod tests;

use serde_json::Value;

use self::demand::{Demand, demands_in};
use super::values::is_fit_to_send;
use super::{Knowledge, mutate};
use crate::api::{Want, complaints};
use crate::base::json;
use crate::base::text::{name_words, shorten};
use crate::lexicon::notation::{extension_of, pictures};
use crate::lexicon::purpose::{Verb, singular};
use crate::lexicon::role::is_among;
use crate::model::catalog::Tool;
use crate::model::program::template::Directive;
use crate::model::program::{Program, Step};
use crate::model::trace::Exchange;
use crate::schema::{Kind, Mode, Role, Slot, is_harmless};

const LONGEST_REFUSAL: usize = 1200;
const MAX_CORRECTIONS: usize = 6;
const MAX_SUSPECTS: usize = 3;
const CONFIRMING: &str = "confirm confirmation repeat again verify";

/// Programs like this one, whose last call was refused, that each meet one demand. The likeliest is first.
pub fn corrections(program: &Program, exchange: &Exchange, knowledge: &Knowledge) -> Vec<Program> {
    let Some(tool) = program.steps.last().and_then(|step| knowledge.catalog.tool(step.tool()?)) else {
        return Vec::new();
    };
    // SDKs put the tool's name before the message, and its words are often those of an argument.
    let text = text_of(exchange).replace(&format!("tool {}", tool.name), "");
    let refusal = Refusal { program, tool, sent: &exchange.sent, words: name_words(&text), text, knowledge };
    let mut programs = Vec::new();
    let demands = demands_in(&refusal.text);
    let met =
        refusal.with_unlisted_members().into_iter().chain(demands.iter().flat_map(|it| refusal.meet(it)));
    let prepared = refusal
        .with_what_it_names()
        .or_else(|| demands.contains(&Demand::Existence).then(|| refusal.with_a_text_written())?);
    for corrected in met.take(MAX_CORRECTIONS - 1).chain(prepared) {
        if programs.len() < MAX_CORRECTIONS && corrected != *program && !programs.contains(&corrected) {
            programs.push(corrected);
        }
    }
    programs
}

/// The reply's text, without the escapes of any JSON that it is wrapped in.
pub fn text_of(exchange: &Exchange) -> String {
    shorten(&exchange.reply_text(), LONGEST_REFUSAL).replace("\\\"", "\"").replace("\\n", "\n")
}

struct Refusal<'a> {
    program: &'a Program,
    tool: &'a Tool,
    sent: &'a Value,
    text: String,
    words: Vec<String>,
    knowledge: &'a Knowledge,
}

impl Refusal<'_> {
    fn meet(&self, demand: &Demand) -> Vec<Program> {
        let is_text = |slot: &Slot| matches!(slot.kind, Kind::String | Kind::Any) && !slot.closed;
        let is_path = |slot: &Slot| is_text(slot) && slot.role == Role::Path;
        let each = |fits: &dyn Fn(&Slot) -> bool, values: &dyn Fn(&Slot) -> Vec<Value>| -> Vec<Program> {
            let tries = |slot| values(slot).into_iter().filter_map(move |value| self.with(slot, value));
            self.suspects(fits).into_iter().flat_map(tries).collect()
        };
        match demand {
            Demand::Ending(ending) => {
                let may_be_a_file = |slot: &Slot| is_path(slot) || (is_text(slot) && self.blame(slot) > 0);
                let suspects =
                    self.suspects(&|slot| may_be_a_file(slot) && !self.text_in(slot).ends_with(ending));
                suspects.into_iter().flat_map(|slot| self.files_ending_in(slot, ending)).collect()
            }
            // "One of `id` or `url`" lists arguments.
            Demand::Value(name) if self.tool.input().slots().iter().any(|slot| slot.name == *name) => {
                Vec::new()
            }
            // A name that we made up is gone by the next run.
            Demand::Value(text)
                if self.program.steps.iter().filter_map(Step::payload).any(|it| {
                    json::mentions(it, &format!("/{text}"))
                        || it.as_object().is_some_and(|it| it.values().any(|value| value == text))
                }) =>
            {
                Vec::new()
            }
            Demand::Value(text) => {
                let fits = |slot: &Slot| !slot.closed && self.offered(slot, text).is_some();
                each(&fits, &|slot| self.offered(slot, text).into_iter().collect())
            }
            Demand::Json => each(&|slot| is_text(slot) && !is_path(slot), &|_| {
                ["{\"key\":\"value\"}", "[\"alpha\"]", "[{\"key\":\"value\"}]"].map(Value::from).into()
            }),
            Demand::AbsolutePath => each(&is_path, &|slot| {
                let path = self.text_in(slot);
                (!path.starts_with("{{wf."))
                    .then(|| format!("{}/{path}", self.base()).into())
                    .into_iter()
                    .collect()
            }),
            Demand::RelativePath => each(&is_path, &|slot| {
                let path = self.text_in(slot);
                let relative = path.split_once("}}").map(|(_, rest)| rest.strip_prefix('/').unwrap_or("."));
                relative.map(Value::from).into_iter().collect()
            }),
            Demand::Directory => each(&is_path, &|_| vec![self.base().into(), ".".into()]),
            Demand::Novelty => each(&|slot| is_text(slot) && self.quotes(slot), &|slot| {
                vec![self.renamed(slot, extension_of(&self.text_in(slot))).into()]
            }),
            Demand::Length => each(&|slot| slot.kind == Kind::Array, &|slot| {
                let items =
                    self.sent.pointer(&slot.pointer).and_then(Value::as_array).cloned().unwrap_or_default();
                let mut longer = Value::from_iter(items.iter().chain(items.last()).cloned());
                json::edit_strings(&mut longer, &mut |text| *text = self.knowledge.target.portable(text));
                vec![longer]
            }),
            Demand::Presence => self.additions(),
            Demand::Agreement => Vec::from_iter(self.confirmed()),
            Demand::Absence => {
                let given = self.suspects(&|slot| !slot.required).into_iter();
                given.filter_map(|slot| self.edited(|it| drop(json::remove(it, &slot.pointer)))).collect()
            }
            Demand::Existence => {
                let blamed = self.suspects(&|slot| self.blame(slot) > 0).into_iter();
                blamed
                    .flat_map(|slot| self.knowledge.with_existing(self.program, self.tool, slot, ""))
                    .collect()
            }
        }
    }

    /// A validator may want members inside an object that the schema leaves open.
    fn with_unlisted_members(&self) -> Option<Program> {
        let mut program = self.program.clone();
        let arguments = program.steps.last_mut()?.payload_mut()?;
        for complaint in complaints(&self.text) {
            let pointer: String =
                complaint.path.iter().map(|part| format!("/{}", json::escape(part))).collect();
            let Some((name, (parent, _))) = complaint.path.last().zip(pointer.rsplit_once('/')) else {
                continue;
            };
            let value = match complaint.want {
                Want::Exactly(value) => value,
                Want::Kind(Kind::Integer | Kind::Number) => 1.into(),
                Want::Kind(Kind::Boolean) => true.into(),
                Want::Kind(Kind::Array) => Value::Array(Vec::new()),
                Want::Kind(Kind::Object) => Value::Object(Default::default()),
                Want::Kind(_) | Want::Present | Want::Different => "alpha".into(),
            };
            let role = Role::guess(name, Kind::String, "", "");
            let is_safe = is_harmless(&value, role) && value.as_str().is_none_or(is_fit_to_send);
            let is_open = self.tool.input().slot_at(&pointer).is_none() && !parent.is_empty();
            let holder =
                arguments.pointer_mut(parent).filter(|it| is_safe && is_open && Directive::of(it).is_none());
            if let Some(members) = holder.and_then(Value::as_object_mut) {
                members.insert(name.clone(), value);
            }
        }
        (program != *self.program).then_some(program)
    }

    /// `confirm_path` gets the value of `path`.
    fn confirmed(&self) -> Option<Program> {
        self.edited(|arguments| {
            let Some(members) = arguments.as_object_mut() else { return };
            for slot in self.changeable().filter(|slot| slot.pointer.rfind('/') == Some(0)) {
                let (cues, rest): (Vec<_>, Vec<_>) =
                    name_words(&slot.name).into_iter().partition(|word| is_among(word, CONFIRMING));
                let original = members.iter().find(|(name, _)| !cues.is_empty() && name_words(name) == rest);
                if let Some(value) = original.map(|(_, value)| value.clone()) {
                    members.insert(slot.name.clone(), value);
                }
            }
        })
    }

    /// "The document has 0 tables" asks for a call of `add_table` first.
    fn with_what_it_names(&self) -> Option<Program> {
        let is_named = |noun: &String| self.words.iter().any(|word| singular(word) == *noun);
        let mut named = self.adders().filter(|tool| is_named(&tool.nouns()[0]));
        named.find_map(|adder| self.knowledge.with_call_of(self.program, adder))
    }

    /// A text that is not found may be one that another tool writes first.
    fn with_a_text_written(&self) -> Option<Program> {
        let is_free = |slot: &Slot| slot.kind == Kind::String && !slot.closed && slot.role != Role::Path;
        let sought = *self.suspects(&is_free).first()?;
        let texts = self.adders().filter_map(|adder| {
            let slot = adder.input().slots().iter().find(|slot| slot.required && is_free(slot))?;
            let call = self.knowledge.working(&adder.name).first()?.steps.last()?;
            Some((adder, call.payload()?.pointer(&slot.pointer).filter(|text| text.is_string())?))
        });
        let (adder, text) = texts.min_by_key(|(adder, _)| adder.input().slots().len())?;
        self.knowledge.with_call_of(&self.with(sought, text.clone())?, adder)
    }

    /// The tools that make one kind of thing, and that the program does not call yet.
    fn adders(&self) -> impl Iterator<Item = &Tool> {
        let is_called = |tool: &Tool| self.program.steps.iter().any(|step| step.subject() == tool.name);
        let tools = self.knowledge.tools();
        tools.filter(move |tool| {
            tool.verb() == Some(Verb::Create) && tool.nouns().len() == 1 && !is_called(tool)
        })
    }

    /// The given arguments that fit and that the text points at most. If it points at none, any may be meant.
    fn suspects(&self, fits: &dyn Fn(&Slot) -> bool) -> Vec<&Slot> {
        let is_given = |slot: &&Slot| self.sent.pointer(&slot.pointer).is_some();
        let mut slots: Vec<&Slot> = self.changeable().filter(is_given).filter(|slot| fits(slot)).collect();
        let most = slots.iter().map(|slot| self.blame(slot)).max();
        slots.retain(|slot| Some(self.blame(slot)) == most);
        slots.truncate(MAX_SUSPECTS);
        slots
    }

    /// What runs as a command or a query is never taken from a reply.
    fn changeable(&self) -> impl Iterator<Item = &Slot> {
        let slots = self.tool.input().slots().iter();
        slots.filter(|slot| !matches!(slot.role, Role::Command | Role::Sql | Role::Delay))
    }

    fn blame(&self, slot: &Slot) -> u8 {
        let has_a_word =
            name_words(&slot.name).iter().any(|word| word.len() > 3 && self.words.contains(word));
        4 * u8::from(self.quotes(slot) || self.quoted_part(slot).is_some())
            + 2 * u8::from(self.position_of(slot).is_some())
            + u8::from(has_a_word)
    }

    /// Where the text names the argument, in whichever case.
    fn position_of(&self, slot: &Slot) -> Option<usize> {
        let name = name_words(&slot.name);
        self.words.windows(name.len().max(1)).position(|words| words == name)
    }

    fn quotes(&self, slot: &Slot) -> bool {
        let value = self.sent.pointer(&slot.pointer).and_then(Value::as_str).unwrap_or_default();
        let is_whole = |(start, _): (usize, &str)| {
            let after = &self.text[start + value.len()..];
            let goes_on = after.strip_prefix('.').unwrap_or(after).starts_with(char::is_alphanumeric);
            !goes_on && !self.text[..start].ends_with(char::is_alphanumeric)
        };
        value.len() > 1 && self.text.match_indices(value).any(is_whole)
    }

    /// The first quotation in the text, if it is only a part of this argument, as `Data` is of `Data!B2`.
    fn quoted_part(&self, slot: &Slot) -> Option<&str> {
        let part = self.text.split(['\'', '`']).nth(1).filter(|part| part.len() > 2)?;
        let value = self.sent.pointer(&slot.pointer)?.as_str().filter(|_| slot.role != Role::Path)?;
        (value != part && value.contains(part)).then_some(part)
    }

    fn text_in(&self, slot: &Slot) -> String {
        let text = self.sent.pointer(&slot.pointer).and_then(Value::as_str).unwrap_or_default();
        self.knowledge.target.portable(text)
    }

    fn base(&self) -> &'static str {
        if self.knowledge.target.roots.is_empty() { "{{wf.cwd}}" } else { "{{wf.root0}}" }
    }

    /// A value from the text as one for this argument, unless it is unsafe or of another type.
    fn offered(&self, slot: &Slot, text: &str) -> Option<Value> {
        let text = self.knowledge.target.portable(text);
        let is_safe = is_fit_to_send(&text) && pictures(&text).next().is_none();
        let value = match slot.kind {
            Kind::String | Kind::Any => match self.quoted_part(slot) {
                Some(part) => self.text_in(slot).replace(part, &text).into(),
                None => text.into(),
            },
            Kind::Integer | Kind::Number => {
                // Of a range such as `0-4`, the start.
                Value::Number(text.parse().ok().or_else(|| text.split('-').next()?.parse().ok())?)
            }
            _ => return None,
        };
        (is_safe && is_harmless(&value, slot.role)).then_some(value)
    }

    /// A file that there is, and a name for a new one.
    fn files_ending_in(&self, slot: &Slot, ending: &str) -> Vec<Program> {
        let existing = self.knowledge.with_existing(self.program, self.tool, slot, ending).into_iter();
        existing.take(1).chain(self.with(slot, self.renamed(slot, ending).into())).collect()
    }

    /// A name that is new, and beside the old one if that is a path.
    fn renamed(&self, slot: &Slot, ending: &str) -> String {
        let old = self.text_in(slot);
        let name = format!("n{:05x}{ending}", super::fingerprint((&self.tool.name, &old)) & 0xfffff);
        match old.rsplit_once('/') {
            Some((directory, _)) => format!("{directory}/{name}"),
            None if old.starts_with("{{wf.") && slot.role == Role::Path => format!("{old}/{name}"),
            None => name,
        }
    }

    /// The call with each absent argument that the text names, then with them all. If it names none, with any.
    fn additions(&self) -> Vec<Program> {
        let is_absent = |slot: &&Slot| {
            let parent = slot.pointer.rsplit_once('/').map_or("", |(parent, _)| parent);
            self.sent.pointer(parent).is_some() && self.sent.pointer(&slot.pointer).is_none_or(Value::is_null)
        };
        let mut absent: Vec<&Slot> = self.tool.input().slots().iter().filter(is_absent).collect();
        if absent.iter().any(|slot| self.position_of(slot).is_some()) {
            absent.retain(|slot| self.position_of(slot).is_some());
            absent.sort_by_key(|slot| self.position_of(slot));
        } else {
            absent.sort_by_key(|slot| std::cmp::Reverse(self.blame(slot)));
        }
        absent.truncate(MAX_SUSPECTS);
        let adding = |slots: &[&Slot]| {
            let mut program = self.program.clone();
            for slot in slots {
                let (last, mut u) = (program.steps.len() - 1, arbitrary::Unstructured::new(&[]));
                mutate::set_fresh_value(
                    &mut program,
                    last,
                    &slot.pointer,
                    self.knowledge,
                    Mode::Conform,
                    &mut u,
                )?;
            }
            Some(program)
        };
        absent.chunks(1).chain([&absent[..]]).filter_map(adding).collect()
    }

    fn with(&self, slot: &Slot, value: Value) -> Option<Program> {
        let mut sent = self.sent.clone();
        self.tool.input().set(&mut sent, &slot.pointer, value.clone());
        let is_valid = self.tool.input().is_valid(&sent) || json::mentions(&value, "{{wf.");
        self.edited(|arguments| self.tool.input().set(arguments, &slot.pointer, value)).filter(|_| is_valid)
    }

    fn edited(&self, edit: impl FnOnce(&mut Value)) -> Option<Program> {
        let mut program = self.program.clone();
        edit(program.steps.last_mut()?.payload_mut()?);
        Some(program)
    }
}
