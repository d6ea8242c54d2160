//! Edits a baseline as text, so that its comments, order and layout stay as the user wrote them.

use serde::Deserialize;
use toml::Spanned;
use wallfacer_engine::model::summary::Accepted;

#[derive(Deserialize)]
struct Places {
    accepted: Option<Spanned<Vec<Entry>>>,
}

#[derive(Deserialize)]
struct Entry {
    id: String,
    reason: Spanned<String>,
}

/// `text` with this entry added, or with the new reason for its id. `title` is one line, and becomes a comment.
pub fn with(text: &str, Accepted { id, reason }: &Accepted, title: &str) -> anyhow::Result<String> {
    let reason = toml::Value::from(reason.as_str()).to_string();
    let Places { accepted } = toml::from_str(text)?;
    let mut entries = accepted.iter().flat_map(Spanned::get_ref);
    let known = entries.find(|entry| entry.id.trim().eq_ignore_ascii_case(id));
    // After `accepted = [ … ]`, a heading of that name would be an error.
    let inline =
        accepted.as_ref().map(|list| list.span().start).filter(|start| !text[*start..].starts_with("[["));
    let mut text = text.to_owned();
    match (known, inline) {
        (Some(entry), _) => text.replace_range(entry.reason.span(), &reason),
        (None, Some(start)) => {
            let first_line = text[start + 1..].lines().next().unwrap_or_default();
            let is_bare = first_line.trim().is_empty() || first_line.trim_start().starts_with('#');
            let (place, end) = if is_bare { (start + 1 + first_line.len(), "") } else { (start + 1, "\n") };
            text.insert_str(place, &format!("\n  {{ id = \"{id}\", reason = {reason} }}, # {title}{end}"));
        }
        (None, None) => {
            let gap = if text.ends_with('\n') { "\n" } else { "\n\n" };
            text += &format!("{gap}# {title}\n[[accepted]]\nid = \"{id}\"\nreason = {reason}\n");
        }
    }
    Ok(text)
}

/// Gives back the byte order mark and the line ends that reading took from `original`.
pub fn saved_like(original: &str, edited: &str) -> String {
    let mark = if original.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let line_end = if original.contains("\r\n") { "\r\n" } else { "\n" };
    mark.to_owned() + &edited.replace('\n', line_end)
}

#[cfg(test)]
mod tests {
    use super::*;

    const REASON: &str = "it's \"fine\" \\ for\nnow ''' \u{1b}";

    fn accept(text: &str, id: &str) -> String {
        with(text, &Accepted { id: id.into(), reason: REASON.into() }, "crash in order").unwrap()
    }

    fn reason_for(text: &str, id: &str) -> Vec<String> {
        let entries = toml::from_str::<Places>(text).unwrap().accepted.unwrap().into_inner();
        entries.into_iter().filter(|it| it.id == id).map(|it| it.reason.into_inner()).collect()
    }

    #[test]
    fn every_layout_keeps_all_of_its_text_and_gains_the_entry() {
        for old in [
            "",
            "# only a comment",
            "version = 1 # ours\n\n# why\n[[accepted]] # first\nid = 'aa'\nreason = 'old' # see #4\n# the end",
            "  [[ accepted ]]\n  id = 'aa'\n  reason = 'old'\n",
            "accepted = [] # none yet\nversion = 1",
            "accepted = [{ id = 'aa', reason = 'old' }]",
            "accepted = [ # known\n  # why\n  { id = 'aa', reason = 'old' } # last\n]\n",
        ] {
            let new = accept(old, "bb");
            assert_eq!(reason_for(&new, "bb"), [REASON], "{new}");
            let mut kept = new.chars();
            assert!(old.chars().all(|character| kept.any(|it| it == character)), "{new}");
        }
    }

    #[test]
    fn a_known_id_gets_the_new_reason_in_place() {
        let new = accept("[[accepted]]\nid = 'AA'\nreason = 'old' # see #4\n", "aa");
        assert!(reason_for(&new, "AA") == [REASON] && new.ends_with(" # see #4\n"), "{new}");
    }

    #[test]
    fn a_file_from_windows_stays_one() {
        assert_eq!(saved_like("\u{feff}a\r\n", "a\nb\n"), "\u{feff}a\r\nb\r\n");
    }
}
