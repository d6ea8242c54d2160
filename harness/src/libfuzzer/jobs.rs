//! Starts one [worker](super::worker) for each job, on a corpus that is fit for them, and passes their events on.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::Context;
use crossbeam_channel::{RecvTimeoutError, Sender};
use wallfacer_engine::base::text::tail;
use wallfacer_engine::model::summary::Event;
use wallfacer_engine::target::SandboxLevel;

use crate::config::Config;
use crate::interrupt;
use crate::sources::campaign::Plan;
use crate::store::programs;
use crate::world::Log;

const SHOWN_LOG: usize = 1500;
const ONE_PORT_EACH: &str = "`--jobs` needs the `namespaces` sandbox here, without `--allow-network`, \
                             so that each server has the port to itself";

/// Returns when every job has ended. `command` gives what starts the worker for a job's share of the plan, and
/// `listen` gets each event with its job's number. Gives the reason, of which it has warned, if new programs could
/// not be saved.
pub fn run(
    plan: &Plan,
    jobs: usize,
    command: &dyn Fn(&Plan) -> Command,
    listen: &mut dyn FnMut(usize, Event),
) -> anyhow::Result<Option<String>> {
    let mut plan = plan.clone();
    let mut unsaved = plan.corpus.as_deref().and_then(|corpus| {
        let error = programs::prepare(corpus).and_then(|()| programs::check_writable(corpus)).err()?;
        Some(format!("new programs are not saved to the corpus: {error:#}"))
    });
    plan.corpus.take_if(|corpus| !corpus.is_dir());
    for folder in plan.corpus.iter().chain(&plan.seeds) {
        let files = programs::files_in(folder).unwrap_or_default();
        programs::check_handwritten(&files)?;
        programs::refusals(&files).for_each(|warning| listen(0, Event::Warning(warning)));
    }
    unsaved.iter().for_each(|warning| listen(0, Event::Warning(warning.clone())));
    supervise(plan.clone(), jobs, command, listen)?;
    // A write that fails midway leaves the start of a program.
    if let Some(lost @ 1..) = plan.corpus.as_deref().map(programs::clear_cut_off) {
        let warning = format!("programs that could not be saved to the corpus: {lost}. Is the disk full?");
        listen(0, Event::Warning(warning.clone()));
        unsaved = Some(warning);
    }
    Ok(unsaved)
}

fn supervise(
    mut plan: Plan,
    jobs: usize,
    command: &dyn Fn(&Plan) -> Command,
    listen: &mut dyn FnMut(usize, Event),
) -> anyhow::Result<()> {
    let target = &mut plan.settings.config.target;
    target.rate = target.permitted_rate()?.map(|rate| rate / jobs as f64);
    let (sender, events) = crossbeam_channel::bounded(64);
    let started = (0..jobs).map(|job| start(&share_of(&plan, job, jobs), command, job, sender.clone()));
    let mut workers = started.collect::<anyhow::Result<Vec<_>>>()?;
    drop(sender);
    let redactor = plan.settings.redactor();
    loop {
        match events.recv_timeout(Duration::from_millis(50)) {
            Ok((job, Event::Failed(error))) => listen(job, Event::Failed(redactor.text(&error))),
            Ok((job, Event::Started(header)))
                if jobs > 1 && share_a_port(&plan.settings.config, header.sandbox) =>
            {
                listen(job, Event::Started(header));
                listen(job, Event::Failed(ONE_PORT_EACH.into()));
                interrupt::request();
            }
            Ok((job, event)) => listen(job, event),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        if interrupt::requested() {
            workers.iter_mut().for_each(|(worker, _)| drop(worker.stdin.take()));
        }
    }
    for (job, (mut worker, log)) in workers.into_iter().enumerate() {
        let status = worker.wait()?;
        if !status.success() {
            let log = redactor.text(&log.last_words());
            let log = tail(&log, SHOWN_LOG);
            listen(job, Event::Failed(format!("a worker of wallfacer itself ended with {status}:\n{log}")));
        }
    }
    Ok(())
}

fn start(
    plan: &Plan,
    command: &dyn Fn(&Plan) -> Command,
    job: usize,
    events: Sender<(usize, Event)>,
) -> anyhow::Result<(Child, Log)> {
    let mut worker = command(plan)
        // In a group of its own, a worker gets no Ctrl-C. It hears of it from us, and has time to report.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot start a worker process")?;
    let log = Log::of(worker.stderr.take(), plan.settings.verbose.then(|| plan.settings.redactor()).as_ref());
    let lines = BufReader::new(worker.stdout.take().context("a worker has no stdout")?).split(b'\n');
    std::thread::spawn(move || {
        lines.map_while(Result::ok).try_for_each(|line| events.send((job, parse(&line))).ok())
    });
    writeln!(worker.stdin.as_mut().context("a worker has no stdin")?, "{}", serde_json::to_string(plan)?)?;
    Ok((worker, log))
}

/// The line may have held a finding, so a run that loses it must not pass.
fn parse(line: &[u8]) -> Event {
    serde_json::from_slice(line)
        .unwrap_or_else(|error| Event::Failed(format!("a report from a worker cannot be read: {error}")))
}

/// Whether the servers that several jobs start would all listen on one loopback.
fn share_a_port(Config { target, sandbox, .. }: &Config, level: SandboxLevel) -> bool {
    let has_own_network = level == SandboxLevel::Namespaces && !sandbox.allow_network;
    target.command.is_some() && target.http_url().is_some() && !has_own_network
}

fn share_of(plan: &Plan, job: usize, jobs: usize) -> Plan {
    let mut share = plan.clone();
    let divide = |total: u64| total.div_ceil(jobs as u64);
    (share.limits.calls, share.iterations) = (plan.limits.calls.map(divide), plan.iterations.map(divide));
    share.settings.job = job;
    share
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_that_cannot_be_read_fails_the_run() {
        assert!(matches!(parse(br#"{"Warning":"slow"}"#), Event::Warning(_)));
        assert!(matches!(parse(br#"{"Found":{"id":"#), Event::Failed(_)));
    }

    #[test]
    fn jobs_search_apart_and_report_one_seed() {
        let [first, second] = [0, 1].map(|job| share_of(&Plan::default(), job, 2).settings);
        assert_eq!((first.seed, second.seed), (0, 0));
        assert_ne!(first.job_seed(), second.job_seed());
    }

    #[test]
    fn only_a_network_of_its_own_gives_a_server_its_own_port() {
        let mut config: Config =
            toml::from_str("target = { command = 'x', url = 'http://localhost' }").unwrap();
        assert!(!share_a_port(&config, SandboxLevel::Namespaces));
        assert!(share_a_port(&config, SandboxLevel::Landlock));
        config.sandbox.allow_network = true;
        assert!(share_a_port(&config, SandboxLevel::Namespaces));
    }
}
