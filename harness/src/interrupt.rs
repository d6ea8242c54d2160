//! A request to stop: from Ctrl-C, from the process that started us, or because the time is up. Runs check it and end with a report.

#![allow(unsafe_code)]

use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

static REQUESTED: AtomicBool = AtomicBool::new(false);
static DEADLINE: RwLock<Option<Instant>> = RwLock::new(None);

pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed) || is_time_up()
}

pub fn is_time_up() -> bool {
    DEADLINE.read().is_ok_and(|deadline| deadline.is_some_and(|deadline| Instant::now() >= deadline))
}

pub fn set_deadline(deadline: Option<Instant>) {
    DEADLINE.write().into_iter().for_each(|mut current| *current = deadline);
}

pub fn request() {
    REQUESTED.store(true, Ordering::Relaxed);
}

/// The first Ctrl-C or SIGTERM becomes a request. A second one ends the process.
pub fn catch_signals() {
    extern "C" fn on_signal(_: libc::c_int) {
        request();
    }
    let action = SigAction::new(
        SigHandler::Handler(on_signal),
        SaFlags::SA_RESETHAND | SaFlags::SA_RESTART,
        SigSet::empty(),
    );
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        // SAFETY: the handler only stores to an atomic.
        let _ = unsafe { sigaction(signal, &action) };
    }
}

/// A write to a dead server must be an error, not our end. Rust's `main` sees to that, but libFuzzer's does not.
pub fn ignore_broken_pipes() {
    // SAFETY: ignoring a signal installs no handler.
    let _ = unsafe {
        sigaction(Signal::SIGPIPE, &SigAction::new(SigHandler::SigIgn, SaFlags::empty(), SigSet::empty()))
    };
}

/// Ends the process without libFuzzer's exit handler, which would report a crash. Drop what matters first.
pub fn exit_now(status: i32) -> ! {
    // SAFETY: `_exit` takes no pointer and does not return.
    unsafe { libc::_exit(status) }
}
