//! State spaces, their checks, and the functions that the device supplies.

use ptx_interp::{Access, FaultKind, Space};

use crate::device::{
    BODY_LINE, Failure, Launch, OUT_WORDS, check, fault, module, run, run_modules,
};

#[test]
fn local_memory_has_one_address_and_a_value_for_each_lane() {
    let body = ".local .align 8 .b8 a[32]; cvta.local.u64 %d0, a + 8; cvt.u64.u32 %d1, %t; shl.b64 %d1, %d1, 32;
        st.u64 [%d0], %d1; st.u8 [%d0+5], 1; ld.local.u32 %v, [a+12];
        match.all.sync.b64 %r1, %d0, -1; and.b32 %v, %v, %r1;";
    check("", body, |t| 256 + t);
}

#[test]
fn a_reused_warp_starts_from_zero() {
    let body = ".local .u32 a; ld.local.u32 %r1, [a]; add.u32 %v, %r1, %r2; add.u32 %v, %v, %t; st.local.u32 [a], 5; mul.lo.u32 %r2, %t, %t;";
    let mut launch = Launch::new(&[&module("", body)], false).unwrap();
    for _ in 0..2 {
        assert_eq!(launch.run().unwrap()[..32], (0..32).collect::<Vec<_>>());
    }
}

#[test]
fn structures_are_passed_by_value() {
    let function = ".func (.param .align 4 .b8 r[12]) f(.param .align 4 .b8 s[12]) { .reg .b32 %a, %b; .reg .b64 %d;
        ld.param.s8 %a, [s+5]; mov.u64 %d, s; ld.local.u32 %b, [%d+8]; add.u32 %a, %a, %b; st.param.u32 [r+4], %a; ret; }";
    let body = "{ .param .align 4 .b8 s[12]; .param .align 4 .b8 r[12];
        st.param.v2.u8 [s+4], {1, 255}; st.param.u32 [s+8], %t; call (r), f, (s); ld.param.v2.u32 {_, %v}, [r]; }";
    check(function, body, |t| t.wrapping_sub(1));
}

#[test]
fn a_kernel_pays_only_for_the_shared_memory_that_it_reaches() {
    let outside = ".shared .b8 mine[10]; .shared .b8 others[4000]; .extern .shared .align 16 .b8 rest[];
        .func f() { .shared .u32 inner; st.shared.u32 [inner], 1; ret; }
        .entry other() { .shared .b8 own[100]; st.shared.u8 [own], 1; st.shared.u8 [others], 1; ret; }";
    let text = module(
        outside,
        "st.shared.u8 [mine], 1; call f; st.shared.u32 [rest+4], 1; mov.u32 %v, rest;",
    );
    let program = Launch::new(&[&text], false).unwrap().program;
    assert_eq!(
        ["k", "other"].map(|name| program.kernel(name).unwrap().unwrap().shared_bytes),
        [16, 4100]
    );
    assert_eq!(
        run_modules(&[&text], |launch| launch.dynamic_shared = 8).unwrap()[0],
        16
    );
}

#[test]
fn thread_indices_follow_the_shape_of_the_block() {
    let body = "mov.u32 %r1, %tid.y; mov.u32 %r2, %tid.z; mad.lo.u32 %r3, %r2, %ntid.y, %r1; mad.lo.u32 %r3, %r3, %ntid.x, %t;
        mad.wide.u32 %own, %r3, 4, %base; mad.lo.u32 %v, %r2, 1000, %r1; mad.lo.u32 %v, %v, 1000, %t;";
    for size @ [x, y, z] in [
        [16, 16, 1],
        [3, 5, 7],
        [40, 2, 3],
        [1, 1, 64],
        [64, 2, 2],
        [8, 2, 4],
    ] {
        let expected: Vec<_> = (0..x * y * z)
            .map(|i| i % x + i / x % y * 1000 + i / x / y * 1_000_000)
            .collect();
        assert_eq!(
            run_modules(&[&module("", body)], |launch| launch.size = size).unwrap()
                [..expected.len()],
            expected
        );
    }
}

#[test]
fn bad_accesses_name_their_space_and_first_lane() {
    let base = 0x8000_0000_0000;
    let end = 4 * OUT_WORDS as u64;
    let access = |space, address, size, write, limit| Access {
        space,
        address,
        size,
        write,
        limit,
    };
    let (outside, misaligned) = (FaultKind::OutOfBounds, FaultKind::Misaligned);
    for (body, kind, lane) in [
        (
            "ld.u32 %v, [%own+1000];",
            outside(access(Space::Global, base + end, 4, false, None)),
            6,
        ),
        (
            "st.u32 [%own+-4], 1;",
            outside(access(Space::Global, base - 4, 4, true, None)),
            0,
        ),
        (
            "ld.v2.u32 {%v, _}, [%own];",
            misaligned(access(Space::Global, base + 4, 8, false, None)),
            1,
        ),
        (
            "mul.lo.u32 %r1, %t, %t; ld.shared.u8 %v, [%r1]; mov.u32 %v, s;",
            outside(access(Space::Shared, 64, 1, false, Some(64))),
            8,
        ),
        (
            "cvta.shared.u64 %d0, s; atom.add.u32 %v, [%d0+64], 1;",
            outside(access(Space::Shared, 64, 4, true, Some(64))),
            0,
        ),
        (
            ".local .u32 a; st.local.u32 [a+4], 1;",
            outside(access(Space::Local, 4, 4, true, Some(4))),
            0,
        ),
        (
            "ld.param.u32 %v, [out+8];",
            outside(access(Space::Param, 8, 4, false, Some(8))),
            0,
        ),
        (
            "cvta.const.u64 %d0, c; st.u32 [%d0], 1;",
            FaultKind::ReadOnly(access(Space::Const, base + (1 << 32), 4, true, None)),
            0,
        ),
        (
            "mul.lo.u32 %r1, %t, %t; cvt.u64.u32 %d0, %r1; shl.b64 %d0, %d0, 34; add.u64 %d0, %d0, %base; ld.u8 %v, [%d0];",
            outside(access(Space::Global, base + (1 << 34), 1, false, None)),
            1,
        ),
    ] {
        let fault = fault(".shared .b8 s[64]; .const .u32 c;", body);
        assert_eq!((fault.kind, fault.lane), (kind, lane), "{body}");
    }
}

#[test]
fn idle_lanes_may_hold_wild_addresses() {
    check(
        "",
        "setp.lt.u32 %p0, %t, 6; @%p0 st.u32 [%own+1000], %t; @%p0 ld.u32 %v, [%own+1000];",
        |t| if t < 6 { t } else { 0 },
    );
}

#[test]
fn a_fault_has_its_stack_and_source_lines() {
    let outside = ".file 1 \"d\\303\\251j\\303\\240.c\" .func f() { .loc 1 12 3, function_name $L__info_string0+4, inlined_at 1 2 3 trap; }";
    let mut launch = Launch::new(&[&module(outside, "call f;")], false).unwrap();
    let Err(Failure::Fault(fault)) = launch.run() else {
        panic!("it must trap")
    };
    let [inner, outer] = [0, 1].map(|depth| launch.program.locate(fault.stack[depth]));
    assert_eq!(
        (inner.function.as_str(), inner.source),
        ("f", Some(("déjà.c".to_owned(), 12, 3)))
    );
    assert_eq!(
        (outer.ptx_line, outer.ptx_text.as_str(), outer.source),
        (BODY_LINE, "call f;", None)
    );
}

const HEAP: &str =
    ".extern .func (.param .u64 p) malloc(.param .u64 n); .extern .func free(.param .u64 p);";

#[test]
fn freed_memory_is_out_of_bounds_at_once() {
    let start = "call (%d0), malloc, (4); st.u32 [%d0], %t; ld.u32 %v, [%d0]; call free, (%d0); call free, (0);";
    check(HEAP, start, |t| t);
    assert!(matches!(
        fault(HEAP, &format!("{start} ld.u32 %v, [%d0];")).kind,
        FaultKind::OutOfBounds(_)
    ));
    assert!(matches!(
        fault(HEAP, &format!("{start} call free, (%d0);")).kind,
        FaultKind::BadFree(_)
    ));
}

fn c_string(name: &str, text: &str) -> String {
    format!(
        ".const .b8 {name}[] = {{{}0}};",
        text.bytes()
            .map(|byte| format!("{byte},"))
            .collect::<String>()
    )
}

#[test]
fn printf_formats_as_c_does() {
    let double = |value: f64| format!("0x{:x}", value.to_bits());
    for (format, argument, expected) in [
        ("[%5d|%%]", "-42".to_owned(), "[  -42|%]"),
        ("%-+6ld|", "42".to_owned(), "+42   |"),
        ("%#010x", "255".to_owned(), "0x000000ff"),
        ("%#.0o", "0".to_owned(), "0"),
        ("%hhd", "200".to_owned(), "-56"),
        ("%*d", "0x700000003".to_owned(), "  7"),
        ("%c", "65".to_owned(), "A"),
        ("%p", "0".to_owned(), "(nil)"),
        ("%.3s", "generic(format)".to_owned(), "%.3"),
        ("%08.2f", double(-2.675), "-0002.67"),
        ("%E", double(12345.678), "1.234568E+04"),
        ("%g", double(0.0001), "0.0001"),
        ("%g", double(999_999.5), "1e+06"),
        ("%#.3g", double(100.0), "100."),
        ("%a", double(0.3125), "0x1.4p-2"),
        ("%.0a", double(1.5), "0x2p+0"),
        ("%05f", double(f64::INFINITY), "  inf"),
    ] {
        let outside = format!(
            ".extern .func (.param .u32 r) vprintf(.param .u64 f, .param .u64 a); {} .global .u64 arguments = {argument};",
            c_string("format", format)
        );
        let body = "cvta.const.u64 %d0, format; cvta.global.u64 %d1, arguments; call (%v), vprintf, (%d0, %d1);";
        let mut launch = Launch::new(&[&module(&outside, body)], false).unwrap();
        launch.size = [1; 3];
        assert_eq!(
            launch.run().unwrap()[0],
            1 + u32::from(format.contains('*'))
        );
        assert_eq!(launch.device.printed, expected, "{format}");
    }
}

#[test]
fn a_failed_assertion_prints_and_faults() {
    let outside = format!(
        ".extern .func __assertfail(); {} {}",
        c_string("what", "x > 0"),
        c_string("place", "a.cu")
    );
    let body = "mov.u64 %d0, what; mov.u64 %d1, place; setp.eq.u32 %p0, %t, 5; @%p0 call __assertfail, (%d0, %d1, 7, %d1, 1);";
    let mut launch = Launch::new(&[&module(&outside, body)], false).unwrap();
    let message = "a.cu:7: a.cu: block: [0,0,0], thread: [5,0,0] Assertion `x > 0` failed.";
    assert!(
        matches!(launch.run(), Err(Failure::Fault(fault)) if fault.kind == FaultKind::Assert(message.into()))
    );
}

#[test]
fn initialisers_have_shapes_expressions_and_addresses() {
    let outside = ".global .u32 grid[][3] = {{1}, {2 * (3 + 4), -1}}; .global .u64 pointer = generic(grid) + 12;";
    let words = run(outside, "ld.global.u64 %d0, [pointer]; ld.u32 %v, [%d0]; ld.global.u32 %r1, [grid+16]; st.u32 [%base+128], %r1;").unwrap();
    assert_eq!((words[0], words[32]), (14, u32::MAX));
}
