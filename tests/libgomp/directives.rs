//! Reads a test's `dg-` directives into a plan for building and running it.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex_lite::Regex;

use crate::selector::Target;
use crate::suite::{Group, Language, Model};
use crate::tcl;

/// How to build and run one test, and what it must do.
#[derive(Default)]
pub struct Plan {
    /// The flags that the test's `.exp` file gives it, which `dg-options` leaves in place.
    fixed_flags: Vec<String>,
    own_flags: Vec<String>,
    pub additional_sources: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// A regular expression that the merged output streams must contain.
    pub output: String,
    pub should_fail: bool,
    /// GCC expects that it may not be able to compile the test.
    pub may_not_build: bool,
    /// Why the test says nothing about this target, if so.
    pub not_applicable: Option<String>,
}

impl Plan {
    /// Interprets the directives in `text`. `level` replaces the suite's list of `-O` options.
    pub fn read(text: &str, group: Group, level: &str) -> Result<Self> {
        static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\{[ \t]+(dg-[-a-z]+)[ \t]+(.*)[ \t]+\}").expect("the pattern is valid")
        });
        let mut plan = Self::default_for(group, level);
        for (index, line) in text
            .lines()
            .enumerate()
            .filter(|(_, line)| line.contains("dg-"))
        {
            if let Some((_, [name, arguments])) = DIRECTIVE.captures(line).map(|c| c.extract()) {
                plan.apply(group, name, arguments)
                    .with_context(|| format!("line {}: {name}", index + 1))?;
            }
        }
        Ok(plan)
    }

    /// The compiler flags, in order.
    pub fn flags(&self) -> Vec<String> {
        [&self.fixed_flags[..], &self.own_flags].concat()
    }

    fn default_for(group: Group, level: &str) -> Self {
        let mut plan = Self::default();
        match group.model {
            Model::OpenMp => plan.fixed_flags = split("-fopenmp"),
            Model::OpenAcc => {
                plan.fixed_flags = split("-fopenacc -DACC_DEVICE_TYPE_nvidia=1 -DACC_MEM_SHARED=0");
                plan.environment
                    .push(("ACC_DEVICE_TYPE".into(), "nvidia".into()));
            }
        }
        // Only for OpenMP in C and C++ is the level a default that `dg-options` drops.
        if group.model == Model::OpenMp && group.language != Language::Fortran {
            plan.own_flags.push(level.into());
        } else {
            plan.fixed_flags.push(level.into());
        }
        plan
    }

    fn apply(&mut self, group: Group, name: &str, arguments: &str) -> Result<()> {
        // These check the compiler's diagnostics and dumps, hold on any x86-64 Linux host, or
        // give time limits that are meant for hardware.
        const IRRELEVANT: &str = "dg-add-options dg-bogus dg-error dg-final \
            dg-line dg-message dg-missed dg-note dg-optimized dg-prune-output dg-require-alias \
            dg-timeout dg-timeout-factor dg-warning";
        if IRRELEVANT.split(' ').any(|irrelevant| irrelevant == name) {
            return Ok(());
        }
        let arguments = tcl::words(arguments)?;
        let (first, rest) = arguments.split_first().context("no arguments")?;
        let flags = self.flags();
        let target = Target {
            group,
            flags: &flags,
        };
        let selected = || {
            rest.first()
                .map_or(Ok(true), |clause| target.selects(clause))
        };
        match name {
            "dg-do" if first != "run" => self.exclude(true, "is only compiled or linked"),
            "dg-do" => self.exclude(!selected()?, "is for another target"),
            "dg-require-effective-target" => {
                self.exclude(
                    selected()? && !target.holds(first)?,
                    &format!("needs {first}"),
                );
            }
            "dg-skip-if" => self.exclude(target.condition(rest)?, "skips this target or level"),
            "dg-xfail-run-if" => self.exclude(target.condition(rest)?, "fails on hardware (xfail)"),
            "dg-xfail-if" => self.may_not_build |= target.condition(rest)?,
            "dg-excess-errors" => self.may_not_build |= selected()?,
            "dg-shouldfail" => self.should_fail |= target.condition(rest)?,
            "dg-options" if selected()? => self.own_flags = split(first),
            "dg-additional-options" if selected()? => self.own_flags.extend(split(first)),
            "dg-output" if selected()? => self.output.push_str(first),
            "dg-options" | "dg-additional-options" | "dg-output" => {}
            "dg-additional-sources" => self.additional_sources = split(first),
            "dg-set-target-env-var" => {
                self.environment
                    .push((first.clone(), rest.first().context("no value")?.clone()));
            }
            _ => bail!("unknown directive: add it to {}", file!()),
        }
        Ok(())
    }

    /// Marks the test as not applicable if `condition` holds. The first reason stands.
    pub fn exclude(&mut self, condition: bool, reason: &str) {
        if condition {
            self.not_applicable.get_or_insert_with(|| reason.into());
        }
    }
}

fn split(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}
