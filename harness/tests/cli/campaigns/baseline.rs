use serde_json::json;

use super::{id_of, read, shop, store_finding};

#[test]
fn a_finding_is_accepted_and_later_said_to_be_gone_only_if_it_was_retested() {
    let project = shop();
    let finding = store_finding(&project, "boom");
    let (id, unstored) = (id_of(&finding), "00000000000000aa");
    let before = format!("# Ours\r\n[[accepted]]\r\nid = '{unstored}' # not stored\r\nreason = 'old'\r\n");
    project.write("wallfacer-baseline.toml", &before);
    project.run("corpus accept ffff --reason known", &[]).exits(2);
    project.run(&format!("corpus accept {} --reason known", &id[..6]), &[]).exits(0);
    assert!(read(&project, "wallfacer-baseline.toml").starts_with(&before));

    let unseen =
        |flags: &str| project.run(&format!("{flags} --format json"), &[]).exits(0).json()["unseen"].take();
    let entry = |id, reason, retested| json!({"id": id, "reason": reason, "retested": retested});
    let untested = entry(unstored, "old", false);
    assert_eq!(
        unseen("ci --pack rate-limit --max-calls 10 --severity-threshold critical"),
        json!([untested])
    );
    for (command, retested) in
        [("ci --pack rate-limit", true), ("fuzz", true), ("fuzz --exclude order", false)]
    {
        let expected = json!([untested, entry(id, "known", retested)]);
        assert_eq!(unseen(&format!("{command} --max-calls 30 --env FIXED=1")), expected, "{command}");
    }
}
