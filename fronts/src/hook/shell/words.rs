//! A word's value, as far as it can be known before the command runs.

use brush_parser::ParserOptions;
use brush_parser::ast::{Command, CommandPrefixOrSuffixItem as Item, IoRedirect, Word};
use brush_parser::word::{
    self, Parameter, ParameterExpr, TildeExpr, WordPiece, WordPieceWithSource,
};
use glob::{MatchOptions, Pattern};

use super::{Shell, parse};

#[derive(Default)]
struct Spelling {
    text: String,
    /// The same as a glob, in which only what was unquoted is special.
    glob: String,
    unquoted: String,
    is_unknown: bool,
}

impl Shell {
    /// The arguments that a word becomes; `None` for what only running it would tell.
    pub(super) fn expand(&mut self, word: &Word) -> Vec<Option<String>> {
        let mut spelling = Spelling::default();
        match word::parse(&word.value, &ParserOptions::default()) {
            Ok(pieces) => self.spell(&pieces, false, &mut spelling),
            Err(_) => self.plan.doubt("one of its words does not parse"),
        }
        let Spelling { text, glob, unquoted, is_unknown } = spelling;
        let has_braces =
            unquoted.contains('{') && (unquoted.contains(',') || unquoted.contains(".."));
        let has_class = unquoted.contains('[') && unquoted.contains(']');
        // zsh reads `=name` as that program's path.
        let is_program = word.value.len() > 2 && word.value.starts_with('=');
        if unquoted.contains(['(', '`']) {
            self.plan.doubt("one of its words has a bare parenthesis");
        }
        if is_unknown || has_braces || has_class || is_program || unquoted.contains("**") {
            return vec![None];
        }
        if !unquoted.contains(['*', '?']) {
            return vec![Some(text)];
        }
        self.changes.has_glob = true;
        match self.matches(&glob) {
            Some(found) if found.is_empty() => vec![Some(text)],
            Some(found) => found.into_iter().map(Some).collect(),
            None => vec![None],
        }
    }

    pub(super) fn here_document(&mut self, text: &str) {
        match word::parse_heredoc(text, &ParserOptions::default()) {
            Ok(pieces) => self.spell(&pieces, true, &mut Spelling::default()),
            Err(_) => self.plan.doubt("its here-document does not parse"),
        }
    }

    fn spell(&mut self, pieces: &[WordPieceWithSource], is_quoted: bool, into: &mut Spelling) {
        for WordPieceWithSource { piece, .. } in pieces {
            match piece {
                WordPiece::Text(text) => {
                    // The shell would run what this parser took for text.
                    if text.contains("$(")
                        || text.contains("${")
                        || text.contains("$[")
                        || text.contains('`')
                    {
                        self.plan.doubt("it has a substitution that does not parse");
                    }
                    if is_quoted { into.quoted(text) } else { into.bare(text) }
                }
                WordPiece::SingleQuotedText(text) => into.quoted(text),
                WordPiece::EscapeSequence(escape) => {
                    into.quoted(
                        escape.strip_prefix('\\').unwrap_or(escape).trim_start_matches('\n'),
                    );
                }
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.spell(inner, true, into);
                }
                WordPiece::TildeExpansion(tilde) => {
                    match self.home.as_ref().and_then(|home| home.to_str()) {
                        Some(home) if matches!(tilde, TildeExpr::Home) => into.quoted(home),
                        _ => into.is_unknown = true,
                    }
                }
                WordPiece::CommandSubstitution(script) => {
                    self.script(script);
                    match quoted_document(script).filter(|_| is_quoted) {
                        Some(text) => into.quoted(text.trim_end_matches('\n')),
                        None => into.is_unknown = true,
                    }
                }
                WordPiece::BackquotedCommandSubstitution(script)
                    if !script.contains(['\\', '`']) =>
                {
                    self.script(script);
                    into.is_unknown = true;
                }
                WordPiece::AnsiCQuotedText(_)
                | WordPiece::ParameterExpansion(ParameterExpr::Parameter {
                    parameter:
                        Parameter::Named(_) | Parameter::Special(_) | Parameter::Positional(_),
                    indirect: false,
                }) => into.is_unknown = true,
                _ => {
                    self.plan.doubt("it has an expansion that can run commands");
                    into.is_unknown = true;
                }
            }
        }
    }

    /// As absolute paths, from every folder that the shell may be in.
    fn matches(&self, glob: &str) -> Option<Vec<String>> {
        let mut found = Vec::new();
        for folder in &self.folders {
            let start = if glob.starts_with('/') {
                String::new()
            } else {
                Pattern::escape(folder.to_str()?) + "/"
            };
            let whole = start + glob;
            for path in glob::glob(&whole).ok()?.flatten().take(MOST_MATCHES + 1) {
                let last = whole.rsplit('/').next().unwrap_or_default();
                let no_dots =
                    MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
                let name = path.file_name().unwrap_or_default().to_str()?;
                let is_hidden = name.starts_with('.')
                    && Pattern::new(last)
                        .is_ok_and(|it| !last.is_empty() && !it.matches_with(name, no_dots));
                // The shell hands on the relative name, which a program could take for an option.
                let is_option = !glob.starts_with('/')
                    && path
                        .strip_prefix(folder)
                        .is_ok_and(|it| it.to_string_lossy().starts_with('-'));
                let argument = path.to_str().filter(|_| !is_option).map(str::to_owned);
                found.push((!is_hidden).then_some(argument));
            }
        }
        (found.len() <= MOST_MATCHES).then(|| found.into_iter().flatten().collect())?
    }
}

impl Spelling {
    fn quoted(&mut self, text: &str) {
        self.text += text;
        self.glob += &Pattern::escape(text);
    }

    fn bare(&mut self, text: &str) {
        self.text += text;
        self.glob += text;
        self.unquoted += text;
    }
}

/// The text of `cat <<'END'`, which is how agents write commit messages.
fn quoted_document(script: &str) -> Option<String> {
    let program = parse(script)?;
    let [list] = program.complete_commands.as_slice() else { return None };
    let [item] = list.0.as_slice() else { return None };
    let [Command::Simple(command)] = item.0.first.seq.as_slice() else { return None };
    let [Item::IoRedirect(IoRedirect::HereDocument(None, document))] =
        command.suffix.as_ref()?.0.as_slice()
    else {
        return None;
    };
    let is_plain =
        item.0.additional.is_empty() && command.prefix.is_none() && !document.requires_expansion;
    (is_plain && command.word_or_name.as_ref()?.value == "cat").then(|| document.doc.value.clone())
}

const MOST_MATCHES: usize = 200;
