//! The time of each kernel call, as text.

use mmap_compiler::KernelStatistics;

/// A longer list is cut short in the text.
const MOST_ROWS: usize = 64;

pub fn summary(kernels: &[KernelStatistics]) -> String {
    let row = |KernelStatistics { name, unit, mode, start, cycles, .. }: &KernelStatistics| match start {
        Some(start) => {
            format!(
                "    kernel {name}: {} unit, {}ly coupled, start {start}, {cycles} cycles\n",
                unit.name(),
                mode.name()
            )
        }
        None => format!("    kernel {name}: 0 cycles, since none of its code ran\n"),
    };
    let rest = kernels
        .len()
        .checked_sub(MOST_ROWS + 1)
        .map(|_| format!("    and {} more kernel calls, which --json lists\n", kernels.len() - MOST_ROWS));
    kernels.iter().take(MOST_ROWS).map(row).chain(rest).collect()
}
