//! A bar for long work. It shows on a terminal only, and leaves no trace.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use mmap_compiler::Progress;

/// The bar lasts until the function is dropped.
pub fn bar() -> impl FnMut(Progress) {
    let style =
        ProgressStyle::with_template("{msg:12}{bar:40} {pos}/{len}").expect("the template is well formed");
    let bar = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
    move |Progress { step, done, total, .. }| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
        bar.set_message(step);
    }
}
