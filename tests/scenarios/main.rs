//! Makes a test of each program in `scenarios/`.

mod header;
#[path = "../sandbox/mod.rs"]
mod sandbox;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use header::Header;
use libtest_mimic::{Arguments, Trial};
use sandbox::{Ended, SCENARIOS, Sandbox};
use serde_json::Value;

const EXTENSIONS: [&str; 5] = ["c", "cpp", "f90", "F90", "ptx"];
/// A flaky scenario must fail within this many schedules.
const FAILS_WITHIN: &str = "200";
const TWIN_RUNS: u32 = 1000;
const REPLAYS: u32 = 100;
/// Replays run this many at a time, so that each has a loaded machine.
const CROWD: u32 = 10;

fn main() {
    let mut trials = Vec::new();
    for folder in sorted(SCENARIOS.as_ref()).filter(|f| f.is_dir() && !f.ends_with("support")) {
        let is_source = |path: &PathBuf| {
            EXTENSIONS
                .iter()
                .any(|&e| path.extension() == Some(e.as_ref()))
        };
        for path in sorted(&folder).filter(is_source) {
            let name = path.strip_prefix(SCENARIOS).unwrap().display().to_string();
            let source = fs::read_to_string(&path).unwrap();
            for header in Header::parse(&source).for_each_runtime() {
                let (name, path) = (format!("{name}{}", header.suffix), path.clone());
                trials.push(Trial::test(name, move || {
                    Scenario::new(path, header).check();
                    Ok(())
                }));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn sorted(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter()
}

fn strs(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().expect("a list in the report")
}

struct Scenario {
    path: PathBuf,
    header: Header,
    sandbox: Sandbox,
}

impl Scenario {
    fn new(path: PathBuf, header: Header) -> Self {
        let mut sandbox = Sandbox::new();
        sandbox.environment.clone_from(&header.env);
        Self {
            path,
            header,
            sandbox,
        }
    }

    fn check(&self) {
        self.build(&[]);
        let run = self.check_default_schedule();
        if !self.header.inexact {
            self.check_replays("default.json", &run.report, 1);
        }
        if let Some(runs) = self.header.explore {
            self.check_passes(runs);
        }
        if let Some(runs) = self.header.native {
            self.check_native(runs);
        }
        if !self.header.flaky.is_empty() {
            self.check_flaky();
            self.build(&["-DFIXED"]);
            self.check_passes(TWIN_RUNS);
        }
    }

    fn check_flaky(&self) {
        let symptoms = &self.header.flaky;
        let mut explore = vec!["explore", "--runs", FAILS_WITHIN];
        explore.extend((symptoms.len() > 1).then_some("--keep-going"));
        let explored = self.launch(&explore).exits(1);
        let is_shown = symptoms.iter().any(|text| explored.stderr.contains(text));
        assert!(is_shown, "no symptom in:\n{}", explored.stderr);
        for symptom in symptoms {
            let failure = items(&explored.report["failures"]).iter().find(|failure| {
                let repeated = self.launch(&["run", "--seed", &failure["seed"].to_string()]);
                assert_eq!(repeated.report["digest"], failure["digest"]);
                repeated.stderr.contains(symptom)
            });
            let failure = failure.unwrap_or_else(|| panic!("no schedule says `{symptom}`"));
            self.check_replays(failure["schedule"].as_str().unwrap(), failure, REPLAYS);
        }
    }

    fn is_ptx(&self) -> bool {
        self.path.extension().is_some_and(|e| e == "ptx")
    }

    fn build(&self, more: &[&str]) {
        if self.is_ptx() {
            let launcher = Path::new(SCENARIOS).join("support/launch.c");
            self.sandbox.build(&launcher, &["-lcuda"], "program");
        } else {
            let flags = [&strs(&self.header.flags), more].concat();
            self.sandbox.build(&self.path, &flags, "program");
        }
    }

    fn launch(&self, start: &[&str]) -> Ended {
        let mut arguments = [start, &strs(&self.header.options), &["--", "./program"]].concat();
        arguments.extend(self.path.to_str().filter(|_| self.is_ptx()));
        arguments.extend(strs(&self.header.args));
        self.sandbox.report(&arguments)
    }

    fn check_default_schedule(&self) -> Ended {
        let header = &self.header;
        let is_refused = header.marks.iter().any(|mark| mark.kind == "error");
        let usual = if is_refused {
            125
        } else {
            (!header.marks.is_empty()).into()
        };
        let status = header.status.unwrap_or(usual);
        let mut run = self
            .launch(&["run", "--record", "default.json"])
            .exits(status);
        for text in &header.stderr {
            run = run.says(text);
        }
        if status == 0 && header.stderr.is_empty() && header.marks.is_empty() && !header.inexact {
            assert_eq!(run.stderr, "", "a clean run says nothing");
        }
        if let Some(stdout) = &header.stdout {
            assert_eq!(&run.stdout, stdout);
        }
        assert_eq!(run.report["exact"], !header.inexact, "{}", run.stderr);
        self.check_marks(&run);
        run
    }

    /// Each mark must be reported at its line, and each finding must have a mark.
    fn check_marks(&self, run: &Ended) {
        let (report, stderr) = (&run.report, &run.stderr);
        let mut reported = Vec::new();
        for finding in items(&report["findings"]) {
            let kind = finding["kind"].as_str().unwrap();
            let is_marked = self.header.marks.iter().any(|mark| mark.kind == kind);
            assert!(is_marked, "no line is marked `{kind}`:\n{stderr}");
            let places = items(&finding["locations"]).iter();
            reported.extend(places.map(|place| (kind, &finding["message"], place)));
        }
        let traps = items(&report["traps"]).iter();
        reported.extend(traps.map(|place| ("trap", &place["label"], place)));
        let error = &report["error"];
        reported.push(("error", &error["message"], &error["location"]));

        let name = self.path.file_name().unwrap().to_str().unwrap();
        for mark in &self.header.marks {
            let is_reported = reported.iter().any(|(kind, message, place)| {
                *kind == mark.kind
                    && message.as_str().is_some_and(|m| m.contains(&mark.text))
                    && place["file"].as_str().is_some_and(|f| f.ends_with(name))
                    && place["line"] == mark.line
            });
            let (kind, text, line) = (&mark.kind, &mark.text, mark.line);
            assert!(is_reported, "no `{kind}: {text}` at line {line}:\n{stderr}");
            let shown = stderr.contains(&format!("{name}:{line}:"));
            assert!(shown, "line {line} is not shown:\n{stderr}");
        }
    }

    fn check_passes(&self, runs: u32) {
        let runs = sample(runs);
        let explored = self.launch(&["explore", "--runs", &runs.to_string()]);
        assert_eq!(explored.exits(0).report["runs"], runs);
    }

    /// Runs the program without the command, with the shared object in libgomp's place.
    fn check_native(&self, runs: u32) {
        let library = self.sandbox.path("libgomp.so.1");
        fs::copy(env!("DEJAWARP_SHARED_OBJECT"), library).unwrap();
        let mut command = Command::new("timeout");
        command.arg("600").arg(self.sandbox.path("program"));
        command
            .args(&self.header.args)
            .envs(self.header.env.clone());
        command.env("LD_LIBRARY_PATH", self.sandbox.path(""));
        for _ in 0..sample(runs) {
            Ended::of(&mut command).exits(0);
        }
    }

    fn check_replays(&self, schedule: &str, recorded: &Value, times: u32) {
        let replay = || {
            let Ended { report, stderr, .. } = self.sandbox.report(&["replay", schedule]);
            assert!(!stderr.contains("diverged"), "{stderr}");
            for key in ["status", "digest", "findings"] {
                assert_eq!(report[key], recorded[key], "the replay's {key}\n{stderr}");
            }
        };
        let times = sample(times);
        thread::scope(|scope| {
            for first in 0..CROWD {
                scope.spawn(move || {
                    (first..times)
                        .step_by(CROWD as usize)
                        .for_each(|_| replay())
                });
            }
        });
    }
}

/// Long counts are cut to a fifth unless `DEJAWARP_FULL` is set.
fn sample(count: u32) -> u32 {
    match env::var_os("DEJAWARP_FULL") {
        None if count >= 100 => count / 5,
        _ => count,
    }
}
