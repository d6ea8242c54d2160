//! The bridge between libFuzzer's callbacks and a [`Campaign`], the same under `cargo fuzz` and in the CLI.

mod counters;
#[cfg(feature = "cli")]
pub mod embedded;
mod flags;
pub mod jobs;
pub mod launched;
mod merge;
mod minimize;
mod night;
mod standalone;
mod worker;

use std::cell::RefCell;
use std::fmt;

use arbitrary::{Arbitrary, Unstructured};
use libfuzzer_sys::Corpus;
use wallfacer_engine::model::program::Program;
pub use wallfacer_engine::search::Focus;
use wallfacer_engine::search::Parents;

use self::flags::Flags;
use self::standalone::{Standalone, fail, start_campaign};
use self::worker::{Worker, read_plan};
use crate::sources::campaign::{Campaign, Plan};
use crate::store::programs::why_refused;

/// Programs are JSON text, and libFuzzer's default of 4096 bytes holds only short ones.
const MAX_LEN: usize = 32768;
/// How much a string may grow in one byte mutation.
const LEAF_GROWTH: usize = 16;

/// What differs between the two ways in.
trait Driver {
    fn campaign(&mut self) -> &mut Campaign;

    fn run(&mut self, input: &[u8]) -> Corpus;

    fn mutate(&mut self, parents: Parents, seed: u64, room: usize) -> Vec<u8> {
        self.campaign().mutate(parents, seed, room)
    }
}

thread_local! {
    // libFuzzer calls from one thread, and its `exit` at the end of a run drops this.
    static DRIVER: RefCell<Option<Box<dyn Driver>>> = const { RefCell::new(None) };
}

/// The server starts at the first input, because `cargo fuzz fmt` never runs one.
fn with_driver<T>(focus: Focus, action: impl FnOnce(&mut dyn Driver) -> T) -> T {
    let mut driver = DRIVER.take().unwrap_or_else(|| match night::is_worker(&Flags::of_this_process()) {
        true => {
            Box::new(Worker::start(&read_plan().unwrap_or_else(|error| fail(format!("{error:#}"))), focus))
        }
        false => Box::new(Standalone::start(focus)),
    });
    let result = action(driver.as_mut());
    DRIVER.set(Some(driver));
    result
}

/// One input of libFuzzer. `cargo fuzz fmt` prints it with `Debug`.
pub struct Input<'a>(&'a [u8]);

impl<'a> Arbitrary<'a> for Input<'a> {
    fn arbitrary(u: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        u.bytes(u.len()).map(Self)
    }
}

impl fmt::Debug for Input<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(why) = why_refused(self.0) {
            return write!(formatter, "not a program that can be run: {why}");
        }
        // Only the server's catalog says which calls raw bytes stand for.
        let decoded = |_| start_campaign(Focus::All).search().decode(self.0);
        write!(formatter, "{}", Program::parse(self.0).unwrap_or_else(decoded))
    }
}

/// libFuzzer takes 0 to mean a random seed.
fn libfuzzer_seed(plan: &Plan) -> u64 {
    plan.settings.job_seed() % i32::MAX as u64 + 1
}

pub fn initialize() {
    crate::interrupt::ignore_broken_pipes();
    counters::register();
    let flags = Flags::of_this_process();
    // In these modes libFuzzer's own driver does not get to run.
    let status = if flags.merges() {
        merge::run(&flags)
    } else if flags.is_on("minimize_crash") {
        minimize::run(&flags)
    } else if night::is_asked_for(&flags) {
        night::run(&flags)
    } else {
        return;
    };
    crate::interrupt::exit_now(status.unwrap_or_else(|error| fail(format!("{error:#}"))).into())
}

pub fn test_one(focus: Focus, input: Input) -> Corpus {
    let verdict = with_driver(focus, |driver| {
        let verdict = driver.run(input.0);
        counters::publish(driver.campaign().runner.coverage().last());
        verdict
    });
    counters::clear_our_own();
    verdict
}

/// Writes the next input to `out`, and returns its length.
pub fn mutate(focus: Focus, first: &[u8], second: Option<&[u8]>, out: &mut [u8], seed: u32) -> usize {
    let mutate_bytes = |bytes: &mut Vec<u8>| {
        let length = bytes.len();
        bytes.resize(length + LEAF_GROWTH, 0);
        let length = libfuzzer_sys::fuzzer_mutate(bytes, length, length + LEAF_GROWTH);
        bytes.truncate(length);
    };
    let parents = Parents {
        first: first.to_vec(),
        second: second.map(<[u8]>::to_vec),
        mutate_bytes: Some(mutate_bytes),
        ..Parents::default()
    };
    let input = with_driver(focus, |driver| driver.mutate(parents, seed.into(), out.len()));
    let length = input.len().min(out.len());
    out[..length].copy_from_slice(&input[..length]);
    length
}

/// Defines a whole cargo-fuzz target that tests the server named in `WALLFACER_CONFIG`.
///
/// The argument is the part of the input space to explore: `Tools`, `Sequences`, `Protocol` or `All`. The
/// crate must also depend on `libfuzzer-sys`.
///
/// ```ignore
/// #![no_main]
///
/// wallfacer::fuzz_target!(Tools);
/// ```
#[macro_export]
macro_rules! fuzz_target {
    ($focus:ident) => {
        $crate::fuzz_target!(@explore $crate::__private::Focus::$focus);
    };
    (@explore $focus:expr) => {
        ::libfuzzer_sys::fuzz_target!(
            init: $crate::__private::initialize(),
            |input: $crate::__private::Input<'_>| -> ::libfuzzer_sys::Corpus {
                $crate::__private::test_one($focus, input)
            }
        );
        ::libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
            let parent = data[..size].to_vec();
            $crate::__private::mutate($focus, &parent, None, &mut data[..max_size], seed)
        });
        ::libfuzzer_sys::fuzz_crossover!(|first: &[u8], second: &[u8], out: &mut [u8], seed: u32| {
            $crate::__private::mutate($focus, first, Some(second), out, seed)
        });
    };
}
