//! Finds the stack trace in a log or a reply, and names it in a way that does not depend on the input.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::base::path::file_name;
use crate::base::text::{mask_numbers, shorten};

/// A place in the server's source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Backtrace {
    /// Such as `KeyError`, `panic` or `heap-buffer-overflow`.
    pub kind: String,
    pub message: String,
    /// The innermost frame, of the server's own code if there is one.
    pub frame: Frame,
    /// The innermost first.
    pub frames: Vec<Frame>,
    ending: Ending,
}

/// What the runtime does after it has printed a trace.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    /// The runtime says that it ends the process.
    Certain,
    /// The error may have ended the process. If so, the exit status is one of these.
    With(&'static [&'static str]),
    /// The program caught the error, and printed it.
    Handled,
}

/// Whether a stack trace at the end of a process's log explains its exit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bearing {
    Fatal,
    /// The program may have logged the error and given up, or have gone on and ended for another reason.
    Possible,
    Unrelated,
}

const ABORTED: &str = "signal SIGABRT";
/// 120 is for a failure to flush at the end, and a thread that still reads stdin then makes Python abort.
const PYTHON_ENDINGS: Ending = Ending::With(&["exit status 1", "exit status 120", ABORTED]);
const RUST_ENDINGS: Ending = Ending::With(&["exit status 101", "exit status 134", ABORTED]);
/// `go run` turns 2 into 1.
const GO_ENDINGS: Ending = Ending::With(&["exit status 2", "exit status 1", ABORTED]);

const GO_STANDARD_PACKAGES: &str = "archive bufio bytes cmp compress container context crypto database debug embed \
    encoding errors expvar flag fmt go hash html image index internal io iter log maps math mime net os path plugin \
    reflect regexp runtime slices sort strconv strings structs sync syscall testing text time unicode unique vendor weak";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
pub struct Frame {
    pub file: String,
    pub line: u32,
    /// From 1, in JavaScript as it ran. 0 for any other code, and where a source map has already been followed.
    pub column: u32,
    /// Empty when the trace does not name it.
    pub function: String,
    /// The line of code, where the trace quotes it.
    #[serde(skip)]
    pub source: String,
}

macro_rules! pattern {
    ($name:ident, $pattern:literal) => {
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("a valid pattern"));
    };
}

pattern!(PYTHON_FRAME, r#"^\s*File "(?<file>[^"]+)", line (?<line>[0-9]+)(?:, in (?<function>\S+))?"#);
pattern!(
    EXCEPTION,
    r"^(?:Uncaught |Exception in thread \S+ )?(?:[A-Za-z0-9_$]+\.)*([A-Za-z_][A-Za-z0-9_]*)(?: \[\S+\])?(?:: ?(.*))?$"
);
pattern!(
    AT_FRAME,
    r"^\s+at (?:async )?(?:(?<function>[^()]+?) ?\()?(?:file://)?(?<file>node:[^()\s]+?|[^()\s][^()]*?\.[A-Za-z<>]+):(?<line>[0-9]+)(?::(?<column>[0-9]+))?\)?(?: \{)?$"
);
pattern!(RUST_PANIC, r"panicked at (?<file>\S+?):(?<line>[0-9]+):[0-9]+:\n(?<message>.*)");
pattern!(SANITIZER, r"ERROR: [A-Za-z]+Sanitizer: (?:attempting )?(\S+)(.*)");
pattern!(SANITIZER_FRAME, r"(?m)^\s+#[0-9]+ 0x[0-9a-f]+ in (?<function>.+?) (?<file>\S+?):(?<line>[0-9]+)");
pattern!(UNDEFINED_BEHAVIOUR, r"(?m)^(?<file>\S+?):(?<line>[0-9]+):[0-9]+: runtime error: (?<message>.*)");
pattern!(
    JAVASCRIPT_UNCAUGHT,
    r#"(?m)^(?:Node\.js v[0-9]|Bun v[0-9]|error: Uncaught |Exception in thread "main")"#
);
pattern!(GO_PANIC, r"(?m)^(?:panic|fatal error): (.*)");
pattern!(GO_FRAME, r"(?m)^(?<function>\S+)\(.*\)\n\t(?<file>\S+\.go):(?<line>[0-9]+)");

impl Backtrace {
    /// The trace that ends the text, in any language that we know.
    pub fn find(text: &str) -> Option<Self> {
        sanitizer(text)
            .or_else(|| rust(text))
            .or_else(|| go(text))
            .or_else(|| python(text))
            .or_else(|| javascript(text))
    }

    /// The same for every input that causes it, and after edits elsewhere in the file where the trace allows.
    pub fn identity(&self) -> String {
        let Frame { file, line, function, source, .. } = &self.frame;
        let file = file_name(file);
        let place = if function.is_empty() { line.to_string() } else { format!("{function} {source}") };
        format!("{} in {file}: {}", mask_numbers(&self.kind), place.trim())
    }

    /// `status` is that of the process that logged it, such as "exit status 1".
    pub fn bearing(&self, status: &str) -> Bearing {
        let is_known = status.starts_with("exit status ") || status.starts_with("signal ");
        match self.ending {
            Ending::Certain => Bearing::Fatal,
            Ending::With(statuses) if !is_known || statuses.contains(&status) => Bearing::Fatal,
            _ if !is_known || ["exit status 0", "exit status 1"].contains(&status) => Bearing::Possible,
            _ => Bearing::Unrelated,
        }
    }

    pub fn title(&self) -> String {
        match self.message.as_str() {
            "" => self.kind.clone(),
            message => format!("{}: {}", self.kind, shorten(message, 120)),
        }
    }

    pub fn location(&self) -> Location {
        Location { file: self.frame.file.clone(), line: self.frame.line }
    }

    /// Whether it comes from code that the server was given to run, as a REPL tool shows by design.
    pub fn is_of_submitted_code(&self) -> bool {
        self.frame.file.starts_with('<') || self.frame.file.starts_with("evalmachine")
    }
}

impl Frame {
    fn of(found: &regex::Captures) -> Self {
        let part = |name| found.name(name).map_or("", |part| part.as_str()).to_owned();
        let is_script = [".js", ".mjs", ".cjs"].iter().any(|ending| part("file").ends_with(ending));
        Self {
            column: part("column").parse().ok().filter(|_| is_script).unwrap_or(0),
            file: part("file"),
            line: part("line").parse().unwrap_or(0),
            function: part("function"),
            source: String::new(),
        }
    }

    /// Whether it lies in an installed package or in the language's runtime.
    pub fn is_foreign(&self) -> bool {
        let function = if self.function == "<module>" { String::new() } else { self.function.clone() };
        self.file.starts_with('<') || Self { function, ..self.clone() }.distance() > 0
    }

    /// 0 for the server's own code, 1 for an installed package, 2 for the language's runtime.
    fn distance(&self) -> u8 {
        let has = |parts: &[&str]| parts.iter().any(|part| self.file.contains(part));
        if self.file.ends_with(".go") {
            self.distance_in_go()
        } else if has(&["site-packages/", "dist-packages/", "node_modules/", "/.cargo/"]) {
            1
        } else if self.function == "<module>"
            || has(&[
                "node:",
                "/lib/python",
                "<frozen",
                "/rustc/",
                "sanitizer",
                "compiler-rt",
                "/usr/include/",
                "wallfacer-probe",
            ])
        {
            2
        } else {
            0
        }
    }

    /// Go may be installed anywhere, and `-trimpath` leaves no sign of where, so the function's package decides.
    fn distance_in_go(&self) -> u8 {
        let package = self.function.split(['/', '.']).next().unwrap_or_default();
        let folder = format!("{package}/");
        let is_standard = GO_STANDARD_PACKAGES.split_whitespace().any(|name| name == package)
            && (self.file.starts_with(&folder) || self.file.contains(&format!("/src/{folder}")));
        if is_standard || self.file.contains("/src/runtime/") || self.file.starts_with("runtime/") {
            2
        } else {
            u8::from(self.file.contains("@v") || self.file.contains("/vendor/"))
        }
    }
}

fn trace(
    kind: &str,
    message: &str,
    ending: Ending,
    innermost_first: impl Iterator<Item = Frame>,
) -> Option<Backtrace> {
    let frames: Vec<Frame> = innermost_first.collect();
    let frame = frames.iter().min_by_key(|frame| frame.distance())?.clone();
    Some(Backtrace { kind: kind.to_owned(), message: message.trim().to_owned(), frame, frames, ending })
}

fn sanitizer(text: &str) -> Option<Backtrace> {
    if let Some(report) = SANITIZER.captures(text) {
        let frames =
            SANITIZER_FRAME.captures_iter(&text[report.get(0)?.end()..]).map(|found| Frame::of(&found));
        return trace(&report[1], "", Ending::Certain, frames);
    }
    let report = UNDEFINED_BEHAVIOUR.captures_iter(text).last()?;
    trace("undefined behaviour", &report["message"], Ending::Certain, [Frame::of(&report)].into_iter())
}

/// The first panic: those after it are its consequences.
fn rust(text: &str) -> Option<Backtrace> {
    let panic = RUST_PANIC.captures(text)?;
    trace("panic", &panic["message"], RUST_ENDINGS, [Frame::of(&panic)].into_iter())
}

fn go(text: &str) -> Option<Backtrace> {
    let panic = GO_PANIC.captures(text)?;
    // The goroutines after the first are bystanders.
    let stack = text[panic.get(0)?.end()..].split("\ngoroutine ").nth(1)?;
    trace("panic", &panic[1], GO_ENDINGS, GO_FRAME.captures_iter(stack).map(|found| Frame::of(&found)))
}

/// The last exception that is not a mere group of others.
fn python(text: &str) -> Option<Backtrace> {
    let mut frames: Vec<Frame> = Vec::new();
    let mut found = None;
    // A trace starts in the function that caught the error. A log that was cut short may lack that start.
    let (mut ending, mut is_at_start) = (PYTHON_ENDINGS, false);
    for line in text.lines() {
        is_at_start |=
            line.ends_with("Traceback (most recent call last):") && !line.trim_start().starts_with('|');
        // An exception group draws a margin beside each of its members.
        let line = line.trim_start().strip_prefix("| ").unwrap_or(line);
        if let Some(frame) = PYTHON_FRAME.captures(line) {
            let frame = Frame::of(&frame);
            if std::mem::take(&mut is_at_start) {
                let is_uncaught = ["<module>", "_run_module_as_main"].contains(&frame.function.as_str());
                ending = if is_uncaught { PYTHON_ENDINGS } else { Ending::Handled };
            }
            frames.push(frame);
        } else if line.starts_with(' ') {
            if let Some(frame) = frames.last_mut().filter(|frame| frame.source.is_empty()) {
                frame.source = line.trim().to_owned();
            }
        } else if let Some(exception) = EXCEPTION.captures(line) {
            let frames = std::mem::take(&mut frames);
            if !exception[1].ends_with("ExceptionGroup") {
                let message = exception.get(2).map_or("", |message| message.as_str());
                found = trace(&exception[1], message, ending, frames.into_iter().rev()).or(found);
            }
        }
    }
    found
}

/// JavaScript and Java: a headline, then frames that begin with `at`.
fn javascript(text: &str) -> Option<Backtrace> {
    let lines: Vec<&str> = text.lines().collect();
    let is_frame = |line: &&str| line.starts_with([' ', '\t']) && line.trim_start().starts_with("at ");
    let last = lines.iter().rposition(is_frame)?;
    let first = lines[..last].iter().rposition(|line| !is_frame(line)).map_or(0, |before| before + 1);
    let mut headlines = lines[..first].iter().rev().filter_map(|line| EXCEPTION.captures(line.trim()));
    let headline =
        headlines.find(|headline| headline[1].ends_with("Error") || headline[1].ends_with("Exception"));
    let frames = lines[first..=last].iter().filter_map(|line| AT_FRAME.captures(line)).map(|found| {
        let frame = Frame::of(&found);
        // A handler's name in a trace is often just that of the property it was called through.
        let named = !frame.function.contains("<anonymous>")
            && !frame.function.ends_with("andler")
            && !frame.function.ends_with("callback");
        if named { frame } else { Frame { function: String::new(), ..frame } }
    });
    let ending = if JAVASCRIPT_UNCAUGHT.is_match(text) { Ending::Certain } else { Ending::Handled };
    match headline {
        Some(headline) => {
            trace(&headline[1], headline.get(2).map_or("", |message| message.as_str()), ending, frames)
        }
        None => trace("Error", "", ending, frames),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(log: &str) -> Option<String> {
        Backtrace::find(log).map(|backtrace| backtrace.identity())
    }

    #[test]
    fn python_names_the_server_s_own_frame() {
        let log = r#"Traceback (most recent call last):
  File "/app/server.py", line 9, in load
    return json.loads(text)
           ^^^^^^^^^^^^^^^^
  File "/usr/lib/python3.11/json/decoder.py", line 355, in raw_decode
    raise JSONDecodeError("Expecting value", s, err.value) from None
json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)"#;
        assert_eq!(identity(log).unwrap(), "JSONDecodeError in server.py: load return json.loads(text)");
    }

    #[test]
    fn an_exception_group_is_named_after_its_member() {
        let log = r#"  + Exception Group Traceback (most recent call last):
  |   File "/app/server.py", line 14, in <module>
  |     app.run()
  | ExceptionGroup: unhandled errors in a TaskGroup (1 sub-exception)
  +-+---------------- 1 ----------------
    | Traceback (most recent call last):
    |   File "/v/lib/python3.11/site-packages/sdk/session.py", line 3, in receive
    |     check(message)
    | AssertionError
    +------------------------------------"#;
        assert_eq!(identity(log).unwrap(), "AssertionError in session.py: receive check(message)");
    }

    #[test]
    fn node_passes_over_its_own_frames() {
        let log = "file:///app/index.mjs:4\n  boom();\n  ^\n\nTypeError [ERR_X]: bad 'input'\n    at check (node:fs:1:2)\n    \
                   at async readShelf (file:///app/index.mjs:4:3) {\n  code: 'ERR_X'\n}\n\nNode.js v20.1.0";
        assert_eq!(identity(log).unwrap(), "TypeError in index.mjs: readShelf");
        assert_eq!(
            Backtrace::find(log).unwrap().location(),
            Location { file: "/app/index.mjs".into(), line: 4 }
        );
    }

    #[test]
    fn compiled_languages_are_read() {
        let rust = "thread 'main' (7) panicked at src/main.rs:12:5:\nindex out of bounds: 9\nnote: run with";
        let asan = "==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x6020\n    \
                    #0 0x7f in __interceptor_memcpy ../src/libsanitizer/common.inc:8\n    #1 0x55 in copy /app/s.c:20";
        let go = "panic: runtime error: index out of range\n\ngoroutine 1 [running]:\nmain.pick({0x1})\n\t/app/main.go:8 +0x1d";
        assert_eq!(identity(rust).unwrap(), "panic in main.rs: 12");
        assert_eq!(identity(asan).unwrap(), "heap-buffer-overflow in s.c: copy");
        assert_eq!(identity(go).unwrap(), "panic in main.go: main.pick");
    }

    #[test]
    fn go_passes_over_its_library_and_dependencies_wherever_they_lie() {
        for [go, modules, own] in [["/opt/go/src/", "/home/a/go/pkg/mod/", "/src/"], [""; 3]] {
            let log = format!(
                "panic: strings: negative Repeat count\n\ngoroutine 7 [running]:\n\
                 panic({{0x1, 0x2}})\n\t{go}runtime/panic.go:8 +0x1\n\
                 strings.Repeat({{0x1, 0x2}}, 0x3)\n\t{go}strings/strings.go:6 +0x1\n\
                 b.invalid/pad.Left(...)\n\t{modules}b.invalid/pad@v1.0.0/pad.go:4\n\
                 shop/text.(*Page).draw(0x1)\n\t{own}shop/text/page.go:31 +0x1\n\n\
                 goroutine 1 [select]:\nmain.main()\n\t{own}shop/main.go:9 +0x1"
            );
            assert_eq!(identity(&log).unwrap(), "panic in page.go: shop/text.(*Page).draw");
            let without_own = log.replace("page.go", "page.s");
            assert_eq!(identity(&without_own).unwrap(), "panic in pad.go: b.invalid/pad.Left");
        }
    }

    #[test]
    fn prose_is_no_trace() {
        assert_eq!(
            identity("Error: no such file\nMeet me\n  at the station at 10:30\nValueError: bad"),
            None
        );
    }

    #[test]
    fn a_trace_is_fatal_only_if_the_runtime_ended_the_process_for_it() {
        use Bearing::*;
        let python = |outermost: &str| {
            format!(
                "Traceback (most recent call last):\n  File \"s.py\", line 9, in {outermost}\n    load()\n  \
                 File \"s.py\", line 2, in load\n    open(name)\nOSError: no"
            )
        };
        let node = "Error: no\n    at load (/app/s.js:2:3)\n";
        let rust = "thread 'worker' panicked at src/main.rs:12:5:\nno";
        for (log, status, bearing) in [
            (python("<module>"), "exit status 1", Fatal),
            (python("<module>"), "its stdout closed", Fatal),
            (format!("{}\n{}", python("main"), python("<module>")), "exit status 1", Fatal),
            (python("<module>"), "exit status 70", Unrelated),
            (python("main"), "exit status 1", Possible),
            (python("main"), "signal SIGSEGV", Unrelated),
            (format!("{node}\nNode.js v20.1.0"), "exit status 7", Fatal),
            (node.into(), "exit status 1", Possible),
            (node.into(), "exit status 3", Unrelated),
            (rust.into(), "exit status 101", Fatal),
            (rust.into(), "signal SIGKILL", Unrelated),
        ] {
            assert_eq!(Backtrace::find(&log).unwrap().bearing(status), bearing, "{status} after {log}");
        }
    }
}
