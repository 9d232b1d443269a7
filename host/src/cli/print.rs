//! Writing to the terminal. Colour is dropped where the output is not one, and users' text cannot steer it.

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use std::io::{ErrorKind, IsTerminal, Write};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default().bold();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const PLAIN: Style = Style::new();

fn inert(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Text that is built up, and then printed at once.
#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn line(&mut self, parts: &[(Style, &str)]) {
        self.0.extend(parts.iter().map(|(style, text)| format!("{style}{}{style:#}", inert(text))));
        self.0.push('\n');
    }

    pub fn text(&mut self, text: &str) {
        self.line(&[(PLAIN, text)]);
    }

    pub fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    /// Nothing is printed for a table without rows. A row's style colours its cells.
    pub fn table<const N: usize>(&mut self, header: [&str; N], rows: impl IntoIterator<Item = (Style, [String; N])>) {
        let mut rows = rows.into_iter().peekable();
        if rows.peek().is_none() {
            return;
        }
        self.gap();
        let mut table = tabwriter::TabWriter::new(Vec::new()).ansi(true).padding(3);
        for (style, cells) in [(STRONG, header.map(String::from))].into_iter().chain(rows) {
            let row = cells.map(|cell| inert(&cell)).join("\t");
            // Writing to memory cannot fail.
            let _ = writeln!(table, "{style}{row}{style:#}");
        }
        let bytes = table.into_inner().unwrap_or_default();
        self.0.extend(String::from_utf8_lossy(&bytes).lines().flat_map(|line| [line.trim_end(), "\n"]));
    }

    pub fn assumptions(&mut self, assumptions: &[&str]) {
        self.gap();
        self.line(&[(FAINT, "This assumes that:")]);
        assumptions.iter().for_each(|assumption| self.line(&[(FAINT, &format!("  - {assumption}"))]));
    }

    pub fn print(self) -> Result<()> {
        finish(anstream::stdout().lock().write_all(self.0.as_bytes()))
    }
}

pub fn raw(text: &str) -> Result<()> {
    finish(std::io::stdout().lock().write_all(text.as_bytes()))
}

/// A reader that has seen enough, such as `head`, is no failure.
fn finish(written: std::io::Result<()>) -> Result<()> {
    written.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error.into()) })
}

/// If standard error is full or closed, there is nowhere left to say so, and the exit code still tells.
pub fn complain(label: &str, style: Style, message: &str) {
    writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", inert(message)).ok();
}

/// A line on the terminal that counts a list's objects as they arrive, and is gone afterwards.
pub struct Progress<'p> {
    what: &'p str,
    count: usize,
}

impl<'p> Progress<'p> {
    pub fn new(what: &'p str) -> Self {
        Self::draw(&format!("reading {what}"));
        Self { what, count: 0 }
    }

    pub fn advance(&mut self, arrived: usize, remaining: usize) {
        self.count += arrived;
        Self::draw(&format!("reading {}: {} of {}", self.what, self.count, self.count + remaining));
    }

    fn draw(text: &str) {
        if std::io::stderr().is_terminal() {
            write!(std::io::stderr(), "\r\x1b[K{}", inert(text)).ok();
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        Self::draw("");
    }
}
