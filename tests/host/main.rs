//! Checks of host threads that need more than one program and its expected output.

#[allow(dead_code, reason = "each test binary uses a part of it")]
#[path = "../sandbox/mod.rs"]
mod sandbox;

use std::{
    fs::{self, File},
    io::{Read, Write},
    os::fd::FromRawFd,
    path::Path,
    process::{Command, Stdio},
    ptr::null_mut,
    thread,
    time::Duration,
};

use sandbox::{DEJAWARP, Ended, Sandbox};
use serde_json::Value;

fn built(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/host");
    sandbox.build(&folder.join(format!("{name}.c")), &["-pthread"], name);
    sandbox
}

/// Runs `observer` under one seed, with whatever streams `connect` gives it. Returns its output,
/// which `connect`'s result reads if it did not go to a pipe, and its digest.
fn observe(
    sandbox: &Sandbox,
    connect: impl FnOnce(&mut Command) -> Option<File>,
) -> (String, Value) {
    let arguments = [
        "run",
        "--seed",
        "3",
        "--report",
        "report.json",
        "--",
        "./observer",
    ];
    let mut command = sandbox.command(&arguments);
    let other_end = connect(&mut command);
    let mut output = Ended::of(&mut command).exits(0).stdout.into_bytes();
    drop(command);
    if let Some(mut file) = other_end {
        // A terminal reports its end as an error.
        _ = file.read_to_end(&mut output);
    }
    let report: Value =
        serde_json::from_slice(&fs::read(sandbox.path("report.json")).unwrap()).unwrap();
    assert_eq!(report["exact"], true, "{report}");
    let output = String::from_utf8(output).unwrap().replace('\r', "");
    (output, report["digest"].clone())
}

#[test]
fn a_run_is_the_same_on_a_pipe_a_file_and_a_terminal() {
    let sandbox = built("observer");
    let piped = observe(&sandbox, |_| None);
    assert!(piped.0.contains("input 0"), "{}", piped.0);
    let to_file = observe(&sandbox, |command| {
        command.stdout(File::create(sandbox.path("output")).unwrap());
        File::open(sandbox.path("output")).ok()
    });
    assert_eq!(to_file, piped);
    let on_terminal = observe(&sandbox, |command| {
        let (mut ours, mut theirs) = (0, 0);
        // SAFETY: the call fills in two new descriptors, which become ours.
        unsafe {
            let status = libc::openpty(
                &raw mut ours,
                &raw mut theirs,
                null_mut(),
                null_mut(),
                null_mut(),
            );
            assert_eq!(status, 0);
            command.stdout(File::from_raw_fd(theirs));
            libc::fcntl(ours, libc::F_SETFL, libc::O_NONBLOCK);
            Some(File::from_raw_fd(ours))
        }
    });
    assert_eq!(on_terminal, piped);
}

#[test]
fn slow_input_gives_the_same_run_as_a_file() {
    let sandbox = built("observer");
    fs::write(sandbox.path("input"), "abcdef").unwrap();
    let from_file = observe(&sandbox, |command| {
        command.stdin(File::open(sandbox.path("input")).unwrap());
        None
    });
    assert!(from_file.0.contains("input 6"), "{}", from_file.0);
    let from_pipe = observe(&sandbox, |command| {
        let (reader, mut writer) = std::io::pipe().unwrap();
        command.stdin(reader);
        thread::spawn(move || {
            for part in ["ab", "cd", "ef"] {
                thread::sleep(Duration::from_millis(30));
                writer.write_all(part.as_bytes()).unwrap();
            }
        });
        None
    });
    assert_eq!(from_pipe, from_file);
}

#[test]
fn a_seed_repeats_under_load_and_seeds_differ() {
    let sandbox = built("observer");
    let run = |seed: &str| {
        let ended = sandbox
            .report(&["run", "--seed", seed, "--", "./observer"])
            .exits(0);
        (ended.stdout, ended.report["digest"].clone())
    };
    let expected = [run("0"), run("3")];
    assert_ne!(expected[0], expected[1]);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..3).for_each(|_| assert_eq!([run("0"), run("3")], expected)));
        }
    });
}

#[test]
fn a_run_that_starts_again_leaves_each_file_as_one_run_would() {
    let sandbox = built("logger");
    let text = |name| fs::read_to_string(sandbox.path(name)).unwrap();
    let run = || sandbox.report(&["run", "--", "./logger"]).exits(0).report;
    fs::write(sandbox.path("replaced"), "old\n").unwrap();
    assert_eq!(run()["exact"], true);
    assert_eq!([text("appended"), text("replaced")], ["line\n"; 2]);
    // An append to a file that was there cannot be taken back.
    assert_eq!(run()["exact"], false);
    assert_eq!(
        [text("appended"), text("replaced")],
        ["line\nline\n", "line\n"]
    );
}

#[test]
fn input_that_never_comes_does_not_hold_up_the_other_threads() {
    let sandbox = built("listener");
    let mut command = sandbox.command(&["run", "--", "./listener"]);
    let (reader, _writer) = std::io::pipe().unwrap();
    let ended = Ended::of(command.stdin(reader)).exits(0);
    assert_eq!(ended.stdout, "finished\n");
}

#[test]
fn a_scripts_watchdog_takes_real_time() {
    let sandbox = built("observer");
    let script =
        "sleep 500 >&- 2>&- & dog=$!; ./observer >/dev/null; kill $dog; wait $dog; echo $?";
    let ended = sandbox.report(&["run", "--", "sh", "-c", script]).exits(0);
    assert_eq!(ended.stdout, "143\n");
}

#[test]
fn a_kernel_that_refuses_dispatch_is_named_as_the_cause() {
    let sandbox = built("without-dispatch");
    let mut command = Command::new(sandbox.path("without-dispatch"));
    command
        .args([DEJAWARP, "run", "--", "true"])
        .stdin(Stdio::null());
    Ended::of(&mut command)
        .exits(125)
        .says("Syscall User Dispatch");
}
