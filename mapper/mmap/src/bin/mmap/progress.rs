//! A bar for long work. It shows on a terminal only, and leaves no trace.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use mmap_compiler::Progress;

/// It lasts until it is dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Bar {
        let style = ProgressStyle::with_template("{msg:12}{bar:40} {pos}/{len}")
            .expect("the template is well formed");
        Bar(ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear))
    }

    pub fn show(&self, step: &'static str, done: usize, total: usize) {
        self.0.set_length(total as u64);
        self.0.set_position(done as u64);
        self.0.set_message(step);
    }

    /// Takes the bar away while something is printed.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}

/// A bar for the library's long work.
pub fn bar() -> impl FnMut(Progress) {
    let bar = Bar::new();
    move |Progress { step, done, total, .. }| bar.show(step, done, total)
}
