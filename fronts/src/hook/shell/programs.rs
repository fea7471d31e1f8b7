//! What a program does with its arguments, as far as that is common knowledge.

use std::path::{Component, Path, PathBuf};

use qkernel_gateway::file_resource;

use super::Shell;
use crate::json::excerpt;
use crate::plan::may_exist;
use crate::walk::Walk;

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
        let (mut subcommands, has) = (Vec::new(), |word| arguments.contains(&word));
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
                self.each(&arguments, ".", &["fs.read"], false)
            }
            ("ls" | "tree" | "du", _) => self.each(&arguments, ".", &["fs.read"], true),
            ("diff", _) => self.each(&arguments, "", &["fs.read"], true),
            _ if is_one_of(name, READERS) => self.each(&arguments, "", &["fs.read"], false),
            ("mkdir" | "touch" | "tee" | "rmdir" | "truncate", _) => {
                self.each(&arguments, "", &["fs.write"], false)
            }
            ("rm" | "chmod" | "chown" | "chgrp" | "shred" | "unlink", _) => {
                self.each(&arguments, "", &["fs.write"], true)
            }
            ("cp" | "mv" | "ln", _) => {
                let on_sources =
                    if name == "cp" { &["fs.read"][..] } else { &["fs.read", "fs.write"] };
                self.transfer(&arguments, on_sources);
                self.changes.has_placed_link |= has_flag(&arguments, "s", &[]);
            }
            _ => {
                let is_in_place = name == "sed" && has_flag(&arguments, "i", &["--i"]);
                if is_in_place
                    || name == "sort" && (has("-o") || has_flag(&arguments, "o", &["--o", "--co"]))
                {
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

    /// The files that `name` could mean.
    pub(super) fn paths(&self, name: &str) -> Vec<PathBuf> {
        if matches!(name, NO_FILE | "/dev/stdin" | "/dev/stdout" | "/dev/stderr") {
            return Vec::new();
        }
        self.folders.iter().map(|folder| folder.join(name)).collect()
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

    /// Any program is taken to read the files and fetch the URLs that it is handed.
    fn name_file(&mut self, argument: &str) {
        let mut names = attached_values(argument);
        if names.len() > MOST_FLAGS {
            return self.plan.doubt("one of its options is too long");
        }
        // The separator in `cut -d/`.
        names.retain(|name| !matches!(*name, "/" | "."));
        names.extend(argument.split_once('=').map(|(_, value)| value));
        names.push(argument);
        names.extend(names.iter().filter_map(|it| it.strip_prefix('@')).collect::<Vec<_>>());
        // As in `HEAD:file` or `host:file`, which need not be the file here.
        let elsewhere = argument.split_once(':').map(|(_, name)| (name, false));
        let names = names.into_iter().map(|name| (name, true)).chain(elsewhere);
        for (name, is_here) in names.filter(|(name, _)| !name.is_empty()) {
            let start = name.get(..8).unwrap_or_default().to_lowercase();
            if start.starts_with("http://") || start == "https://" {
                self.plan.url("net.get", name);
            } else if !name.contains('\n') {
                for path in self.paths(name) {
                    if is_here && may_exist(&path) {
                        self.plan.file("fs.read", &path);
                    }
                    self.plan.mentions.push(file_resource(path));
                }
            }
        }
    }

    /// Asks for `actions` on each operand, or on `default` if there may be none.
    fn each(&mut self, arguments: &[&str], default: &str, actions: &[&str], is_deep: bool) {
        let (options, mut operands) = split(arguments);
        options.iter().for_each(|option| self.name_file(option));
        let follows_links = has_flag(arguments, "LHl", &["--de"]) && actions == ["fs.read"];
        if !default.is_empty()
            && (operands.is_empty() || is_deep && certain_operands(arguments, "alhRstc") == 0)
        {
            operands.push(default);
        }
        for path in operands.iter().flat_map(|operand| self.paths(operand)).collect::<Vec<_>>() {
            // The count in `head -n 5`.
            let is_number =
                path.file_name().is_some_and(|it| it.to_string_lossy().parse::<i64>().is_ok());
            for action in
                actions.iter().filter(|it| **it != "fs.read" || !is_number || path.exists())
            {
                if is_deep {
                    self.plan.tree(&path, Walk { follows_links, ..Walk::of(action) });
                } else {
                    self.plan.file(action, &path);
                }
            }
        }
    }

    fn transfer(&mut self, arguments: &[&str], on_sources: &[&str]) {
        let (options, operands) = split(arguments);
        let is_plain =
            |option: &&str| option.chars().skip(1).all(|flag| "afinpPrRsv".contains(flag));
        let Some((target, sources)) =
            operands.split_last().filter(|_| operands.len() > 1 && options.iter().all(is_plain))
        else {
            self.plan.doubt("what it would overwrite cannot be told");
            return self.each(arguments, "", &["fs.read"], true);
        };
        self.each(&[&["--"], sources].concat(), "", on_sources, true);
        self.carry(sources);
        for target in self.paths(target) {
            for source in sources {
                let name = Path::new(source)
                    .file_name()
                    .filter(|_| target.is_dir() && !source.ends_with("/."));
                self.plan.tree(&target.join(name.unwrap_or_default()), Walk::of("fs.write"));
            }
        }
    }

    /// `flags` are those that take no value, if it searches folders.
    fn search(&mut self, arguments: &[&str], flags: Option<&str>) {
        let (options, mut operands) = split(arguments);
        if options.iter().any(|it| it.starts_with("--pre") || it.starts_with("--hostname-bin")) {
            self.plan.doubt("one of its options runs a program");
        }
        let before_dashes = arguments.iter().zip(arguments.iter().skip(1));
        if before_dashes
            .filter(|(_, word)| **word == "--")
            .any(|(before, _)| !takes_no_value(before, flags.unwrap_or(GREP_FLAGS)))
        {
            self.plan.doubt("its -- may be an option's value, with more options after it");
        }
        let may_name_file = |option: &&&str| {
            let long = ["--file", "--exclude-f", "--ignore-file"];
            !option.starts_with("--") || long.iter().any(|it| option.starts_with(it))
        };
        options.iter().filter(may_name_file).for_each(|it| self.name_file(it));
        if flags.is_some_and(|flags| certain_operands(arguments, flags) < 2) {
            operands.push(".");
        }
        let follows_links = has_flag(arguments, "RL", &["--de", "--follow"]);
        // Which operand is the pattern depends on the options, so each one that exists is a file.
        let paths: Vec<_> = operands.iter().flat_map(|operand| self.paths(operand)).collect();
        for path in paths.iter().filter(|path| may_exist(path)) {
            match flags {
                Some(_) => self.plan.tree(path, Walk { follows_links, ..Walk::of("fs.read") }),
                None => self.plan.file("fs.read", path),
            };
        }
    }

    /// Its reading subcommands are commonly granted, and these would take them out of the grant.
    fn git(&mut self, arguments: &[&str]) {
        if arguments.iter().any(|it| it.starts_with("--output") || it.starts_with("--no-ind")) {
            self.plan.doubt("git would write a file, or compare files that it does not track");
        }
        let mut folders = self.paths("");
        for [_, next] in arguments.array_windows().filter(|[option, _]| *option == "-C") {
            let further = folders.iter().map(|it| it.join(next)).filter(|it| it.is_dir());
            folders.extend(further.collect::<Vec<_>>());
            if folders.len() > 64 {
                return self.plan.doubt("where git runs cannot be told");
            }
        }
        // From any folder of a repository, it shows the whole of it.
        for folder in folders.iter().map(|it| PathBuf::from(file_resource(it))) {
            let root = folder.ancestors().find(|it| it.join(".git").exists());
            self.plan.file("fs.read", root.unwrap_or(&folder));
        }
        if arguments.contains(&"mv") {
            self.carry(arguments);
        }
    }

    fn find(&mut self, arguments: &[&str]) {
        let acts = |word: &&str| {
            ["-exec", "-ok", "-delete", "-fpr", "-fls", "-files0", "-follow"]
                .iter()
                .any(|it| word.starts_with(it))
        };
        if arguments.iter().any(acts)
            || matches!(arguments, ["-L" | "-H" | "-P" | "-D" | "-E" | "-f" | "--", ..])
            || arguments.first().is_some_and(|it| it.starts_with("-O"))
        {
            self.plan.doubt("find would do more than list a folder");
        }
        let roots: Vec<_> =
            arguments.iter().copied().take_while(|it| !it.starts_with(['-', '(', '!'])).collect();
        self.each(&roots, ".", &["fs.read"], true);
    }
}

/// What may follow each letter of `-abcVALUE`.
fn attached_values(argument: &str) -> Vec<&str> {
    let cluster = argument.strip_prefix('-').unwrap_or_default();
    let letters = cluster.bytes().take_while(u8::is_ascii_alphanumeric).count();
    (1..=letters).filter_map(|at| cluster.get(at..)).collect()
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

/// The options, and the operands.
fn split<'a>(arguments: &[&'a str]) -> (Vec<&'a str>, Vec<&'a str>) {
    let mut halves = arguments.splitn(2, |argument| *argument == "--");
    let first = halves.next().unwrap_or_default().iter().filter(|it| **it != "-");
    let (options, mut operands): (Vec<&str>, Vec<&str>) = first.partition(|it| it.starts_with('-'));
    operands.extend(halves.flatten());
    (options, operands)
}

fn takes_no_value(word: &str, flags: &str) -> bool {
    match word.strip_prefix('-') {
        Some(rest) if rest.starts_with('-') => rest == "-" || rest.contains('='),
        Some(rest) => {
            rest.chars().all(|flag| flags.contains(flag))
                || rest.ends_with(|it: char| it.is_ascii_digit())
        }
        None => true,
    }
}

/// How many arguments can be neither an option nor an option's value.
fn certain_operands(arguments: &[&str], flags: &str) -> usize {
    let before = [""].into_iter().chain(arguments.iter().copied());
    before
        .zip(arguments)
        .filter(|(before, word)| !word.starts_with('-') && takes_no_value(before, flags))
        .count()
}

fn has_flag(arguments: &[&str], short: &str, long: &[&str]) -> bool {
    split(arguments).0.iter().any(|option| match option.starts_with("--") {
        true => long.iter().any(|start| option.starts_with(start)),
        false => option.contains(|flag| short.contains(flag)),
    })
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

pub(super) const NO_FILE: &str = "/dev/null";
const GREP_FLAGS: &str = "rRnilLwvcoqsHhFEPaxI";
const USE_NO_FILES: &str = "echo printf true false : pwd sleep";
const MOST_FLAGS: usize = 40;
const READERS: &str =
    "cat head tail wc stat nl tac od cmp md5sum sha1sum sha256sum realpath readlink";
const RUN_OTHERS: &str = ". source eval exec command builtin trap alias hash enable set shopt setopt export \
    declare typeset local readonly unset read mapfile readarray getopts let pushd popd fc bind complete compgen \
    sh bash dash zsh ksh fish busybox env nohup nice time timeout xargs parallel watch sudo doas su setsid stdbuf \
    chroot flock script strace ionice taskset unshare nsenter";
