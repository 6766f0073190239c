use std::fs;

use serde_json::{Value, json};

use crate::{EMPTY, READS, Sandbox, sandbox::Ended};

/// A file of format 1. Every later version must read it, so it never changes.
const SAMPLE: &str = include_str!("format-1.json");
/// The program that the sample was recorded from.
const SAMPLED: &str = r#"int main(int argc, char **argv) {
    printf("%s %s", getenv("OMP_NUM_THREADS"), getenv("ACC_DEVICE_NUM") ? "set" : "unset");
    return 3;
}"#;

fn replay_text(sandbox: &Sandbox, text: impl AsRef<[u8]>) -> Ended {
    sandbox.write("edited.json", text);
    sandbox.shell("ACC_DEVICE_NUM=0 dejawarp replay edited.json -- ./program")
}

#[test]
fn format_1_opens_however_it_was_saved() {
    let sandbox = Sandbox::with(SAMPLED, &[]);
    let compact = SAMPLE.parse::<Value>().unwrap().to_string();
    let (crlf, marked) = (SAMPLE.replace('\n', "\r\n"), format!("\u{feff}{SAMPLE}"));
    for text in [SAMPLE, &compact, &crlf, &marked] {
        let replay = replay_text(&sandbox, text).exits(3);
        let replay = replay.says("replaying: OMP_NUM_THREADS=2 ./program");
        assert_eq!(replay.stdout, "2 unset");
    }
}

#[test]
fn the_choices_and_checkpoints_of_format_1_are_understood() {
    let sandbox = Sandbox::with(SAMPLED, &[]);
    let choices = r#""choices": [
        {"actor":"main thread","kind":"next","nth":4000,"answer":"queue 1"},
        {"process":1,"actor":"thread 2","kind":"other","nth":0,"answer":3}]"#;
    let replay = replay_text(&sandbox, SAMPLE.replace(r#""choices": []"#, choices));
    replay
        .exits(125)
        .says("without using `next` choice 4000 of main thread");

    let checkpoints = r#""checkpoints": [
        {"event":0,"step":7,"text":"queue 1 faults","digest":"00000000000000ff"}]"#;
    let replay = replay_text(
        &sandbox,
        SAMPLE.replace(r#""checkpoints": []"#, checkpoints),
    );
    replay
        .exits(125)
        .says("goes on to \"queue 1 faults\" at step 7");
}

#[test]
fn a_bad_file_is_refused_with_the_cause() {
    let sandbox = Sandbox::with(SAMPLED, &[]);
    let edit = |from, to| SAMPLE.replace(from, to).into_bytes();
    let choice = r#"{"actor":"queue 1","kind":"next","nth":0,"answer":1}"#;
    let twice = format!(r#""choices": [{choice},{choice}]"#);
    let wide = "\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes);
    for (text, cause) in [
        (vec![], "it is empty"),
        (b"\x7fELF".into(), "not a JSON object"),
        (wide.collect(), "UTF-16"),
        (b"{\n\"d\xe9j\xe0\"".into(), "line 2 is not UTF-8"),
        (SAMPLE[..SAMPLE.len() / 2].into(), "cut short"),
        (r#"{"version": 1}"#.into(), "no `format`"),
        (edit(r#""format": 1"#, r#""format": 2"#), "a newer dejawarp"),
        (edit(r#""seed""#, r#""sead""#), "unknown field `sead`"),
        (edit(r#""cpus": 4"#, r#""cpus": 0"#), "cpus is 0"),
        (edit(r#""cpus": 4"#, r#""cpus": "4""#), "at line"),
        (edit("OMP_NUM_THREADS", "HOME"), "sets HOME"),
        (edit(r#""choices": []"#, &twice), "of queue 1 twice"),
    ] {
        let replay = replay_text(&sandbox, text).exits(125);
        replay.says("edited.json").says(cause);
    }
    sandbox
        .call("replay absent")
        .exits(125)
        .says("No such file");
    sandbox.write("moved.json", SAMPLE);
    sandbox
        .call("replay moved.json")
        .exits(125)
        .says("-- PROGRAM");
}

#[test]
fn a_schedule_holds_no_other_environment() {
    let sandbox = Sandbox::with(EMPTY, &[]);
    let line = "TOKEN=hunter2 CUDA_X=é dejawarp run --record s.json ./program $'\\xff' ''";
    sandbox.shell(line).exits(0);
    let schedule = sandbox.json("s.json");
    assert!(!schedule.to_string().contains("hunter2"));
    assert_eq!(schedule["environment"]["CUDA_X"], "é");
    assert_eq!(schedule["command"], json!(["./program", [255], ""]));

    let replay = sandbox.shell("mkdir other; cd other; dejawarp replay ../s.json --report r.json");
    replay
        .exits(0)
        .says("replaying in ")
        .says("./program $'\\xff' ''");
    assert_eq!(sandbox.json("other/r.json")["digest"], schedule["digest"]);
}

#[test]
fn a_changed_program_or_input_is_noticed() {
    let sandbox = Sandbox::with(READS, &[]);
    let replay = |input| sandbox.shell(&format!("{input} dejawarp replay s.json"));
    let line = "echo 4 > input; dejawarp run --record s.json ./program < input";
    sandbox.shell(line).exits(4);
    assert!(!replay("echo 4 |").exits(4).stderr.contains("warning"));
    replay("echo 5 |").exits(5).says("standard input differs");
    replay("").exits(125).says("had 2 bytes of standard input");
    sandbox.compile(EMPTY, &[], "program");
    replay("echo 4 |").exits(0).says("./program has changed");
}

#[test]
fn a_divergence_gives_the_step_and_the_reason() {
    let sandbox = Sandbox::flaky();
    let report = sandbox.report(&["explore", "./program"]).exits(1).report;
    let path = report["failures"][0]["schedule"].as_str().unwrap();
    let original = sandbox.json(path);

    let text = fs::read_to_string(sandbox.path(path)).unwrap();
    let lines = text.lines().filter(|l| l.trim_start().starts_with("{\""));
    let length = |key: &str| original[key].as_array().unwrap().len();
    assert_eq!(lines.count(), length("choices") + length("checkpoints"));

    let late = json!({"actor": "main thread", "kind": "next", "nth": 1u64 << 40, "answer": 1});
    let mut unused = original["choices"].as_array().unwrap().clone();
    unused.push(late);
    for (key, value, reason) in [
        ("choices", json!([]), "the recording has"),
        ("choices", unused.into(), "without using"),
        ("digest", json!("0123456789abcdef"), "ended with digest"),
        ("status", json!(0), "the events are the same"),
    ] {
        let mut schedule = original.clone();
        schedule[key] = value;
        let replay = replay_text(&sandbox, schedule.to_string()).exits(125);
        replay.says("the replay diverged at step ").says(reason);
    }

    sandbox.compile(EMPTY, &[], "program");
    let replay = replay_text(&sandbox, text).exits(125);
    replay.says("the recording goes on to");
}
