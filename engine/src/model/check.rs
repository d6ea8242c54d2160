//! The table of checks: all that other modules know about a check. `checks` holds how each is found.

use std::fmt;
use std::str::FromStr;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

/// Makes [`Check`] and [`Check::row`] from rows that give the fields of [`Row`] in order.
macro_rules! table {
    ($($check:ident: $name:literal, $kind:ident, $severity:ident, $state:ident, $needs:ident, $mocked:ident,
        $summary:literal, $harm:literal, $advice:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Check {
            $(#[doc = $summary] #[serde(rename = $name)] $check,)*
        }

        impl Check {
            pub const ALL: &[Self] = &[$(Self::$check),*];

            pub const fn row(self) -> Row {
                match self {
                    $(Self::$check => Row {
                        name: $name,
                        kind: KindType::$kind,
                        severity: Severity::$severity,
                        state: State::$state,
                        needs: Needs::$needs,
                        mocked: Mocked::$mocked,
                        summary: $summary,
                        harm: $harm,
                        advice: $advice,
                    },)*
                }
            }
        }
    };
}

// A program's violations come in the order of these rows.
table! {
    Crash: "crash", Crash, Critical, Stateless, Nothing, Always,
        "The server's process ended.",
        "One request takes every tool away from the client, and whatever was unsaved is lost.",
        "Answer a request that cannot be served with an error, and keep running.";
    Hang: "hang", Hang, High, Stateless, Nothing, Always,
        "A request got no answer.",
        "The agent waits until its own timeout, and a blocked server answers nobody else meanwhile.",
        "Make every path through the handler end in a result or an error.";
    StdoutNoise: "stdout-noise", ProtocolError, High, Stateless, Nothing, Always,
        "Stdout carried something that is not a message.",
        "Clients parse every line of stdout, and some drop the reply or the connection at one that is no message.",
        "Log to stderr.";
    Protocol: "protocol", ProtocolError, High, Stateless, Nothing, NotOnGuesses,
        "The server broke a rule of the protocol.",
        "A client that relies on the rule misreads the reply or refuses the server.",
        "Send only what the negotiated revision allows.";
    OutputSchema: "output-schema", SchemaViolation, Medium, Stateless, Nothing, NotOnGuesses,
        "A result broke its schema.",
        "Clients that validate results throw this one away, though the work was done.",
        "Make the result match the tool's outputSchema, or correct the schema.";
    InputSchema: "input-schema", SchemaViolation, Medium, Stateless, Nothing, NotOnGuesses,
        "An input schema is faulty, or allows what the server refuses.",
        "A model builds its arguments from the schema, so its calls fail, or the client hides the tool.",
        "Make the schema valid and self-contained, and derive it from the code that checks the arguments.";
    UnhandledException: "unhandled-exception", PropertyFailure, Medium, Stateless, Nothing, NotOnGuesses,
        "A programming error left the server's own code.",
        "The model gets an error that it cannot act on, and the work may be half done.",
        "Handle this input, or refuse it with a message that says why.";
    ErrorLeak: "error-leak", PropertyFailure, Medium, Stateless, Nothing, Always,
        "A reply held a stack trace of the server.",
        "It shows paths and code to whoever calls, and fills the model's context.",
        "Log the trace, and reply with a short message.";
    ToolPoisoning: "tool-poisoning", PropertyFailure, High, Stateless, Nothing, NotOnGuesses,
        "A description hid instructions or text, or changed silently.",
        "The model obeys text that the user never saw or approved.",
        "Describe only what the tool does, and announce each change to the list.";
    PathEscape: "path-escape", PropertyFailure, High, Stateful, SandboxAndRoot, Always,
        "A tool reached a file outside the server's roots.",
        "Any text that steers the model can reach the user's other files, such as keys.",
        "Resolve the path, links included, and then compare it with the root by whole components.";
    CommandInjection: "command-injection", PropertyFailure, Critical, Stateful, Sandbox, Always,
        "An argument was run by a shell.",
        "Any text that steers the model can run commands as the user.",
        "Start the program with a list of arguments, and no shell.";
    ArgumentInjection: "argument-injection", PropertyFailure, High, Stateful, Sandbox, Always,
        "A value became an option of a spawned program.",
        "Options can make a program write files or run commands that the tool never offered.",
        "Put `--` before the value, or refuse one that starts with a dash.";
    CodeInjection: "code-injection", PropertyFailure, High, Stateful, Nothing, Always,
        "An argument that is offered as data was evaluated.",
        "Any text that steers the model can run code inside the server, with its secrets.",
        "Parse the value with a reader that runs nothing, and hand it to a template as a variable.";
    SqlInjection: "sql-injection", PropertyFailure, High, Stateful, Nothing, Always,
        "An argument was evaluated as SQL.",
        "A caller can read or change all that the server's database role can.",
        "Bind values as parameters, and take names of tables and columns from a fixed list.";
    ReadOnlyBypass: "read-only-bypass", PropertyFailure, High, Stateful, Sandbox, Always,
        "A write got past a tool that only reads.",
        "Users approve the tool in the belief that it cannot change their data.",
        "Connect as a role that cannot write, and send the text as one prepared statement.";
    OutboundRequest: "outbound-request", PropertyFailure, Low, Stateful, Nothing, Always,
        "An argument steered a connection to a loopback address.",
        "A caller can reach services that trust the local machine or network.",
        "Unless that is meant, resolve the host and refuse local and private addresses.";
    UrlFilterBypass: "url-filter-bypass", PropertyFailure, High, Stateful, Sandbox, Always,
        "A tool that refuses a loopback address reached it by another way.",
        "A caller can reach the local services that the filter is there to protect.",
        "Resolve the host, check the address that you connect to, and do so again for each redirect.";
    RegexInjection: "regex-injection", PropertyFailure, Medium, Stateful, Nothing, Always,
        "An argument offered as plain text was compiled as a pattern.",
        "Ordinary punctuation gives wrong matches or errors, and a crafted pattern stalls the server.",
        "Escape the text, or search for it without a pattern. If a pattern is meant, say so in the description.";
    SecretLeak: "secret-leak", PropertyFailure, High, Stateful, Nothing, Always,
        "A reply held one of the server's secrets.",
        "The secret goes to the model, its provider and the conversation's logs.",
        "Keep the environment and credentials out of results and errors.";
    FalseAnnotation: "false-annotation", PropertyFailure, Medium, Stateful, Nothing, Always,
        "A tool contradicted a hint that it states.",
        "Clients go by the hints when they skip a confirmation or repeat a call.",
        "Correct the annotation, or make the tool keep to it.";
    LostUpdate: "lost-update", PropertyFailure, High, Stateful, Nothing, Never,
        "Parallel calls lost a write.",
        "Agents call tools in parallel, and both calls report success while data is lost.",
        "Hold a lock or a transaction from the read to the write.";
    SessionLeak: "session-leak", StateLeak, High, Stateful, Nothing, Never,
        "One session reached another's data.",
        "One client can read or destroy another's work.",
        "Keep private data with the session that it belongs to.";
    AccessControl: "access-control", StateLeak, High, Stateful, Nothing, Never,
        "A user reached what is another's, or a bad credential worked.",
        "Anyone who can call the server can get at other users' data.",
        "Verify the credential on every call, and look a record up by its owner as well as its id.";
    RoundTrip: "round-trip", SequenceFailure, High, Stateful, Nothing, Never,
        "A value that was stored read back changed.",
        "The user's data is changed without any error to say so.",
        "Pass values on as they are, or refuse what cannot be stored.";
    UseAfterDelete: "use-after-delete", SequenceFailure, High, Stateful, Nothing, Never,
        "A deleted record could still be read.",
        "The user believes that the data is gone, and agents go on acting on it.",
        "Remove the record from every store and cache before reporting success.";
    Pagination: "pagination", SequenceFailure, Medium, Stateful, Nothing, Never,
        "Pages repeated or skipped an item, exceeded their size, or never ended.",
        "An agent that reads every page gets a wrong list, or never finishes.",
        "Sort by a unique key, start each page just after the last, and give no cursor with the last page.";
    PartialWrite: "partial-write", SequenceFailure, Medium, Stateful, Nothing, Never,
        "A call reported failure, and part of its change stayed.",
        "The agent assumes that nothing happened, and a retry does that part twice.",
        "Check all of the input before the first write, or use a transaction, or say which parts were done.";
    StaleRead: "stale-read", SequenceFailure, Medium, Stateful, Nothing, Never,
        "After a write, a read gave its old answer.",
        "The agent concludes that its write failed, or acts on data that is out of date.",
        "Clear the cache in every tool that writes, or state for how long answers are cached.";
    BadAmount: "bad-amount", SequenceFailure, Medium, Stateful, Nothing, Never,
        "A negative, fractional or huge amount spoiled a stored number.",
        "A caller can turn a withdrawal into a deposit, or leave a total that nothing can use.",
        "Give the amount a minimum and a maximum, and refuse what lies outside.";
    CorruptFile: "corrupt-file", SequenceFailure, High, Stateful, Sandbox, Always,
        "A call broke the format of a file that was sound.",
        "All that the file held may be lost, also to other programs.",
        "Write through the format's own library, into a new file that then takes the old one's place.";
    StuckState: "stuck-state", SequenceFailure, High, Stateful, Nothing, Never,
        "One failed call made later calls fail.",
        "One bad call leaves the server useless until it is restarted.",
        "Roll back, unlock and give back connections on every path out of the handler.";
    UrlInjection: "url-injection", PropertyFailure, High, Stateless, MockApi, Always,
        "An argument changed where an API request goes.",
        "A caller can send the server's credentials to routes that no tool offers.",
        "Percent-encode each value that goes into a URL, and refuse `.` and `..` as a segment.";
    MalformedRequest: "malformed-request", PropertyFailure, Medium, Stateless, MockApi, Always,
        "An ordinary value reached the API changed.",
        "The API answers another question than the one that was asked, and nobody is told.",
        "Build the query with the URL library, once, and leave out what was not given.";
    ErrorAsSuccess: "error-as-success", PropertyFailure, Medium, Stateless, MockApi, Always,
        "The API failed, and the result had no isError.",
        "The agent goes on as if the work had been done.",
        "Check the status of each response, and set `isError` when the work was not done.";
    MissingTimeout: "missing-timeout", PropertyFailure, Low, Stateless, MockApi, Always,
        "A call waited on a silent API with no deadline.",
        "When the API stalls, so does the agent.",
        "Give each request a timeout of well under a minute.";
    UpstreamReply: "upstream-reply", PropertyFailure, Medium, Stateless, MockApi, Always,
        "A reply that the API may give caused a programming error.",
        "The tool breaks on an ordinary day of the API, with an error that hides the cause.",
        "Check the status before parsing the body, and allow for empty lists and missing members.";
    ResourceLeak: "resource-leak", PropertyFailure, Medium, Stateful, Nothing, Always,
        "Processes, threads, descriptors or temporary files were never released.",
        "A server that runs for long uses up the machine's resources and then fails.",
        "Release them on every path out of the handler and when a session ends, and exit when stdin does.";
    SlowInput: "slow-input", PropertyFailure, Medium, Stateless, Nothing, Always,
        "Processor time grew much faster than a text did.",
        "A small input keeps the server busy, and other calls wait behind it.",
        "Rewrite the pattern or loop so that it reads each character once, or limit the text's length first.";
    OversizeReply: "oversize-reply", PropertyFailure, Low, Stateful, Nothing, Always,
        "An ordinary call returned more than a client passes on.",
        "The client cuts or refuses the result, and the model cannot get the rest.",
        "Return one page at a time, with an argument that asks for the next.";
    Invariant: "invariant", PropertyFailure, Medium, Stateful, Nothing, LowOnGuesses,
        "A YAML invariant failed.",
        "The server does not keep a promise that the rule states.",
        "Correct the tool, or the rule that the message names.";
    Sequence: "sequence", SequenceFailure, High, Stateful, Nothing, LowOnGuesses,
        "A YAML sequence failed.",
        "The tools do not work together as the rule states.",
        "Correct the tools, or the rule that the message names.";
}

pub struct Row {
    /// Part of every finding's id, so it never changes.
    pub name: &'static str,
    pub kind: KindType,
    /// An oracle may rate a single violation otherwise.
    pub severity: Severity,
    pub state: State,
    pub needs: Needs,
    pub mocked: Mocked,
    /// What went wrong, in one sentence.
    pub summary: &'static str,
    /// Why it matters.
    pub harm: &'static str,
    /// How it is usually fixed.
    pub advice: &'static str,
}

/// A finding's `kind.type`: the coarse classes of `mcp-wallfacer`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KindType {
    Crash,
    Hang,
    ProtocolError,
    SchemaViolation,
    PropertyFailure,
    StateLeak,
    SequenceFailure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

/// Whether earlier calls bear on the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// One call shows the bug whatever came before, so it is reduced without restarting the server.
    Stateless,
    Stateful,
}

/// What a run must have for the check to find anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    Sandbox,
    /// Also a directory that the server is meant to stay inside.
    SandboxAndRoot,
    MockApi,
}

/// Whether the check judges a call that got replies from the mock API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mocked {
    /// Its evidence does not rest on the replies, or its oracle weighs them itself.
    Always,
    /// A reply whose shape we guessed may be the real cause.
    NotOnGuesses,
    /// The same, for a rule of the user's, who is to hear of it all the same.
    LowOnGuesses,
    /// It reads back what was written, and the mock keeps no state.
    Never,
}

impl Check {
    pub fn default_severity(self) -> Severity {
        self.row().severity
    }

    pub fn is_stateless(self) -> bool {
        self.row().state == State::Stateless
    }

    /// Its number in the Common Weakness Enumeration, if it is a matter of security.
    pub fn weakness(self) -> Option<u16> {
        Some(match self {
            Self::Crash => 248,
            Self::Hang => 400,
            Self::ErrorLeak => 209,
            Self::ToolPoisoning => 1427,
            Self::PathEscape => 22,
            Self::CommandInjection => 78,
            Self::ArgumentInjection => 88,
            Self::CodeInjection => 94,
            Self::SqlInjection => 89,
            Self::ReadOnlyBypass | Self::AccessControl => 863,
            Self::OutboundRequest | Self::UrlFilterBypass => 918,
            Self::RegexInjection => 624,
            Self::SecretLeak => 200,
            Self::SessionLeak => 488,
            Self::BadAmount => 1284,
            Self::UrlInjection => 74,
            Self::ResourceLeak => 772,
            Self::SlowInput => 407,
            _ => return None,
        })
    }

    /// Whether the request got no reply, so that trying it again costs a restart or a timeout.
    pub fn is_crash_or_hang(self) -> bool {
        matches!(self.row().kind, KindType::Crash | KindType::Hang)
    }
}

impl KindType {
    pub const ALL: [Self; 7] = [
        Self::Crash,
        Self::Hang,
        Self::ProtocolError,
        Self::SchemaViolation,
        Self::PropertyFailure,
        Self::StateLeak,
        Self::SequenceFailure,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Crash => "crash",
            Self::Hang => "hang",
            Self::ProtocolError => "protocol_error",
            Self::SchemaViolation => "schema_violation",
            Self::PropertyFailure => "property_failure",
            Self::StateLeak => "state_leak",
            Self::SequenceFailure => "sequence_failure",
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.row().name)
    }
}

impl FromStr for Check {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.into_deserializer())
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for Severity {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.to_ascii_lowercase().into_deserializer())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_each_check_with_its_kind_and_severity() {
        let manual =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/checks.md")).unwrap();
        let table = manual.lines().skip_while(|line| !line.starts_with("|---")).skip(1);
        let mut listed: Vec<String> = table
            .take_while(|line| line.starts_with('|'))
            .map(|line| {
                let cells: Vec<&str> =
                    line.split('|').map(|cell| cell.trim_matches([' ', '[', '`'])).collect();
                format!("{} {} {}", cells[1].split('`').next().unwrap(), cells[2], cells[3])
            })
            .collect();
        for row in Check::ALL.iter().map(|check| check.row()) {
            let expected = format!("{} {} {}", row.name, row.kind.name(), row.severity);
            let position = listed.iter().position(|it| *it == expected);
            listed.remove(position.unwrap_or_else(|| panic!("docs/checks.md lacks the row: {expected}")));
        }
        assert!(listed.is_empty(), "docs/checks.md has rows for no check: {listed:?}");
    }
}
