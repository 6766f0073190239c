//! Recorded answers as text: hexadecimal words, with `WORD*N` for N in a row.

/// Writes `words`, which are already text.
pub fn compress(words: &[String]) -> String {
    let run = |run: &[String]| match run {
        [word, _, _, ..] => format!("{word}*{}", run.len()),
        _ => run.join(" "),
    };
    words
        .chunk_by(|a, b| a == b)
        .map(run)
        .collect::<Vec<_>>()
        .join(" ")
}

/// Reads what [`compress`] wrote.
pub fn expand(text: &str) -> Option<Vec<u64>> {
    let mut words = Vec::new();
    for run in text.split_whitespace() {
        let (word, count) = run.split_once('*').unwrap_or((run, "1"));
        words.extend(std::iter::repeat_n(
            u64::from_str_radix(word, 16).ok()?,
            count.parse().ok()?,
        ));
    }
    Some(words)
}

/// What running one file gave.
#[derive(Default)]
pub struct Outcome {
    /// The file, with this run's answers in place of the recorded ones.
    pub rewritten: String,
    pub cases: usize,
    /// Cases that could not be run, or that contradicted themselves.
    pub errors: Vec<String>,
    /// Cases whose answers are not the recorded ones.
    pub differences: Vec<String>,
}
