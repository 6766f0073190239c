//! The runtime's events: their guaranteed edges and their source lines.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use sim_device::{
    Config,
    journal::{self, Journal, Plan, Source},
    trace::{Edge, Event, KeptSpan, Phase, Value, What},
};
use tempfile::TempDir;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/events/diamond.c");

/// A folder with `diamond`, and the shared object under libgomp's name.
fn build() -> TempDir {
    let folder = TempDir::new().unwrap();
    let mut compile = Command::new("gcc");
    compile.args(["-fopenmp", "-g", SOURCE, "-o", "diamond"]);
    assert!(compile.current_dir(&folder).status().unwrap().success());
    let library = folder.path().join("libgomp.so.1");
    fs::copy(env!("DEJAWARP_SHARED_OBJECT"), library).unwrap();
    folder
}

fn events(folder: &Path, seed: u64) -> Vec<Event> {
    let plan = Plan {
        config: Config::default(),
        source: Source::Seed(seed),
        keep_events: true,
    };
    let journal = Journal::create(&plan).unwrap();
    let mut program = Command::new(folder.join("diamond"));
    program.env(journal::VARIABLE, journal.path());
    program.env("LD_PRELOAD", folder.join("libgomp.so.1"));
    assert!(
        program
            .env("LD_LIBRARY_PATH", folder)
            .status()
            .unwrap()
            .success()
    );
    journal.outcome().events
}

fn span(event: &Event) -> Option<&KeptSpan> {
    match &event.what {
        What::Runtime(span) => Some(span),
        _ => None,
    }
}

#[test]
fn the_edges_between_tasks_are_their_dependences_on_every_schedule() {
    let folder = build();
    for seed in 1..=40 {
        let events = events(folder.path(), seed);
        let spans = events.iter().filter_map(span);
        let created = spans.filter(|span| span.name == "task created");
        let tasks: Vec<_> = created.map(|span| &span.fields[0].1).collect();
        let name = |event: &Event| {
            let span = span(event)?;
            let (_, first) = span.fields.first()?;
            let task = tasks.iter().position(|&task| task == first);
            match (span.name.as_str(), span.phase, first) {
                ("task", ..) => Some(task?.to_string()),
                ("wait", Phase::End, Value::Text(kind)) if kind == "taskwait" => {
                    Some("wait".into())
                }
                _ => None,
            }
        };
        let mut edges = BTreeSet::new();
        for event in &events {
            for edge in &event.after {
                if let Edge::Guaranteed(earlier) = edge
                    && let Some((from, to)) = name(&events[earlier.0 as usize]).zip(name(event))
                {
                    edges.insert(format!("{from}>{to}"));
                }
            }
        }
        let expected = "0>1 0>2 0>wait 1>3 1>wait 2>3 2>wait 3>wait 4>wait";
        assert_eq!(Vec::from_iter(edges).join(" "), expected, "seed {seed}");
    }
}

#[test]
fn a_list_of_events_names_the_line_of_each_construct() {
    let folder = build();
    let mut run = Command::new(env!("CARGO_BIN_EXE_dejawarp"));
    run.args([
        "run",
        "--runtime",
        "builtin",
        "--events",
        "events",
        "--",
        "./diamond",
    ]);
    assert!(run.current_dir(&folder).status().unwrap().success());
    let events = fs::read_to_string(folder.path().join("events")).unwrap();
    for (event, line) in [
        ("begins parallel threads=4", 4),
        ("begins wait kind=taskwait", 17),
    ] {
        assert!(
            events.contains(&format!("{event}  at {SOURCE}:{line}\n")),
            "{events}"
        );
    }
}
