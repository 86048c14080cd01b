//! The languages that programs are written in.

use std::path::Path;

/// What a file's name says that it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    M,
    /// `.frag`, `.fsh`, `.fs` or `.glsl`
    FragmentShader,
    /// `.vert`, `.vsh` or `.vs`
    VertexShader,
}

impl Language {
    pub fn of(path: impl AsRef<Path>) -> Language {
        match path.as_ref().extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("frag" | "fsh" | "fs" | "glsl") => Language::FragmentShader,
            Some("vert" | "vsh" | "vs") => Language::VertexShader,
            _ => Language::M,
        }
    }
}
