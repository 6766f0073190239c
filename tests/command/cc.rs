use std::{fs, os::unix::fs::PermissionsExt};

use crate::{OFFLOADS, Sandbox};

fn words(sandbox: &Sandbox, line: &str) -> Vec<String> {
    let printed = sandbox.call(&format!("cc --dry-run {line}")).exits(0);
    shlex::split(&printed.stdout).unwrap()
}

fn script(sandbox: &Sandbox, name: &str, body: &str) {
    sandbox.write(name, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(sandbox.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_command_that_does_not_offload_is_unchanged() {
    let sandbox = Sandbox::new();
    for line in [
        "gcc -O2 'a b.c' --help --dry-run",
        "gcc -fopenmp -fno-openmp a.c",
        "gcc -fopenmp-simd a.c",
        "gcc -c a.c -lcuda",
        "any-compiler --version",
    ] {
        assert_eq!(words(&sandbox, line), shlex::split(line).unwrap());
    }
}

#[test]
fn the_flags_follow_the_compiler_and_the_users_own() {
    let sandbox = Sandbox::new();
    sandbox.write("flags", "-O2 -fopenacc");
    script(&sandbox, "mpifort", r#"exec gfortran "$@""#);
    let (offload, fortran) = ("-foffload=nvptx-none", "-foffload-options=-lgfortran");
    for (line, flag, is_added) in [
        ("x86_64-linux-gnu-g++ -fopenmp -c a.cpp", offload, true),
        ("cc @flags a.c", offload, true),
        ("ccache gcc -fopenmp a.c", offload, true),
        ("gcc -fopenacc a.c", "-no-pie", true),
        ("gcc a.o /usr/lib/libgomp.so", "-fopenmp", true),
        ("gcc -fopenacc -fPIC -c a.c", "-fno-pie", false),
        ("gcc -fopenacc -shared a.o", "-no-pie", false),
        ("gcc -fopenacc a.c", fortran, false),
        ("gfortran -fopenacc a.f90", fortran, true),
        ("./mpifort -fopenmp a.f90", fortran, true),
    ] {
        let has = words(&sandbox, line).contains(&flag.into());
        assert_eq!(has, is_added, "{flag} in {line}");
    }
}

#[test]
fn other_compilers_are_refused() {
    let sandbox = Sandbox::new();
    script(&sandbox, "clang-19", "echo clang version 19");
    for flag in ["-fopenmp", "--offload-arch=sm_80"] {
        let refused = sandbox.call(&format!("cc ./clang-19 {flag} a.c"));
        refused.exits(125).says("is not GCC");
    }
    sandbox.call("cc absent-gcc -fopenmp a.c").exits(127);
    sandbox
        .call("cc gcc -fopenmp absent.c")
        .exits(1)
        .says("absent.c");
}

#[test]
fn separate_steps_and_shared_libraries_offload() {
    let sandbox = Sandbox::new();
    sandbox.write("f.c", OFFLOADS.replace("main", "f"));
    sandbox.write("main.c", "int f(void); int main(void) { return f(); }");
    let build = "set -e; CC='dejawarp cc gcc -fopenacc'
        $CC -c f.c; $CC -c main.c; $CC main.o f.o -o whole
        $CC -fPIC -c f.c; $CC -shared f.o -o libf.so; $CC main.o -L. -lf -Wl,-rpath,. -o split";
    sandbox.shell(build).exits(0);
    for program in ["./whole", "./split"] {
        let run = sandbox.report(&["run", program]).exits(0);
        assert_eq!(run.report["launches"], 1);
    }
}

#[test]
fn a_driver_program_needs_only_the_drivers_name() {
    let source = r#"#include <pthread.h>
        #include <omp.h>
        #include "driver.h"
        pthread_mutex_t lock;
        int main(void) { pthread_mutex_lock(&lock); return cuInit(omp_in_parallel()); }"#;
    let sandbox = Sandbox::with(source, &["-lcuda", "-fopenmp"]);
    sandbox.call("run ./program").exits(0);
    let needs = sandbox.shell("readelf -dV program").exits(0).stdout;
    assert!(needs.contains("[libcuda.so.1]"), "{needs}");
    assert!(
        !needs.contains("dejawarp") && !needs.contains("File: libcuda"),
        "{needs}"
    );
}
