//! A confirmed violation with its reproducer, in the form that is stored and printed.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::path::file_name;
use crate::base::text::{mask_numbers, printable, shorten};
use crate::import;
use crate::model::check::KindType;
use crate::model::place::{LocationKind, Place, SourceFrame};
use crate::model::program::{self, Program, Step};
use crate::model::violation::{BrokenRule, Check, Location, Severity, Violation};

pub const FORMAT_VERSION: u32 = 1;

const SHOWN_LINES: usize = 12;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// 0 for a file of `mcp-wallfacer`, whose id names an input and not a bug.
    pub format_version: u32,
    pub id: String,
    /// Other ids under which this bug may be stored or accepted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_ids: Vec<String>,
    /// Findings with the same group have one cause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    pub check: Check,
    pub kind: Kind,
    pub severity: Severity,
    pub stability: Stability,
    /// In a summary, the tools of a whole group, with commas between them.
    pub tool: String,
    /// Only in a summary.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shown_in: Vec<Sighting>,
    /// It is the behaviour of the server's SDK, and so only a note on a run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub of_the_sdk: bool,
    pub message: String,
    pub details: String,
    /// Why it matters, and how it is usually fixed. Only in a summary, so that no file keeps an old wording.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub why: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub fix: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location_kind: Option<LocationKind>,
    /// The calls of the server's own code that led to `location`, which is the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<SourceFrame>,
    pub repro: Repro,
    pub timestamp: String,
}

/// A tool that a bug shows in, and the id under which that is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub tool: String,
    pub id: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Kind {
    Crash,
    Hang { ms: u64 },
    ProtocolError,
    SchemaViolation,
    PropertyFailure { invariant: String },
    StateLeak,
    SequenceFailure { sequence: String, step_index: usize, step_call: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stability {
    /// It happened on every fresh server.
    Stable,
    Flaky,
    /// It was seen once and not again.
    OneShot,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repro {
    /// The run's `--seed`.
    pub seed: u64,
    /// The payload of the step that carried the trigger.
    pub tool_call: Value,
    pub transport: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub composition_trail: Vec<String>,
    pub program: Program,
    /// The run ended before the program was as small as it can be made.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unreduced: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<BrokenRule>,
    /// What the bug was seen with. A replay that lacks one of these cannot say that it is fixed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<Facility>,
}

/// A part of wallfacer that not every machine or config has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Facility {
    Sandbox,
    MockApi,
    Database,
    Probe,
}

/// The facts about a run that its findings record.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub seed: u64,
    pub transport: &'static str,
    pub timeout_ms: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("it is not a finding: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("it has format version {0}, which only a newer wallfacer reads")]
    Newer(u64),
}

impl Kind {
    /// The value of `kind.type`.
    pub fn name(&self) -> &'static str {
        let kind = match self {
            Self::Crash => KindType::Crash,
            Self::Hang { .. } => KindType::Hang,
            Self::ProtocolError => KindType::ProtocolError,
            Self::SchemaViolation => KindType::SchemaViolation,
            Self::PropertyFailure { .. } => KindType::PropertyFailure,
            Self::StateLeak => KindType::StateLeak,
            Self::SequenceFailure { .. } => KindType::SequenceFailure,
        };
        kind.name()
    }

    /// The invariant's or sequence's name.
    pub fn rule_name(&self) -> Option<&str> {
        match self {
            Self::PropertyFailure { invariant: name } | Self::SequenceFailure { sequence: name, .. } => {
                Some(name)
            }
            _ => None,
        }
    }

    fn of(violation: &Violation, timeout_ms: u64) -> Self {
        let name =
            violation.rule.as_ref().map_or_else(|| violation.check.to_string(), |rule| rule.name.clone());
        match violation.check.row().kind {
            KindType::Crash => Self::Crash,
            KindType::Hang => Self::Hang { ms: timeout_ms },
            KindType::ProtocolError => Self::ProtocolError,
            KindType::SchemaViolation => Self::SchemaViolation,
            KindType::StateLeak => Self::StateLeak,
            KindType::SequenceFailure => Self::SequenceFailure {
                sequence: name,
                step_index: violation.step,
                step_call: violation.subject.clone(),
            },
            KindType::PropertyFailure => Self::PropertyFailure { invariant: name },
        }
    }
}

impl Finding {
    /// Names the bug in one line that is safe to show.
    pub fn label(&self) -> String {
        format!("{} in {} ({})", self.check, printable(&self.tool).replace('\n', " "), self.id)
    }

    pub fn new(violation: Violation, program: Program, stability: Stability, origin: Origin) -> Self {
        let trigger = program.steps.get(violation.step).and_then(Step::payload);
        let innermost = violation.place.as_ref().and_then(|place| place.stack.first());
        let location = innermost.map(|frame| Location { file: frame.file.clone(), line: frame.line });
        // The message may name the line of a built file.
        let in_words = |at: &Location| format!("{}:{}", file_name(&at.file), at.line);
        let is_raised = violation.place.as_ref().is_some_and(|place| place.kind == LocationKind::Error);
        let message = match violation.location.as_ref().zip(location.as_ref()).filter(|_| is_raised) {
            Some((built, source)) => violation.message.replacen(&in_words(built), &in_words(source), 1),
            None => violation.message.clone(),
        };
        Self {
            format_version: FORMAT_VERSION,
            id: violation.id(),
            former_ids: violation.former_ids.clone(),
            group: violation.group(),
            shown_in: Vec::new(),
            of_the_sdk: violation.is_of_the_sdk,
            check: violation.check,
            kind: Kind::of(&violation, origin.timeout_ms),
            severity: violation.severity,
            stability,
            tool: violation.subject,
            message,
            details: violation.details,
            why: String::new(),
            fix: String::new(),
            location,
            location_kind: violation.place.as_ref().map(|place| place.kind),
            stack: violation.place.map(|place| place.stack).unwrap_or_default(),
            repro: Repro {
                seed: origin.seed,
                tool_call: trigger.cloned().unwrap_or_else(|| json!({})),
                transport: origin.transport.to_owned(),
                composition_trail: Vec::new(),
                program,
                unreduced: false,
                rule: violation.rule,
                needs: Vec::new(),
            },
            timestamp: jiff::Timestamp::now().to_string(),
        }
    }

    /// With its check's `why` and `fix`.
    pub fn explained(&self) -> Self {
        let row = self.check.row();
        Self { why: row.harm.into(), fix: row.advice.into(), ..self.clone() }
    }

    /// Its location and the callers, in indented lines that are safe to show.
    pub fn whereabouts(&self) -> String {
        match (self.location_kind, &self.location) {
            (Some(kind), _) => Place { kind, stack: self.stack.clone() }.to_string(),
            (None, Some(Location { file, line })) => format!("  at {}:{line}\n", one_line(file)),
            (None, None) => String::new(),
        }
    }

    /// Reads a stored finding of any released format.
    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        let mut record: Value = serde_json::from_slice(bytes)?;
        let newest = record["format_version"].as_u64().max(record["repro"]["program"]["version"].as_u64());
        match newest {
            Some(version) if version > FORMAT_VERSION.max(program::FORMAT_VERSION).into() => {
                return Err(Unreadable::Newer(version));
            }
            None if record["repro"].is_object() => import::finding(&mut record),
            _ => {}
        }
        Ok(serde_json::from_value(record)?)
    }

    /// Whether it was read from a file of `mcp-wallfacer`.
    pub fn is_imported(&self) -> bool {
        self.format_version == import::FORMAT_VERSION
    }

    /// The name of an imported finding's rule. Its file lacks the rule's definition.
    pub fn unstored_rule(&self) -> Option<&str> {
        self.kind.rule_name().filter(|_| self.is_imported())
    }

    /// Its id, then its former ones.
    pub fn ids(&self) -> impl Iterator<Item = &String> {
        [&self.id].into_iter().chain(&self.former_ids)
    }

    /// Two former ids that agree say nothing: they may name one line number in two versions of a file.
    pub fn is_same_bug(&self, other: &Self) -> bool {
        self.ids().any(|id| *id == other.id) || other.former_ids.contains(&self.id)
    }

    /// Whether a violation seen on a replay is this bug.
    pub fn is_shown_by(&self, violation: &Violation) -> bool {
        if self.is_imported() {
            return violation.check == self.check;
        }
        violation.id() == self.id || violation.former_ids.contains(&self.id) || self.has_moved_to(violation)
    }

    /// Recognises a bug whose id was made from a line number, after the line has moved: by its file and message.
    fn has_moved_to(&self, violation: &Violation) -> bool {
        let (Some(old), Some(new)) = (&self.location, &violation.location) else { return false };
        // A trace with no frame of the server's own did not give the finding its location.
        let is_elsewhere = self.location_kind.is_some_and(|kind| kind != LocationKind::Error);
        self.former_ids.is_empty()
            && violation.faulty_line.is_some()
            && violation.check == self.check
            && (is_elsewhere || file_name(&old.file) == file_name(&new.file))
            && mask_numbers(&violation.message.replacen(" after logging ", " after ", 1))
                == mask_numbers(&self.message)
    }
}

fn one_line(text: &str) -> String {
    printable(&shorten(text, 300)).replace('\n', " ")
}

/// What happened, the calls that cause it and the end of the evidence, safe to show in a terminal.
impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { severity, check, tool, id, stability, message, .. } = self;
        writeln!(
            formatter,
            "{severity}: {check} in {} ({id}, {stability})\n  {}",
            one_line(tool),
            one_line(message)
        )?;
        write!(formatter, "{}", self.whereabouts())?;
        let row = self.check.row();
        writeln!(formatter, "  Why it matters: {}\n  Usual fix: {}", row.harm, row.advice)?;
        if self.repro.unreduced {
            writeln!(formatter, "  Not fully reduced: `wallfacer corpus minimize {id}` goes on.")?;
        }
        for (heading, text) in [("Calls", self.repro.program.to_string()), ("Evidence", self.details.clone())]
        {
            let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
            let left_out = lines.len().saturating_sub(SHOWN_LINES);
            match left_out {
                _ if lines.is_empty() => {}
                0 => writeln!(formatter, "  {heading}:")?,
                _ => writeln!(formatter, "  {heading} (the last {SHOWN_LINES} of {} lines):", lines.len())?,
            }
            lines[left_out..]
                .iter()
                .try_for_each(|line| writeln!(formatter, "    {}", printable(&shorten(line, 500))))?;
        }
        Ok(())
    }
}

impl fmt::Display for Stability {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file as format 1 was released. It must open in every later release.
    const VERSION_1: &str = r#"{"format_version":1,"id":"00112233aabbccdd","check":"round-trip",
        "kind":{"type":"sequence_failure","sequence":"round-trip","step_index":1,"step_call":"get"},
        "severity":"high","stability":"flaky","tool":"get","message":"m","details":"d",
        "location":{"file":"a.py","line":3},
        "repro":{"seed":7,"tool_call":{},"transport":"stdio","program":{"version":1,"steps":[
            {"call":"put","arguments":{}},{"call":"get","arguments":{"id":{"$result":{"step":0,"path":"/id"}}}}]}},
        "timestamp":"2026-01-02T03:04:05Z"}"#;

    #[test]
    fn version_1_opens_whole() {
        let finding = Finding::parse(VERSION_1.as_bytes()).unwrap();
        assert_eq!(json!(finding), serde_json::from_str::<Value>(VERSION_1).unwrap());
    }

    #[test]
    fn a_finding_shows_its_place_why_it_matters_and_the_fix() {
        let mut finding = Finding::parse(VERSION_1.as_bytes()).unwrap();
        let row = Check::RoundTrip.row();
        let explained = format!("  at a.py:3\n  Why it matters: {}\n  Usual fix: {}\n", row.harm, row.advice);
        assert!(finding.to_string().contains(&explained), "{finding}");

        let frame =
            |line, function: &str| SourceFrame { file: "a.py".into(), line, function: function.into() };
        finding.location_kind = Some(LocationKind::Stall);
        finding.stack = vec![frame(3, "spin\n\u{1b}"), frame(9, "")];
        let shown = finding.whereabouts();
        assert!(shown.starts_with("  stuck at a.py:3 in spin ") && shown.ends_with("\n    from a.py:9\n"));
        assert!(shown.lines().count() == 2 && !shown.contains('\u{1b}'), "{shown}");
    }

    #[test]
    fn the_source_takes_the_place_of_the_built_file_and_leaves_the_id_alone() {
        let built = Violation {
            location: Some(Location { file: "dist/i.js".into(), line: 2 }),
            ..Violation::new(Check::UnhandledException, 0, "get", "cause", "TypeError at i.js:2")
        };
        let stack = vec![SourceFrame { file: "src/i.ts".into(), line: 7, function: String::new() }];
        let located = Violation { place: Some(Place { kind: LocationKind::Error, stack }), ..built.clone() };
        let origin = Origin { seed: 0, transport: "stdio", timeout_ms: 1 };
        let finding = Finding::new(located, Program::new(Vec::new()), Stability::Stable, origin);
        assert_eq!((finding.id, finding.message.as_str()), (built.id(), "TypeError at i.ts:7"));
        assert_eq!(finding.location, Some(Location { file: "src/i.ts".into(), line: 7 }));
    }

    #[test]
    fn a_newer_format_is_named_as_such() {
        let newer = VERSION_1.replace(r#""format_version":1"#, r#""format_version":9"#);
        assert!(matches!(Finding::parse(newer.as_bytes()), Err(Unreadable::Newer(9))));
        assert!(matches!(Finding::parse(b"[1]"), Err(Unreadable::Malformed(_))));
    }
}
