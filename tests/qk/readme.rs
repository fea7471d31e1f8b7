//! The README and the list of settings say what is so.

use crate::harness::{Home, project_file};

#[test]
fn the_readmes_commands_print_what_it_shows() {
    let home = Home::new();
    let _running = crate::dev::up(&home);
    let readme = std::fs::read_to_string(project_file("README.md")).unwrap();
    let session = readme.split("```console").nth(1).unwrap().split("```").next().unwrap();
    let commands: Vec<_> = session.split("\n$ qk ").skip(1).collect();
    assert!(commands.len() >= 5);
    for command in commands {
        match command.trim_end().split_once('\n') {
            Some((line, shown)) => {
                let printed = home.qk(line).stdout;
                assert!(printed.starts_with(shown.trim_end_matches(" …")), "{line}: {printed}");
            }
            None => drop(home.qk(&format!("{command} --yes")).exits(0)),
        }
    }
}

#[test]
fn the_readme_lists_every_page_of_the_manual() {
    let readme = std::fs::read_to_string(project_file("README.md")).unwrap();
    for entry in std::fs::read_dir(project_file("docs")).unwrap() {
        let link = format!("(docs/{})", entry.unwrap().file_name().display());
        assert!(!link.contains(".md") || readme.contains(&link), "the README lacks {link}");
    }
}

#[test]
fn the_manual_lists_every_setting() {
    let (home, page) = (Home::new(), project_file("docs/config.md"));
    let page = std::fs::read_to_string(page).unwrap();
    // The error for an unknown key lists the known ones, and there are none below a plain value.
    let keys_in = |prefix: &str| -> Vec<String> {
        home.write("qk.toml", format!("{prefix}unheard_of = 1"));
        let error = home.qk("status").exits(2).stderr;
        let known = error.split_once("unknown field `unheard_of`").unwrap_or_default().1;
        let known = known.lines().next().unwrap_or_default().split('`').skip(1).step_by(2);
        known.map(|key| format!("{prefix}{key}")).collect()
    };
    let mut settings = Vec::new();
    for key in keys_in("") {
        let inner = keys_in(&format!("{key}."));
        settings.extend(if inner.is_empty() { vec![key] } else { inner });
    }
    assert!(settings.contains(&"chain.nodes".to_owned()), "{settings:?}");
    settings.retain(|key| !page.contains(&format!("`{key}`")));
    assert_eq!(settings, [""; 0], "docs/config.md lacks these");
}

#[test]
fn every_test_that_the_manual_names_exists() {
    let text_of = |folder: &str, extension: &str| -> String {
        let is_ours = |it: &walkdir::DirEntry| it.file_name() != "target";
        let files = walkdir::WalkDir::new(project_file(folder)).into_iter().filter_entry(is_ours);
        let files = files.flatten().filter(|it| it.path().extension() == Some(extension.as_ref()));
        files.map(|it| std::fs::read_to_string(it.path()).unwrap()).collect()
    };
    let (manual, code) = (text_of("docs", "md"), text_of("", "rs"));
    // Only a test has a name of over five words.
    let is_test = |span: &&str| {
        span.matches('_').count() > 4 && span.chars().all(|it| it == '_' || it.is_alphanumeric())
    };
    let mut named: Vec<_> = manual.split('`').filter(is_test).collect();
    assert!(named.len() > 30, "{named:?}");
    named.retain(|name| !code.contains(&format!("fn {name}(")));
    assert_eq!(named, [""; 0]);
}
