//! Tests of the `mmap` command, as a user runs it.

mod balancing;
mod baselines;
mod batches;
mod browser;
mod checking;
mod chromium;
mod comparing;
mod constants;
mod costs;
mod csv_files;
mod errors;
#[cfg(unix)]
mod export;
mod flags;
mod formats;
mod frames;
mod generated;
mod gpu;
mod host;
mod inspecting;
#[cfg(target_os = "linux")]
mod interruptions;
mod intervals;
#[cfg(target_os = "linux")]
mod limits;
mod listings;
mod loop_choices;
#[cfg(unix)]
mod manual;
mod mapping;
mod nests;
#[cfg(unix)]
mod overwriting;
mod pages;
mod periodic;
mod pipes;
mod pixel_loops;
mod predictions;
mod raw_files;
mod reading;
mod saturation;
mod scamp;
mod scratch;
mod shaders;
mod sizes;
mod states;
mod streaming;
mod sweeps;
mod tasks;
mod tiff_files;
mod time_tiles;
mod versions;
mod writing;
