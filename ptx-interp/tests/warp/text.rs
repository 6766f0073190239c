//! Parsing and linking, of good text and of bad.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ptx_interp::Error;

use crate::device::{BODY_LINE, Failure, HEADER, Launch, check, module, run, run_modules};

#[track_caller]
fn error(outcome: Result<Vec<u32>, Failure>) -> Error {
    match outcome {
        Err(Failure::Error(error)) => error,
        other => panic!("expected an error, got {other:?}"),
    }
}

#[test]
fn bad_statements_get_their_line_and_cause() {
    for (body, cause) in [
        (
            "tex.1d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [%d0, {%r4}];",
            "`tex.1d.v4.f32.s32` is not supported",
        ),
        (
            "cp.async.ca.shared.global [%r0], [%d0], 4;",
            "`cp.async.ca.shared.global` is not supported",
        ),
        ("add.bf16 %r0, %r1, %r2;", "`add.bf16` is not supported"),
        (
            "add.rn.rz.f32 %r0, %r1, %r2;",
            "`add.rn.rz.f32` is not supported",
        ),
        ("add.u32 %r0, %r1;", "cannot have 2 operands"),
        ("add.u32 %r0, %r1, %r16;", "`%r16` is not declared"),
        ("add.u64 %d0, %d1, %r1;", "the type of `%r1`"),
        ("add.u32 %r0 %r1, 1;", "expected `,` or `;`, found `%r1`"),
        ("mov.u64 %d0, 99999999999999999999;", "more than 64 bits"),
        ("bra NOWHERE;", "`NOWHERE` is not defined"),
        ("{ INNER: } bra INNER;", "`INNER` is not defined"),
        ("A: A:", "defined twice"),
        (".local .b8 a[600000];", "at most 512 KiB"),
        (&("{".repeat(5000) + &"}".repeat(5000)), "nest at most"),
        (
            &format!("mov.u32 %v, {}1;", "-".repeat(5000)),
            "nest at most",
        ),
    ] {
        let error = error(run("", body));
        assert!(
            error.message.contains(cause) && body.starts_with(&error.text),
            "{error}"
        );
        assert_eq!((error.file.as_str(), error.line), ("0.ptx", BODY_LINE));
    }
}

#[test]
fn what_is_never_reached_is_no_error() {
    let outside = ".func bad() { mma.sync; } .extern .func absent(); .extern .global .u32 missing;";
    check(
        outside,
        "bra END; call bad; call absent; ld.u32 %v, [missing]; END: @%p0 ld.u32 %v, [missing];",
        |_| 0,
    );
    for (body, cause, line) in [
        ("call bad;", "mma.sync", 4),
        ("call absent;", "absent", BODY_LINE),
        ("ld.u32 %v, [missing];", "missing", BODY_LINE),
    ] {
        let error = error(run(outside, body));
        assert!(
            error.message.contains(cause) && error.line == line,
            "{error}"
        );
    }
}

#[test]
fn names_resolve_by_linkage() {
    let returning = |linkage, name, value| {
        format!("{linkage} .func (.reg .u32 %r) {name}() {{ mov.u32 %r, {value}; }}")
    };
    let main = module(
        &(returning(".weak", "weak", 1)
            + &returning("", "own", 20)
            + ".extern .func (.reg .u32 %r) alias();"),
        "call (%r0), weak; call (%r1), own; call (%r2), alias; add.u32 %v, %r0, %r1; add.u32 %v, %v, %r2;",
    );
    let library = format!(
        "{HEADER}{}{}.visible .func (.reg .u32 %r) alias(); .alias alias, own;",
        returning(".visible", "weak", 3),
        returning("", "own", 400)
    );
    assert_eq!(run_modules(&[&main, &library], |_| {}).unwrap()[0], 423);
    assert_eq!(
        error(run_modules(&[&main, &library, &library], |_| {})).message,
        "`weak` is already defined in 1.ptx"
    );
}

#[test]
fn line_endings_marks_and_comments_do_not_matter() {
    let body = "// déjà } vu\n/* } \" */ .pragma \"}\"; mov.u32 %v, 7;";
    let messy = |body: &str| {
        format!(
            "\u{feff}{}\0",
            module(".section .debug_str { $L: .b8 1, 2 }", body).replace('\n', "\r\n")
        )
    };
    assert_eq!(run_modules(&[&messy(body)], |_| {}).unwrap()[0], 7);
    let error = error(run_modules(&[&messy(&format!("{body}\n  oops;"))], |_| {}));
    assert_eq!(
        (error.line, error.column, error.text.as_str()),
        (BODY_LINE + 2, 3, "  oops;")
    );
}

#[test]
fn short_text_cannot_ask_for_endless_registers() {
    for (calls, cause) in [(1, "words in registers"), (100, "words in all")] {
        let body = format!(
            ".param .b8 a<3>[500000]; {}",
            "call f, (a0, a1, a2);".repeat(calls)
        );
        let error = error(run(".func f() { ret; }", &body));
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn a_huge_family_of_registers_costs_nothing() {
    check(
        "",
        ".reg .b32 %x<4000000000>; mov.u32 %x3999999999, 5; mov.u32 %v, %x3999999999;",
        |_| 5,
    );
}

fn sample() -> String {
    module(
        ".global .u64 table[2][2] = {{f, generic(table) + 8}, {0xFF00(f)}}; .shared .align 8 .b8 s[256]; .const .f32 c = 1.5e-3;
        .extern .func (.param .u32 r) vprintf(.param .u64 f, .param .u64 a);
        .func (.param .b8 r[12]) f(.param .u32 n) { .reg .v2 .u32 %w; .reg .pred %p; .reg .b64 %a; mov.u64 %a, n;
          ld.param.u32 %w.x, [n]; setp.eq.u32 %p, %w.x, 0; @%p ret; sub.u32 %w.y, %w.x, 1; st.param.v2.u32 [r], %w; ret; }",
        ".local .align 8 .b8 a[64]; .loc 1 2 3
        ld.global.u64 %d0, [table]; P: .callprototype _ (); { .param .u32 n; .param .b8 r[12]; st.param.u32 [n], %t; call (r), %d0, (n), P; ld.param.u32 %r0, [r+4]; }
        L: mad.lo.s32 %r1, %t, 4, s; st.shared.u32 [%r1], %r0; bar.sync 0; ld.shared.v2.u16 {%r2, %r3}, [%r1+-0];
        st.local.v2.u64 [a+16], {%d0, %own}; cvta.local.u64 %d1, a; ld.s8 %d2, [%d1+17]; mov.b64 {%r4, %r5}, %d2;
        setp.lt.and.s32 %p1|%p2, %r4, %t, !%p1; @!%p1 bra M; atom.shared.cas.b32 %r6, [s], 1, 2; add.cc.u32 %r6, %r6, %r5;
        M: shfl.sync.down.b32 %r7|%p3, %r6, 1, 31, 0xffffffff; cvt.rzi.s32.f32 %r8, 0f3F800000; bfe.u32 %r9, %r7, 3, 40;
        and.b32 %r10, %t, 1; T: .branchtargets N, O; brx.idx %r10, T; N: call (%r11), vprintf, (%base, %own);
        O: add.u32 %v, %v, 1; setp.lt.u32 %p4, %v, 3; @%p4 bra L; bar.red.or.pred %p5, 1, 32, %p4;",
    )
}

#[test]
fn the_sample_runs() {
    assert_eq!(run_modules(&[&sample()], |_| {}).unwrap()[..32], [3; 32]);
}

proptest! {
    #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn mutated_text_never_panics_or_hangs(edits in prop::collection::vec(any::<(u8, prop::sample::Index, prop::sample::Index)>(), 1..4)) {
        const ODD: &[&str] = &["0", "-1", "4294967295", "0x8000000000000000", "{", "}", "\"", "/*", "é", "_", "f64", "s8", "pred", "v4"];
        let text = sample();
        let mut words: Vec<&str> = text.split_inclusive(|c: char| !c.is_alphanumeric()).flat_map(|word| <[&str; 2]>::from(word.split_at(word.len() - 1))).filter(|word| !word.is_empty()).collect();
        for (kind, at, other) in edits {
            let at = at.index(words.len());
            let alike: Vec<&str> = words.iter().copied().filter(|word| word.starts_with(char::is_numeric) == words[at].starts_with(char::is_numeric) && word.len() == words[at].len()).collect();
            words[at] = match kind % 4 {
                0 => "",
                1 => *other.get(ODD),
                2 => *other.get(&words),
                _ => *other.get(&alike),
            };
        }
        let text = words.concat();
        if let Ok(launch) = Launch::new(&[&text], false) {
            let _ = launch.program.check();
        }
        let _ = run_modules(&[&text], |launch| launch.rounds = 20);
    }
}

#[test]
fn constant_expressions_follow_the_rules_of_ptx() {
    for (expression, value) in [
        ("1 + 2 * 3 << 1", 14),
        ("3 > 2 ? 8 : 9", 8),
        ("(-1 < 0) + (-1 < 0U) * 2", 1),
        ("-8 >> 62", u32::MAX),
        ("(.u64) -8 >> 62", 3),
        ("-7 / 2", -3i32 as u32),
        ("1.0 / 4.0 == 0.25 && 010 != 10", 1),
    ] {
        check("", &format!("mov.u32 %v, {expression};"), |_| value);
    }
}

#[test]
fn parameters_of_calls_come_in_families_too() {
    let function = ".func (.reg .u32 %r) f(.reg .u32 %a, .reg .u32 %b) { sub.u32 %r, %a, %b; }";
    let body = "{ .param .u32 %P<2>; st.param.u32 [%P0], 40; st.param.u32 [%P1], %t; call (%v), f, (%P0, %P1); }";
    check(function, body, |t| 40 - t);
}
