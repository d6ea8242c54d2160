//! `wallfacer coverage`: which packs have a rule for which tools. It calls no tool.

mod code;

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use wallfacer_engine::base::text::printable;
use wallfacer_engine::rules::{Bound, RuleSet};

use super::pack::PackChoice;
use super::target::TargetArgs;
use super::{Global, table, terminal};
use crate::run::Runner;
use crate::sources::rules::{Rulebook, bind};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packs: PackChoice,
    /// What stdout carries
    #[arg(long, default_value = "human", value_parser = ["human", "json"])]
    format: String,
    /// Exit 2 if no pack has a rule for some tool
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    lines: code::Args,
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Cell {
    Covered,
    /// A rule fits, but the guard keeps the tool from being called.
    Blocked,
    Uncovered,
}

#[derive(Serialize)]
struct Matrix {
    tools: Vec<String>,
    packs: Vec<String>,
    /// By tool, then by pack.
    cells: BTreeMap<String, BTreeMap<String, Cell>>,
    uncovered_tools: Vec<String>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<u8> {
    let settings = args.target.settings(global)?;
    if args.lines.code {
        return code::run(&args.lines, settings, args.format == "json");
    }
    let rulebook = Rulebook::new(&settings, &[]);
    let packs = Some(args.packs.names(&rulebook)).filter(|names| !names.is_empty());
    let packs = packs.unwrap_or_else(|| rulebook.pack_names());
    let sets = rulebook.load(&[], &packs)?;
    let matrix = Matrix::new(&Runner::start(settings, Box::new(terminal::print_notes))?, packs, &sets);
    match args.format.as_str() {
        "json" => say!("{:#}", serde_json::json!(matrix)),
        _ => matrix.print(),
    }
    anyhow::ensure!(
        !args.strict || matrix.uncovered_tools.is_empty(),
        "`--strict`: no pack has a rule for {}",
        matrix.uncovered_tools.join(", ")
    );
    Ok(0)
}

impl Matrix {
    fn new(runner: &Runner, packs: Vec<String>, sets: &[RuleSet]) -> Self {
        let tools: Vec<_> = runner.catalog().tools.iter().map(|tool| tool.name.clone()).collect();
        let mut cells: BTreeMap<String, BTreeMap<String, Cell>> = BTreeMap::new();
        for (pack, set) in packs.iter().zip(sets) {
            let bound: Vec<_> = set.rules.iter().map(|rule| bind(rule, runner)).collect();
            let called: HashSet<_> = bound.iter().flat_map(Bound::tools).collect();
            let withheld: HashSet<_> = bound.iter().flat_map(|bound| &bound.withheld).collect();
            for tool in &tools {
                let cell = if called.contains(tool.as_str()) {
                    Cell::Covered
                } else if withheld.contains(tool) {
                    Cell::Blocked
                } else {
                    Cell::Uncovered
                };
                cells.entry(tool.clone()).or_default().insert(pack.clone(), cell);
            }
        }
        let is_uncovered = |tool: &&String| cells[*tool].values().all(|cell| *cell == Cell::Uncovered);
        Self { uncovered_tools: tools.iter().filter(is_uncovered).cloned().collect(), tools, packs, cells }
    }

    /// Columns are numbered, since twenty names fit no terminal.
    fn print(&self) {
        let numbers: Vec<_> = (1..=self.packs.len()).map(|number| number.to_string()).collect();
        let heading: Vec<_> = ["Tool"].into_iter().chain(numbers.iter().map(String::as_str)).collect();
        let symbol = |cell| match cell {
            Cell::Covered => "●",
            Cell::Blocked => "⊘",
            Cell::Uncovered => "·",
        };
        let rows = self.tools.iter().map(|tool| {
            let cells = self.packs.iter().map(|pack| symbol(self.cells[tool][pack]));
            [tool.as_str()].into_iter().chain(cells).map(str::to_owned).collect::<Vec<_>>()
        });
        table::print(&heading, rows);
        say!("\n● covered  ⊘ blocked by the guard  · uncovered\n");
        numbers.iter().zip(&self.packs).for_each(|(number, pack)| say!("{number:>2} {}", printable(pack)));
    }
}
