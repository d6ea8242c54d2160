//! Generic, so it is compiled along with the server that calls it.

pub fn serve(handle: impl Fn(&str)) {
    for line in std::io::stdin().lines().map_while(Result::ok) {
        if line != "plumb" {
            handle(&line);
        }
        println!("read");
    }
}
