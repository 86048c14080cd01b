//! End-to-end cases and the random-program tester.

#[cfg(test)]
mod cases;
#[cfg(test)]
mod channels;
#[cfg(test)]
mod cycles;
#[cfg(test)]
mod dsp;
#[cfg(test)]
mod floats;
#[cfg(test)]
mod generic_routines;
#[cfg(test)]
mod idioms;
#[cfg(test)]
mod layers;
#[cfg(test)]
mod library;
#[cfg(test)]
mod listings;
#[cfg(test)]
mod mesh_routes;
#[cfg(test)]
mod mesh_runs;
#[cfg(test)]
mod operators;
pub mod random;
#[cfg(test)]
mod regions;
#[cfg(test)]
mod scale;
#[cfg(test)]
mod shaders;
#[cfg(test)]
mod summaries;
#[cfg(test)]
mod tables;
#[cfg(test)]
mod whole_image;
#[cfg(test)]
mod windows;
