//! Whether sessions are meant to be apart. Most stores are shared by design, so it takes a stated reason.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use crate::base::text::name_words;
use crate::model::catalog::Tool;

/// What the user has said about the server's clients.
#[derive(Clone, Debug, Default)]
pub struct Tenancy {
    /// The tools whose data no other session should see.
    pub private_tools: RegexSet,
    /// A configured header looks like a credential.
    pub has_credentials: bool,
    /// The URL is plain HTTP on this machine, where a web page in the user's browser can reach it.
    pub is_local: bool,
    /// There are headers for a second user, from whom the first one's data should be hidden.
    pub has_other_user: bool,
    /// The names of the configured users. The first takes every step that names none.
    pub users: Vec<String>,
    /// The first user logs in with a tool.
    pub logs_in: bool,
}

fn pattern(text: &str) -> Regex {
    let text = text.replace("CLIENT", "(session|client|connection|conversation|caller)");
    Regex::new(&format!("(?i){}", text.replace("THIS", "(this|the current|the calling|your|each)")))
        .expect("a valid pattern")
}

static PROMISES_PRIVACY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b((private|local|scoped|specific|isolated|visible only|only visible) (to|per|by) (THIS |the |a )?CLIENT|per[- ]CLIENT|session[- ](scoped|local|private|specific|isolated)|THIS CLIENT('s)? (only|alone|own|private)|only (for|in|within) THIS CLIENT|(not|never) (shared with|visible to|shared between|shared across) (other |any other )?CLIENT)",
    )
});
static MENTIONS_OWN_SESSION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b((for|in|of|from) THIS session\b|THIS session's)"));
static ADMITS_SHARING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b((across|between) (all )?CLIENTs|(all|every|any|other|later|future) CLIENT|shared|global|not (private|isolated|scoped|per))",
    )
});
static DENIES_SHARING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b((not|never) (shared|visible|seen|global)|no other|(hidden|isolated) from|other CLIENTs (cannot|can't|never|do not))",
    )
});

impl Tenancy {
    /// Why what `writer` stores should not reach another session through `reader`, if it should not.
    pub fn reason_for_privacy(&self, writer: &Tool, reader: &Tool) -> Option<&'static str> {
        let tools = [writer, reader];
        if tools.iter().any(|tool| self.private_tools.is_match(&tool.name)) {
            return Some("`sessions.private_tools` says that its data is private");
        }
        let says = |tool: &Tool, phrase: &Regex| phrase.is_match(tool.description());
        let is_open = |tool: &&Tool| {
            names_a_session(tool) || (says(tool, &ADMITS_SHARING) && !says(tool, &DENIES_SHARING))
        };
        let is_promised = tools.iter().any(|tool| says(tool, &PROMISES_PRIVACY))
            || tools.iter().all(|tool| says(tool, &MENTIONS_OWN_SESSION) || is_session_accessor(tool));
        (is_promised && !tools.iter().any(is_open))
            .then_some("the tools say that their data belongs to one session")
    }
}

/// Whether an argument names the session. Such sessions are the tool's own, and any client may name one.
fn names_a_session(tool: &Tool) -> bool {
    let properties =
        tool.input_schema()["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
    let mut words = properties.flat_map(|name| name_words(name));
    words.any(|word| matches!(word.as_str(), "session" | "client" | "connection" | "conversation" | "handle"))
}

fn is_session_accessor(tool: &Tool) -> bool {
    matches!(&name_words(&tool.name)[..], [noun, verb] if noun == "session" && (verb == "set" || verb == "get"))
}
