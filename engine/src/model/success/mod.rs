//! Whether a call did its work, and what stood in the way of a tool that never did.
//!
//! Many servers report a failure as ordinary text, so `isError` alone would pass a server whose every call fails.
//! What was seen to happen during the call counts first, and the reply's wording after that.

mod blocker;
mod tally;
#[cfg(test)]
mod tests;

pub use self::blocker::Blocker;
pub use self::tally::Tally;
use crate::lexicon::failure;
use crate::model::effect::Effect;
use crate::model::trace::Exchange;

impl Exchange {
    /// Whether the call did its work. The search, the checks and the statistics all go by this.
    pub fn worked(&self) -> bool {
        let Some(result) = self.result().filter(|_| self.succeeded() && self.exceptions.is_empty()) else {
            return false;
        };
        // A call whose every request failed did no work, whatever the server makes of that.
        if !self.api.is_empty() && self.api.iter().all(|call| call.reply.is_failure()) {
            return false;
        }
        // A refused connection alone proves nothing: it may have been for telemetry, or there may be a cache.
        !(failure::states_a_failure(result)
            || (was_cut_off(self) && failure::is_empty_or_troubled(&self.reply_text())))
    }

    /// The likeliest reason why this one call failed.
    pub fn blocker(&self) -> Blocker {
        Blocker::seen_in(self)
            .unwrap_or_else(|| Blocker::named_by(self, &tally::without_echo(&self.reply_text(), self)))
    }
}

/// The addresses that the server was kept from during a call.
fn refused_addresses(exchange: &Exchange) -> impl Iterator<Item = &str> {
    exchange.effects.iter().filter_map(|effect| match effect {
        Effect::Dialed { address, blocked: true } => Some(address.as_str()),
        _ => None,
    })
}

/// Whether the call tried the network in vain. Local sockets do not count, as the C library tries some by itself.
fn was_cut_off(exchange: &Exchange) -> bool {
    refused_addresses(exchange).any(|address| !address.starts_with('/'))
}
