use std::{fs, path::PathBuf};

use crate::{EMPTY, OFFLOADS, Sandbox};

/// Where the command unpacks its library with these variables set.
fn library(sandbox: &Sandbox, variables: &str) -> PathBuf {
    let doctor = sandbox
        .shell(&format!("{variables} dejawarp doctor"))
        .exits(0);
    let (_, path) = doctor
        .stdout
        .lines()
        .next()
        .unwrap()
        .split_once("library")
        .unwrap();
    path.trim().into()
}

#[test]
fn the_embedded_library_is_the_one_just_built() {
    let sandbox = Sandbox::new();
    let printed = sandbox.shell("XDG_CACHE_HOME=$PWD dejawarp cc --dry-run gcc -lcuda");
    let words = shlex::split(&printed.stdout).unwrap();
    let folder = PathBuf::from(words[1].strip_prefix("-L").unwrap());
    let built = fs::read(env!("DEJAWARP_SHARED_OBJECT")).unwrap();
    for name in ["libdejawarp.so", "libcuda.so.1", "libcuda.so"] {
        assert!(fs::read(folder.join(name)).unwrap() == built, "{name}");
    }
}

#[test]
fn many_first_runs_at_once_all_work() {
    let sandbox = Sandbox::with(OFFLOADS, &["-fopenacc"]);
    let line = "export XDG_CACHE_HOME=$PWD; seq 16 | xargs -P 16 -n 1 dejawarp run ./program";
    assert_eq!(sandbox.shell(line).exits(0).stderr, "");
    assert_eq!(fs::read_dir(sandbox.path("dejawarp")).unwrap().count(), 1);

    // A cleaner of old files may take any part of it.
    sandbox.shell("rm dejawarp/*/*/libdejawarp.so").exits(0);
    assert_eq!(sandbox.shell(line).exits(0).stderr, "");
}

#[test]
fn a_cache_that_is_unsafe_or_unusable_is_passed_over() {
    let sandbox = Sandbox::with(EMPTY, &[]);
    let prepare = "mkdir -m 700 tmp own; mkdir -m 777 open own/dejawarp";
    sandbox.shell(prepare).exits(0);
    let temporary = sandbox.path("tmp").canonicalize().unwrap();
    for cache in ["open", "own", "program.c", "a:b"] {
        let folder = library(
            &sandbox,
            &format!("TMPDIR=$PWD/tmp XDG_CACHE_HOME=$PWD/{cache}"),
        );
        assert!(folder.starts_with(&temporary), "{cache}");
    }
}

#[test]
fn the_doctor_gives_each_fault_its_fix() {
    let sandbox = Sandbox::with(OFFLOADS, &["-fopenacc"]);
    let healthy = sandbox.call("doctor ./program").exits(0).stdout;
    assert!(
        healthy
            .lines()
            .all(|l| l.starts_with("ok") || l.contains("real GPU")),
        "{healthy}"
    );
    assert!(healthy.contains("has PTX"), "{healthy}");

    let bare = sandbox.shell("own=$(command -v dejawarp); PATH=/absent $own doctor");
    assert!(bare.exits(0).stdout.contains("apt install gfortran"));

    sandbox.compile(EMPTY, &["-static"], "program");
    let faulty = sandbox.call("doctor ./program").exits(1).stdout;
    assert!(faulty.contains("without -static"), "{faulty}");
}
