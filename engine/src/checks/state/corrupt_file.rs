//! `corrupt-file`: a call leaves a store that was sound unreadable by the rules of its own format.
//!
//! The sandbox checks each file that a call changes. This decides whether the caller asked for the damage.

use arbitrary::Unstructured;
use serde_json::Value;

use crate::base::json;
use crate::base::path::file_name;
use crate::base::text::has_word;
use crate::checks::{Case, Detector, distinct};
use crate::model::catalog::Tool;
use crate::model::effect::{Damage, Effect, Format};
use crate::model::program::Program;
use crate::model::violation::{Check, Violation};
use crate::schema::Role;
use crate::search::{Entry, Focus};
use crate::tactics::markers::{Context, Markers, Site};
use crate::tactics::records::meaning::handles_data;

pub const DETECTOR: Detector = Detector {
    oracle: judge,
    tactics: &[&TACTIC],
    #[cfg(test)]
    examples: tests::examples,
};

static TACTIC: Entry = Entry {
    name: "stored-texts",
    order: 21,
    weight: 25,
    focus: Focus::Sequences,
    start: || Box::new(Markers::new(rank, plan)),
};

/// A long text and then a short one, for a file that is not truncated. Then what JSON and XML must escape or lack.
const TEXTS: [&str; 5] =
    ["a text that is longer than the next", "a", "a \"b\" \\ <c & d>", "a\nb", "a\u{1}b"];
/// A larger request may fill the sandbox's disk.
const LARGEST_REQUEST: usize = 64 << 10;

fn judge(case: &Case) -> Vec<Violation> {
    let damages = case.calls().flat_map(|(step, tool, exchange)| {
        let damages = exchange
            .effects
            .iter()
            .filter_map(|it| if let Effect::Damaged(it) = it { Some(it) } else { None });
        damages.map(move |damage| (step, tool, exchange, damage))
    });
    let found = damages.filter_map(|(step, tool, exchange, damage)| {
        // Of calls that overlap, another may still be writing.
        let is_fair = !case.program.has_parallel_steps()
            && exchange.reply().is_some()
            && exchange.sent_bytes <= LARGEST_REQUEST
            && handles_data(tool)
            && !is_asked_for(damage, tool, &exchange.sent);
        let message = format!("{} leaves {} corrupt", tool.name, damage.format);
        let violation =
            Violation::new(Check::CorruptFile, step, &tool.name, damage.format.to_string(), message);
        is_fair.then(|| violation.with_details(format!("{}: {}", damage.path, damage.reason)))
    });
    distinct(found.collect())
}

/// The caller gave the whole content, or aimed a tool at the file that knows nothing of its format or writes another.
fn is_asked_for(damage: &Damage, tool: &Tool, sent: &Value) -> bool {
    let name = file_name(&damage.path);
    let (mut is_named, mut is_supplied) = (false, false);
    json::visit(sent, &mut |_, value| {
        let text = value.as_str().unwrap_or_default().trim();
        is_named |= text.rsplit(['/', '\\']).find(|part| !part.is_empty()) == Some(name);
        is_supplied |= !text.is_empty() && text.starts_with(damage.opening.trim());
    });
    let format_words: &[&str] = match damage.format {
        Format::Json => &["json"],
        Format::Sqlite => &["sqlite"],
        Format::Zip => {
            &["zip", "docx", "word", "xlsx", "excel", "workbook", "worksheet", "pptx", "slide", "document"]
        }
        Format::GitIndex => &[],
    };
    let knows_the_format = has_word(&tool.name, format_words)
        || (damage.format == Format::Zip && has_word(tool.description(), format_words));
    let is_replaced = !damage.format.starts(damage.opening.as_bytes());
    is_supplied || (is_named && (is_replaced || !knows_the_format))
}

/// A path comes first, as it takes one call.
fn rank(site: &Site, context: &Context) -> Option<u8> {
    let is_stored = matches!(site.slot.role, Role::Other | Role::Prompt | Role::Path);
    (is_stored && !site.only_reads() && context.behavior(site.subject).touches_files)
        .then_some(u8::from(site.slot.role != Role::Path))
}

/// The whole directory takes in what a tool keeps there for itself.
fn plan(site: &Site, _: &Context, _: &mut Unstructured) -> Vec<Program> {
    let texts: &[&str] = if site.slot.role == Role::Path { &["."] } else { &TEXTS };
    vec![site.trying(texts.iter().map(|text| Value::from(*text)))]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::Examples;
    use crate::target::case_builder::CaseBuilder;

    fn damaging(tool: &str, arguments: Value) -> CaseBuilder {
        let mut built = CaseBuilder::default().with_tool(json!({"name": tool})).saying(tool, arguments, "ok");
        let (path, opening) = ("/srv/a.json".into(), r#"{"a": """}"#.into());
        let damage = Damage { path, format: Format::Json, reason: String::new(), opening };
        built.trace.exchanges[0].effects.push(Effect::Damaged(damage));
        built
    }

    pub fn examples() -> Examples {
        Examples {
            fires: damaging("save", json!({"text": "\""})),
            near_miss: damaging("save", json!({"text": r#"{"a": """}"#})),
        }
    }

    #[test]
    fn a_tool_that_is_aimed_at_a_file_must_know_its_format() {
        let fires =
            |tool| !judge(&damaging(tool, json!({"path": "x/a.json", "text": "\""})).case()).is_empty();
        assert!(fires("set_json_value") && !fires("edit_file"));
    }
}
