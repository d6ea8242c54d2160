//! The surroundings that a server runs in: its roots, our decoys, and the placeholders that name them.

#[derive(Clone, Debug, Default)]
pub struct Stage {
    /// The directories that the server is meant to stay inside, as the server sees them.
    pub roots: Vec<String>,
    /// `{{wf.NAME}}` and the text that it stands for on this machine, such as `{{wf.root0}}`.
    pub placeholders: Vec<(String, String)>,
}

impl Stage {
    /// Fills in the placeholders of a program's string.
    pub fn expand(&self, text: &str) -> String {
        self.placeholders.iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value))
    }

    /// The reverse of [`Self::expand`], for text that is about to be stored in a program.
    pub fn portable(&self, text: &str) -> String {
        self.placeholders.iter().fold(text.to_owned(), |text, (name, value)| text.replace(value, name))
    }
}
