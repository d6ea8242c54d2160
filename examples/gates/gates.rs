//! The gates of `gates.py`, on `rmcp`. `gates NAME` serves one. Built from `../rust_server`.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::sync::Mutex;

use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::schemars::{self, JsonSchema};
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use serde::Deserialize;

const SEED: i64 = 7919;

/// Each gate's name and its tools.
const GATES: [(&str, &[&str]); 12] = [
    ("magic-string", &["check_word"]),
    ("two-integers", &["check_pair"]),
    ("regex", &["check_reference"]),
    ("table-key", &["check_entry"]),
    ("nested", &["check_record"]),
    ("slice", &["check_middle"]),
    ("case-folded", &["check_folded"]),
    ("split-and-parse", &["check_parts"]),
    ("character-loop", &["check_letters"]),
    ("arithmetic", &["check_total"]),
    ("length-and-range", &["check_list"]),
    ("three-calls", &["create_job", "pause_job", "archive_job"]),
];

macro_rules! arguments {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {
        $(#[derive(Deserialize, JsonSchema)] struct $name { $($field: $type),* })*
    };
}

arguments! {
    Text { text: String }
    Pair { first: i64, second: i64 }
    Record { kind: String, text: String, level: i64 }
    Amount { amount: i64 }
    List { items: Vec<i64> }
    Job { job_id: String }
}

fn word(number: i64, length: i64) -> String {
    let letter = |index: i64| char::from(97 + ((black_box(number) * SEED + 11 * index * index) % 26) as u8);
    (0..length).map(letter).collect()
}

#[track_caller]
fn gate(opens: bool) -> String {
    assert!(!opens, "the gate is open");
    "closed".into()
}

struct Gates {
    tools: ToolRouter<Self>,
    table: Vec<String>,
    /// Whether each is paused.
    jobs: Mutex<HashMap<String, bool>>,
}

#[tool_router]
impl Gates {
    #[tool]
    fn check_word(&self, Parameters(Text { text }): Parameters<Text>) -> String {
        gate(text == word(1, 12))
    }

    #[tool]
    fn check_pair(&self, Parameters(Pair { first, second }): Parameters<Pair>) -> String {
        gate(first == SEED * 131 && second == -SEED * 17)
    }

    // The pattern is matched in this crate: one that the `regex` crate runs is out of the probe's sight.
    #[tool]
    fn check_reference(&self, Parameters(Text { text }): Parameters<Text>) -> String {
        let (lowest, highest) = black_box((b"INV-0000/AAA", b"INV-9999/FFF"));
        let fits = |(index, byte): (usize, u8)| lowest[index] <= byte && byte <= highest[index];
        gate(text.len() == lowest.len() && text.bytes().enumerate().all(fits))
    }

    #[tool]
    fn check_entry(&self, Parameters(Text { text }): Parameters<Text>) -> String {
        gate(self.table.iter().position(|key| *key == text) == Some(13))
    }

    #[tool]
    fn check_record(&self, Parameters(Record { kind, text, level }): Parameters<Record>) -> String {
        gate(kind == word(2, 6) && text.starts_with(&word(3, 5)) && level == SEED * 3)
    }

    #[tool]
    fn check_middle(&self, Parameters(Text { text }): Parameters<Text>) -> String {
        gate(text.get(4..10) == Some(&word(4, 6)))
    }

    #[tool]
    fn check_folded(&self, Parameters(Text { text }): Parameters<Text>) -> String {
        gate(text.to_uppercase() == word(5, 10).to_uppercase())
    }

    #[tool]
    fn check_parts(&self, Parameters(Text { text }): Parameters<Text>) -> String {
        let parts: Vec<&str> = text.split(':').collect();
        gate(parts.len() == 3 && parts[0] == word(6, 5) && parts[2].parse() == Ok(SEED * 7))
    }

    #[tool]
    fn check_letters(&self, Parameters(Text { text }): Parameters<Text>) -> String {
        let wanted = word(7, 10);
        gate(text.len() == wanted.len() && text.bytes().zip(wanted.bytes()).all(|(a, b)| a == b))
    }

    #[tool]
    fn check_total(&self, Parameters(Amount { amount }): Parameters<Amount>) -> String {
        gate(black_box(amount.wrapping_mul(37).wrapping_add(11)) == SEED * 37 * 5 + 11)
    }

    #[tool]
    fn check_list(&self, Parameters(List { items }): Parameters<List>) -> String {
        gate(items.len() == 9 && items[7] > SEED * 9 && items[7] < SEED * 9 + 4)
    }

    #[tool]
    fn create_job(&self) -> String {
        let id = format!("job-{:012x}", RandomState::new().hash_one(0) >> 16);
        self.jobs.lock().unwrap().insert(id.clone(), false);
        format!(r#"{{"job_id": "{id}"}}"#)
    }

    #[tool]
    fn pause_job(&self, Parameters(Job { job_id }): Parameters<Job>) -> Result<String, String> {
        *self.jobs.lock().unwrap().get_mut(&job_id).ok_or("no such job")? = true;
        Ok("paused".into())
    }

    #[tool]
    fn archive_job(&self, Parameters(Job { job_id }): Parameters<Job>) -> Result<String, String> {
        Ok(gate(*self.jobs.lock().unwrap().get(&job_id).ok_or("no such job")?))
    }
}

#[tool_handler(router = self.tools)]
impl ServerHandler for Gates {}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let chosen = std::env::args().nth(1).ok_or("name a gate")?;
    let mut tools = Gates::tool_router();
    for (_, names) in GATES.iter().filter(|(gate, _)| *gate != chosen) {
        names.iter().for_each(|name| tools.remove_route(name));
    }
    let table = (0..20).map(|number| word(number, 9)).collect();
    Gates { tools, table, jobs: Mutex::default() }.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}
