//! `wallfacer coverage --code`: the lines of the server that the corpus reaches.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use serde_json::json;
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::summary::Event;
use wallfacer_engine::search::{Focus, Search};

use crate::cli::{stored, table};
use crate::config::Settings;
use crate::probe::{COUNT_LINES, Lines};
use crate::run::Runner;
use crate::sources::list::run_each;
use crate::store::programs::{File, files_in};
use crate::store::write_shared;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Lines of code")]
pub struct Args {
    /// Replay the corpus, and list the server's files and lines that it reaches
    #[arg(long)]
    pub code: bool,
    /// Also write the lines to this file, in LCOV format
    #[arg(long, value_name = "FILE", requires = "code")]
    lcov: Option<PathBuf>,
    /// The inputs to replay [default: .wallfacer/fuzz_corpus]
    #[arg(long, value_name = "DIR", requires = "code")]
    corpus: Option<PathBuf>,
}

pub fn run(args: &Args, mut settings: Settings, as_json: bool) -> anyhow::Result<u8> {
    let corpus = args.corpus.clone().unwrap_or_else(|| settings.fuzz_corpus_dir());
    // In the order of a search and of `cmin`, since a program may need the state that others leave.
    let inputs = if corpus.exists() { files_in(&corpus)? } else { Vec::new() };
    ensure!(!inputs.is_empty(), "there is no corpus in {}; run `wallfacer fuzz` first", corpus.display());

    settings.config.target.env.insert(COUNT_LINES.into(), String::new());
    let lines = replay(settings, &inputs)?;
    if let Some(path) = &args.lcov {
        write_shared(path, lcov(&lines).as_bytes())?;
    }
    if as_json {
        let file = |(path, lines)| json!({"path": path, "reached": having(lines, true), "missed": having(lines, false)});
        say!("{:#}", json!({"inputs": inputs.len(), "files": lines.iter().map(file).collect::<Vec<_>>()}));
    } else {
        print(&lines);
    }
    Ok(0)
}

fn replay(settings: Settings, inputs: &[File]) -> anyhow::Result<Lines> {
    let show_warning = |event| {
        if let Event::Warning(warning) = event {
            stored::warn(&warning);
        }
    };
    let mut runner = Runner::start(settings, Box::new(show_warning))?;
    let lines = |runner: &mut Runner| runner.executor_mut().probe_mut().map(|probe| probe.lines().clone());
    ensure!(
        lines(&mut runner).is_some_and(|lines| !lines.is_empty()),
        "lines can only be counted in a Python or Node server that wallfacer starts, and no probe reports any"
    );
    runner.judge_mut().switch_off();
    let search = Search::new(runner.knowledge(), Focus::All, 0.0);
    let mut programs = Vec::new();
    for File { path, bytes } in inputs {
        if let Some(mistake) = Program::mistake_in(bytes) {
            runner.warn(format!("{} is not run: {mistake}", path.display()));
            continue;
        }
        programs.push(search.decode(bytes));
    }
    run_each(&mut runner, programs, |_, _, _| {})?;
    ensure!(!runner.is_done(), "interrupted before the whole corpus was replayed");
    Ok(lines(&mut runner).unwrap_or_default())
}

fn having(lines: &BTreeMap<u32, bool>, reached: bool) -> Vec<u32> {
    lines.iter().filter(|(_, was_reached)| **was_reached == reached).map(|(number, _)| *number).collect()
}

fn print(files: &Lines) {
    let here = std::env::current_dir().unwrap_or_default();
    let row = |name: String, reached: usize, all: usize, missed: String| {
        [name, format!("{reached} of {all}"), format!("{}%", 100 * reached / all.max(1)), missed]
    };
    let mut rows = Vec::new();
    let (mut all_reached, mut all_lines) = (0, 0);
    for (path, lines) in files.iter().filter(|(_, lines)| !lines.is_empty()) {
        let name = Path::new(path).strip_prefix(&here).unwrap_or(path.as_ref()).display().to_string();
        let reached = having(lines, true).len();
        rows.push(row(name, reached, lines.len(), missed_ranges(lines)));
        (all_reached, all_lines) = (all_reached + reached, all_lines + lines.len());
    }
    rows.push(row("Total".into(), all_reached, all_lines, String::new()));
    table::print(&["File", "Lines reached", "Share", "Missed"], rows);
}

/// Such as "4, 10-17". Lines without code do not end a range.
fn missed_ranges(lines: &BTreeMap<u32, bool>) -> String {
    let lines: Vec<(&u32, &bool)> = lines.iter().collect();
    let runs = lines.chunk_by(|(_, first), (_, second)| first == second).filter(|run| !run[0].1);
    let ranges = runs.map(|run| match run {
        [(first, _), .., (last, _)] => format!("{first}-{last}"),
        _ => run[0].0.to_string(),
    });
    ranges.collect::<Vec<_>>().join(", ")
}

/// A line counts as run once or never.
fn lcov(files: &Lines) -> String {
    let mut text = String::new();
    for (path, lines) in files {
        let _ = writeln!(text, "SF:{}", path.replace(char::is_control, "?"));
        for (number, reached) in lines {
            let _ = writeln!(text, "DA:{number},{}", u8::from(*reached));
        }
        let _ = writeln!(text, "LF:{}\nLH:{}\nend_of_record", lines.len(), having(lines, true).len());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missed_lines_are_joined_across_lines_without_code() {
        let lines = BTreeMap::from([(1, false), (2, true), (5, false), (9, false), (10, true)]);
        assert_eq!(missed_ranges(&lines), "1, 5-9");
    }
}
