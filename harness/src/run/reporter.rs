//! Where a run's results go: to the listener of its events and to the store, without secrets.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use wallfacer_engine::model::finding::Finding;
use wallfacer_engine::model::summary::{Event, TacticStats};
use wallfacer_engine::model::trace::Trace;
use wallfacer_engine::redact::Redactor;
use wallfacer_engine::search::Account;

use crate::store::Baseline;
use crate::store::Store;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

pub struct Reporter {
    events: Box<dyn FnMut(Event)>,
    redactor: Redactor,
    baseline: Baseline,
    store_error: Option<String>,
    last_progress: Instant,
    /// The ids of the findings so far.
    found: HashSet<String>,
    accounts: Vec<Account>,
}

impl Reporter {
    pub fn new(events: Box<dyn FnMut(Event)>, redactor: Redactor, baseline: Baseline) -> Self {
        Self {
            events,
            redactor,
            baseline,
            store_error: None,
            last_progress: Instant::now(),
            found: HashSet::new(),
            accounts: Vec::new(),
        }
    }

    pub fn emit(&mut self, event: Event) {
        if let Event::Found(finding) = &event {
            self.found.insert(finding.id.clone());
        }
        (self.events)(event);
    }

    /// Takes what the tactics of a search have spent and earned, for the statistics.
    pub fn keep_accounts(&mut self, accounts: Vec<Account>) {
        self.accounts = accounts;
    }

    pub(super) fn tactic_stats(&self) -> BTreeMap<String, TacticStats> {
        let stats = |account: &Account| TacticStats {
            calls: account.calls,
            seconds: account.time.as_secs_f64(),
            new_edges: account.new_edges,
            findings: account.suspects.iter().filter(|id| self.found.contains(*id)).count(),
        };
        let used = self.accounts.iter().filter(|account| account.calls > 0);
        used.map(|account| (account.name.to_owned(), stats(account))).collect()
    }

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    pub fn baseline(&self) -> &Baseline {
        &self.baseline
    }

    /// Why a finding could not be stored, if one could not.
    pub fn store_error(&self) -> Option<&str> {
        self.store_error.as_deref()
    }

    pub fn keep_secret(&mut self, secret: &str) {
        self.redactor.add(secret);
    }

    pub(super) fn keep_tokens(&mut self, tokens: Vec<String>) {
        tokens.iter().for_each(|token| self.redactor.add_issued(token));
    }

    pub(super) fn learn_secrets(&mut self, trace: &Trace) {
        for exchange in &trace.exchanges {
            exchange.reply().into_iter().for_each(|reply| self.redactor.add_reply(reply, &exchange.sent));
        }
    }

    /// If this fails the run goes on, since it still prints what it finds. But it does not pass.
    pub(super) fn save(&mut self, store: &Store, finding: &Finding) {
        if let Err(error) = store.save(finding) {
            let error = self.redactor.text(&format!("finding {} is not stored: {error:#}", finding.id));
            self.emit(Event::Warning(error.clone()));
            self.emit(Event::Failed(error.clone()));
            self.store_error = Some(error);
        }
    }

    /// True once in each interval.
    pub(super) fn is_progress_due(&mut self) -> bool {
        let is_due = self.last_progress.elapsed() >= PROGRESS_INTERVAL;
        if is_due {
            self.last_progress = Instant::now();
        }
        is_due
    }
}
