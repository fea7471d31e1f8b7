//! A line is judged by the files as they are before it runs. These are the ways in which it could
//! change what its own words mean.

use std::cell::Cell;
use std::path::Path;

use walkdir::WalkDir;

use super::Shell;

#[derive(Default)]
pub(super) struct Changes {
    /// Whether a command so far makes, moves or copies a link.
    pub(super) has_placed_link: bool,
    /// Whether a command may run after one that is written later, as in a pipeline or a loop.
    pub(super) is_out_of_order: bool,
    pub(super) has_glob: bool,
    pub(super) redirects_to_file: bool,
    /// Whether a word is `/dev/stdin` or the like.
    pub(super) names_stream: Cell<bool>,
}

impl Shell {
    /// Notes that these are moved or copied, with any link in them.
    pub(super) fn carry(&mut self, names: &[&str]) {
        let mut paths = names.iter().flat_map(|name| self.paths(name));
        self.changes.has_placed_link |= paths.any(|path| may_hold_link(&path));
    }

    pub(super) fn use_files(&mut self) {
        if self.changes.has_placed_link {
            self.plan.doubt(THROUGH_NEW_LINK);
        }
    }

    pub(super) fn review_changes(&mut self) {
        if self.changes.is_out_of_order {
            self.use_files();
        }
        // On Linux `<a >/dev/stdin` opens `a` again, for writing.
        if self.changes.redirects_to_file && self.changes.names_stream.get() {
            self.plan.doubt("it redirects to a file, which its /dev/std name would open again");
        }
        let names_an_option = |request: &String| {
            request.starts_with("fs.write:")
                && request.rsplit('/').next().is_some_and(|name| name.starts_with('-'))
        };
        if self.changes.has_glob && self.plan.requests.iter().any(names_an_option) {
            self.plan.doubt("its * or ? could match a name that it makes, which starts with -");
        }
    }
}

/// What does not exist yet holds only what the line itself puts there.
fn may_hold_link(path: &Path) -> bool {
    let mut entries = WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    entries.by_ref().take(MOST_ENTRIES).any(|it| it.path_is_symlink()) || entries.next().is_some()
}

const MOST_ENTRIES: usize = 20_000;
const THROUGH_NEW_LINK: &str =
    "it could use a link that it makes, moves or copies; give that command a line of its own";
