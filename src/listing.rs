//! Holds every command, argument and variable to `surface/commands.txt`.
#![cfg(test)]

#[path = "../tests/qk/surface.rs"]
mod surface;

use clap::{Arg, Command, CommandFactory};

#[test]
fn the_commands_are_those_of_the_listing() {
    let mut qk = crate::Cli::command();
    qk.build();
    let mut lines = Vec::new();
    list("qk", &qk, &mut lines);
    surface::hold_to_listing("commands.txt", &lines.join("\n"));
}

fn list(path: &str, command: &Command, lines: &mut Vec<String>) {
    lines.push(path.to_owned());
    let is_own = |arg: &&Arg| arg.get_id() != "help" && (path == "qk" || !arg.is_global_set());
    lines.extend(command.get_arguments().filter(is_own).map(describe));
    for inner in command.get_subcommands().filter(|it| it.get_name() != "help") {
        list(&format!("{path} {}", inner.get_name()), inner, lines);
    }
}

fn describe(arg: &Arg) -> String {
    let mut notes = vec![format!("  {arg}")];
    notes.extend(arg.get_short().map(|letter| format!("-{letter}")));
    notes.extend(arg.is_required_set().then(|| "required".to_owned()));
    notes.extend(arg.get_env().map(|name| format!("${}", name.display())));
    if arg.get_action().takes_values() {
        let values: Vec<_> =
            arg.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect();
        notes.extend((!values.is_empty()).then(|| format!("one of {}", values.join("|"))));
        notes.extend(arg.get_default_values().iter().map(|it| format!("default {}", it.display())));
    }
    notes.join(", ")
}
