//! DejaGnu's target selectors, answered for an x86-64 Linux host with one nvptx device.

use anyhow::{Result, bail};

use crate::suite::{Group, Language, Model};
use crate::tcl;

const HOST_TRIPLET: &str = "x86_64-pc-linux-gnu";

/// What a selector can ask about.
pub struct Target<'a> {
    pub group: Group,
    /// The compiler flags in force at the directive.
    pub flags: &'a [String],
}

impl Target<'_> {
    /// Evaluates a keyword, a list of triplets, or an expression over `!`, `&&` and `||`.
    pub fn holds(&self, selector: &str) -> Result<bool> {
        let words = tcl::words(selector)?;
        self.evaluate(&words.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// Evaluates `target SELECTOR`. An `xfail SELECTOR` gives false where it holds, since GCC
    /// itself does not expect there what the directive asks for.
    pub fn selects(&self, clause: &str) -> Result<bool> {
        match clause.trim().split_once(char::is_whitespace) {
            Some(("target", selector)) => self.holds(selector),
            Some(("xfail", selector)) => Ok(!self.holds(selector)?),
            _ => bail!("`{clause}` is neither a `target` nor an `xfail` clause"),
        }
    }

    /// Evaluates the `SELECTOR [INCLUDE [EXCLUDE]]` arguments of `dg-skip-if` and its relatives.
    pub fn condition(&self, arguments: &[String]) -> Result<bool> {
        let [selector, lists @ ..] = arguments else {
            return Ok(true);
        };
        let list = |index: usize, default| match lists.get(index) {
            Some(list) => self.has_any_of(list),
            None => Ok(default),
        };
        Ok(self.holds(selector)? && list(0, true)? && !list(1, false)?)
    }

    /// Whether all the flags of some element of `list` are in force.
    fn has_any_of(&self, list: &str) -> Result<bool> {
        let in_force = |pattern| self.flags.iter().any(|flag| tcl::glob(pattern, flag));
        let sets = tcl::words(list)?;
        Ok(sets
            .iter()
            .any(|set| !set.is_empty() && set.split_whitespace().all(in_force)))
    }

    fn evaluate(&self, words: &[&str]) -> Result<bool> {
        let is_triplet = |word: &&str| tcl::glob("*-*-*", word);
        Ok(match words {
            ["!", operand] => !self.holds(operand)?,
            [left, "&&", right @ ..] => self.holds(left)? && self.evaluate(right)?,
            [left, "||", right @ ..] => self.holds(left)? || self.evaluate(right)?,
            [nested] if nested.contains(char::is_whitespace) => self.holds(nested)?,
            [_, ..] if words.iter().all(is_triplet) => {
                words.iter().any(|pattern| tcl::glob(pattern, HOST_TRIPLET))
            }
            [keyword] => self.effective(keyword)?,
            _ => bail!("malformed selector `{}`", words.join(" ")),
        })
    }

    fn effective(&self, keyword: &str) -> Result<bool> {
        Ok(match keyword {
            "c" => self.group.language == Language::C,
            "c++" => self.group.language == Language::Cxx,
            "avx_runtime" => is_x86_feature_detected!("avx"),
            "openacc_nvidia_accel_selected" => self.group.model == Model::OpenAcc,
            "__OPTIMIZE__" => self
                .flags
                .iter()
                .rfind(|flag| flag.starts_with("-O"))
                .is_some_and(|o| o != "-O0"),
            "__float128"
            | "fd_truncate"
            | "fpic"
            | "large_long_double"
            | "lp64"
            | "lto"
            | "offload_device"
            | "offload_device_nonshared_as"
            | "offload_device_nvptx"
            | "offload_target_nvptx"
            | "openacc_cuda"
            | "openacc_nvidia_accel_present"
            | "shared"
            | "size32plus"
            | "sse2_runtime"
            | "sync_int_long"
            | "tls"
            | "tls_runtime"
            | "vect_simd_clones"
            | "weak_undefined" => true,
            "aarch64_tiny"
            | "ia32"
            | "offload_device_any_intel_mic"
            | "offload_device_intel_mic"
            | "offload_device_shared_as"
            | "offload_target_amdgcn"
            | "openacc_cublas"
            | "openacc_cudart"
            | "openacc_host_selected"
            | "openacc_radeon_accel_present"
            | "openacc_radeon_accel_selected"
            | "run_expensive_tests" => false,
            _ => bail!(
                "unknown effective target `{keyword}`: add it to {}",
                file!()
            ),
        })
    }
}
