//! What a kernel works out once for all its blocks. Each of these also runs as it is written, and must
//! then count the same instructions.

use ptx_interp::FaultKind;

use crate::device::{check, fault, module, run_modules};

#[test]
fn a_later_block_starts_with_clean_registers_and_its_own_index() {
    let body = "mov.u32 %r0, %ctaid.x; mov.u32 %r1, %nctaid.x; mul.lo.u32 %r2, %t, %r1;
        add.u32 %v, %v, %r2; mad.lo.u32 %v, %r0, 1000, %v;";
    let words = run_modules(&[&module("", body)], |launch| {
        (launch.size, launch.blocks) = ([40, 1, 1], 3);
    });
    let expected: Vec<u32> = (0..40).map(|t| 2000 + 3 * t).collect();
    assert_eq!(words.unwrap()[..40], expected);
}

#[test]
fn a_value_reaches_only_the_lanes_that_compute_it() {
    let body = "setp.lt.u32 %p0, %t, 5; @%p0 bra JOIN; add.u32 %r0, %t, 7; mov.u32 %r1, 100;
        JOIN: @%p0 add.u32 %r2, %t, 50; add.u32 %v, %r0, %r1; add.u32 %v, %v, %r2;";
    check("", body, |t| if t < 5 { t + 50 } else { t + 107 });
}

#[test]
fn a_loop_sees_each_new_value_of_a_register() {
    let body = "mov.u32 %r0, %t;
        LOOP: mov.u32 %r2, 3; add.u32 %v, %v, %r0; mov.u32 %r0, %r2; add.u32 %r1, %r1, 1;
        setp.lt.u32 %p0, %r1, 4; @%p0 bra LOOP;";
    check("", body, |t| t + 9);
}

#[test]
fn the_clock_counts_instructions_that_have_moved() {
    let body =
        "mov.u32 %r0, %clock; mov.u32 %r1, %ntid.x; bar.sync 0; mov.u32 %r2, %ntid.y; bra ON;
        ON: mov.u32 %r3, 1; mov.u32 %r4, %clock; sub.u32 %v, %r4, %r0;";
    check("", body, |_| 6);
}

#[test]
fn a_bad_read_of_a_parameter_faults_only_if_it_is_reached() {
    check("", "bra ON; ld.param.u32 %v, [out+8]; ON:", |_| 0);
    let kind = fault("", "ld.param.u32 %v, [out+8];").kind;
    assert!(matches!(kind, FaultKind::OutOfBounds(_)), "{kind:?}");
}
