//! Shows libFuzzer the server's coverage, and hides our own.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU8, Ordering};

use crate::run::MAP_LEN;

/// One more than the map. The last is always set, since libFuzzer gives up on a target that reaches nothing.
static COUNTERS: [AtomicU8; MAP_LEN + 1] = [const { AtomicU8::new(0) }; MAP_LEN + 1];

unsafe extern "C" {
    fn __sanitizer_cov_8bit_counters_init(start: *const AtomicU8, end: *const AtomicU8);
    fn __sanitizer_cov_pcs_init(start: *const [usize; 2], end: *const [usize; 2]);
}

/// To be called once, before libFuzzer's loop starts.
pub fn register() {
    // libFuzzer wants a code address and flags for each counter. Any distinct numbers do.
    let table: &[[usize; 2]] = (1..=COUNTERS.len()).map(|number| [number, 0]).collect::<Vec<_>>().leak();
    let (counters, table) = (COUNTERS.as_ptr_range(), table.as_ptr_range());
    // SAFETY: both ranges live for ever and have the same number of entries. libFuzzer writes only to the
    // counters, which are atomics, and only on the thread that calls us.
    unsafe {
        __sanitizer_cov_8bit_counters_init(counters.start, counters.end);
        __sanitizer_cov_pcs_init(table.start, table.end);
    }
}

/// libFuzzer has cleared the counters before this input.
pub fn publish(hits: &[(usize, u8)]) {
    for &(index, count) in hits.iter().chain(&[(MAP_LEN, 1)]) {
        COUNTERS[index].store(count, Ordering::Relaxed);
    }
}

// cargo-fuzz instruments our own code too. The linker marks the bounds of those counters, and the symbols are
// weak because a plain build has none. Naming them in a Rust `extern` would collide with LLVM's declarations.
#[cfg(target_os = "linux")]
std::arch::global_asm!(
    ".weak __start___sancov_cntrs, __stop___sancov_cntrs",
    ".pushsection .data.rel.ro.wallfacer_own_counters, \"aw\"",
    ".balign 8",
    ".globl wallfacer_own_counters",
    ".hidden wallfacer_own_counters",
    "wallfacer_own_counters: .dc.a __start___sancov_cntrs, __stop___sancov_cntrs",
    ".popsection",
);

/// Must be the last thing that an input does. Otherwise each new path through the JSON parser would count as
/// coverage, and the corpus would grow without end.
pub fn clear_our_own() {
    #[cfg(target_os = "linux")]
    {
        unsafe extern "C" {
            static wallfacer_own_counters: [*mut u8; 2];
        }
        // SAFETY: the two addresses bound one writable section of plain bytes, or are both null. Instrumented
        // code races on these counters by design, and no reference to them exists.
        unsafe {
            let [start, stop] = wallfacer_own_counters;
            if !start.is_null() {
                start.write_bytes(0, stop as usize - start as usize);
            }
        }
    }
}
