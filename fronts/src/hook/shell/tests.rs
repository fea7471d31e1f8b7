use std::fs;

use crate::plan::Plan;

/// The plan of a line in a folder that holds `a`, `.env`, `src/b.rs`, `src/-delete`, the link `lib/lnk` and the
/// repository `other` with its folder `docs`, and its requests, in which that folder is `~`.
fn plan(line: &str) -> (Plan, String) {
    let temp = tempfile::tempdir().unwrap();
    let folder = temp.path().canonicalize().unwrap();
    for name in ["src", "lib", "other/.git", "other/docs"] {
        fs::create_dir_all(folder.join(name)).unwrap();
    }
    std::os::unix::fs::symlink("../a", folder.join("lib/lnk")).unwrap();
    ["a", ".env", "src/b.rs", "src/-delete"]
        .iter()
        .for_each(|name| fs::write(folder.join(name), "").unwrap());
    let plan = super::plan(line, folder.clone(), Some(folder.join("home")));
    let walks = plan.walks.iter().map(|walk| format!("walk:{}", walk.root));
    let all: Vec<_> = plan.requests.iter().cloned().chain(walks).collect();
    let shown = all
        .join(" ")
        .replace(folder.to_str().unwrap(), "~")
        .replace("shell.run:", "")
        .replace("fs.", "");
    (plan, shown)
}

#[test]
fn every_command_and_file_of_a_line_is_asked_for() {
    for (line, expected) in [
        ("{ cat a; }", "read:~/a cat"),
        ("ls <(cat a)", "read:~/a cat ls"),
        ("echo x >> a 2>&1 2>/dev/null", "write:~/a echo"),
        ("echo x >& b; echo y &> c", "write:~/b echo write:~/c"),
        ("echo \"$(whoami) `id`\" $HOME | wc -l", "whoami id echo wc"),
        ("cat <<E\n$(id)\nE", "id cat"),
        ("git commit -m \"$(cat <<'E'\nFix $(it)\nE\n)\"", "cat read:~ git/commit"),
        ("git -C src push", "read:~ read:~/src git git/src git/push"),
        ("c'a't \\a ~/b", "read:~/a read:~/home/b cat"),
        ("cat * .e*", "read:~/a read:~/lib read:~/other read:~/src read:~/.env cat"),
        ("cd src && head -n 5 b.rs", "cd read:~/src/b.rs head"),
        ("cd src; cat b.rs", "cd read:~/b.rs read:~/src/b.rs cat"),
        ("(cd src); ls", "cd read:~ ls"),
        ("if true; then id; else whoami; fi", "true id whoami"),
        ("CI=1 timeout 5 bash -c 'id > a'", "write:~/a id bash timeout"),
        ("./build.sh --from=a", "read:~/a ~/build.sh"),
        ("curl HTTPS://Example.com/x", "net.get:example.com/x curl"),
        ("cp a src", "read:~/a write:~/src/a cp"),
        ("rm -rf src", "write:~/src rm walk:~/src"),
        ("grep -rn -A 3 x src", "read:~/src grep walk:~/src"),
        ("grep -n -- -r a", "read:~/a grep"),
        ("rg src", "read:~/src read:~ rg walk:~/src walk:~"),
        ("rg -g a src", "read:~/a read:~/src read:~ rg walk:~/src walk:~"),
        ("mkdir n && grep x n/../a", "write:~/n mkdir read:~/n/../a grep"),
        ("grep -fa", "read:~/a grep"),
        ("grep -nif.env --exclude-from=a", "read:~/.env read:~/a grep"),
        ("curl -d@a -F f=@.env", "read:~/a read:~/.env curl"),
        ("cut -d/ -f2", "cut"),
        ("cd other/docs && git log -p", "cd read:~/other read:~/other/docs git/log"),
        ("git -C other/docs log", "read:~ read:~/other read:~/other/docs git git/log"),
        ("cd src && make", "cd read:~/src make"),
        ("mv a b && cat b", "read:~/a write:~/a write:~/b mv read:~/b cat"),
        ("cd lib && ln -s lnk b && echo done", "cd read:~/a write:~/a write:~/lib/b ln echo"),
        ("echo x > /dev/stderr", "echo"),
        ("find -name x", "read:~ find walk:~"),
    ] {
        let (plan, requests) = plan(line);
        assert_eq!((&*requests, plan.doubt), (expected, None), "{line}");
    }
}

#[test]
fn what_cannot_be_understood_is_in_doubt() {
    for line in [
        "",
        "cat 'a",
        "$EDITOR a",
        "cat $FILE",
        "cat $'\\x2eenv'",
        "cat {a,.env}",
        "cat .en[v]",
        "cat $(echo a)",
        "echo ${x:-$(id)}",
        "echo $((x))",
        "echo `echo \\`id\\``",
        "echo x > $OUT",
        "echo x > /dev/tcp/example.com/80",
        "PATH=. ls",
        "for PATH in .; do ls; done",
        "ls() { id; }; ls",
        "eval id",
        "env -S id",
        "echo id | sh",
        "ls | xargs cat",
        "find . -exec id ';'",
        "rg --pre id x a",
        "grep -e -- -e . -r",
        "cd src && find . *ete",
        "printf -v 'x[$(id)]' y",
        "[[ 'x[$(id)]' -eq 1 ]]",
        "cd - && ls",
        "while true; do cd ..; done",
        "cp -t src a",
        "git log --output=.git/config",
        "git diff --no-index . src",
        "mv lib s2 && cat s2/lnk",
        "cp -r lib s2; echo x > s2/lnk",
        "mv lib/lnk b && bash -c 'cat b'",
        "git mv lib s2 && cd s2 && cat lnk",
        "ln -s a src/b && cat src/b",
        "(sleep 1; cat s2/lnk) & mv lib s2",
        "for x in 1 2; do cat s2/lnk; mv lib s2; done",
        "touch ./--pre=id && rg x *",
        "wc --files0-from=a",
        "wc --f a",
        "du --exclude -- --files0-from a",
        "sort --files0-from=a",
        "sha256sum -c a",
        "diff --from-file=src lib",
        "echo x <a >/dev/stdin",
        "{ cat /dev/stderr; } 2>>a",
        "tee /dev/stdout 1<a",
        "sort -T -- -oa",
    ] {
        assert!(plan(line).0.doubt.is_some(), "{line:.80}");
    }
}

#[test]
fn a_walk_follows_links_for_the_programs_that_do() {
    for (line, expected) in [
        ("diff -r src lib", [true, true]),
        ("cp -r src/. lib", [false, true]),
        ("grep -R x src lib", [true, true]),
        ("rm -r src lib", [false, false]),
    ] {
        let follows: Vec<_> = plan(line)
            .0
            .walks
            .iter()
            .filter(|walk| walk.new_root.is_none())
            .map(|walk| walk.follows_links)
            .collect();
        assert_eq!(follows, expected, "{line}");
    }
}

#[test]
fn a_line_just_past_a_limit_is_in_doubt() {
    let temp = tempfile::tempdir().unwrap();
    let folder = temp.path().canonicalize().unwrap();
    // Makes `count` names, with `start` before each number.
    let fill = |start: &str, count: usize| {
        for path in (0..count).map(|n| folder.join(format!("{start}{n}"))) {
            fs::File::options().append(true).create(true).open(path).unwrap();
        }
    };
    fs::create_dir(folder.join("many")).unwrap();
    let check = |limit: usize, line: &dyn Fn(usize) -> String| {
        for size in [limit, limit + 1] {
            let line = line(size);
            let doubt = super::plan(&line, folder.clone(), None).doubt;
            assert_eq!(doubt.is_some(), size > limit, "{line:.80}: {doubt:?}");
        }
    };
    check(32 << 10, &|bytes| format!("id #{}", "x".repeat(bytes - 4)));
    check(8, &|shells| {
        (1..shells).fold("id".into(), |it: String, _| {
            format!("sh -c \"{}\"", it.replace('\\', "\\\\").replace('"', "\\\""))
        })
    });
    check(40, &|letters| format!("id -{}", "a".repeat(letters)));
    // Each of these may fail or not apply, and so doubles the folders.
    check(4, &|steps| (0..steps).map(|n| format!("cd {n};")).collect());
    check(6, &|steps| format!("git{}", " -C .".repeat(steps)));
    check(200, &|matches| {
        fill("g", matches);
        "cat g*".into()
    });
    check(20_000, &|entries| {
        fill("many/", entries - 1);
        "mv many b && cat b/0".into()
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_path_that_differs_for_each_process_is_refused() {
    for line in ["cd src && cat /proc/self/cwd/b.rs", "cd src && grep x /dev/fd/../cwd/b.rs"] {
        assert!(plan(line).0.objection.is_some(), "{line}");
    }
}

#[test]
fn the_deepest_nesting_does_not_overflow_the_stack() {
    let deep = format!("{}id{}", "if ".repeat(2000), "; then :; fi".repeat(2000));
    assert_eq!(plan(&deep).1, "id :");
    assert!(plan(&"if ".repeat(10_000)).0.doubt.is_some());
}
