//! The files that a program's arguments name, and how far into a folder it reaches.

use std::path::{Path, PathBuf};

use qkernel_gateway::file_resource;

use super::Shell;
use super::options::{attached_values, certain_operands, has_flag, split, takes_no_value};
use crate::plan::may_exist;
use crate::walk::Walk;

/// What a program touches when it is handed a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Itself,
    /// All that is in it, and what its links point to only if an option says so.
    Below,
    ThroughLinks,
}

impl Shell {
    /// The files that `name` could mean.
    pub(super) fn paths(&self, name: &str) -> Vec<PathBuf> {
        let is_stream = matches!(name, "/dev/stdin" | "/dev/stdout" | "/dev/stderr");
        if is_stream {
            self.changes.names_stream.set(true);
        }
        if is_stream || name == NO_FILE {
            return Vec::new();
        }
        self.folders.iter().map(|folder| folder.join(name)).collect()
    }

    /// Any program is taken to read the files and fetch the URLs that it is handed.
    pub(super) fn name_file(&mut self, argument: &str) {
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
    pub(super) fn each(
        &mut self,
        arguments: &[&str],
        default: &str,
        actions: &[&str],
        reach: Reach,
    ) {
        let is_deep = reach != Reach::Itself;
        let (options, mut operands) = split(arguments);
        options.iter().for_each(|option| self.name_file(option));
        let follows_links = reach == Reach::ThroughLinks
            || has_flag(arguments, "LHl", &["--de"]) && actions == ["fs.read"];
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

    pub(super) fn transfer(&mut self, arguments: &[&str], is_copy: bool) {
        let on_sources = if is_copy { &["fs.read"][..] } else { &["fs.read", "fs.write"] };
        let (options, operands) = split(arguments);
        let is_plain =
            |option: &&str| option.chars().skip(1).all(|flag| "afinpPrRsv".contains(flag));
        let Some((target, sources)) =
            operands.split_last().filter(|_| operands.len() > 1 && options.iter().all(is_plain))
        else {
            self.plan.doubt("what it would overwrite cannot be told");
            return self.each(arguments, "", &["fs.read"], Reach::Below);
        };
        self.each(&[&["--"], sources].concat(), "", on_sources, Reach::Below);
        self.carry(sources);
        for target in self.paths(target) {
            for source in sources {
                let name = Path::new(source)
                    .file_name()
                    .filter(|_| target.is_dir() && !source.ends_with("/."));
                // A copy writes through a link that is in its way.
                let walk = Walk { follows_links: is_copy, ..Walk::of("fs.write") };
                let target = target.join(name.unwrap_or_default());
                self.plan.tree(&target, walk);
                for folder in self.paths(source).into_iter().filter(|it| it.is_dir()) {
                    let (root, new_root) = (file_resource(folder), Some(target.clone()));
                    self.plan.walks.push(Walk { root, new_root, ..Walk::of("fs.write") });
                }
            }
        }
    }

    /// `flags` are those that take no value, if it searches folders.
    pub(super) fn search(&mut self, arguments: &[&str], flags: Option<&str>) {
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
    pub(super) fn git(&mut self, arguments: &[&str]) {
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

    pub(super) fn find(&mut self, arguments: &[&str]) {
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
        self.each(&roots, ".", &["fs.read"], Reach::Below);
    }
}

pub(super) const NO_FILE: &str = "/dev/null";
pub(super) const GREP_FLAGS: &str = "rRnilLwvcoqsHhFEPaxI";
const MOST_FLAGS: usize = 40;
