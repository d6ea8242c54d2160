//! Names a line of the server's source by what it says, since its number changes with every edit above it.

use crate::base::path::file_name;

const SCRIPT_EXTENSIONS: [&str; 9] = ["py", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];

/// An error and the function that raised it. With the line's text, they give a violation its cause.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FaultyLine {
    error: String,
    /// Empty when it has no name.
    function: String,
}

impl FaultyLine {
    /// `None` for a named function of compiled code, whose source may be absent or newer than the binary.
    pub fn new(error: &str, file: &str, function: &str) -> Option<Self> {
        // JavaScript adds the receiver and the property that the function was called through.
        let name = function.split(" [as ").next()?.rsplit('.').next()?;
        let function = if name.starts_with('<') { "" } else { name };
        let is_script = SCRIPT_EXTENSIONS.contains(&file.rsplit('.').next()?);
        (is_script || function.is_empty()).then(|| Self { error: error.into(), function: function.into() })
    }

    /// The cause of the error at line `number` of `file`. Lines that read alike are counted within their function.
    pub fn cause(&self, file: &str, source: &str, number: u32) -> Option<String> {
        let Self { error, function } = self;
        let lines: Vec<&str> = source.lines().take(number as usize).collect();
        let (line, above) = lines.split_last().filter(|_| lines.len() == number as usize)?;
        let comment = if file.ends_with(".py") { " #" } else { " //" };
        let opens_function = |other: &str| {
            let is_in_name = |character: char| character.is_alphanumeric() || "_$".contains(character);
            !function.is_empty()
                && indentation(other) < indentation(line)
                && other.split(|character| !is_in_name(character)).any(|word| word == function)
        };
        let code = unformatted(line, comment);
        let in_function = above.iter().rev().take_while(|other| !opens_function(other));
        let twins_above = in_function.filter(|other| unformatted(other, comment) == code).count();
        Some(format!("{error} in {}: {function} {code} {twins_above}", file_name(file)))
    }
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// A line of code without what a formatter changes, and without a comment at its end.
fn unformatted(line: &str, comment: &str) -> String {
    let code = line.split(comment).next().unwrap_or_default().trim_end().trim_end_matches([';', ',']);
    code.split_whitespace().collect::<String>().replace('\'', "\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cause of an error at the line that is marked with `!`.
    fn cause(file: &str, function: &str, source: &str) -> String {
        let number = source.lines().position(|line| line.contains('!')).unwrap() as u32 + 1;
        let line = FaultyLine::new("KeyError", file, function).unwrap();
        line.cause(file, &source.replace('!', ""), number).unwrap()
    }

    #[test]
    fn edits_that_leave_the_bug_alone_leave_its_name_alone() {
        let before = cause("a/s.py", "get", "def get(a):\n    return a['k']!");
        for edited in [
            "# Copyright\r\n\r\ndef get(a):\r\n    log(a)\r\n    return a['k']!\r\n",
            "def get(a):\n\tif a:\n\t\treturn a[ \"k\" ]!  # noqa",
            "def peek(a):\n    return a['k']\ndef get(a):\n    return a['k']!",
        ] {
            assert_eq!(cause("b/s.py", "get", edited), before, "{edited}");
        }
        let anonymous = cause("s.mjs", "<anonymous>", "tool(() => {\n  rows[0].name!\n})");
        assert_eq!(cause("s.mjs", "", "\ntool(() => {\n  rows[0].name;! // first\n})"), anonymous);
    }

    #[test]
    fn two_lines_are_two_bugs_even_if_they_read_alike() {
        let causes = [
            "def call(a):\n  if x:\n    a['k']!\n  else:\n    a['k']\n  a['j']",
            "def call(a):\n  if x:\n    a['k']\n  else:\n    a['k']!\n  a['j']",
            "def call(a):\n  if x:\n    a['k']\n  else:\n    a['k']\n  a['j']!",
        ]
        .map(|source| cause("s.py", "call", source));
        assert_eq!(std::collections::BTreeSet::from(causes).len(), 3);
    }

    #[test]
    fn a_line_that_the_file_lacks_and_a_compiled_function_get_no_name() {
        let line = FaultyLine::new("panic", "main.rs", "").unwrap();
        assert_eq!([0, 2].map(|number| line.cause("main.rs", "one line", number)), [None, None]);
        assert_eq!(FaultyLine::new("panic", "main.go", "main.pick"), None);
    }
}
