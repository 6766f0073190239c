//! Random programs give the same bits with simplification and vector instructions as without.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use crate::device::{module, run_modules};

/// `R`, `D` and `P` stand for registers of each class; `r` and `d` may be constants too. `@` is an
/// address in the buffer and `#` one in shared memory, which are in bounds if the program is lucky.
const INSTRUCTIONS: &[&str] = &[
    "mov.u32 R, r",
    "mov.u64 D, d",
    "mul.wide.s32 %d9, r, r ; add.s64 D, %d9, d",
    "mov.u32 R, %laneid",
    "mov.u32 R, %ctaid.x",
    "ld.param.u32 R, [out+4]",
    "mov.b64 D, {r, r}",
    "mov.b64 {R, R}, d",
    "add.s32 R, r, r",
    "add.s64 D, d, d",
    "sub.u32 R, r, r",
    "sub.u64 D, d, d",
    "neg.s32 R, r",
    "not.b64 D, d",
    "mul.lo.s32 R, r, r",
    "mul.lo.u64 D, d, d",
    "mul.hi.u32 R, r, r",
    "mul.hi.s32 R, r, r",
    "mul.wide.s32 D, r, r",
    "mul.wide.u32 D, r, r",
    "mul.wide.s16 R, r, r",
    "mad.lo.s32 R, r, r, r",
    "mad.lo.u64 D, d, d, d",
    "mad.wide.s32 D, r, r, d",
    "mad.wide.u32 D, r, r, d",
    "vsub.u32.u32.u32.add R, r, r, r",
    "div.s32 R, r, r",
    "rem.u32 R, r, r",
    "min.s64 D, d, d",
    "max.u32 R, r, r",
    "abs.s32 R, r",
    "shl.b32 R, r, r",
    "shl.b64 D, d, r",
    "shr.s32 R, r, r",
    "shr.u32 R, r, r",
    "shr.s64 D, d, r",
    "shr.u64 D, d, r",
    "and.b32 R, r, r",
    "xor.b64 D, d, d",
    "bfe.u32 R, r, r, r",
    "bfi.b64 D, d, d, r, r",
    "shf.l.wrap.b32 R, r, r, r",
    "cvt.s64.s32 D, r",
    "cvt.u64.u32 D, r",
    "cvt.u32.u64 R, d",
    "cvt.s32.s8 R, r",
    "selp.b32 R, r, r, P",
    "selp.b64 D, d, d, P",
    "setp.lt.s32 P, r, r",
    "setp.ge.u32 P, r, r",
    "setp.gt.s64 P, d, d",
    "setp.le.u64 P, d, d",
    "setp.ne.u32 P, r, r",
    "setp.gtu.f32 P, R, R",
    "setp.lt.f64 P, D, D",
    "xor.pred P, P, P",
    "add.f32 R, R, R",
    "fma.rn.f32 R, R, R, R",
    "fma.rm.f32 R, R, R, R",
    "mul.ftz.f32 R, R, R",
    "min.f32 R, R, R",
    "add.f64 D, D, D",
    "fma.rn.f64 D, D, D, D",
    "div.rn.f64 D, D, D",
    "max.f64 D, D, D",
    "neg.f64 D, D",
    "sqrt.rn.f32 R, R",
    "ex2.approx.ftz.f32 R, R",
    "cvt.rn.f32.s32 R, r",
    "cvt.f64.f32 D, R",
    "cvt.rn.f32.f64 R, D",
    "cvt.rzi.s32.f32 R, R",
    "cvt.sat.f32.f32 R, R",
    "shfl.idx.b32 R, r, r, 31",
    "shfl.down.b32 R|P, r, 3, 31",
    "shfl.bfly.b32 R, r, 8, 31",
    "ld.u32 R, [@]",
    "ld.s8 R, [@]",
    "ld.s32 D, [@]",
    "ld.u64 D, [@]",
    "ld.v2.u32 {R, R}, [@]",
    "st.u32 [@], r",
    "st.u16 [@], r",
    "st.u64 [@], d",
    "st.v2.u32 [@], {r, r}",
    "atom.add.u32 R, [@], r",
    "atom.add.f32 R, [@], R",
    "ld.shared.u32 R, [#]",
    "st.shared.u32 [#], r",
    "st.shared.u64 [#], d",
    "red.shared.max.s32 [#], r",
    "st.local.u64 [a], d",
    "st.local.u32 [a+4], r",
    "ld.local.u64 D, [a]",
    "ld.local.s32 D, [a+4]",
];

const NARROW: &[&str] = &[
    "0",
    "1",
    "2",
    "4",
    "8",
    "32",
    "-1",
    "-16",
    "0x7ffffff0",
    "0x80000010",
    "0x7fc00001",
    "%t",
];
const WIDE: &[&str] = &[
    "0",
    "1",
    "-8",
    "0xfffffff0",
    "0x7ffffffffffffff0",
    "0x100000000",
];

/// Ways to make an offset that is a multiple of 8 or, for 32-bit values alone, of 4.
const OFFSETS: &[&str] = &[
    "mov.u32 %r8, 16;",
    "shl.b32 %r8, %t, 3;",
    "mul.lo.u32 %r8, %t, SIZE;",
    "mad.lo.s32 %r8, %t, -8, 248;",
    "and.b32 %r8, %t, 15; mul.lo.u32 %r8, %r8, SIZE;",
    "and.b32 %r8, %t, 16;",
    "and.b32 %r8, %r1, 248;",
];

fn statement() -> impl Strategy<Value = String> {
    (select(INSTRUCTIONS), any::<[Index; 8]>(), 0..12usize).prop_map(|(pattern, choices, guard)| {
        let (name, operands) = pattern.split_once(' ').unwrap();
        let mut text = String::new();
        let size = if name.ends_with("64") || name.contains("v2") {
            "8"
        } else {
            "4"
        };
        if operands.contains(['@', '#']) {
            text += &choices[7].get(OFFSETS).replace("SIZE", size);
            text += "cvt.u64.u32 %d8, %r8; add.u64 %d8, %d8, %base; add.u32 %r8, %r8, s;";
        }
        text += ["@%p0 ", "@!%p1 ", "@%p2 "].get(guard).unwrap_or(&"");
        text += name;
        let mut choices = choices.iter();
        for operand in format!(" {operands}").split_inclusive([' ', ',', '[', ']', '{', '}', '|']) {
            let (letter, end) = operand.split_at(
                operand
                    .trim_end_matches([' ', ',', '[', ']', '{', '}', '|'])
                    .len(),
            );
            let mut pick = |count: usize| choices.next().unwrap().index(count);
            let mut either = |prefix: &str, constants: &[&str]| match pick(2 * constants.len()) {
                index if index < constants.len() => constants[index].to_owned(),
                index => format!("{prefix}{}", index % 4),
            };
            text += &match letter {
                "r" => either("%r", NARROW),
                "d" => either("%d", WIDE),
                "R" => format!("%r{}", pick(4)),
                "D" => format!("%d{}", pick(4)),
                "P" => format!("%p{}", pick(3)),
                "@" => "%d8".to_owned(),
                "#" => "%r8".to_owned(),
                other => other.to_owned(),
            };
            text += end;
        }
        text + ";\n"
    })
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn vector_and_portable_handlers_agree(statements in prop::collection::vec(statement(), 1..40), threads in select(&[32, 32, 32, 19, 1][..])) {
        let start = ".local .align 8 .b8 a[8]; mov.u32 %r0, %ctaid.x; add.u32 %r0, %r0, %t; mul.lo.u32 %r1, %r0, %t; mul.lo.u32 %r1, %r1, 0x9e3779b9; mov.u64 %d0, %own;
            mul.wide.s32 %d1, %r1, %r1; setp.lt.u32 %p0, %t, 11; setp.lt.s32 %p1, %r1, 0;";
        let end: String = (0..4)
            .map(|i| format!("mad.lo.u32 %v, %v, 31, %r{i}; mov.b64 {{%r9, %r10}}, %d{i}; mad.lo.u32 %v, %v, 31, %r9; mad.lo.u32 %v, %v, 31, %r10; @%p{i} add.u32 %v, %v, 1;"))
            .collect();
        let text = module(".shared .align 8 .b8 s[256];", &format!("{start}\n{}{end} add.u64 %own, %own, 512;", statements.concat()));
        prop_assert!(run_modules(&[&text], |launch| (launch.size, launch.blocks) = ([threads, 1, 1], 2)).is_ok());
    }
}
