//! Legalisation and selection, checked on the simulator against `Elem::fold`, and by the instructions chosen.

mod bench;
mod control;
mod samples;
mod shapes;
mod values;
