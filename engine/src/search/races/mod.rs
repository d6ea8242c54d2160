use super::Entry;

pub fn tactics() -> Vec<Entry> {
    Vec::new()
}
