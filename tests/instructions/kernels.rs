//! Checks a module in `kernels/`. A line `//! launch NAME [grid=X,Y,Z] [block=X,Y,Z] [shared=N]`
//! runs a kernel with the address of a buffer. The lines after it are what the hardware did:
//! `//= ` and 32 words of the buffer (`-` where it wrote nothing), or `//> ` and a printed line.

use std::io::{Read, Seek};
use std::os::fd::{AsFd, AsRawFd};

use crate::answers::{Outcome, compress};
use crate::cuda::{Gpu, Module, Shape};

const BUFFER_WORDS: usize = 4096;
const WORDS_PER_LINE: usize = 32;
const UNWRITTEN: u32 = 0xa5a5_a5a5;

/// Makes every launch that `text` asks for.
pub fn check(gpu: &Gpu, text: &str) -> Outcome {
    let mut outcome = Outcome::default();
    let module = match gpu.load(text) {
        Ok(module) => module,
        Err(error) => {
            return Outcome {
                errors: vec![error],
                ..outcome
            };
        }
    };
    let is_answer = |line: &&str| line.starts_with("//=") || line.starts_with("//>");
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        outcome.rewritten += &format!("{line}\n");
        let Some(request) = line.strip_prefix("//! launch ") else {
            continue;
        };
        let recorded: Vec<_> = std::iter::from_fn(|| lines.next_if(is_answer)).collect();
        outcome.cases += 1;
        match launch(gpu, &module, request) {
            Ok(found) => {
                outcome
                    .rewritten
                    .extend(found.iter().map(|line| format!("{line}\n")));
                if found != recorded {
                    outcome
                        .differences
                        .push(format!("{request}{}", compare(&found, &recorded)));
                }
            }
            Err(error) => outcome.errors.push(format!("{request}\n  {error}")),
        }
    }
    outcome.errors.extend(gpu.unload(module).err());
    outcome
}

fn compare(found: &[String], recorded: &[&str]) -> String {
    let lines = (0..found.len().max(recorded.len())).filter_map(|index| {
        let found = found.get(index).map_or("nothing", String::as_str);
        let recorded = recorded.get(index).unwrap_or(&"nothing");
        (found != *recorded)
            .then(|| format!("\n  line {index} is {found}\n     and not {recorded}"))
    });
    lines.collect()
}

fn parse_shape<'a>(settings: impl Iterator<Item = &'a str>) -> Option<Shape> {
    let mut shape = Shape {
        grid: [1; 3],
        block: [32, 1, 1],
        shared_bytes: 0,
    };
    for setting in settings {
        let (name, numbers) = setting.split_once('=')?;
        let target = match name {
            "grid" => &mut shape.grid[..],
            "block" => &mut shape.block[..],
            "shared" => std::slice::from_mut(&mut shape.shared_bytes),
            _ => return None,
        };
        for (slot, number) in target.iter_mut().zip(numbers.split(',')) {
            *slot = number.parse().ok()?;
        }
    }
    Some(shape)
}

fn launch(gpu: &Gpu, module: &Module, request: &str) -> Result<Vec<String>, String> {
    let mut words = request.split_whitespace();
    let kernel = words.next().unwrap_or_default();
    let shape = parse_shape(words).ok_or("expected grid=, block= or shared=")?;
    let mut buffer = vec![UNWRITTEN; BUFFER_WORDS];
    let run = || gpu.run(module, kernel, shape, &mut buffer);
    let (result, printed) = capture_stdout(run).map_err(|error| error.to_string())?;
    result?;

    while buffer.pop_if(|word| *word == UNWRITTEN).is_some() {}
    let show = |&word: &u32| {
        if word == UNWRITTEN {
            "-".into()
        } else {
            format!("{word:x}")
        }
    };
    let words: Vec<_> = buffer.iter().map(show).collect();
    let written = words
        .chunks(WORDS_PER_LINE)
        .map(|line| format!("//= {}", compress(line)));
    let lines: Vec<_> = written
        .chain(printed.lines().map(|line| format!("//> {line}")))
        .collect();
    if lines.is_empty() {
        Err("it wrote and printed nothing".into())
    } else {
        Ok(lines)
    }
}

/// Runs `action`, and returns with its result what the driver printed meanwhile.
fn capture_stdout<T>(action: impl FnOnce() -> T) -> std::io::Result<(T, String)> {
    let redirect = |to: i32| {
        // SAFETY: flushing all C streams has no preconditions, and both descriptors are open.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::dup2(to, libc::STDOUT_FILENO);
        }
    };
    let original = std::io::stdout().as_fd().try_clone_to_owned()?;
    let mut file = tempfile::tempfile()?;
    redirect(file.as_raw_fd());
    let result = action();
    redirect(original.as_raw_fd());
    let mut printed = String::new();
    file.rewind()?;
    file.read_to_string(&mut printed)?;
    Ok((result, printed))
}
