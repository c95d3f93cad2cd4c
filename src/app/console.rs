//! All output: plain lines, the log file, and progress bars on a terminal.
//!
//! No failure to print or to log ever stops a test.

use super::stop;
use crate::files::lock::Patience;
use crate::files::results::TIME_FORMAT;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget};
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

static BARS: LazyLock<MultiProgress> =
    LazyLock::new(|| MultiProgress::with_draw_target(ProgressDrawTarget::stdout_with_hz(4)));

fn write_line(mut stream: impl Write, text: &str) {
    let _ = BARS.suspend(|| stream.write_all(format!("{text}\n").as_bytes()));
}

pub fn print(text: &str) {
    write_line(io::stdout(), text);
}

pub fn complain(text: &str) {
    write_line(io::stderr(), &format!("owl: {text}"));
}

pub fn shows_bars() -> bool {
    !BARS.is_hidden()
}

/// A bar that is drawn only on a terminal.
pub fn new_bar() -> ProgressBar {
    BARS.add(ProgressBar::no_length().with_finish(indicatif::ProgressFinish::AndClear))
}

/// Dated lines for the console and, if there is one, a log file.
#[derive(Clone, Debug, Default)]
pub struct Log(Option<PathBuf>);

impl Log {
    pub fn to(file: PathBuf) -> Self {
        Self(Some(file))
    }

    pub fn note(&self, text: &str) {
        print(&self.record(text));
    }

    /// Like a note, on standard error.
    pub fn warn(&self, text: &str) {
        write_line(io::stderr(), &self.record(text));
    }

    /// Writes to the file alone, and returns what it wrote.
    pub fn record(&self, text: &str) -> String {
        static WARNED: AtomicBool = AtomicBool::new(false);
        let now = jiff::ZonedDateTime::now().strftime(TIME_FORMAT).to_string();
        let dated: Vec<String> = text.lines().map(|line| format!("{now} {line}")).collect();
        let dated = dated.join("\n");
        // Opened for each line, so that the log can be moved or deleted while owl runs.
        if let Some(path) = &self.0
            && let Err(error) = (File::options().append(true).create(true).open(path))
                .and_then(|mut file| file.write_all(format!("{dated}\n").as_bytes()))
            && !WARNED.swap(true, Ordering::Relaxed)
        {
            complain(&format!("{} cannot be written: {error}; going on without it", path.display()));
        }
        dated
    }

    /// Runs `work`, whose waits for a lock are logged here and end on a stop.
    pub fn patiently<T>(&self, work: impl FnOnce(Patience) -> T) -> T {
        work(Patience { stop: &stop::FLAG, say: &|text| self.warn(text) })
    }
}
