//! Where the output cannot go, and what must stay out of it.

use super::{read, shop};
use crate::support::{Project, Run};

#[cfg(target_os = "linux")]
#[test]
fn a_document_that_does_not_fit_on_the_disk_is_an_error() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let run = Run::of(Project::new().command().args(["report", "-o", "-"]).stdout(full)).exits(2);
    assert!(run.stderr.contains("cannot write to stdout"), "{}", run.stderr);
}

#[test]
fn a_run_that_nobody_reads_any_more_still_writes_its_report() {
    let project = shop();
    let closed = || std::io::pipe().unwrap().1;
    let flags = "fuzz --seed 1 --max-calls 30 --env FIXED=1 --report json=out.json".split(' ');
    Run::of(project.command().args(flags).stdout(closed()).stderr(closed())).exits(0);
    assert!(read(&project, "out.json").contains("successful_calls"));
}
