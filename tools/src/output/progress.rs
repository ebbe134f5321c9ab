//! A progress bar on standard error, drawn only on a terminal and only for long work.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// The bar appears only once the work has taken this long.
const DELAY: Duration = Duration::from_millis(300);

pub struct Progress {
    bar: ProgressBar,
    /// When the work began, until the bar is shown.
    hidden_since: Option<Instant>,
}

impl Progress {
    /// For work that is measured in bytes.
    pub fn bytes(task: &'static str) -> Self {
        Self::new(task, "{msg} [{wide_bar}] {bytes}/{total_bytes}, {eta} left")
    }

    /// For work that is measured in entries.
    pub fn entries(task: &'static str) -> Self {
        Self::new(task, "{msg} [{wide_bar}] {pos}/{len} entries, {eta} left")
    }

    /// For work that is measured in keys.
    pub fn keys(task: &'static str) -> Self {
        Self::new(task, "{msg} [{wide_bar}] {pos}/{len} keys")
    }

    fn new(task: &'static str, template: &str) -> Self {
        let style = ProgressStyle::with_template(template)
            .unwrap_or_else(|_| ProgressStyle::default_bar())
            .progress_chars("=> ");
        Self {
            bar: ProgressBar::hidden().with_style(style).with_message(task),
            hidden_since: Some(Instant::now()),
        }
    }

    pub fn set(&mut self, done: u64, total: u64) {
        self.bar.update(|state| {
            state.set_len(total);
            state.set_pos(done.min(total));
        });
        if self.hidden_since.take_if(|it| it.elapsed() >= DELAY).is_some() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    /// Prints a warning above the bar.
    pub fn warn(&self, message: impl std::fmt::Display) {
        self.bar.suspend(|| super::warn(message));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
