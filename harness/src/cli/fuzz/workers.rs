//! Starts one worker process for each job, and passes their events on.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Context;
use crossbeam_channel::RecvTimeoutError;
use wallfacer_engine::stage::SandboxLevel;
use wallfacer_engine::summary::Event;
use wallfacer_engine::text::tail;

use crate::campaign::Plan;
use crate::child::Log;
use crate::cli::corpus::programs;
use crate::interrupt;

/// Returns when every job has ended. `listen` gets each event with its job's number.
pub fn run(plan: &Plan, jobs: usize, listen: &mut dyn FnMut(usize, Event)) -> anyhow::Result<()> {
    let mut plan = plan.clone();
    let target = &mut plan.settings.config.target;
    target.rate = target.permitted_rate()?.map(|rate| rate / jobs as f64);
    if let Some(Err(error)) = plan.corpus.as_deref().map(programs::prepare) {
        listen(0, Event::Warning(format!("no corpus is kept: {error:#}")));
        plan.corpus = None;
    }
    let (sender, events) = crossbeam_channel::bounded(64);
    let mut workers = Vec::new();
    for job in 0..jobs {
        // In a group of its own, a worker gets no Ctrl-C. It hears of it from us, and has time to report.
        let mut worker = Command::new(std::env::current_exe()?);
        worker
            .arg("__worker")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut worker = worker.spawn().context("cannot start a worker process")?;
        let log = Log::of(worker.stderr.take(), plan.settings.verbose);
        let (lines, sender) =
            (BufReader::new(worker.stdout.take().context("a worker has no stdout")?).lines(), sender.clone());
        std::thread::spawn(move || {
            let events =
                lines.map_while(Result::ok).filter_map(|line| serde_json::from_str::<Event>(&line).ok());
            let _ = events.into_iter().try_for_each(|event| sender.send((job, event)));
        });
        writeln!(
            worker.stdin.as_mut().context("a worker has no stdin")?,
            "{}",
            serde_json::to_string(&share_of(&plan, job, jobs))?
        )?;
        workers.push((worker, log));
    }
    drop(sender);
    let redactor = plan.settings.redactor();
    let starts_http_servers =
        plan.settings.config.target.command.is_some() && plan.settings.config.target.http_url().is_some();
    loop {
        match events.recv_timeout(Duration::from_millis(50)) {
            Ok((job, Event::Failed(error))) => listen(job, Event::Failed(redactor.text(&error))),
            Ok((job, event)) => {
                if matches!(&event, Event::Started(header) if jobs > 1 && starts_http_servers && header.sandbox != SandboxLevel::Namespaces)
                {
                    listen(job, Event::Failed("`--jobs` needs the `namespaces` sandbox here, so that each server has the port to itself".into()));
                    interrupt::request();
                }
                listen(job, event);
            }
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
            let log = redactor.text(tail(&log.last_words(), 1500));
            listen(job, Event::Failed(format!("a worker of wallfacer itself ended with {status}:\n{log}")));
        }
    }
    Ok(())
}

fn share_of(plan: &Plan, job: usize, jobs: usize) -> Plan {
    let mut share = plan.clone();
    let divide = |total: u64| total.div_ceil(jobs as u64);
    (share.limits.calls, share.iterations) = (plan.limits.calls.map(divide), plan.iterations.map(divide));
    share.settings.seed = plan.settings.seed.wrapping_add((job as u64) << 20);
    share
}
