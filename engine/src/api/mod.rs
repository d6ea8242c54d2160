//! What the mock API answers, and how it learns answers that a server accepts.
//!
//! Nothing here touches a socket: the harness parses HTTP and asks a [`Responder`].

mod complaints;
mod documented;
mod draft;
pub(crate) mod invent;
mod learned;
mod learner;
mod responder;
pub mod route;

pub use self::complaints::{Want, complains_of, complaints, is_complaint, is_not_json};
pub use self::documented::{Documented, Operation};
pub use self::invent::{holds_invented_text, is_invented_text};
pub use self::learned::LearnedReplies;
pub use self::learner::Learner;
pub use self::responder::{Answer, Responder, START, replies_of, with_replies};
