//! Where the output cannot go, and what must stay out of it.

use serde_json::json;

use super::{program, read, shop};
use crate::support::{Project, Run, python, repository};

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

#[test]
fn a_secret_is_kept_out_of_the_error_when_a_server_does_not_start_again() {
    let once = r#"if [ -e "$REAL_PROJECT/started" ]; then echo "refused $SHOP_TOKEN" >&2; exit 1; fi; : > "$REAL_PROJECT/started"; exec "$@""#;
    let server = ["sh", "-c", once, "sh", python(), &repository("harness/tests/cli/campaigns/shop.py")];
    let project = Project::new();
    project.write("programs/one", program(&[("order", json!({"item": "tea"}))]).to_string());
    let flags = "corpus cmin programs --sandbox none --allow-tool order --env SHOP_TOKEN=open-sesame";
    let error = project.run(flags, &server).exits(2).stderr;
    assert!(error.contains("refused <redacted>") && !error.contains("open-sesame"), "{error}");
}
