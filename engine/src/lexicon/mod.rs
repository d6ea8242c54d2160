//! Guesses from English words that several modules share.

pub mod purpose;
