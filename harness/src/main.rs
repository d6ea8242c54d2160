//! The `wallfacer` command.

// The callbacks of the embedded libFuzzer.
wallfacer::fuzz_target!(All);

fn main() -> std::process::ExitCode {
    wallfacer::__private::main()
}
