//! Points a violation at the server's own source: from a stack if one can be had, else at a definition.
//!
//! The server names the files and may have written them, so nothing of them but paths and line numbers gets out.

mod definitions;
mod files;
mod script;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use wallfacer_engine::base::backtrace::Frame;
use wallfacer_engine::model::place::{LocationKind, Place, SourceFrame};
use wallfacer_engine::model::program::Program;
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::model::violation::Violation;
use wallfacer_engine::triage::locate::leads;

use self::script::Script;
use crate::config::Settings;
use crate::executor::Executor;
use crate::probe::Probe;

const DEEPEST_STACK: usize = 8;
/// Such as `tsc`, then a bundler, then a minifier.
const MOST_BUILD_STEPS: usize = 3;

/// Its clones share what they have read, since a bundle's map takes long to parse.
#[derive(Clone)]
pub struct Locator(Arc<Mutex<Sources>>);

#[derive(Default)]
struct Sources {
    /// The server's working directory.
    directory: PathBuf,
    /// The files that its command names.
    entries: Vec<PathBuf>,
    scripts: HashMap<PathBuf, Option<Arc<Script>>>,
    /// By name, and by how many files the server had loaded.
    definitions: HashMap<(String, usize), Option<SourceFrame>>,
}

impl Locator {
    pub fn new(settings: &Settings) -> Self {
        let target = &settings.config.target;
        let directory =
            std::env::current_dir().unwrap_or_default().join(target.cwd.clone().unwrap_or_default());
        let named = target.command_line().into_iter().map(|word| directory.join(word));
        let entries = named.filter(|path| path.is_file()).collect();
        Self(Arc::new(Mutex::new(Sources { directory, entries, ..Sources::default() })))
    }

    /// The executor's files must still be as the trace left them.
    pub fn locate(&self, violation: &mut Violation, executor: &Executor, program: &Program, trace: &Trace) {
        let (mut sources, probe) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), executor.probe());
        let from_a_stack = leads(violation, trace).into_iter().find_map(|(kind, frames)| {
            Some(Place { kind, stack: sources.own_stack(&frames, probe) }).filter(|it| !it.stack.is_empty())
        });
        violation.place = from_a_stack.or_else(|| {
            let names = definitions::names(violation, executor.catalog(), program);
            let frame = names.iter().find_map(|name| sources.definition(name, probe))?;
            Some(Place { kind: LocationKind::Definition, stack: vec![frame] })
        });
    }
}

impl Sources {
    fn own_stack(&mut self, frames: &[Frame], probe: Option<&Probe>) -> Vec<SourceFrame> {
        let mut stack: Vec<_> = frames.iter().filter_map(|frame| self.own_frame(frame, probe)).collect();
        stack.dedup_by(|outer, inner| (&outer.file, outer.line) == (&inner.file, inner.line));
        stack.truncate(DEEPEST_STACK);
        stack
    }

    /// `None` for a frame of a library, of the runtime or of the probe.
    fn own_frame(&mut self, frame: &Frame, probe: Option<&Probe>) -> Option<SourceFrame> {
        let path = files::named(&self.directory, &frame.file);
        let name = path.to_string_lossy();
        let is_probed = probe.is_some_and(|probe| probe.is_own(&name));
        if !is_probed && (frame.is_foreign() || probe.is_some_and(|it| path.starts_with(it.directory()))) {
            return None;
        }
        let (mut file, mut position) = (files::original(&path, &self.directory), (frame.line, frame.column));
        let copy = probe.filter(|_| frame.column > 0).and_then(|probe| probe.instrumented_copy(&name));
        if let Some(copy) = copy.and_then(|copy| self.script(&copy)) {
            // A loader such as `tsx` leaves its map only in what it gives to Node.
            position = if script::is_script(&file) {
                copy.before_probe(position)
            } else {
                copy.in_source(position)?
            };
        }
        for _ in 0..MOST_BUILD_STEPS {
            let Some(script) = script::is_script(&file).then(|| self.script(&file)).flatten() else { break };
            match script.origin(position)? {
                Some(earlier) => (file, position) = earlier,
                None => break,
            }
        }
        let function = frame.function.split(" [as ").next()?.rsplit('.').next()?;
        // A bundler renames functions.
        let is_as_written =
            function.len() > 2 && files::read(&file).is_some_and(|text| text.contains(function));
        let function = if is_as_written { function.to_owned() } else { String::new() };
        Some(SourceFrame { file: files::shown(&file), line: position.0, function })
    }

    fn script(&mut self, path: &Path) -> Option<Arc<Script>> {
        self.scripts.entry(path.to_owned()).or_insert_with(|| Script::read(path).map(Arc::new)).clone()
    }
}
