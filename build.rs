//! Gives the shared object its C names, and tells the command where to find it.
//!
//! Rust defines each entry point as `dejawarp_NAME`. Only the shared object's link adds the bare
//! name, so the command and programs that use the library do not replace functions of their own.

use std::{collections::BTreeMap, env, error::Error, fmt::Write, fs, path::PathBuf};

/// Each word is `NAME`, `NAME=OTHER` for a second name, `!NAME` for a call that is refused, or
/// `VERSION:` for the symbol version of the names after it.
const EXPORT_LISTS: &[&str] = &[
    "src/abi/cuda.exports",
    "src/abi/gomp.exports",
    "src/abi/gomp-offload.exports",
    "src/abi/libc.exports",
];
/// The simulator's own calls of these go to its private heap.
const WRAPPED: [&str; 5] = ["malloc", "calloc", "realloc", "free", "posix_memalign"];

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let mut arguments = String::from("-z initfirst -z now --build-id -init=dejawarp_start\n");
    for name in WRAPPED {
        writeln!(
            arguments,
            "--wrap={name} --defsym=__wrap_{name}=dejawarp_heap_{name}"
        )?;
    }

    let mut versions = BTreeMap::<String, String>::new();
    let mut refused = String::new();
    for list in EXPORT_LISTS {
        println!("cargo::rerun-if-changed={list}");
        let text = fs::read_to_string(list)?;
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        let mut version = "";
        for word in lines.flat_map(str::split_whitespace) {
            if let Some(label) = word.strip_suffix(':') {
                version = label;
                continue;
            }
            let entry = word.trim_start_matches('!');
            let (name, target) = entry.split_once('=').unwrap_or((entry, entry));
            if entry != word {
                write!(refused, " {name}")?;
            }
            writeln!(arguments, "--defsym={name}=dejawarp_{target}")?;
            write!(versions.entry(version.into()).or_default(), " {name};")?;
        }
    }
    fs::write(out.join("refused.rs"), format!("refused! {{{refused} }}\n"))?;
    for (index, (version, names)) in versions.iter().enumerate() {
        let script = out.join(format!("exports-{index}.map"));
        fs::write(&script, format!("{version} {{ global:{names} }};\n"))?;
        writeln!(
            arguments,
            "--version-script={:?}",
            script.display().to_string()
        )?;
    }
    let file = out.join("link-arguments");
    fs::write(&file, arguments)?;
    println!("cargo::rustc-cdylib-link-arg=-Wl,@{}", file.display());

    // OUT_DIR is PROFILE/build/PACKAGE/out.
    let profile = out.ancestors().nth(3).ok_or("OUT_DIR is too shallow")?;
    let object = profile.join("deps/libdejawarp.so");
    println!(
        "cargo::rustc-env=DEJAWARP_SHARED_OBJECT={}",
        object.display()
    );

    // The linker embeds it, because the link is redone after every change. Incremental compilation
    // would keep the bytes of an `.incbin` from an earlier build.
    let path = object.display().to_string();
    let file = out.join("embed-arguments");
    fs::write(&file, format!("-b binary {path:?} -b default\n"))?;
    println!("cargo::rustc-link-arg-bins=-Wl,@{}", file.display());
    let letter = |b: u8| {
        if b.is_ascii_alphanumeric() {
            b.into()
        } else {
            '_'
        }
    };
    let symbol: String = path.bytes().map(letter).collect();
    println!("cargo::rustc-env=DEJAWARP_EMBEDDED=_binary_{symbol}");
    Ok(())
}
