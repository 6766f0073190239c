//! Divergence, reconvergence, calls, barriers and forward progress.

use std::hash::{DefaultHasher, Hasher};

use ptx_interp::{FaultKind, Quantum};

use crate::device::{Failure, Launch, check, fault, module, run, run_modules};

const ODD: &str = "and.b32 %r0, %t, 1; setp.ne.u32 %p0, %r0, 0;";

#[test]
fn lanes_meet_after_a_loop_whose_exit_comes_first() {
    let body = "bra LOOP;
        DONE: activemask.b32 %r1; add.u32 %v, %v, %r1; bra END;
        LOOP: add.u32 %v, %v, 1; setp.le.u32 %p1, %v, %t; @%p1 bra LOOP; bra DONE;
        END:";
    check("", body, |t| t);
}

#[test]
fn paths_that_end_early_do_not_keep_the_others_apart() {
    for ending in ["trap;", "exit;", "ret;", "SPIN: bra SPIN;"] {
        let body = format!(
            "{ODD} @%p0 bra JOIN; setp.ne.u32 %p1, %t, 99; @%p1 bra OK; {ending} OK: add.u32 %r1, %r1, 1; JOIN: activemask.b32 %v;"
        );
        check("", &body, |_| u32::MAX);
    }
    let body =
        format!("{ODD} @%p0 bra JOIN; setp.eq.u32 %p1, %t, 2; @%p1 exit; JOIN: activemask.b32 %v;");
    check("", &body, |t| if t == 2 { 0 } else { !4 });
}

#[test]
fn lanes_meet_in_a_function_that_never_returns() {
    let function = format!(
        ".func f(.reg .b32 %t, .reg .b64 %own) {{ .reg .b32 %r0; .reg .pred %p0;
        {ODD} @%p0 bra JOIN; setp.eq.u32 %p0, %t, 99; @%p0 trap;
        JOIN: activemask.b32 %r0; st.u32 [%own], %r0; exit; }}"
    );
    check(&function, "call f, (%t, %own); trap;", |_| u32::MAX);
}

#[test]
fn all_lanes_load_before_any_stores_however_long_they_were_apart() {
    let body = "setp.ne.u32 %p0, %t, 0; @%p0 bra JOIN;
        LOOP: add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 200000; @%p1 bra LOOP;
        JOIN: ld.u32 %v, [%base+128]; add.u32 %v, %v, 1; st.u32 [%base+128], %v;";
    check("", body, |_| 1);
}

#[test]
fn lanes_take_a_spin_lock_one_after_another() {
    for retry in ["", "add.u32 %r3, %r3, 1;", "nanosleep.u32 20;"] {
        let body = format!(
            "LOCK: {retry} atom.cas.b32 %r1, [%base+128], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra LOCK;
            ld.u32 %v, [%base+132]; add.u32 %r2, %v, 1; st.u32 [%base+132], %r2;
            atom.exch.b32 _, [%base+128], 0; bar.warp.sync -1; activemask.b32 %v;"
        );
        let words = run("", &body).unwrap();
        assert_eq!((&words[..32], words[33]), (&[u32::MAX; 32][..], 32));
    }
}

#[test]
fn a_spinning_group_lets_its_sibling_run() {
    for (load, guard) in [
        ("ld.volatile", "@"),
        ("ld.volatile", "@!"),
        ("ld", "@"),
        ("ld", "@!"),
    ] {
        let spin =
            format!("SPIN: {load}.u32 %v, [%base+128]; setp.eq.u32 %p1, %v, 0; @%p1 bra SPIN;");
        let set = "mov.u32 %v, 7; st.u32 [%base+128], %v;";
        check(
            "",
            &format!("{ODD} {guard}%p0 bra SET; {spin} bra END; SET: {set} END:"),
            |_| 7,
        );
        check(
            "",
            &format!("{ODD} {guard}%p0 bra SET; {spin} SET: {set}"),
            |_| 7,
        );
    }
}

const FIBONACCI: &str = ".func (.param .u32 r) fib(.param .u32 n) {
    .reg .u32 %n, %a, %b; .reg .pred %p; .local .u32 kept;
    ld.param.u32 %n, [n]; setp.lt.u32 %p, %n, 2; @%p bra DONE;
    st.local.u32 [kept], %n; sub.u32 %a, %n, 1;
    { .param .u32 x, y; st.param.u32 [x], %a; call (y), fib, (x); ld.param.u32 %a, [y]; }
    ld.local.u32 %b, [kept]; sub.u32 %b, %b, 2; call (%b), fib, (%b); add.u32 %n, %a, %b;
    DONE: st.param.u32 [r], %n; ret; }";

#[test]
fn each_lane_recurses_to_its_own_depth() {
    let expected = |t: u32| (0..t / 3).fold((0, 1), |(a, b), _| (b, a + b)).0;
    check(
        FIBONACCI,
        "div.u32 %r1, %t, 3; call (%v), fib, (%r1);",
        expected,
    );
}

#[test]
fn endless_recursion_yields_and_then_overflows() {
    let text = module(".func f() { call f; ret; }", "call f;");
    assert_eq!(
        run_modules(&[&text], |launch| launch.rounds = 5),
        Err(Failure::Unfinished)
    );
    assert_eq!(
        fault(".func f() { call f; ret; }", "call f;").kind,
        FaultKind::StackOverflow
    );
    let deep = fault(
        ".func f() { .local .b8 a[200000]; call f; ret; }",
        "call f;",
    );
    assert_eq!((deep.kind, deep.stack.len()), (FaultKind::StackOverflow, 3));
}

#[test]
fn lanes_call_different_functions_and_meet_again() {
    let functions = ".func (.reg .u32 %r) one() { mov.u32 %r, 1; ret; } .func (.reg .u32 %r) two() { mov.u32 %r, 2; }
        .global .u64 table[] = {one, two};";
    let body = "and.b32 %r0, %t, 1; mad.wide.u32 %d0, %r0, 8, table; ld.global.u64 %d1, [%d0];
        P: .callprototype (.reg .u32 _) _ (); call (%v), %d1, P; activemask.b32 %r1; and.b32 %v, %v, %r1;";
    check(functions, body, |t| 1 + t % 2);
    assert_eq!(
        fault("", "mov.u64 %d1, 8; P: .callprototype _; call %d1, P;").kind,
        FaultKind::BadCall(8)
    );
}

#[test]
fn a_branch_table_is_checked() {
    let body = |divisor| {
        format!(
            "rem.u32 %r0, %t, {divisor}; T: .branchtargets A, B, C; brx.idx %r0, T; A: add.u32 %v, %v, 1; B: add.u32 %v, %v, 1; C: activemask.b32 %r1; and.b32 %v, %v, %r1;"
        )
    };
    check("", &body(3), |t| 2 - t % 3);
    let fault = fault("", &body(4));
    assert_eq!((fault.kind, fault.lane), (FaultKind::Trap, 3));
}

#[test]
fn collectives_meet_across_branches_and_ignore_exited_lanes() {
    let shuffle = "shfl.sync.bfly.b32 %v, %t, 1, 31, -1;";
    check(
        "",
        &format!("{ODD} @%p0 bra B; {shuffle} bra END; B: {shuffle} END:"),
        |t| t ^ 1,
    );
    check(
        "",
        &format!(
            "{ODD} @%p0 bra B; vote.sync.ballot.b32 %v, !%p0, -1; bra END; B: st.u32 [%own], 1; exit; END:"
        ),
        |t| if t % 2 == 1 { 1 } else { 0x5555_5555 },
    );
    let halves = "setp.lt.u32 %p0, %t, 16; selp.b32 %r0, 0xffff, 0xffff0000, %p0; redux.sync.add.u32 %v, %t, %r0;";
    check("", halves, |t| if t < 16 { 120 } else { 376 });
}

#[test]
fn a_shuffle_out_of_its_segment_keeps_its_own_value() {
    for distance in ["3", "%r1"] {
        let body = format!(
            "div.u32 %r1, %t, 99; add.u32 %r1, %r1, 3; shfl.sync.down.b32 %v|%p0, %t, {distance}, 0x181f, -1; @!%p0 add.u32 %v, %v, 100;"
        );
        check("", &body, |t| if t % 8 < 5 { t + 3 } else { t + 100 });
    }
}

#[test]
fn a_broadcast_reads_one_lane() {
    check(
        "",
        "mul.lo.u32 %v, %t, %t; shfl.sync.idx.b32 %v, %v, 37, 31, -1;",
        |_| 25,
    );
}

#[test]
fn misuse_inside_a_warp_is_a_fault() {
    for body in [
        format!("{ODD} @%p0 bar.sync 0;"),
        format!("{ODD} @%p0 bra B; bar.sync 0; bra END; B: bar.sync 0; END:"),
        format!("{ODD} bar.sync %r0;"),
        "bar.warp.sync 0xfffffffe;".to_owned(),
    ] {
        assert!(
            matches!(fault("", &body).kind, FaultKind::Barrier(_)),
            "{body}"
        );
    }
    let crossed = format!("{ODD} @%p0 bra B; barrier.sync 0; bra END; B: bar.warp.sync -1; END:");
    assert!(matches!(fault("", &crossed).kind, FaultKind::Deadlock(_)));
}

#[test]
fn barriers_count_live_lanes_wherever_they_are() {
    let body = format!(
        "setp.ge.u32 %p1, %t, 50; @%p1 ret; {ODD}
        @%p0 bra B; barrier.red.popc.u32 %v, 0, %p0; bra END; B: barrier.red.popc.u32 %v, 0, %p0; END: bar.sync 0;"
    );
    let words = run_modules(&[&module("", &body)], |launch| launch.size = [70, 1, 1]).unwrap();
    assert_eq!(words[..70], [&[25; 50][..], &[0; 20]].concat());
}

#[test]
fn the_quantum_does_not_change_what_a_warp_does() {
    let body = "LOCK: atom.exch.b32 %r1, [%base+128], 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra LOCK;
        call (%r2), fib, (5); mov.u32 %v, %clock; st.volatile.u32 [%base+128], 0;";
    let with = |back_edges, sync_points| {
        run_modules(&[&module(FIBONACCI, body)], |launch| {
            launch.quantum = Quantum {
                back_edges,
                sync_points,
            }
        })
        .unwrap()
    };
    assert_eq!(with(1, u32::MAX), with(u32::MAX, u32::MAX));
    assert_eq!(with(7, 1), with(u32::MAX, u32::MAX));
}

#[test]
fn instructions_are_counted_as_written() {
    let body = "LOOP: add.cc.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 10; @%p1 bra LOOP; @%p1 trap; call f; mov.u32 %v, %clock;";
    check(".func f() { ret; }", body, |_| 3 + 30 + 1 + 2);
}

#[test]
fn the_fingerprint_repeats_only_when_the_state_does() {
    let after = |body: &str, rounds| {
        let mut launch = Launch::new(&[&module("", body)], false).unwrap();
        launch.rounds = rounds;
        assert_eq!(launch.run(), Err(Failure::Unfinished));
        let mut hasher = DefaultHasher::new();
        launch.warps[0].fingerprint(&mut hasher);
        hasher.finish()
    };
    let spin = "SPIN: ld.volatile.u32 %v, [%base]; setp.eq.u32 %p1, %v, 0; @%p1 bra SPIN;";
    assert_eq!(after(spin, 2), after(spin, 3));
    let counting = "SPIN: add.u32 %v, %v, %t; bra SPIN;";
    assert_ne!(after(counting, 2), after(counting, 3));
}
