//! Compares each line with a string and with a number.

fn main() {
    for line in std::io::stdin().lines().map_while(Result::ok) {
        if line == "magic" {
            print!("word ");
        }
        if std::hint::black_box(line.parse().unwrap_or(0)) == 90210 {
            print!("number ");
        }
        println!("read");
    }
}
