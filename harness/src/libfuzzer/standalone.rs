//! A cargo-fuzz target: settings come from the environment, and a finding ends the process as a crash.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use libfuzzer_sys::Corpus;
use wallfacer_engine::model::finding::Finding;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::summary::Event;
use wallfacer_engine::search::Parents;

use super::flags::Flags;
use super::{Driver, Focus};
use crate::config::{FILE_NAME, Settings, TargetConfig};
use crate::interrupt::exit_now;
use crate::sources::campaign::{Campaign, Plan};
use crate::store::later_program;

/// Engines allow an input 25 s, and confirming a hang takes about five deadlines.
const BUNDLED_TIMEOUT_MS: u64 = 3000;

pub struct Standalone {
    campaign: Option<Campaign>,
    keep_going: bool,
    runs_named_inputs: bool,
    /// It has gone on after a finding.
    has_found: bool,
    /// The target is about tools, and none of the server's may be called.
    is_barred: bool,
    /// A finding that waits for its reproducer to be the current input, since that is what libFuzzer saves.
    awaited: Option<Finding>,
}

impl Standalone {
    pub fn start(focus: Focus) -> Self {
        let keep_going = keeps_going();
        let mut campaign = start_campaign(focus);
        // Engines allow an input 25 s, and have their own step for shrinking it.
        let policy = campaign.runner.policy_mut();
        (policy.reduces, policy.stores) = (keep_going, keep_going);
        let knowledge = &campaign.search().knowledge;
        let is_barred =
            focus != Focus::Protocol && !knowledge.catalog.tools.is_empty() && knowledge.tools().count() == 0;
        let runs_named_inputs = Flags::of_this_process().names_inputs();
        Self {
            campaign: Some(campaign),
            keep_going,
            runs_named_inputs,
            has_found: false,
            is_barred,
            awaited: None,
        }
    }

    fn end(&mut self, outcome: anyhow::Result<()>) {
        if let Some(mut campaign) = self.campaign.take() {
            campaign.runner.stats().advice().into_iter().for_each(|advice| campaign.runner.warn(advice));
            campaign.finish(outcome);
        }
    }

    fn abort(&mut self, finding: &Finding) -> ! {
        self.campaign = None;
        crash_with(finding)
    }

    /// libFuzzer saves `input` under its SHA-1.
    fn abort_on(&mut self, input: &[u8], finding: &Finding) -> ! {
        let flags = Flags::of_this_process();
        let digest = ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, input);
        let name: String = digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        let usual = || flags.artifact(&format!("crash-{name}"));
        let artifact = flags.text("exact_artifact_path").map_or_else(usual, str::to_owned);
        flags.hints_for(&artifact).filter(|_| !self.runs_named_inputs).into_iter().for_each(print_line);
        self.abort(finding)
    }

    /// For a finding that no artifact will show.
    fn store(&mut self, finding: &Finding, why: &str) {
        let stored = self.campaign().runner.store().save(finding);
        let place = stored
            .map_or_else(|error| format!("not stored: {error:#}"), |path| format!("in {}", path.display()));
        eprintln!("wallfacer: {why}, so no artifact shows this bug. The finding is {place}");
    }
}

impl Driver for Standalone {
    fn campaign(&mut self) -> &mut Campaign {
        self.campaign.as_mut().expect("the process ends with the campaign")
    }

    fn run(&mut self, input: &[u8]) -> Corpus {
        if let Some(finding) = self.awaited.take_if(|finding| finding.repro.program.encode() == input) {
            self.abort_on(input, &finding);
        }
        if let Some(why) = later_program(input).or_else(|| Program::mistake_in(input)) {
            let refusal = format!("a program is not run: {why}");
            if self.runs_named_inputs {
                self.campaign = None;
                fail(refusal)
            }
            self.campaign().runner.warn(refusal);
            return Corpus::Reject;
        }
        let run = if self.runs_named_inputs { Campaign::run_to_rest } else { Campaign::run };
        let ran = run(self.campaign(), input).unwrap_or_else(|error| {
            self.end(Err(error));
            exit_now(2)
        });
        let (keep, is_faithful) = (ran.keep, ran.is_faithful);
        match self.campaign().bug_of(input, ran) {
            Some(_) if self.keep_going => self.has_found = true,
            Some(found) if is_faithful && !found.needs_history => self.abort_on(input, &found.finding),
            Some(found) => _ = self.awaited.get_or_insert(found.finding),
            None if keep => return Corpus::Keep,
            None => {}
        }
        Corpus::Reject
    }

    fn mutate(&mut self, parents: Parents, seed: u64, room: usize) -> Vec<u8> {
        match self.awaited.clone().map(|finding| (finding.repro.program.encode(), finding)) {
            Some((reproducer, _)) if reproducer.len() <= room => reproducer,
            Some((_, finding)) => {
                self.store(&finding, "the reproducer is longer than -max_len");
                self.abort(&finding)
            }
            None => self.campaign().mutate(parents, seed, room),
        }
    }
}

/// A run that ends by libFuzzer's own limits still says how deep it got.
impl Drop for Standalone {
    fn drop(&mut self) {
        if let Some(finding) = self.awaited.take() {
            self.store(&finding, "it takes several inputs together");
            self.campaign = None;
            exit_now(1)
        }
        if self.has_found {
            self.campaign = None;
            exit_now(1)
        }
        if self.runs_named_inputs {
            return;
        }
        let has_lost_a_finding =
            self.campaign.as_ref().is_some_and(|it| it.runner.reporter().store_error().is_some());
        let has_tested_nothing = self.is_barred
            && self.campaign.as_ref().is_some_and(|it| it.runner.stats().successful_calls == 0);
        self.end(Ok(()));
        if has_tested_nothing || has_lost_a_finding {
            exit_now(2)
        }
    }
}

/// Ends the process if the server does not start.
pub fn start_campaign(focus: Focus) -> Campaign {
    let started = settings().and_then(|settings| {
        let redactor = settings.redactor();
        Campaign::start(&Plan { settings, ..Plan::default() }, focus, Box::new(print_event))
            .map_err(|error| anyhow!(redactor.text(&format!("{error:#}"))))
    });
    started.unwrap_or_else(|error| fail(format!("{error:#}")))
}

pub fn fail(error: String) -> ! {
    print_event(Event::Failed(error));
    exit_now(2)
}

/// The one place where a finding becomes a crash.
pub fn crash_with(finding: &Finding) -> ! {
    eprintln!("DEDUP_TOKEN: {}", finding.id);
    // ClusterFuzz knows no DEDUP_TOKEN. It tells crashes apart by the first 80 characters of an assertion.
    eprintln!("ASSERTION FAILED: {} {}", finding.id, finding.check);
    panic!("wallfacer: {}", finding.label());
}

pub fn keeps_going() -> bool {
    std::env::var_os("WALLFACER_KEEP_GOING").is_some_and(|value| !value.is_empty() && value != "0")
}

/// `WALLFACER_CONFIG`, else the bundle beside the target, else the usual search from the current directory.
pub fn settings() -> anyhow::Result<Settings> {
    let named = std::env::var_os("WALLFACER_CONFIG").map(PathBuf::from);
    let mut bundle =
        super::launched::target_path().context("cannot find the fuzz target's own path")?.into_os_string();
    bundle.push(".bundle");
    let bundle =
        Some(PathBuf::from(bundle)).filter(|bundle| named.is_none() && bundle.join(FILE_NAME).is_file());
    let mut settings =
        Settings::load(named.or(bundle.as_ref().map(|bundle| bundle.join(FILE_NAME))).as_deref())?;
    anyhow::ensure!(
        settings.path.is_some(),
        "no config\n  Try: set WALLFACER_CONFIG to the path of a {FILE_NAME}"
    );
    if let Some(bundle) = bundle {
        let target = &mut settings.config.target;
        target.cwd.get_or_insert(bundle);
        if target.timeout_ms == TargetConfig::default().timeout_ms {
            target.timeout_ms = BUNDLED_TIMEOUT_MS;
        }
        settings.config.output.corpus_dir = std::env::temp_dir().join("wallfacer-findings");
    }
    Ok(settings)
}

pub fn print_event(event: Event) {
    if !matches!(event, Event::Progress(_)) {
        // At these words ClusterFuzz takes the whole log for that of a Python fuzzer, and finds no crash in it.
        print_line(event.to_string().replace(".py\", line", ".py\", at line"));
    }
}

/// Ctrl-C also ends a `tee` that reads us, and the summary and the artifacts are still to be written then.
pub fn print_line(line: impl std::fmt::Display) {
    let _ = std::io::stderr().write_all(format!("wallfacer: {line}\n").as_bytes());
}
