//! Leaves Python's symbols to the interpreter that loads the module, so that a plain `cargo build` links on macOS too.

fn main() {
    pyo3_build_config::add_extension_module_link_args();
}
