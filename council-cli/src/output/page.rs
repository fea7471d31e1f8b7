//! Text for people, which nothing in it can turn into a terminal's commands.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use qkernel_charter::Visible;

/// Lines for people. Whatever they hold, they reach the screen as plain, visible text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Page(Vec<(Tone, String)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tone {
    Plain,
    Heading,
    Added,
    Removed,
    Warning,
    Faint,
    /// Light on dark, whatever the terminal's own colours are.
    Picture,
}

impl Page {
    pub(crate) fn line(&mut self, tone: Tone, text: impl Display) -> &mut Self {
        self.0.push((tone, text.to_string()));
        self
    }

    pub(crate) fn plain(&mut self, text: impl Display) -> &mut Self {
        self.line(Tone::Plain, text)
    }

    /// A heading, after a blank line unless it comes first.
    pub(crate) fn heading(&mut self, text: impl Display) -> &mut Self {
        self.gap().line(Tone::Heading, text)
    }

    pub(crate) fn gap(&mut self) -> &mut Self {
        if self.0.is_empty() { self } else { self.plain("") }
    }

    /// Each line of `text`.
    pub(crate) fn lines(&mut self, tone: Tone, text: &str) -> &mut Self {
        text.lines().fold(self, |page, line| page.line(tone, line))
    }

    /// Indented rows whose columns line up.
    pub(crate) fn table<const N: usize>(
        &mut self,
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> &mut Self {
        let rows: Vec<_> = rows.into_iter().collect();
        let mut widths = [0; N];
        for row in &rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.chars().take(MAX_PADDED_WIDTH).count().max(*width);
            }
        }
        for row in rows {
            let cells = row.iter().zip(widths).map(|(cell, width)| format!("  {cell:width$}"));
            self.plain(cells.collect::<String>().trim_end());
        }
        self
    }

    /// A table under a heading, or nothing if it has no rows.
    pub(crate) fn section<const N: usize>(
        &mut self,
        heading: &str,
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> &mut Self {
        let mut rows = rows.into_iter().peekable();
        if rows.peek().is_some() { self.heading(heading).table(rows) } else { self }
    }

    pub(super) fn render(&self, in_colour: bool) -> String {
        let line = |(tone, text): &(Tone, String)| {
            let style = if in_colour { tone.style() } else { Style::new() };
            format!("{style}{}{style:#}\n", Visible(text))
        };
        self.0.iter().map(line).collect()
    }
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Heading => Style::new().bold(),
            Self::Added => AnsiColor::Green.on_default(),
            Self::Removed => AnsiColor::Red.on_default(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Faint => Style::new().dimmed(),
            Self::Picture => AnsiColor::BrightWhite.on(AnsiColor::Black),
        }
    }
}

/// A longer cell is shown whole, but no other is padded to match. `format!` panics on a width over 65,535.
const MAX_PADDED_WIDTH: usize = 1000;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_shows_a_cell_of_any_length_whole() {
        let long = "x".repeat(70_000);
        let mut page = Page::default();
        page.table([["text".to_owned(), long.clone()], ["by".to_owned(), "alice".to_owned()]]);
        assert_eq!(page.render(false), format!("  text  {long}\n  by    alice\n"));
    }
}
