//! What an oracle returns: a suspected bug, before it is confirmed and reduced.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

pub use crate::base::backtrace::Location;
use crate::base::faulty_line::FaultyLine;
pub use crate::model::check::{Check, Severity};
use crate::model::place::Place;

/// What it takes, beyond happening again on a fresh server, to believe a violation.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Proof {
    #[default]
    Recurs,
    /// The same steps one after another, on fresh state, must not show it.
    AbsentWhenSerial,
    /// It must also show when every earlier process is ended politely.
    RecursAfterCleanStarts,
    /// Two fresh servers must both show it with this same evidence.
    SameEvidence(String),
    /// The file that it names must be the server's, since a result may quote any program.
    OwnCode,
}

/// The YAML rule behind an `invariant` or `sequence` violation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BrokenRule {
    pub name: String,
    /// All that is needed to judge a replay without the rule's file.
    pub definition: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub check: Check,
    pub severity: Severity,
    /// The step that carried the trigger.
    pub step: usize,
    /// The tool, else the method.
    pub subject: String,
    /// Names the bug among others of its check. It holds nothing of the input, the seed or the machine.
    pub cause: String,
    /// The cause alone identifies the bug, whichever tool shows it.
    pub common_to_tools: bool,
    /// The evidence that it has one cause with the same check's violations in other tools. Each keeps its own id and
    /// reproducer, since a fix may miss one, but they are reported as one finding.
    pub kinship: Option<String>,
    /// A minor flaw that showed while none of the server's own code ran.
    pub is_of_the_sdk: bool,
    /// It lies in what the server lists, so no earlier call has a bearing on it.
    pub is_in_a_list: bool,
    /// One sentence on what happened.
    pub message: String,
    /// The evidence.
    pub details: String,
    pub proof: Proof,
    /// False when the program is the rule itself, so that a smaller one would prove nothing.
    pub reducible: bool,
    /// The steps that the verdict rests on, if the oracle knows them. They are tried alone first.
    pub grounds: Vec<usize>,
    /// The line that a stack trace names. The id may rest on it.
    pub location: Option<Location>,
    /// Where it lies in the server's own source, once that has been looked up. It has no bearing on the id.
    pub place: Option<Place>,
    /// Lets whoever can read the source replace `cause` with one that survives edits.
    pub faulty_line: Option<FaultyLine>,
    /// What an earlier release, or a machine without the source, calls this bug.
    pub former_ids: Vec<String>,
    pub rule: Option<BrokenRule>,
}

impl Violation {
    pub fn new(
        check: Check,
        step: usize,
        subject: &str,
        cause: impl Into<String>,
        message: impl Into<String>,
    ) -> Self {
        Self {
            check,
            severity: check.default_severity(),
            step,
            subject: subject.to_owned(),
            cause: cause.into(),
            common_to_tools: false,
            kinship: None,
            is_of_the_sdk: false,
            is_in_a_list: false,
            message: message.into(),
            details: String::new(),
            proof: Proof::Recurs,
            reducible: true,
            grounds: Vec::new(),
            location: None,
            place: None,
            faulty_line: None,
            former_ids: Vec::new(),
            rule: None,
        }
    }

    pub fn with_details(self, details: impl Into<String>) -> Self {
        Self { details: details.into(), ..self }
    }

    pub fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn with_proof(self, proof: Proof) -> Self {
        Self { proof, ..self }
    }

    pub fn resting_on(self, steps: impl IntoIterator<Item = usize>) -> Self {
        Self { grounds: steps.into_iter().collect(), ..self }
    }

    pub fn for_all_tools(self) -> Self {
        Self { common_to_tools: true, ..self }
    }

    pub fn akin_by(self, evidence: impl Into<String>) -> Self {
        Self { kinship: Some(evidence.into()), ..self }
    }

    /// The id that it shares with its kin.
    pub fn group(&self) -> Option<String> {
        let Self { check, cause, severity, kinship, .. } = self;
        Some(short_digest(format!("{check}\0{cause}\0{severity}\0{}", kinship.as_ref()?).as_bytes()))
    }

    /// As comparing ids, without working them out.
    pub fn has_same_id(&self, other: &Self) -> bool {
        (self.check, &self.cause, self.common_to_tools) == (other.check, &other.cause, other.common_to_tools)
            && (self.common_to_tools || self.subject == other.subject)
    }

    /// Sixteen hex digits that name the bug, not the input.
    pub fn id(&self) -> String {
        let subject = if self.common_to_tools { "" } else { &self.subject };
        short_digest(format!("{}\0{subject}\0{}", self.check, self.cause).as_bytes())
    }
}

/// The first sixteen hex digits of SHA-256.
pub fn short_digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
