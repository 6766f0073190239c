//! The command as a user meets it: exit statuses, messages, reports and files.

mod cc;
mod explore;
mod install;
mod profiling;
mod replay;
mod run;
#[path = "../sandbox/mod.rs"]
mod sandbox;

use std::{fs, path::Path};

use sandbox::{Ended, SCENARIOS, Sandbox};
use serde_json::Value;

impl Sandbox {
    /// A sandbox in which `./program` is this C source.
    fn with(source: &str, flags: &[&str]) -> Self {
        let sandbox = Self::new();
        sandbox.compile(source, flags, "program");
        sandbox
    }

    /// A sandbox in which `./program` is a scenario that passes by default and fails on some seeds.
    fn flaky() -> Self {
        let sandbox = Self::new();
        let source = Path::new(SCENARIOS).join("flaky/missing-wait.c");
        sandbox.build(&source, &["-fopenacc"], "program");
        sandbox
    }

    fn compile(&self, source: &str, flags: &[&str], output: &str) {
        let includes = ["signal", "stdio", "stdlib", "string", "unistd"];
        let includes = includes.map(|name| format!("#include <{name}.h>\n"));
        self.write("program.c", includes.concat() + source);
        self.build(&self.path("program.c"), flags, output);
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    /// Runs the command with the words of `line`.
    fn call(&self, line: &str) -> Ended {
        Ended::of(&mut self.command(&shlex::split(line).unwrap()))
    }

    /// Runs a line of shell, in which `dejawarp` is the command.
    fn shell(&self, line: &str) -> Ended {
        let folder = Path::new(sandbox::DEJAWARP).parent().unwrap().display();
        let mut shell = std::process::Command::new("bash");
        shell.env(
            "PATH",
            format!("{folder}:{}", std::env::var("PATH").unwrap()),
        );
        Ended::of(shell.args(["-c", line]).current_dir(self.path("")))
    }
}

const EMPTY: &str = "int main(void) {}";
/// Prints the first number on standard input, and exits with it.
const READS: &str =
    r#"int main(void) { int n = 0; scanf("%d", &n); printf("%d\n", n); return n; }"#;
const OFFLOADS: &str = "int main(void) {
    int x = 1;
    #pragma acc serial copy(x)
    x = 0;
    return x;
}";
