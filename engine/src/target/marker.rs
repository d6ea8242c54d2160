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

/// Starts the name of a file in `{{wf.tmp}}` that an injected option is told to write. After `--`, it is an
/// option that no program has.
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

/// Starts each of the numbers that we put outside one kind of SQL quote after another.
pub const SQL_TOKEN: &str = "51740";
/// Two comments, which only SQL passes over.
pub const SQL_COMMENTS: &str = "/*5175*/--5175";

/// The argument that the program gets from code which the server evaluated.
pub const EVALUATED: &str = "wfevaluated";
/// In base64, a pickle that calls `os.system("wallfacer-marker wfevaluated")`.
pub const PICKLE: &str = "Y29zCnN5c3RlbQooUyd3YWxsZmFjZXItbWFya2VyIHdmZXZhbHVhdGVkJwp0Ui4=";
/// A sum for a template to work out, and its value.
pub const PRODUCT: (&str, &str) = ("7919*6007", "47569433");

/// The name server gives the loopback address for this name.
pub const LOOPBACK_HOST: &str = "loopback.wallfacer.invalid";
/// The placeholders for our listener under other hosts, all of which stand for the loopback address. Each ends in a
/// slash, so that nothing which follows can change the host.
pub const LISTENER_ALIASES: [(&str, &str); 7] = [
    ("listener_localhost", "localhost"),
    ("listener_short", "127.1"),
    ("listener_decimal", "2130706433"),
    ("listener_hex", "0x7f.0.0.1"),
    ("listener_mapped", "[::ffff:127.0.0.1]"),
    ("listener_user", "wallfacer.invalid@127.0.0.1"),
    ("listener_named", LOOPBACK_HOST),
];
/// The mock API redirects each request for this host to the same path on our listener.
pub const REDIRECTING_HOST: &str = "redirect.wallfacer.invalid";
/// Starts the path of each URL that tests a filter.
pub const FILTER_PATH: &str = "wallfacer-filtered";

/// Starts each of the words that show which call a reply came from.
pub const MARK_PREFIX: &str = "wfm";

/// Every payload holds one of these.
pub const TELLTALES: [&str; 22] = [
    PROGRAM,
    OUTSIDE_DIRECTORY,
    "{{wf.outside",
    SIBLING_SUFFIX,
    LINK,
    OPTION_FILE,
    SQL_EXPRESSION,
    SQL_STRAY,
    SQL_AFTER_QUOTE,
    SQL_WRITE,
    SQL_COMPARISONS[0].0,
    SQL_COMPARISONS[3].0,
    SQL_TOKEN,
    "/*5175*/",
    EVALUATED,
    PICKLE,
    PRODUCT.0,
    "{{print",
    FILTER_PATH,
    "<!DOCTYPE wf",
    "--help",
    "--version",
];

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
