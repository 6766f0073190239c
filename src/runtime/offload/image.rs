//! A program's device code, and how it corresponds to the host's.

use crate::device::{Extent, Kernel, Properties};

/// A device variable's name, and bytes for it.
pub type Setting = (&'static str, Box<[u8]>);

/// The device code of one executable or shared object.
pub struct Image {
    /// Tells it from other images.
    pub key: u64,
    /// PTX modules, to be linked together.
    pub texts: Vec<&'static [u8]>,
    pub kernels: Vec<KernelEntry>,
    pub variables: Vec<VariableEntry>,
    /// The values for variables that the device's libraries expect the host to fill, given the
    /// device and its number. Those that the image lacks are passed over.
    pub settings: fn(&Properties, u32) -> Vec<Setting>,
}

#[derive(Clone, Copy, Debug)]
pub struct KernelEntry {
    /// The host address by which the program names it.
    pub host: u64,
    pub name: &'static str,
    /// The gangs, workers and vector length that it was compiled for. Zero leaves one open.
    pub shape: [u32; 3],
}

/// A variable that exists on both sides.
#[derive(Clone, Copy, Debug)]
pub struct VariableEntry {
    pub host: Extent,
    pub name: &'static str,
    /// Whether the device has only a pointer, which is set when the variable is mapped.
    pub link: bool,
}

/// A kernel that is ready to launch.
#[derive(Clone, Copy, Debug)]
pub struct LoadedKernel {
    pub entry: KernelEntry,
    pub kernel: Kernel,
}
