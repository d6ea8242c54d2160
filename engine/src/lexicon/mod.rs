//! Guesses from English words that several modules share. A list with one user lies beside that user.

pub mod failure;
pub mod harm;
pub mod notation;
pub mod purpose;
pub mod role;
