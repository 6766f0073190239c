//! The libraries that the shared object can stand in for, and how a run is kept from seeing one.

use std::mem::{offset_of, size_of};

use anyhow::{Context, Result};
use object::{
    LittleEndian, Object, ObjectSection,
    elf::Sym64,
    read::elf::{ElfFile64, Sym},
};

/// The name that programs record for the CUDA driver.
pub const DRIVER: &str = "libcuda.so.1";
const RUNTIME_VERSIONS: [&str; 4] = ["GOMP_", "OMP_", "OACC_", "GOACC_"];

/// Which libraries the shared object stands in for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Faces {
    /// The CUDA driver.
    Driver,
    /// The OpenMP and OpenACC runtime.
    Runtime,
    Both,
}

impl Faces {
    pub fn name(self) -> &'static str {
        match self {
            Self::Driver => "driver",
            Self::Runtime => "runtime",
            Self::Both => "both",
        }
    }

    /// The loader sees that these are one file, and keeps one instance.
    pub fn aliases(self) -> &'static [&'static str] {
        match self {
            Self::Driver => &[DRIVER, "libcuda.so"],
            Self::Runtime => &["libgomp.so.1"],
            Self::Both => &[DRIVER, "libcuda.so", "libgomp.so.1"],
        }
    }

    /// A copy of `library` in which the symbols of the other face are local, so that the loader
    /// passes over them.
    pub fn show_only(self, library: &[u8]) -> Result<Vec<u8>> {
        let (elf, endian) = (ElfFile64::<LittleEndian>::parse(library)?, LittleEndian);
        let symbols = elf.elf_dynamic_symbol_table();
        let table = elf.section_by_index(symbols.section())?.file_range();
        let (table, _) = table.context("the library has no symbols")?;
        let versions = elf.elf_section_table().versions(endian, library)?;
        let versions = versions.unwrap_or_default();

        let mut copy = library.to_vec();
        for (index, symbol) in symbols.enumerate() {
            let version = versions.version(versions.version_index(endian, index).index())?;
            let version = version.map(|version| version.name()).unwrap_or_default();
            let name = symbols.symbol_name(endian, symbol)?;
            let is_hidden = match self {
                Self::Driver => RUNTIME_VERSIONS
                    .iter()
                    .any(|v| version.starts_with(v.as_bytes())),
                Self::Runtime => matches!(name, [b'c', b'u', b'A'..=b'Z', ..]),
                Self::Both => false,
            };
            if is_hidden && !symbol.is_undefined(endian) {
                type Entry = Sym64<LittleEndian>;
                let entry = table as usize + index.0 * size_of::<Entry>();
                // The binding is the high half of the byte, and zero is STB_LOCAL.
                copy[entry + offset_of!(Entry, st_info)] &= 0x0f;
            }
        }
        Ok(copy)
    }
}
