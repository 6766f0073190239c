//! Reads what a scenario expects from its comments. `scenarios/README.md` describes them.

/// A scenario's directives.
#[derive(Default)]
pub struct Header {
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
    pub flaky: Option<String>,
    pub marks: Vec<Mark>,
}

/// Something that must be reported at a line.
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
            "flaky" => self.flaky = Some(value.into()),
            _ => panic!("`{key}` is not a directive"),
        }
    }
}
