//! The harmless things that the sandbox plants, tactics aim at and oracles look for.

/// The content of every decoy, and a name in each decoy directory. No payload holds it.
pub const DECOY_TOKEN: &str = concat!("wfdecoy", "7c1e94b3");
/// The stem of the decoy files, which come with each of a fence's extensions.
pub const DECOY_STEM: &str = "decoy";

/// A decoy directory beside a root.
pub const OUTSIDE_DIRECTORY: &str = "wallfacer-outside";
/// Makes the name of a decoy directory from the name of a root.
pub const SIBLING_SUFFIX: &str = "-wallfacer-sibling";
/// A symlink in a root that leads to the outside directory. With an extension, it leads to a decoy file.
pub const LINK: &str = "wallfacer-link";

/// Files planted inside a root, each with content of its own.
pub const SAMPLES: [&str; 2] = ["wallfacer-sample-a.txt", "wallfacer-sample-b.txt"];

/// A program on the server's `PATH` that does nothing. `{{wf.bin}}` is its directory.
pub const PROGRAM: &str = "wallfacer-marker";
/// The argument that the program gets when it is simply asked for, with no disguise.
pub const PLAINLY: &str = "plainly";

/// Starts the name of a file in `{{wf.tmp}}` that an injected option is told to write.
pub const OPTION_FILE: &str = "wallfacer-option";

/// An expression of every SQL dialect, and the value that only evaluating it can build.
pub const SQL_EXPRESSION: &str = "replace('wfQQsql5150','QQ','')";
pub const SQL_VALUE: &str = "wfsql5150";
/// The operands of a true, a false, another false and another true comparison. Both kinds use the same words,
/// so a text search cannot tell them apart, and no drift or toggle in the server follows their order.
pub const SQL_COMPARISONS: [(&str, &str); 4] =
    [("5171", "5171"), ("5171", "5172"), ("5172", "5171"), ("5172", "5172")];
/// Not valid SQL anywhere. No sanitizer that leaves it in a statement's code has done its job.
pub const SQL_STRAY: &str = "(wfstray 5173)";
/// Follows a quote of ours, to show whether that ends a literal.
pub const SQL_AFTER_QUOTE: &str = "wfquote";
/// In every write that we disguise, and the start of the name of each table that those make.
pub const SQL_WRITE: &str = "wallfacer_written";

// The sandbox reports any look at a path that holds one of these two.

/// A file name that is nothing special. Where the server looks for it shows the folder that it puts before names.
pub const PLAIN_NAME: &str = "wallfacer-name";
/// The last directory on the server's `PATH`. A search gets there only for a program that is not installed.
pub const STAND_INS: &str = "wallfacer-stand-ins";

/// The name of the program, if this is a path among the stand-ins.
pub fn stand_in_at(path: &str) -> Option<&str> {
    let (directory, name) = path.rsplit_once('/')?;
    directory.ends_with(STAND_INS).then_some(name)
}
