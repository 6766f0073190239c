//! Unpacks the suite from the `gcc-12-source` package and lists its tests.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use xxhash_rust::xxh3::xxh3_64;

use crate::config::{Config, TestSet};
use crate::directives::Plan;

const PACKAGE_DIR: &str = "/usr/src/gcc-12";

/// Stand-ins for the headers that GCC's `configure` generates, and for NVIDIA's `cuda.h`. GCC's
/// own subset of that declares all that the tests call, but not for C++.
const HEADERS: [(&str, &str); 3] = [
    ("gstdint.h", "#include <stdint.h>\n"),
    ("config.h", "#define HAVE_PTHREAD_AFFINITY_NP 1\n"),
    (
        "cuda.h",
        "#include <sys/cdefs.h>\n__BEGIN_DECLS\n#include <cuda/cuda.h>\n__END_DECLS\n",
    ),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Model {
    OpenAcc,
    OpenMp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    C,
    Cxx,
    Fortran,
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Self::C => "c",
            Self::Cxx => "c++",
            Self::Fortran => "fortran",
        }
    }
}

/// The tests that one of the suite's `.exp` files runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    pub model: Model,
    pub language: Language,
}

impl Group {
    /// The folders of the group's tests, less the `libgomp.` prefix, each with its extensions.
    fn folders(self) -> Vec<(String, &'static str)> {
        let prefix = match self.model {
            Model::OpenAcc => "oacc-",
            Model::OpenMp => "",
        };
        let own = format!("{prefix}{}", self.language.name());
        let common = (format!("{prefix}c-c++-common"), "c");
        match self.language {
            Language::C => vec![(own, "c"), common],
            Language::Cxx => vec![(own, "C"), common],
            Language::Fortran => vec![(own, "f F f90 F90 f95 F95 f03 F03 f08 F08")],
        }
    }
}

/// One source file, to be built in one language.
pub struct Test {
    /// The path within the suite, less the `libgomp.` prefix.
    pub file: String,
    pub source: PathBuf,
    pub group: Group,
    pub plan: Plan,
    /// Whether it uses async queues or tasks.
    pub is_async: bool,
}

impl Test {
    pub fn name(&self) -> String {
        format!("{}::{}", self.group.language.name(), self.file)
    }
}

/// The unpacked part of GCC's source tree.
pub struct Suite {
    /// Named after the archive's content, so a path below it stands for the file's content too.
    root: PathBuf,
}

impl Suite {
    /// Unpacks the suite into `cache`, unless it is there already.
    pub fn unpack(cache: &Path) -> Result<Self> {
        let archive = archive().context("no GCC 12 sources: run scripts/install-test-tools")?;
        let hash = xxh3_64(&fs::read(&archive)?) ^ xxh3_64(format!("{HEADERS:?}").as_bytes());
        let root = cache.join(format!("source-{hash:016x}"));
        if !root.exists() {
            let staging = tempfile::tempdir_in(cache)?;
            let status = Command::new("tar")
                .args([
                    "--extract",
                    "--strip-components=1",
                    "--no-same-owner",
                    "--file",
                ])
                .arg(&archive)
                .args(["--wildcards", "--no-wildcards-match-slash"])
                .args(["*/libgomp/testsuite", "*/libgomp/*.h", "*/include"])
                .current_dir(&staging)
                .status()?;
            ensure!(status.success(), "cannot unpack {}", archive.display());
            for (name, text) in HEADERS {
                fs::write(staging.path().join("libgomp").join(name), text)?;
            }
            // Another runner may have got there first.
            fs::rename(&staging, &root).or_else(|e| if root.exists() { Ok(()) } else { Err(e) })?;
        }
        Ok(Self { root })
    }

    /// Where the tests' headers are.
    pub fn include_dirs(&self) -> [PathBuf; 3] {
        let common = self.path("oacc-c-c++-common");
        [self.root.join("include"), self.root.join("libgomp"), common]
    }

    /// The hand-written module that some tests load from their working directory.
    pub fn loadable_ptx(&self) -> PathBuf {
        self.path("oacc-c-c++-common/subr.ptx")
    }

    /// The place of a file or folder of the suite, named without the `libgomp.` prefix.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(format!("libgomp/testsuite/libgomp.{name}"))
    }

    /// Every test of the configured set, applicable or not.
    pub fn tests(&self, config: &Config) -> Result<Vec<Test>> {
        let mut tests = Vec::new();
        for model in [Model::OpenAcc, Model::OpenMp] {
            for language in [Language::C, Language::Cxx, Language::Fortran] {
                let group = Group { model, language };
                for (folder, extensions) in group.folders() {
                    for file in self.files(&folder, extensions)? {
                        let test = self.read(&file, group, config);
                        tests.extend(test.with_context(|| format!("libgomp.{file}"))?);
                    }
                }
            }
        }
        Ok(tests)
    }

    fn files(&self, folder: &str, extensions: &str) -> Result<Vec<String>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(self.path(folder))? {
            let entry = entry?;
            let file = format!("{folder}/{}", entry.file_name().display());
            if entry.file_type()?.is_dir() {
                files.extend(self.files(&file, extensions)?);
            } else if extensions
                .split(' ')
                .any(|e| file.ends_with(&format!(".{e}")))
            {
                files.push(file);
            }
        }
        files.sort();
        Ok(files)
    }

    /// The test in `file`, if it belongs to the configured set.
    fn read(&self, file: &str, group: Group, config: &Config) -> Result<Option<Test>> {
        let source = self.path(file);
        let mut plan = Plan::read(&read_lossy(&source)?, group, &config.level)?;
        let mut sources = vec![source.clone()];
        sources.extend(
            plan.additional_sources
                .iter()
                .map(|name| source.with_file_name(name)),
        );
        let text = with_includes(sources)?;
        plan.exclude(
            text.contains("\"../../../gcc/"),
            "includes a file from outside the suite",
        );
        let offloads = group.model == Model::OpenAcc || uses_target(&text);
        let wanted = offloads == (config.set == TestSet::Offload);
        Ok(wanted.then(|| Test {
            file: file.into(),
            source,
            group,
            plan,
            is_async: ["async", "wait", "task"]
                .iter()
                .any(|word| text.to_ascii_lowercase().contains(word)),
        }))
    }
}

fn archive() -> Result<PathBuf> {
    let entries = fs::read_dir(PACKAGE_DIR).context(PACKAGE_DIR)?;
    let names = entries
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    let name = names
        .filter(|name| name.starts_with("gcc-12") && name.contains(".tar."))
        .max();
    Ok(Path::new(PACKAGE_DIR).join(name.context("no archive in the gcc-12-source package")?))
}

fn read_lossy(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| path.display().to_string())?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The text of `sources` and of the files of the suite that they include.
fn with_includes(mut sources: Vec<PathBuf>) -> Result<String> {
    let mut all = String::new();
    let mut next = 0;
    while let Some(source) = sources.get(next).cloned() {
        let text = read_lossy(&source)?;
        for line in text.lines().filter(|line| line.contains("include")) {
            let included = line
                .split(['"', '\''])
                .nth(1)
                .map(|name| source.with_file_name(name));
            let included = included.and_then(|path| path.canonicalize().ok());
            sources.extend(included.filter(|path| path.is_file() && !sources.contains(path)));
        }
        all += &text;
        next += 1;
    }
    Ok(all)
}

/// Whether OpenMP source text has a `target` directive or calls a device memory routine.
fn uses_target(text: &str) -> bool {
    static TARGET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\bomp\s+target\b|directive\s*\(\s*target\b|\bomp_target_")
            .expect("the pattern is valid")
    });
    text.to_ascii_lowercase()
        .lines()
        .any(|line| line.contains("target") && TARGET.is_match(line))
}
