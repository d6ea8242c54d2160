//! Compares each line with a string and with a number.

fn main() {
    dependency::serve(|line| {
        if line == "magic" {
            print!("word ");
        }
        if line.parse().unwrap_or(0) == 90210 {
            print!("number ");
        }
    });
}
