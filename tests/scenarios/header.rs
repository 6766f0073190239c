//! Reads what a scenario expects from its comments. `scenarios/README.md` describes them.

/// A scenario's directives.
#[derive(Clone, Default)]
pub struct Header {
    /// What tells its test from the others of the same file.
    pub suffix: String,
    pub flags: Vec<String>,
    pub options: Vec<String>,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub status: Option<i32>,
    pub stdout: Option<String>,
    pub stderr: Vec<String>,
    pub inexact: bool,
    pub explore: Option<u32>,
    pub native: Option<u32>,
    pub flaky: Vec<String>,
    pub marks: Vec<Mark>,
}

/// Something that must be reported at a line.
#[derive(Clone)]
pub struct Mark {
    pub line: usize,
    /// A kind of finding, `trap` or `error`.
    pub kind: String,
    /// Part of the message.
    pub text: String,
}

impl Header {
    pub fn parse(source: &str) -> Self {
        let mut header = Self::default();
        for (index, line) in source.lines().enumerate() {
            let after = |markers: [&str; 2]| {
                let (_, rest) = markers.iter().find_map(|marker| line.split_once(marker))?;
                let (key, value) = rest.split_once(':').unwrap_or((rest, ""));
                Some((key.trim(), value.strip_prefix(' ').unwrap_or(value)))
            };
            if let Some((key, value)) = after(["//@", "!@"]) {
                header.set(key, value);
            } else if let Some((kind, text)) = after(["//~", "!~"]) {
                header.marks.push(Mark {
                    line: index + 1,
                    kind: kind.into(),
                    text: text.into(),
                });
            }
        }
        header
    }

    /// An OpenMP or OpenACC program that names no runtime must hold under both.
    pub fn for_each_runtime(self) -> Vec<Self> {
        let uses_one = ["-fopenmp", "-fopenacc"]
            .iter()
            .any(|flag| self.flags.iter().any(|f| f == flag));
        if !uses_one || self.options.iter().any(|option| option == "--runtime") {
            return vec![self];
        }
        let under = |runtime: &str| {
            let mut header = self.clone();
            header.options.extend(["--runtime".into(), runtime.into()]);
            header.suffix = format!(" ({runtime})");
            header
        };
        vec![under("builtin"), under("system")]
    }

    fn set(&mut self, key: &str, value: &str) {
        let words = || shlex::split(value).expect("balanced quotes");
        match key {
            "flags" => self.flags.extend(words()),
            "options" => self.options.extend(words()),
            "args" => self.args.extend(words()),
            "env" => {
                let (name, value) = value.split_once('=').expect("env: NAME=VALUE");
                self.env.push((name.into(), value.into()));
            }
            "status" => self.status = Some(value.parse().expect("status: NUMBER")),
            "stdout" => *self.stdout.get_or_insert_default() += &format!("{value}\n"),
            "stderr" => self.stderr.push(value.into()),
            "inexact" => self.inexact = true,
            "explore" => self.explore = Some(value.parse().expect("explore: NUMBER")),
            "native" => self.native = Some(value.parse().expect("native: NUMBER")),
            "flaky" => self.flaky.push(value.into()),
            _ => panic!("`{key}` is not a directive"),
        }
    }
}
