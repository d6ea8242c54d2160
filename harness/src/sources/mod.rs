//! Where programs come from.

pub mod campaign;
pub mod rules;
