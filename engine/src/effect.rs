//! What the server did to the world during a call, as the sandbox saw it.

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Ran { program: String, arguments: Vec<String> },
}
