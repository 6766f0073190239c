//! How the runtime presents itself: as the library that a face stands in for.

use std::sync::OnceLock;

/// What differs from one compiler's runtime to another's.
pub struct Persona {
    /// The name that messages begin with.
    pub name: &'static str,
    /// The value of `_OPENMP`.
    pub version: u32,
    /// The value that the library's own variables imply for an `OMP_*` variable that is not set.
    pub implied: fn(&str) -> Option<String>,
}

static PERSONA: OnceLock<&Persona> = OnceLock::new();

/// Takes on `persona`, unless the runtime has one. This needs nothing of the C library.
pub fn adopt(persona: &'static Persona) {
    PERSONA.get_or_init(|| persona);
}

pub(super) fn persona() -> &'static Persona {
    const PLAIN: Persona = Persona {
        name: "dejawarp",
        version: 202011,
        implied: |_| None,
    };
    PERSONA.get().copied().unwrap_or(&PLAIN)
}
