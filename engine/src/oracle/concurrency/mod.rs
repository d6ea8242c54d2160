use crate::oracle::Case;
use crate::violation::Violation;

pub fn judge(_: &Case) -> Vec<Violation> {
    Vec::new()
}
