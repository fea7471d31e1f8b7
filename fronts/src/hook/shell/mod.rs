//! What a shell command line would run and touch. What cannot be told puts the plan in doubt.

mod changes;
mod files;
mod options;
mod programs;
mod words;

use std::collections::BTreeSet;
use std::path::PathBuf;

use brush_parser::ast::{
    AndOr, AndOrList, Assignment, AssignmentName, AssignmentValue, Command,
    CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList, IoFileRedirectKind as Mode,
    IoFileRedirectTarget as Target, IoRedirect, Pipeline, Program, SeparatorOperator,
    SimpleCommand, Word,
};
use brush_parser::{Parser, ParserOptions};

use self::changes::Changes;
use crate::json::excerpt;
use crate::plan::Plan;

struct Shell {
    plan: Plan,
    /// Every folder that the shell may be in by now.
    folders: BTreeSet<PathBuf>,
    start: PathBuf,
    home: Option<PathBuf>,
    changes: Changes,
    depth: usize,
}

pub(super) fn plan(command: &str, folder: PathBuf, home: Option<PathBuf>) -> Plan {
    let (plan, changes, folders) = (Plan::default(), Changes::default(), [folder.clone()].into());
    let mut shell = Shell { plan, folders, start: folder, home, changes, depth: 0 };
    // The parser recurses once for each level of nesting, and an overflow could not be caught.
    let thread =
        std::thread::Builder::new().stack_size((2 << 20) + command.len().min(MOST_BYTES) * 16_384);
    let has_ended = std::thread::scope(|scope| {
        thread.spawn_scoped(scope, || shell.script(command)).is_ok_and(|it| it.join().is_ok())
    });
    if !has_ended {
        shell.plan.doubt("the parser failed on it");
    }
    shell.review_changes();
    if shell.plan.requests.is_empty() {
        shell.plan.doubt("it runs no program");
    }
    shell.plan
}

impl Shell {
    /// A script that runs in a shell of its own.
    fn script(&mut self, text: &str) {
        if text.len() > MOST_BYTES || self.depth >= 8 {
            return self.plan.doubt("it is too long, or nested too deeply");
        }
        let Some(program) = parse(text) else { return self.plan.doubt("it does not parse") };
        self.depth += 1;
        self.apart(|shell| program.complete_commands.iter().for_each(|list| shell.list(list)));
        self.depth -= 1;
    }

    fn list(&mut self, list: &CompoundList) {
        for item in &list.0 {
            self.changes.is_out_of_order |= matches!(item.1, SeparatorOperator::Async);
            self.chain(&item.0);
        }
    }

    /// After `&&` a `cd` has succeeded. Anywhere else it may not have.
    fn chain(&mut self, chain: &AndOrList) {
        let mut visited = self.folders.clone();
        self.pipeline(&chain.first);
        for next in &chain.additional {
            visited.extend(self.folders.clone());
            match next {
                AndOr::And(pipeline) => self.pipeline(pipeline),
                AndOr::Or(pipeline) => {
                    self.folders = visited.clone();
                    self.pipeline(pipeline);
                    self.folders.extend(visited.clone());
                }
            }
        }
        self.folders.extend(visited);
    }

    fn pipeline(&mut self, pipeline: &Pipeline) {
        self.changes.is_out_of_order |= pipeline.seq.len() > 1;
        for command in &pipeline.seq {
            let before = self.folders.clone();
            self.command(command);
            if pipeline.bang || pipeline.seq.len() > 1 {
                self.folders.extend(before);
            }
        }
    }

    fn command(&mut self, command: &Command) {
        match command {
            Command::Simple(simple) => self.simple(simple),
            Command::Compound(compound, redirects) => {
                redirects.iter().flat_map(|it| &it.0).for_each(|it| self.redirect(it));
                self.compound(compound);
            }
            Command::Function(function) => {
                self.plan.doubt("it defines a function");
                self.compound(&function.body.0);
            }
            Command::ExtendedTest(..) => self.plan.doubt("[[ ]] can evaluate its words"),
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => self.apart(|shell| shell.list(&subshell.list)),
            CompoundCommand::IfClause(clause) => {
                let elses = clause.elses.iter().flatten();
                let elses = elses.flat_map(|it| it.condition.iter().chain([&it.body]));
                [&clause.condition, &clause.then]
                    .into_iter()
                    .chain(elses)
                    .for_each(|it| self.list(it));
            }
            CompoundCommand::CaseClause(clause) => {
                let patterns = clause.cases.iter().flat_map(|case| &case.patterns);
                patterns.chain([&clause.value]).for_each(|word| drop(self.expand(word)));
                clause.cases.iter().flat_map(|case| &case.cmd).for_each(|it| self.list(it));
            }
            CompoundCommand::ForClause(clause) => {
                self.set_variable(&clause.variable_name, false);
                clause.values.iter().flatten().for_each(|word| drop(self.expand(word)));
                self.repeated(&[&clause.body.list]);
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.repeated(&[&clause.0, &clause.1.list]);
            }
            CompoundCommand::Arithmetic(_)
            | CompoundCommand::ArithmeticForClause(_)
            | CompoundCommand::Coprocess(_) => self.plan.doubt("it has arithmetic or a coprocess"),
        }
    }

    fn repeated(&mut self, lists: &[&CompoundList]) {
        self.changes.is_out_of_order = true;
        let before = self.folders.clone();
        lists.iter().for_each(|list| self.list(list));
        if self.folders != before {
            self.plan.doubt("it changes folder in a loop");
        }
    }

    fn simple(&mut self, command: &SimpleCommand) {
        let mut words = Vec::new();
        for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
            match item {
                Item::AssignmentWord(assignment, _) => self.assign(assignment),
                other => self.item(other, &mut words),
            }
        }
        words.extend(command.word_or_name.iter().flat_map(|word| self.expand(word)));
        command.suffix.iter().flat_map(|suffix| &suffix.0).for_each(|it| self.item(it, &mut words));
        self.run(&words);
    }

    fn item(&mut self, item: &Item, words: &mut Vec<Option<String>>) {
        match item {
            Item::IoRedirect(redirect) => self.redirect(redirect),
            Item::Word(word) | Item::AssignmentWord(_, word) => words.extend(self.expand(word)),
            Item::ProcessSubstitution(_, inner) => {
                self.alongside(&inner.list);
                words.push(Some(files::NO_FILE.into()));
            }
        }
    }

    fn assign(&mut self, assignment: &Assignment) {
        match (&assignment.name, &assignment.value) {
            (AssignmentName::VariableName(name), AssignmentValue::Scalar(value)) => {
                self.expand(value);
                self.set_variable(name, true);
            }
            _ => self.plan.doubt("it sets an array"),
        }
    }

    /// A variable such as `PATH` or `PAGER` changes what a granted program does.
    fn set_variable(&mut self, name: &str, may_be_exported: bool) {
        let is_local =
            !may_be_exported && !name.contains(char::is_uppercase) && !name.ends_with("path");
        if !is_local && !HARMLESS_VARIABLES.contains(&name) {
            self.plan.doubt(format!("it sets {}", excerpt(name)));
        }
    }

    fn redirect(&mut self, redirect: &IoRedirect) {
        match redirect {
            IoRedirect::File(_, mode, Target::Filename(word)) => {
                if matches!(mode, Mode::Read | Mode::ReadAndWrite) {
                    self.open("fs.read", word);
                }
                if !matches!(mode, Mode::Read) {
                    self.open("fs.write", word);
                }
            }
            IoRedirect::File(_, _, Target::Duplicate(word)) => {
                if word.value != "-" && word.value.parse::<u8>().is_err() {
                    self.open("fs.write", word);
                }
            }
            IoRedirect::File(_, _, Target::ProcessSubstitution(_, inner)) => {
                self.alongside(&inner.list)
            }
            IoRedirect::File(_, _, Target::Fd(_)) => {}
            IoRedirect::OutputAndError(word, _) => self.open("fs.write", word),
            IoRedirect::HereString(_, word) => drop(self.expand(word)),
            IoRedirect::HereDocument(_, document) if document.requires_expansion => {
                self.here_document(&document.doc.value);
            }
            IoRedirect::HereDocument(..) => {}
        }
    }

    fn open(&mut self, action: &str, word: &Word) {
        self.use_files();
        for name in self.expand(word) {
            match name
                .filter(|name| !name.starts_with("/dev/tcp/") && !name.starts_with("/dev/udp/"))
            {
                Some(name) => {
                    for path in self.paths(&name) {
                        self.changes.redirects_to_file = true;
                        self.plan.file(action, &path);
                    }
                }
                None => self.plan.doubt("it redirects to what is not a known file"),
            }
        }
    }

    fn alongside(&mut self, list: &CompoundList) {
        self.changes.is_out_of_order = true;
        self.apart(|shell| shell.list(list));
    }

    fn apart(&mut self, work: impl FnOnce(&mut Self)) {
        let folders = self.folders.clone();
        work(self);
        self.folders = folders;
    }
}

fn parse(text: &str) -> Option<Program> {
    Parser::new(text.as_bytes(), &ParserOptions::default()).parse_program().ok()
}

const MOST_BYTES: usize = 32 << 10;
const HARMLESS_VARIABLES: [&str; 10] = [
    "CI",
    "COLUMNS",
    "LANG",
    "LC_ALL",
    "NODE_ENV",
    "NO_COLOR",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "TERM",
    "TZ",
];

#[cfg(test)]
mod tests;
