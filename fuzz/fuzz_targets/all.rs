#![no_main]

wallfacer::fuzz_target!(All);
