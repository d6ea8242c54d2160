//! Finds the line of a source file that defines something by name, in the ways that MCP's SDKs have in common.

/// How sure it is that a line defines the name, the surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// `registerTool("name"`, or a function of that name under `@tool` or `#[tool]`.
    Registration,
    /// `name: "name"`.
    NameField,
    /// `case "name"`.
    Dispatch,
    /// `NAME = "name"`.
    Constant,
    Function,
    Mention,
}

const REGISTERED: [&str; 5] = ["tool", "prompt", "resource", "server", "mcp"];
const QUOTES: [char; 3] = ['"', '\'', '`'];

/// The surest sign, and its line.
pub fn find(source: &str, name: &str) -> Option<(Sign, u32)> {
    let signs = source
        .match_indices(name)
        .filter(|_| !name.is_empty())
        .filter_map(|(start, _)| Some((sign(&source[..start], &source[start + name.len()..])?, start)));
    let (sign, start) = signs.min()?;
    Some((sign, source[..start].matches('\n').count() as u32 + 1))
}

fn sign(before: &str, after: &str) -> Option<Sign> {
    let before = super::text::tail(before, 2000);
    let line = before.rsplit('\n').next()?.trim_start();
    if ["//", "/*", "* ", "# "].iter().any(|comment| line.starts_with(comment)) {
        return None;
    }
    if let Some(lead) = before.strip_suffix(QUOTES).filter(|_| after.starts_with(QUOTES)) {
        return Some(sign_of_text(lead.trim_end()));
    }
    let above = ["def ", "fn ", "function "].iter().find_map(|keyword| before.strip_suffix(keyword))?;
    let is_whole_name = after.starts_with(['(', '<', '[']);
    let lines_above = above.lines().rev().take_while(|line| !line.contains("def ") && !line.contains("fn "));
    let mut marks =
        lines_above.map(str::trim_start).filter(|line| line.starts_with('@') || line.starts_with("#["));
    let is_marked = marks.any(|mark| registers(mark.split('(').next().unwrap_or_default()));
    is_whole_name.then_some(if is_marked { Sign::Registration } else { Sign::Function })
}

/// `lead` is what comes before the opening quote.
fn sign_of_text(lead: &str) -> Sign {
    let last_word = |text: &str| {
        let text = text.trim_end().trim_end_matches(QUOTES);
        text.rsplit(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap_or_default().to_lowercase()
    };
    if lead.strip_suffix('(').is_some_and(|call| registers(&last_word(call))) {
        Sign::Registration
    } else if lead.ends_with("==") || lead.ends_with("case") {
        Sign::Dispatch
    } else if lead.strip_suffix([':', '=']).is_some_and(|field| last_word(field) == "name") {
        Sign::NameField
    } else if lead.ends_with('=') {
        Sign::Constant
    } else {
        Sign::Mention
    }
}

fn registers(function: &str) -> bool {
    REGISTERED.iter().any(|word| function.contains(word)) && !function.contains("call")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sdks_way_wins_over_the_other_uses_of_the_name() {
        let others = "// tool('get')\nlog('get')\ncallTool('get')\ndef get(a):\ndef get_all():\n";
        for (definition, sign) in [
            ("server.registerTool(\n  \"get\",", Sign::Registration),
            ("s.AddTool(\nmcp.NewTool(`get`,", Sign::Registration),
            ("@app.tool(description='x')\nasync def get(a):", Sign::Registration),
            ("#[tool(description = \"x\")]\npub async fn get(&self)", Sign::Registration),
            ("if name == 'get':\nTool(name='get')", Sign::NameField),
            ("{\r\n\"name\": \"get\"}", Sign::NameField),
            ("switch (name) {\ncase 'get':", Sign::Dispatch),
            ("class Tools(Enum):\n  GET = 'get'", Sign::Constant),
        ] {
            assert_eq!(find(&format!("{others}{definition}"), "get"), Some((sign, 7)), "{definition}");
        }
    }

    #[test]
    fn another_functions_mark_and_a_longer_name_do_not_count() {
        let source = "@app.tool()\ndef get_all(): ...\ndef get(): ...";
        assert_eq!(find(source, "get"), Some((Sign::Function, 3)));
        assert_eq!([find(source, "all"), find(source, "")], [None, None]);
    }
}
