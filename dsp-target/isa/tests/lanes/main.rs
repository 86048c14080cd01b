//! Functions with lanes, compiled for the DSP and run on its simulator, against `Elem::fold` in each lane.

mod arithmetic;
mod bench;
mod movement;
mod quality;
