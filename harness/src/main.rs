//! The `wallfacer` command.

// Every call builds and drops many small JSON values, and the system's allocator took a fifth of our time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// The callbacks of the embedded libFuzzer.
wallfacer::fuzz_target!(@explore wallfacer::__private::focus());

fn main() -> std::process::ExitCode {
    wallfacer::__private::main()
}
