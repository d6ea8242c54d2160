//! The repository that we run in.

use wallfacer_engine::report::Checkout;

/// Outside a git repository, the current directory is the root.
pub fn checkout() -> Checkout {
    let current_directory = std::env::current_dir().unwrap_or_default();
    let root = current_directory.ancestors().find(|directory| directory.join(".git").exists());
    Checkout { root: root.unwrap_or(&current_directory).to_owned(), current_directory }
}
