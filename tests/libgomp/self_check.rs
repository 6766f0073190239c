//! Tests of the runner itself: a pass rate is worth only as much as the judge behind it.

use libtest_mimic::Trial;
use serde_json::json;

use crate::account_for;
use crate::directives::Plan;
use crate::execute::{Fault, Run};
use crate::suite::{Group, Language, Model};

pub fn trials() -> Vec<Trial> {
    let checks: [(&str, fn()); 5] = [
        ("selectors_choose_flags", selectors_choose_flags),
        ("skips_look_at_flags", skips_look_at_flags),
        ("output_is_a_tcl_pattern", output_is_a_tcl_pattern),
        (
            "a_crash_is_not_an_expected_failure",
            a_crash_is_not_an_expected_failure,
        ),
        ("host_fallback_is_not_a_pass", host_fallback_is_not_a_pass),
    ];
    let trial = |(name, check): (&str, fn())| {
        Trial::test(format!("runner::{name}"), move || {
            check();
            Ok(())
        })
    };
    checks.map(trial).into()
}

fn plan(model: Model, text: &str) -> Plan {
    Plan::read(
        text,
        Group {
            model,
            language: Language::C,
        },
        "-O2",
    )
    .unwrap()
}

fn run(status: i32, output: &str) -> Run {
    let report = Some(json!({ "launches": 1, "findings": [] }));
    Run {
        status: Some(status),
        output: output.into(),
        report,
    }
}

fn selectors_choose_flags() {
    let text = r#"/* { dg-options "-DA" } */
        /* { dg-additional-options "-DB -DC" { target { { i?86-*-* x86_64-*-* } && { ! ia32 } } } } */
        /* { dg-additional-options -DD { target { c++ || alpha*-*-* } } } */"#;
    assert_eq!(
        plan(Model::OpenMp, text).flags(),
        ["-fopenmp", "-DA", "-DB", "-DC"]
    );
}

fn skips_look_at_flags() {
    let skipped = |lists: &str| {
        let text = format!(r#"! {{ dg-skip-if "" {{ *-*-* }} {lists} }}"#);
        plan(Model::OpenAcc, &text).not_applicable.is_some()
    };
    assert!(skipped(""));
    assert!(skipped(r#"{ "-O2" } { "" }"#));
    assert!(!skipped(r#"{ "-DACC_MEM_SHARED=1" }"#));
    assert!(!skipped(r#"{ "*" } { "-O0" "-DACC_MEM_SHARED=0" }"#));
}

fn output_is_a_tcl_pattern() {
    let text = r#"// { dg-output "first.*" }
        // { dg-output "\\\[\[0-9\]+\\\]\n$" }"#;
    let plan = plan(Model::OpenAcc, text);
    assert_eq!(run(0, "first\n\n[12]\n").judge(&plan), Ok(1));
    assert!(matches!(
        run(0, "first\n12\n").judge(&plan),
        Err(Fault::Failure(_))
    ));
}

fn a_crash_is_not_an_expected_failure() {
    let plan = plan(Model::OpenAcc, r#"// { dg-shouldfail "" }"#);
    assert_eq!(run(128 + libc::SIGABRT, "").judge(&plan), Ok(1));
    assert!(matches!(run(0, "").judge(&plan), Err(Fault::Failure(_))));
    assert_eq!(
        Run {
            status: None,
            ..run(1, "")
        }
        .judge(&plan),
        Err(Fault::Hang)
    );
    let unreported = Run {
        report: None,
        ..run(1, "")
    };
    for crash in [
        run(125, ""),
        run(128 + libc::SIGSEGV, ""),
        run(1, "panicked at"),
        unreported,
    ] {
        assert!(matches!(crash.judge(&plan), Err(Fault::Crash(_))));
    }
}

fn host_fallback_is_not_a_pass() {
    assert!(account_for(0, true, false).is_err());
    assert!(account_for(0, true, true).is_ok());
    assert!(account_for(1, true, true).is_err());
}
