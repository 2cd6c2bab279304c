//! What each ordinary feature costs, as a multiple of a plain game, and how costs grow with size.

mod features;
mod game;
mod growth;
mod units;

use std::process::ExitCode;

use features::Feature;
use game::Size;
use growth::Growth;

const USAGE: &str = "usage: costs [--alone] [--runs N] [--clients N] [--ticks N] [ROW or GROUP...]
  --alone      run each row once, without its baseline or its smaller size, as for a profiler
  --runs N     take the least time of this many runs (3)
  --clients N  in the rows of features (64)
  --ticks N    measured ticks in the rows of features (90)";

struct Options {
    /// Whether to leave out what a row is compared with.
    alone: bool,
    runs: usize,
    size: Size,
    /// Of rows and groups. None means every row.
    names: Vec<String>,
}

impl Options {
    fn parse(mut args: impl Iterator<Item = String>) -> Option<Self> {
        let mut options = Self {
            alone: false,
            runs: 3,
            size: Size {
                clients: 64,
                ticks: 90,
            },
            names: Vec::new(),
        };
        while let Some(arg) = args.next() {
            let mut count = || args.next()?.parse().ok().filter(|&count| count > 0);
            match arg.as_str() {
                "--alone" => (options.alone, options.runs) = (true, 1),
                "--runs" => options.runs = count()?,
                "--clients" => options.size.clients = count()?,
                "--ticks" => options.size.ticks = count()?,
                _ if rows().any(|(group, name, _)| arg == group || arg == name) => {
                    options.names.push(arg);
                }
                _ => return None,
            }
        }
        Some(options)
    }

    fn picks(&self, group: &str, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|each| each == group || each == name)
    }
}

/// The group, name and description of every row.
fn rows() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    let features = features::all().into_iter();
    let growth = growth::ALL.iter();
    features
        .map(|row| (row.group, row.name, row.about))
        .chain(growth.map(|row| (growth::GROUP, row.name, row.about)))
}

fn main() -> ExitCode {
    let Some(options) = Options::parse(std::env::args().skip(1)) else {
        eprintln!("{USAGE}\n\n{:8}{:25}what it adds or does", "group", "row");
        rows().for_each(|(group, name, about)| eprintln!("{group:8}{name:25}{about}"));
        return ExitCode::from(2);
    };

    let mut features = features::all();
    features.retain(|row| options.picks(row.group, row.name));
    if !features.is_empty() {
        let costs = ["server µs", "client µs", "bytes"];
        print_heading([["server ×", "client ×", "bytes ×"], costs].as_flattened());
        features
            .iter()
            .for_each(|row| report_feature(row, &options));
        println!();
    }

    let mut growth = Vec::from(growth::ALL);
    growth.retain(|row| options.picks(growth::GROUP, row.name));
    if !growth.is_empty() {
        print_heading(&[
            "size",
            "server ×",
            "client ×",
            "server ms",
            "at 1/10",
            "client ms",
            "at 1/10",
            "worst tick",
        ]);
        growth.iter().for_each(|row| report_growth(row, &options));
    }
    ExitCode::SUCCESS
}

fn report_feature(row: &Feature, options: &Options) {
    let [cost, baseline] = alternate(
        options,
        || (row.play)(row.setup, options.size),
        || features::baseline(options.size),
    );
    let ratio = |column: usize| cost[column] / baseline[column];
    let cells = [ratio(0), ratio(1), ratio(2), cost[0], cost[1], cost[2]];
    print_row(row.name, &cells);
}

fn report_growth(row: &Growth, options: &Options) {
    let [large, small] = alternate(options, || row.measure(1), || row.measure(10));
    let cells = [
        row.size as f64,
        large[0] / small[0],
        large[1] / small[1],
        large[0],
        small[0],
        large[1],
        small[1],
        large[2],
    ];
    print_row(row.name, &cells);
}

/// The least of each figure of a row, and of what it is compared with. The two take turns, so that
/// a busy machine slows both alike. A figure that was not measured is NaN.
fn alternate(
    options: &Options,
    row: impl Fn() -> [f64; 3],
    reference: impl Fn() -> [f64; 3],
) -> [[f64; 3]; 2] {
    let least = |a: [f64; 3], b: [f64; 3]| std::array::from_fn(|column| a[column].min(b[column]));
    let (mut of_row, mut of_reference) = ([f64::NAN; 3], [f64::NAN; 3]);
    for _ in 0..options.runs {
        if !options.alone {
            of_reference = least(of_reference, reference());
        }
        of_row = least(of_row, row());
    }
    [of_row, of_reference]
}

fn print_heading(columns: &[&str]) {
    let cells: String = columns.iter().map(|c| format!(" {c:>10} |")).collect();
    println!("| {:23} |{cells}", "row");
    println!("|{:-<25}|{}", "", "-----------:|".repeat(columns.len()));
}

fn print_row(name: &str, figures: &[f64]) {
    let cell = |&figure: &f64| match figure {
        ..10.0 => format!(" {figure:10.2} |"),
        ..100.0 => format!(" {figure:10.1} |"),
        100.0.. => format!(" {figure:10.0} |"),
        _ => format!(" {:10} |", ""),
    };
    println!(
        "| {name:23} |{}",
        String::from_iter(figures.iter().map(cell))
    );
}
