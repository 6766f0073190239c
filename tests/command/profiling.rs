//! The ways in which an OpenACC profiler gets into a program, and `--acc-prof`.

use std::path::Path;

use super::{OFFLOADS, SCENARIOS, Sandbox};

/// Says its name at each end of a compute construct.
const TOOL: &str = "#include <acc_prof.h>
static void say(acc_prof_info *p, acc_event_info *e, acc_api_info *a) { printf(NAME); }
void acc_register_library(acc_prof_reg reg, acc_prof_reg unreg, acc_prof_lookup_func lookup) {
    reg(acc_ev_compute_construct_start, say, acc_reg);
    reg(acc_ev_compute_construct_end, say, acc_reg);
}";

#[test]
fn tools_are_listed_preloaded_or_linked() {
    let sandbox = Sandbox::with(OFFLOADS, &["-fopenacc"]);
    for name in ["a", "b"] {
        let define = format!("-DNAME=\"{name}\"");
        sandbox.compile(TOOL, &["-shared", "-fPIC", &define], &format!("{name}.so"));
    }
    sandbox.compile("", &["-shared", "-fPIC"], "empty.so");
    sandbox.compile(
        OFFLOADS,
        &["-fopenacc", "-Wl,--no-as-needed", "./a.so"],
        "linked",
    );
    let run = |variable: &str, program: &str| {
        let line = format!("{variable} dejawarp run --runtime builtin -- ./{program}");
        sandbox.shell(&line).exits(0)
    };
    assert_eq!(
        run("ACC_PROFLIB='./a.so;;./b.so'", "program").stdout,
        "abba"
    );
    assert_eq!(run("LD_PRELOAD=./b.so", "program").stdout, "bb");
    assert_eq!(run("", "linked").stdout, "aa");
    let partly = run("ACC_PROFLIB='./absent.so;./empty.so;./a.so'", "program");
    assert_eq!(partly.says("absent.so").says("empty.so").stdout, "aa");
}

#[test]
fn queued_callbacks_need_the_builtin_runtime_and_work_on_its_cuda_back_end() {
    let sandbox = Sandbox::new();
    let source = Path::new(SCENARIOS).join("acc-prof/queued.c");
    sandbox.build(&source, &["-fopenacc", "-pthread"], "program");
    let run =
        |options: &str| sandbox.call(&format!("run --acc-prof queued {options} -- ./program"));
    run("--runtime system").exits(125).says("--runtime builtin");
    run("--device cuda-on-sim --record run.json").exits(0);
    assert_eq!(sandbox.json("run.json")["options"]["acc_prof"], "queued");
}
