use serde_json::{Value, json};

use crate::{EMPTY, READS, Sandbox};

fn failures(sandbox: &Sandbox, options: &str) -> Vec<u64> {
    let line = format!("explore {options} ./program");
    let report = sandbox.report(&line.split(' ').collect::<Vec<_>>()).report;
    let seed = |failure: &Value| failure["seed"].as_u64().unwrap();
    let failures = report["failures"].as_array().unwrap();
    assert_eq!(report["failed"], failures.len());
    failures.iter().map(seed).collect()
}

#[test]
fn the_output_of_passing_runs_is_dropped() {
    let sandbox = Sandbox::with(
        r#"int main(void) { puts("out"); fputs("err", stderr); }"#,
        &[],
    );
    let explored = sandbox.report(&["explore", "--runs", "5", "./program"]);
    let explored = explored.exits(0);
    assert_eq!(explored.stdout + &explored.stderr, "5 schedules passed\n");
    let expected = json!({
        "version": 1, "runs": 5, "failed": 0, "complete": false, "exact": true, "inexact": [],
        "launches": 0, "failures": [], "error": null,
    });
    assert_eq!(explored.report, expected);
    assert!(!sandbox.path("dejawarp-out").exists());
}

#[test]
fn the_printed_command_replays_the_failure() {
    let sandbox = Sandbox::with(READS, &[]);
    let explored = sandbox.shell(r#"echo 3 | dejawarp explore --out "it's here" ./program"#);
    let explored = explored.exits(1).says("status 3").says("| 3");
    let (_, command) = explored.stderr.split_once("replay: ").unwrap();
    assert_eq!(sandbox.shell(command).exits(3).stdout, "3\n");
}

#[test]
fn one_tests_schedule_does_not_replace_anothers() {
    let sandbox = Sandbox::with("int main(void) { return 1; }", &[]);
    for (argument, name) in [("a", "0"), ("b", "0-2"), ("a", "0"), ("b", "0-2")] {
        let path = format!("dejawarp-out/program-{name}.json");
        sandbox
            .call(&format!("explore ./program {argument}"))
            .says(&path);
        assert_eq!(sandbox.json(&path)["command"][1], argument);
    }
}

#[test]
fn every_run_has_the_same_input() {
    let sandbox = Sandbox::with(READS, &[]);
    sandbox.write("input", "9\n5\n");
    let explore = "dejawarp explore --keep-going --runs 4 --jobs 2 --report r.json ./program";
    for line in [
        format!("echo 5 | {explore}"),
        format!("(sleep 0.3; echo 5) | {explore}"),
        format!("(read first; {explore}) < input"),
    ] {
        sandbox.shell(&line).exits(1).says("4 of 4 schedules");
        for failure in sandbox.json("r.json")["failures"].as_array().unwrap() {
            assert_eq!(failure["status"], 5, "{line}");
        }
    }
}

#[test]
fn an_open_pipe_that_nobody_reads_holds_nothing_up() {
    let line = "mkfifo pipe; exec <> pipe
        timeout 60 dejawarp explore --runs 3 ./program &&
        timeout 60 dejawarp run --record s.json ./program && timeout 60 dejawarp replay s.json";
    Sandbox::with(EMPTY, &[]).shell(line).exits(0);
}

#[test]
fn jobs_shards_and_strategies_divide_the_same_seeds() {
    let sandbox = Sandbox::flaky();
    let failing = |options: &str| failures(&sandbox, &format!("--keep-going {options}"));
    let all = failing("--runs 40");
    assert!(all.len() > 1 && all[0] > 0, "{all:?}");
    assert_eq!(failing("--runs 40 --jobs 5"), all);
    assert_eq!(failures(&sandbox, "--jobs 5"), all[..1]);
    assert_eq!(failing(&format!("--runs 1 --seed {}", all[1])), all[1..2]);

    let sorted = |parts: [Vec<u64>; 3]| {
        let mut seeds = parts.concat();
        seeds.sort();
        seeds
    };
    let shards = [1, 2, 3].map(|k| failing(&format!("--runs 40 --shard {k}/3")));
    assert_eq!(sorted(shards), all);
    let strategies = ["random", "starve", "pct"];
    let strategies = strategies.map(|name| failing(&format!("--runs 14 --strategy {name}")));
    assert_eq!(sorted(strategies), all);
}

#[test]
fn no_schedule_but_the_first_begins_after_the_time() {
    let sandbox = Sandbox::with(EMPTY, &[]);
    for seed in ["0", "8"] {
        let explored = sandbox.report(&["explore", "--time", "0s", "--seed", seed, "./program"]);
        assert_eq!(explored.exits(0).report["runs"], 1);
    }
}

#[test]
fn a_run_past_the_step_limit_is_a_hang_that_replays() {
    let sandbox = Sandbox::with("int main(void) { for (;;) sleep(1); }", &[]);
    let explored = sandbox.report(&["explore", "--max-steps", "300", "./program"]);
    let report = explored.exits(1).says("raise --max-steps").report;
    assert_eq!(report["failures"][0]["findings"][0]["kind"], "hang");
    let replay = sandbox.call("replay dejawarp-out/program-0.json");
    replay.exits(1).says("error[hang]");
}

#[test]
fn a_long_program_is_not_taken_for_a_hang() {
    let source = "#include <pthread.h>
        pthread_mutex_t lock;
        void *idle(void *unused) { pause(); }
        int main(void) {
            pthread_t other;
            pthread_create(&other, NULL, idle, NULL);
            for (int i = 0; i < 1100000; i++) pthread_mutex_lock(&lock), pthread_mutex_unlock(&lock);
            return 7;
        }";
    let sandbox = Sandbox::with(source, &[]);
    sandbox.call("explore ./program").exits(1).says("status 7");
    let steps = sandbox.json("dejawarp-out/program-0.json")["steps"].as_u64();
    assert!(steps > Some(1_000_000), "{steps:?}");
}

#[test]
fn a_refusal_ends_the_search_with_125() {
    let source = r#"#include "driver.h"
        int main(void) { CUmodule module; start_driver(); cuModuleLoad(&module, "bad.ptx"); }"#;
    let sandbox = Sandbox::with(source, &["-lcuda"]);
    sandbox.write("bad.ptx", ".version 6.0\n.target sm_52\n.nonsense\n");
    let explored = sandbox.report(&["explore", "--keep-going", "./program"]);
    let report = explored.exits(125).says("bad.ptx:3").report;
    assert_eq!((&report["runs"], &report["failed"]), (&json!(1), &json!(0)));
}

#[test]
fn the_demo_needs_no_other_program() {
    let sandbox = Sandbox::new();
    let demo = sandbox.shell("own=$(command -v dejawarp); PATH= $own demo");
    let demo = demo
        .exits(0)
        .says("should be 5050")
        .says("200 schedules passed");
    let (_, rest) = demo.stderr.split_once("replay: ").unwrap();
    let replay = sandbox.shell(rest.lines().next().unwrap());
    replay.exits(1).says("should be 5050");
}
