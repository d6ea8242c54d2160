//! Which folder holds the findings of a config.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::Settings;

impl Settings {
    /// One config has one set of findings, from whichever folder it is used. Those in the current directory count
    /// if there are none beside the config, or if the config `is_named` by the user.
    pub(super) fn with_findings_located(mut self, is_named: bool) -> Self {
        let here = self.config.output.corpus_dir.clone();
        let beside = self.base().join(&here);
        let (are_here, are_beside) = (here.exists(), beside.exists());
        let goes_beside = if is_named { are_beside && !are_here } else { are_beside || !are_here };
        let (used, unused) = if goes_beside { (beside, here) } else { (here, beside) };
        if are_here && are_beside && !is_same_file(&used, &unused) {
            self.warnings.push(format!(
                "the findings in {} are used, and those in {} are not; `wallfacer corpus merge` joins them",
                used.display(),
                unused.display()
            ));
        }
        self.config.output.corpus_dir = used;
        self
    }
}

/// Two paths may differ and still name one file, as where the file system ignores case.
pub fn is_same_file(left: &Path, right: &Path) -> bool {
    let inode = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    inode(left) == inode(right)
}
