//! Checks a file in `forms/`: each form, then its recorded answers on indented lines.

use std::io::Write;

use crate::answers::{Outcome, compress, expand};
use crate::cuda::Gpu;
use crate::form::{Form, Tolerance};
use crate::operands::{ALL_ROWS, Kind, LISTED_ROWS, Sets, mix};
use crate::warps::{self, Answers, describe};

const INDENT: &str = "  ";

/// Runs every form in `text`, and writes all rows with their answers to `dump`.
pub fn check(gpu: &Gpu, sets: &Sets, text: &str, mut dump: Option<impl Write>) -> Outcome {
    let mut outcome = Outcome::default();
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        outcome.rewritten += &format!("{line}\n");
        if line.is_empty() || line.starts_with("//") {
            continue;
        }
        let recorded: Vec<_> =
            std::iter::from_fn(|| lines.next_if(|next| next.starts_with(INDENT))).collect();
        outcome.cases += 1;
        let result = Form::parse(line, sets).and_then(|form| {
            let answers = warps::run(gpu, &form)?;
            if let Some(dump) = &mut dump {
                write_rows(dump, line, &form, &answers).map_err(|error| error.to_string())?;
            }
            outcome.rewritten += &record(&form, &answers);
            Ok(compare(&form, &answers, &recorded))
        });
        match result {
            Ok(differences) if differences.is_empty() => {}
            Ok(differences) => outcome
                .differences
                .push(format!("{line}\n{}", differences.join("\n"))),
            Err(error) => outcome.errors.push(format!("{line}\n{INDENT}{error}")),
        }
    }
    outcome
}

/// A hash of the answers in all rows, taking all NaNs as one. Approximations have none.
fn digest_line(form: &Form, answers: &Answers) -> Option<String> {
    if let Tolerance::Within { .. } = form.tolerance {
        return None;
    }
    let mut hash = 0;
    for (output, values) in form.outputs.iter().zip(answers) {
        for &value in values {
            hash = mix(hash
                ^ if output.set.kind.is_nan(value) {
                    u64::MAX
                } else {
                    value
                });
        }
    }
    Some(format!("{INDENT}digest {:08x}", hash as u32))
}

fn record(form: &Form, answers: &Answers) -> String {
    let listed = form.outputs.iter().zip(answers).map(|(output, values)| {
        let words: Vec<_> = values[..LISTED_ROWS]
            .iter()
            .map(|value| format!("{value:x}"))
            .collect();
        format!("{INDENT}{} = {}", output.name, compress(&words))
    });
    listed
        .chain(digest_line(form, answers))
        .map(|line| line + "\n")
        .collect()
}

fn compare(form: &Form, answers: &Answers, recorded: &[&str]) -> Vec<String> {
    let mut differences = Vec::new();
    for (output, values) in form.outputs.iter().zip(answers) {
        let prefix = format!("{INDENT}{} = ", output.name);
        let expected = recorded
            .iter()
            .find_map(|line| expand(line.strip_prefix(&prefix)?));
        let Some(expected) = expected.filter(|words| words.len() == LISTED_ROWS) else {
            return vec![format!(
                "{INDENT}no answers are recorded for {}",
                output.name
            )];
        };
        for (row, (&found, expected)) in values.iter().zip(expected).enumerate() {
            if !agrees(form, row, output.set.kind, found, expected) {
                let inputs = describe(form, |_| row);
                differences.push(format!("{prefix}{found:x}, not {expected:x}, for{inputs}"));
            }
        }
    }
    let digest = digest_line(form, answers);
    if differences.is_empty() && digest.is_some_and(|line| !recorded.contains(&line.as_str())) {
        differences.push(format!(
            "{INDENT}the listed rows agree, but the digest of all rows does not"
        ));
    }
    differences
}

fn agrees(form: &Form, row: usize, kind: Kind, found: u64, expected: u64) -> bool {
    let special_input = form.inputs.iter().any(|input| {
        let value = input.set.kind.float(input.rows()[row]);
        value.is_some_and(|value| value == 0.0 || !value.is_finite())
    });
    match (form.tolerance, kind.float(found).zip(kind.float(expected))) {
        _ if found == expected => true,
        (Tolerance::Exact, _) | (_, None) => false,
        (_, Some((found, expected))) if expected.is_nan() => found.is_nan(),
        // The hardware and the simulator may each be off by the bound.
        (Tolerance::Within { bound, floor }, Some((found, expected))) => {
            !special_input
                && expected.is_finite()
                && (found - expected).abs() <= 2.0 * bound * expected.abs().max(floor)
        }
        (Tolerance::AnyNan, _) => false,
    }
}

fn write_rows(
    dump: &mut impl Write,
    line: &str,
    form: &Form,
    answers: &Answers,
) -> std::io::Result<()> {
    writeln!(dump, "{line}")?;
    for row in 0..ALL_ROWS {
        write!(dump, "{} ->", describe(form, |_| row))?;
        for values in answers {
            write!(dump, " {:x}", values[row])?;
        }
        writeln!(dump)?;
    }
    Ok(())
}
