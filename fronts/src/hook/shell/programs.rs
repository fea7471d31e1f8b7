//! What kind of program a command runs, as far as that is common knowledge.

use std::path::{Component, Path, PathBuf};

use qkernel_gateway::file_resource;

use super::Shell;
use super::files::{GREP_FLAGS, Reach};
use super::options::has_flag;
use crate::json::excerpt;

impl Shell {
    pub(super) fn run(&mut self, words: &[Option<String>]) {
        let Some((program, rest)) = words.split_first() else { return };
        let Some(program) = program.as_deref().filter(|program| !program.is_empty()) else {
            return self.plan.doubt("the name of one of its programs is computed");
        };
        let name = program.rsplit('/').next().unwrap_or_default();
        let arguments: Vec<&str> = rest.iter().flatten().map(String::as_str).collect();
        if arguments.len() < rest.len() && name != "echo" {
            self.plan.doubt(format!("an argument of {} is computed", excerpt(name)));
        }
        if !is_one_of(name, USE_NO_FILES) {
            self.use_files();
            if takes_list_of_files(name, &arguments) {
                self.plan
                    .doubt(format!("{} would read files that it is not handed", excerpt(name)));
            }
        }
        let mut subcommands = Vec::new();
        match (name, arguments.as_slice()) {
            ("cd", _) if program == name => self.change_folder(&arguments),
            ("printf" | "test" | "[", _) if arguments.iter().any(|it| it.starts_with("-v")) => {
                self.plan.doubt("-v can evaluate its word");
            }
            _ if is_one_of(name, USE_NO_FILES) => {}
            ("sh" | "bash" | "dash" | "zsh", ["-c" | "-lc" | "-ec", script])
                if !script.starts_with(['-', '+']) =>
            {
                self.script(script)
            }
            ("env" | "nohup" | "nice" | "time", [first, ..]) if is_plain_program(first) => {
                self.wrapped(rest)
            }
            ("timeout", [limit, next, ..]) if !limit.starts_with('-') && is_plain_program(next) => {
                self.wrapped(rest.get(1..).unwrap_or_default());
            }
            _ if is_one_of(name, RUN_OTHERS) => {
                self.plan.doubt(format!(
                    "{} can run other commands, or change how they run",
                    excerpt(name)
                ));
                arguments.iter().for_each(|argument| self.name_file(argument));
            }
            ("grep" | "egrep" | "fgrep", _)
                if !has_flag(&arguments, "rRd", &["--rec", "--de", "--di"]) =>
            {
                self.search(&arguments, None);
            }
            ("grep" | "egrep" | "fgrep", _) => self.search(&arguments, Some(GREP_FLAGS)),
            ("rg", _) => self.search(&arguments, Some("nilLwvcoqsHFPaxIuSN")),
            ("find", _) => self.find(&arguments),
            ("ls", _) if !has_flag(&arguments, "R", &["--rec"]) => {
                self.each(&arguments, ".", &["fs.read"], Reach::Itself)
            }
            ("ls" | "tree" | "du", _) => self.each(&arguments, ".", &["fs.read"], Reach::Below),
            ("diff", _) => self.each(&arguments, "", &["fs.read"], Reach::ThroughLinks),
            _ if is_one_of(name, READERS) => self.each(&arguments, "", &["fs.read"], Reach::Itself),
            ("mkdir" | "touch" | "tee" | "rmdir" | "truncate", _) => {
                self.each(&arguments, "", &["fs.write"], Reach::Itself)
            }
            ("rm" | "chmod" | "chown" | "chgrp" | "shred" | "unlink", _) => {
                self.each(&arguments, "", &["fs.write"], Reach::Below)
            }
            ("cp" | "mv" | "ln", _) => {
                self.transfer(&arguments, name == "cp");
                self.changes.has_placed_link |= has_flag(&arguments, "s", &[]);
            }
            _ => {
                let is_in_place = name == "sed" && has_flag(&arguments, "i", &["--i"]);
                // A `--` before it may be another option's value.
                let has_output = arguments.iter().any(|it| has_flag(&[it], "o", &["--o", "--co"]));
                if is_in_place || name == "sort" && has_output {
                    self.plan.doubt(format!("{name} would write files"));
                }
                if name == "git" {
                    self.git(&arguments);
                }
                // It may read the folder that it runs in, and no word says so.
                for folder in self.folders.iter().filter(|it| **it != self.start) {
                    self.plan.file("fs.read", folder);
                }
                arguments.iter().for_each(|argument| self.name_file(argument));
                subcommands = subcommands_in(&arguments);
            }
        }
        self.need_program(program, &subcommands);
    }

    fn need_program(&mut self, program: &str, subcommands: &[&str]) {
        let by_path = self.folders.iter().map(|folder| file_resource(folder.join(program)));
        let spellings =
            if program.contains('/') { by_path.collect() } else { vec![program.to_owned()] };
        for program in spellings {
            // `.` is no segment.
            let program = if program == "." { "source" } else { &program };
            for word in if subcommands.is_empty() { &[""] } else { subcommands } {
                self.plan.need(format!("shell.run:{program}/{word}").trim_end_matches('/').into());
            }
        }
    }

    fn wrapped(&mut self, words: &[Option<String>]) {
        self.apart(|shell| shell.run(words));
    }

    fn change_folder(&mut self, arguments: &[&str]) {
        let target = match arguments {
            [] => self.home.clone(),
            [target] if !target.starts_with(['-', '+']) => Some(target.into()),
            _ => None,
        };
        let Some(target) = target.filter(|_| self.folders.len() <= 8) else {
            return self.plan.doubt("where cd leads cannot be told");
        };
        let both_ways = |folder: &PathBuf| {
            [by_names(&folder.join(&target)), file_resource(folder.join(&target)).into()]
        };
        self.folders = self.folders.iter().flat_map(both_ways).collect();
    }
}

/// Long options may be cut short, as far as they stay distinct.
fn takes_list_of_files(name: &str, arguments: &[&str]) -> bool {
    let (short, long): (_, &[_]) = match name {
        "wc" | "du" => ("", &["--f"]),
        "sort" => ("", &["--fil"]),
        "diff" => ("", &["--fr", "--to"]),
        "md5sum" | "sha1sum" | "sha256sum" | "sha512sum" | "shasum" | "cksum" => ("c", &["--c"]),
        "tar" => ("T", &["--files"]),
        "file" => ("f", &["--f"]),
        "git" => ("", &["--pathspec-fr"]),
        _ => ("", &["--files0-from", "--files-from"]),
    };
    // A `--` before it may be another option's value.
    arguments.iter().any(|argument| has_flag(&[argument], short, long))
}

/// The first argument. After an option any plain word could be the subcommand, and so could none.
fn subcommands_in<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    let is_plain = |word: &&str| {
        word.starts_with(|first: char| first.is_ascii_alphabetic())
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-:".contains(&byte))
    };
    match arguments {
        [first, ..] if is_plain(first) => vec![first],
        _ => [""].into_iter().chain(arguments.iter().copied().filter(is_plain)).collect(),
    }
}

fn is_plain_program(word: &str) -> bool {
    !word.starts_with('-') && !word.contains('=')
}

/// As `cd` reads a path: `..` undoes a name, whatever that links to.
fn by_names(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}

fn is_one_of(name: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

const USE_NO_FILES: &str = "echo printf true false : pwd sleep";
const READERS: &str =
    "cat head tail wc stat nl tac od cmp md5sum sha1sum sha256sum realpath readlink";
const RUN_OTHERS: &str = ". source eval exec command builtin trap alias hash enable set shopt setopt export \
    declare typeset local readonly unset read mapfile readarray getopts let pushd popd fc bind complete compgen \
    sh bash dash zsh ksh fish busybox env nohup nice time timeout xargs parallel watch sudo doas su setsid stdbuf \
    chroot flock script strace ionice taskset unshare nsenter";
