//! Keeps what the mock API has learned for the next run. A campaign may be killed, so that is done as it goes.

use std::time::{Duration, Instant};

use serde_json::json;
use wallfacer_engine::api::LearnedReplies;

use super::Runner;
use crate::store::replies;

const INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct SavedReplies {
    saved: LearnedReplies,
    at: Instant,
}

impl Default for SavedReplies {
    fn default() -> Self {
        Self { saved: LearnedReplies::default(), at: Instant::now() }
    }
}

impl Runner {
    pub(super) fn save_replies_if_due(&mut self) {
        if self.saved_replies.at.elapsed() >= INTERVAL {
            self.save_replies();
        }
    }

    pub(super) fn save_replies(&mut self) {
        let mut learned = self.executor.learned_replies();
        let earlier = std::mem::replace(
            &mut self.saved_replies,
            SavedReplies { saved: learned.clone(), at: Instant::now() },
        );
        if self.policy.stores && learned != earlier.saved {
            // A server may have compared a part of a reply with its key.
            learned.retain(|reply| !self.redactor().holds_secret(&json!(reply).to_string()));
            if let Err(error) = replies::save(&self.settings.api_replies_path(), learned) {
                self.warn(format!("{error:#}"));
            }
        }
    }
}
