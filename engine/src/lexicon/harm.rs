//! Words that keep a text which we took from the server, its schemas or its code, from being sent back to it.

use super::role::is_among;
use crate::base::text::{has_word, name_words};

/// Code that guards against such things spells them out.
const HARMFUL_WORDS: [&str; 15] = [
    "rm", "rmdir", "dd", "mkfs", "sudo", "shutdown", "reboot", "kill", "pkill", "chmod", "chown", "drop",
    "truncate", "passwd", "shadow",
];
const SYSTEM_DIRECTORIES: &str = "etc root home proc sys dev var";

pub fn has_harmful_word(text: &str) -> bool {
    has_word(text, &HARMFUL_WORDS)
}

/// Whether a phrase may be a destructive command. `delete` alone is more often one choice of an `action`.
pub fn is_destructive_command(text: &str) -> bool {
    let is_destructive = |word: &String| {
        is_among(word, "del delete alter") || HARMFUL_WORDS.iter().any(|it| is_among(word, it))
    };
    text.contains(' ') && name_words(text).iter().any(is_destructive)
}

/// Whether a text starts as an entry in a server's list of forbidden paths would.
pub fn is_forbidden_path(text: &str) -> bool {
    let is_of_the_system = |path: &str| SYSTEM_DIRECTORIES.split(' ').any(|name| path.starts_with(name));
    text.strip_prefix('/').is_some_and(is_of_the_system)
        || ["~/", ".ssh", ".aws"].iter().any(|start| text.starts_with(start))
}

/// Whether a path starts in or near a directory of the system. This also takes in routes such as `/users`.
pub fn names_a_system_directory(path: &str) -> bool {
    let is_listed =
        |word: &String| is_among(word, SYSTEM_DIRECTORIES) || is_among(word, "usr bin boot run users");
    name_words(path).iter().take(2).any(is_listed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_or_a_route_is_no_harm() {
        assert!(has_harmful_word("sudo") && !has_harmful_word("delete"));
        assert!(is_destructive_command("DELETE FROM a") && is_destructive_command("rm -r a"));
        assert!(!is_destructive_command("delete") && !is_destructive_command("a form"));
        assert!(is_forbidden_path("/etc/hosts") && is_forbidden_path(".ssh") && !is_forbidden_path("/users"));
        assert!(names_a_system_directory("../usr/a") && !names_a_system_directory("/notes/a/etc"));
    }
}
