use std::{
    io::{BufRead, BufReader, Read},
    process::{Child, ChildStdout, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::{EMPTY, OFFLOADS, READS, Sandbox, sandbox::DEJAWARP};

#[test]
fn the_program_keeps_its_streams_and_status() {
    let run = Sandbox::with(READS, &[]).shell("echo 42 | dejawarp run -- ./program");
    assert_eq!((run.status, &*run.stdout, &*run.stderr), (42, "42\n", ""));
}

#[test]
fn the_report_has_its_keys() {
    let run = Sandbox::with(OFFLOADS, &["-fopenacc"]).report(&["run", "./program"]);
    let mut report = run.exits(0).report;
    assert_eq!(report["digest"].take().as_str().unwrap().len(), 16);
    assert!(report["steps"].take().as_u64().unwrap() > 0);
    let expected = json!({
        "version": 1, "status": 0, "exact": true, "inexact": [], "steps": null, "launches": 1,
        "digest": null, "findings": [], "traps": [], "error": null,
    });
    assert_eq!(report, expected);
}

#[test]
fn a_run_and_its_replay_list_the_same_events() {
    let sandbox = Sandbox::with(OFFLOADS, &["-fopenacc"]);
    sandbox
        .call("run --seed 5 --record s.json --events run ./program")
        .exits(0);
    sandbox.call("replay s.json --events replay").exits(0);
    let events = sandbox.shell("cmp run replay && cat run").exits(0).stdout;
    assert!(
        events.contains("main thread  queues kernel main$_omp_fn$0"),
        "{events}"
    );
}

#[test]
fn a_driver_without_a_gpu_is_refused_for_the_cuda_device() {
    let sandbox = Sandbox::with(EMPTY, &[]);
    sandbox.compile(
        "int cuInit(int flags) { return 100; }",
        &["-shared"],
        "libcuda.so.1",
    );
    let run = sandbox.shell("LD_LIBRARY_PATH=$PWD dejawarp run --device cuda ./program");
    run.exits(125)
        .says("no GPU to offer: cuInit gave error 100");
}

#[test]
fn each_runtime_is_the_one_asked_for() {
    let source = r#"#include <dlfcn.h>
        #include <omp.h>
        int main(void) {
            Dl_info found;
            dladdr(dlsym(RTLD_DEFAULT, "omp_get_level"), &found);
            printf("%s", strrchr(found.dli_fname, '/'));
            return omp_get_level();
        }"#;
    let sandbox = Sandbox::with(source, &["-fopenmp", "-D_GNU_SOURCE"]);
    let run = sandbox.call("run --runtime system ./program");
    assert_eq!(run.exits(0).stdout, "/libgomp.so.1");
    let run = sandbox.call("run --runtime builtin ./program");
    assert_eq!(run.exits(0).stdout, "/libdejawarp.so");
}

#[test]
fn events_of_the_builtin_runtime_have_source_lines() {
    let source = r#"int main(void) { _Pragma("omp parallel") getpid(); }"#;
    let sandbox = Sandbox::with(source, &["-fopenmp"]);
    let run = sandbox.call("run --runtime builtin --events /dev/stdout ./program");
    let events = run.exits(0).stdout;
    assert!(events.contains("/program.c:6\n"), "{events}");
}

#[test]
fn a_signal_gives_128_plus_its_number() {
    let run = Sandbox::with("int main(void) { abort(); }", &[]).report(&["run", "./program"]);
    assert_eq!(run.exits(134).says("signal 6").report["status"], 134);
}

#[test]
fn programs_that_cannot_start_give_126_or_127() {
    let sandbox = Sandbox::with(EMPTY, &[]);
    for subcommand in ["run", "explore"] {
        let start = |name| sandbox.report(&[subcommand, "--", name]);
        assert!(start("./absent").exits(127).report["error"].is_object());
        start("program").exits(127).says("write ./program");
        start("./program.c").exits(126).says("Permission denied");
        start("/").exits(126).says("Is a directory");
    }
}

#[test]
fn a_missing_library_is_named() {
    let sandbox = Sandbox::new();
    sandbox.compile("void f(void) {}", &["-shared"], "libgone.so");
    sandbox.compile(
        "void f(); int main() { f(); }",
        &["-L.", "-lgone"],
        "program",
    );
    let run = sandbox.call("run ./program");
    run.exits(127).says("it needs libgone.so");
}

#[test]
fn bad_usage_gives_125() {
    let sandbox = Sandbox::with(EMPTY, &[]);
    for (line, message) in [
        ("", "Usage"),
        ("run", "<PROGRAM>"),
        ("run --frobnicate -- ./program", "--frobnicate"),
        ("run --runtime other ./program", "possible values"),
        (
            "run --device cuda --runtime system ./program",
            "only the builtin",
        ),
        ("run --device cuda --seed 1 ./program", "for the simulator"),
        ("run --gpus 0 ./program", "from 1 to 16"),
        ("run --gpu sm_80,colour=red ./program", "colour=red"),
        ("run --gpu memory=lots ./program", "512M or 8G"),
        ("run --max-steps 0 ./program", "at least 1"),
        ("run --report absent/r.json ./program", "cannot write"),
        ("run --record absent/s.json ./program", "cannot write"),
        ("explore --runs 0 ./program", "--runs"),
        ("explore --time soon ./program", "--time"),
        ("explore --shard 3/2 ./program", "from 1 to N"),
    ] {
        sandbox.call(line).exits(125).says(message);
    }
    sandbox.call("--help").exits(0);
}

#[test]
fn the_options_shape_the_machine() {
    let source = r#"#include <omp.h>
        #include <openacc.h>
        int main(void) {
            size_t memory = acc_get_property(0, acc_device_nvidia, acc_property_memory);
            printf("%d %d %zu", omp_get_num_procs(), omp_get_num_devices(), memory >> 20);
        }"#;
    let sandbox = Sandbox::with(source, &["-fopenmp"]);
    assert_eq!(sandbox.call("run ./program").stdout, "4 1 8192");
    let run = sandbox.call("run --cpus 7 --gpus 3 --gpu sm_70,memory=64M ./program");
    assert_eq!(run.stdout, "7 3 64");
}

#[test]
fn a_static_program_is_refused() {
    let run = Sandbox::with(EMPTY, &["-static"]).call("run ./program");
    run.exits(125).says("statically linked");
}

#[test]
fn a_run_never_drops_to_the_host_unnoticed() {
    let sandbox = Sandbox::with(OFFLOADS, &["-fopenacc"]);
    let run = sandbox.shell("ACC_DEVICE_TYPE=host dejawarp run ./program");
    run.exits(0).says("launched none");

    let no_ptx = ["-fopenacc", "-foffload=disable"];
    sandbox.compile(OFFLOADS, &no_ptx, "program");
    sandbox.call("run ./program").exits(125).says("no PTX");

    let flags = [&no_ptx[..], &["-shared", "-fPIC", "-Dmain=f"]].concat();
    sandbox.compile(OFFLOADS, &flags, "libf.so");
    let flags = ["-L.", "-lf", "-Wl,-rpath,$ORIGIN"];
    sandbox.compile("int f(); int main() { f(); }", &flags, "program");
    let run = sandbox.call("run ./program");
    run.exits(125).says("libf.so has offloaded regions");
}

#[test]
fn addresses_do_not_depend_on_the_environment() {
    let source = r#"int main(int argc, char **argv) {
        printf("%p %p %p %p", &argc, argv, malloc(1), malloc(1 << 20));
    }"#;
    let sandbox = Sandbox::with(source, &[]);
    let addresses = |prefix: &str| {
        let run = sandbox.shell(&format!("{prefix} dejawarp run ./program"));
        run.exits(0).stdout
    };
    let (expected, long) = (addresses(""), format!("A={}", "x".repeat(20_001)));
    for prefix in ["A=1", "A=1 B=22", "A= B= C=333", &long, "ulimit -Ss 1024;"] {
        assert_eq!(addresses(prefix), expected, "{prefix:.20}");
    }
}

#[test]
fn a_system_that_insists_on_random_addresses_makes_a_run_inexact() {
    let sandbox = Sandbox::with(EMPTY, &[]);
    sandbox.compile(
        "int personality(long flags) { return -1; }",
        &["-shared"],
        "refuse.so",
    );
    let line = "LD_PRELOAD=./refuse.so dejawarp run --report r.json --record s.json ./program";
    sandbox.shell(line).exits(0).says("may not be exact");
    assert_eq!(sandbox.json("r.json")["exact"], false);
}

#[test]
fn a_raised_stack_limit_is_kept_and_replayed() {
    let source = "int main(void) { volatile char big[20 << 20]; return big[0] = 0; }";
    let sandbox = Sandbox::with(source, &[]);
    let line = "ulimit -Ss 65536; dejawarp run --record s.json ./program";
    sandbox.shell(line).exits(0);
    let replay = sandbox.shell("ulimit -Ss 8192; dejawarp replay s.json");
    replay.exits(0);
}

#[test]
fn the_users_libraries_are_still_loaded() {
    let sandbox = Sandbox::with("int main(void) { return rand(); }", &[]);
    sandbox.compile("int rand(void) { return 7; }", &["-shared"], "libseven.so");
    let line = "LD_LIBRARY_PATH=$PWD LD_PRELOAD=libseven.so dejawarp run ./program";
    sandbox.shell(line).exits(7);
}

#[test]
fn text_from_the_program_cannot_steer_the_terminal() {
    let source = "int main(void) {
        puts(\"\\033[31m\"); fflush(stdout);
        for (;;) {} // \x1b[2J
    }";
    let explored = Sandbox::with(source, &[]).call("explore ./program");
    let explored = explored.exits(1).says("\\u{1b}[31m").says("\\u{1b}[2J");
    assert!(!explored.stderr.contains('\x1b'));
}

/// Starts a program that waits for input which never comes, and exits 9 on SIGTERM.
fn start_waiting(sandbox: &Sandbox) -> (Child, BufReader<ChildStdout>) {
    let source = r#"void leave(int signal) { _exit(9); }
        int main(void) { signal(SIGTERM, leave); puts("ready"); fflush(stdout); getchar(); }"#;
    sandbox.compile(source, &[], "program");
    let mut command = Command::new(DEJAWARP);
    command.arg("run").arg(sandbox.path("program"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    (child, output)
}

#[test]
fn a_signal_to_the_command_reaches_the_program() {
    let (mut command, _output) = start_waiting(&Sandbox::new());
    let _input = command.stdin.take();
    kill_process(Pid::from_child(&command), Signal::TERM).unwrap();
    assert_eq!(command.wait().unwrap().code(), Some(9));
}

#[test]
fn the_program_dies_with_the_command() {
    let (mut command, mut output) = start_waiting(&Sandbox::new());
    let _input = command.stdin.take();
    command.kill().unwrap();
    command.wait().unwrap();
    // The pipe ends only when the program has gone.
    assert_eq!(output.read_to_end(&mut Vec::new()).unwrap(), 0);
}
