//! The shared back end on the mesh's instruction set, checked on its simulator.

mod generation;
mod selection;
