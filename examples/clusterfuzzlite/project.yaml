# The language of the fuzz target, whatever the server is written in.
language: rust
