//! Progress bars, which show only where standard error is a terminal.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::monitor::{Monitor, TaskProgress};

pub const INTERVAL: Duration = Duration::from_millis(250);
const MAX_BARS: usize = 10;

static SCREEN: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Standard error, for lines that must not be drawn over.
pub struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        SCREEN.suspend(|| io::stderr().write(line))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// It goes when it is dropped.
pub fn bar(title: String, rows: u64, estimated_rows: Option<u64>) -> ProgressBar {
    let template = match estimated_rows {
        Some(_) => "{msg} {wide_bar} {human_pos} of about {human_len} rows, {per_sec:0}, {eta} left",
        None => "{msg} {spinner} {human_pos} rows, {per_sec:0}",
    };
    let bar = SCREEN.add(ProgressBar::new(estimated_rows.unwrap_or(0))).with_finish(ProgressFinish::AndClear);
    let bar = bar.with_style(ProgressStyle::with_template(template).expect("a valid template")).with_position(rows);
    bar.reset_eta();
    bar.with_message(title)
}

/// A bar for each task that is under way.
#[derive(Default)]
pub struct TaskBars(HashMap<String, ProgressBar>);

impl TaskBars {
    pub fn show(&mut self, tasks: &[TaskProgress]) {
        let mut old = std::mem::take(&mut self.0);
        for task in tasks.iter().filter(|task| task.rows_per_second.is_some()).take(MAX_BARS) {
            let title = format!("{} {}", task.kind, task.table);
            let bar = old.remove(&title).unwrap_or_else(|| bar(title.clone(), task.rows, task.estimated_rows));
            bar.set_position(task.rows);
            self.0.insert(title, bar);
        }
    }
}

pub fn follow(monitor: Arc<Monitor>) {
    if !SCREEN.is_hidden() {
        std::thread::spawn(move || {
            let mut bars = TaskBars::default();
            loop {
                bars.show(&monitor.report().tasks);
                std::thread::sleep(INTERVAL);
            }
        });
    }
}
