//! `qk hook install` and `qk hook uninstall`.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use qkernel_charter::AgentId;
use qkernel_fronts::Address;
use qkernel_fronts::hook::{Program, Scope, hook_line};
use qkernel_gateway::file_resource;
use rustix::process::getuid;
use serde_json::json;

use super::service::Service;
use crate::commands::doctor::User;
use crate::config::{Config, Connection};
use crate::output::{Output, note};

#[derive(clap::Args)]
#[group(id = "install")]
pub(super) struct Args {
    /// The agent, as principal/name
    #[arg(long)]
    agent: AgentId,

    /// The system user that it runs as [default: whoever ran sudo, else you]
    #[arg(long, value_name = "USER")]
    agent_user: Option<String>,

    /// Leave the gateway's service alone
    #[arg(long)]
    no_service: bool,

    /// Write the service, but do not start it
    #[arg(long)]
    no_start: bool,

    #[command(flatten)]
    place: Place,

    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(super) struct Place {
    /// claude-code, codex, gemini or cursor; it can be repeated
    #[arg(long = "for", value_name = "PROGRAM", value_delimiter = ',', default_value = "claude-code", value_parser = program)]
    programs: Vec<Program>,

    /// Use your own settings, even where managed ones could be written
    #[arg(long, conflicts_with_all = ["project", "root"])]
    user: bool,

    /// Use this project's settings
    #[arg(long, value_name = "DIR", conflicts_with = "root")]
    project: Option<PathBuf>,

    /// Write managed settings and the service under this folder, as for an image
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

pub(super) fn install(args: Args, config: &Config, output: Output) -> Result<()> {
    let (folder, program) = (args.place.folder()?, file_resource(std::env::current_exe()?));
    let files = args.place.files(&folder);
    // Nothing is changed unless every file can be read.
    files.iter().try_for_each(|(program, path)| program.installed(path).map(drop))?;
    let mut gateway = match args.connection.gateway.clone() {
        Some(gateway) => gateway,
        None => Address::Unix(own_socket(&args, config, &files)?),
    };
    if let Some(path) = gateway.path_mut() {
        *path = std::path::absolute(&*path)?;
    }
    // The line names everything, so that no file or variable of the agent's can redirect it.
    let (gateway, token_file) =
        (gateway.to_string(), args.connection.token_file.as_ref().map(file_resource));
    let words = [&*program, "hook", "--agent", args.agent.as_str(), "--gateway", &gateway];
    let line =
        hook_line(words.into_iter().chain(token_file.iter().flat_map(|it| ["--token-file", it])))?;
    files.iter().try_for_each(|(program, path)| program.install(path, Some(&line)))?;

    let mut written: Vec<_> = files.into_iter().map(|(_, path)| path).collect();
    if !args.no_service && args.connection.gateway.is_none() {
        let service = match args.place.is_managed() {
            true => Service::System(folder),
            false => Service::Own(dirs::config_dir().context("you have no config folder")?),
        };
        written.extend(service.write(&program, config)?);
        service.start(!args.no_start && args.place.root.is_none());
    } else if args.connection.gateway.is_none() {
        note("start the gateway again, so that it opens the agent's socket");
    }
    if !args.place.is_managed() {
        note(
            "The agent's user can edit these settings or switch hooks off. Run this with sudo for managed ones.",
        );
        if args.place.programs.contains(&Program::Codex) {
            note(
                "Codex skips this hook, and runs every tool unchecked, until you trust it with /hooks.",
            );
        }
    }
    let text: Vec<_> = written.iter().map(|path| format!("wrote {}", path.display())).collect();
    output.result(&json!({"files": written, "command": line}), text.join("\n"))?;
    note("A hook is not a sandbox. Check the whole with `qk doctor`.");
    Ok(())
}

pub(super) fn uninstall(place: &Place, output: Output) -> Result<()> {
    let files = place.files(&place.folder()?);
    files.iter().try_for_each(|(program, path)| program.install(path, None))?;
    let paths: Vec<_> = files.into_iter().map(|(_, path)| path).collect();
    let text: Vec<_> =
        paths.iter().map(|path| format!("{} has no hook of ours", path.display())).collect();
    Ok(output.result(&json!({"files": paths}), text.join("\n"))?)
}

/// The agent's socket, which is added to the config if it has none.
fn own_socket(args: &Args, config: &Config, files: &[(Program, PathBuf)]) -> Result<PathBuf> {
    let agent = &args.agent;
    if let Some(socket) = config.socket_of(agent.as_str()) {
        return Ok(socket.to_owned());
    }
    let path =
        config.path.as_deref().ok_or_else(|| config.missing("gateway.caller", "--gateway ADDR"))?;
    let uid = match args.agent_user.clone().or_else(|| std::env::var("SUDO_UID").ok()) {
        Some(user) => User::find(&user)?.uid,
        None => getuid().as_raw(),
    };
    let name = format!("{}_{}.sock", agent.principal(), agent.name());
    let socket = if args.place.is_managed() { format!("/run/qkernel/{name}") } else { name };
    // The guard knows the settings by their names, which a link could hide.
    let protect: Vec<_> = files.iter().map(|(_, path)| file_resource(path)).collect();
    let (name, socket_name) = (agent.as_str(), socket.as_str());
    let caller = toml::toml! { [[gateway.caller]] agent = name socket = socket_name uid = uid protect = protect };
    let append = || write!(OpenOptions::new().append(true).open(path)?, "\n{caller}");
    append().with_context(|| format!("cannot add the agent's socket to {}", path.display()))?;
    note(format_args!("gave {agent} a socket for user {uid} in {}", path.display()));
    Ok(path.parent().unwrap_or(Path::new("")).join(socket))
}

impl Place {
    fn is_managed(&self) -> bool {
        self.root.is_some() || !self.user && self.project.is_none() && getuid().is_root()
    }

    fn folder(&self) -> Result<PathBuf> {
        let folder = match self.root.as_ref().or(self.project.as_ref()) {
            Some(folder) => folder.clone(),
            None if self.is_managed() => "/".into(),
            None => std::env::home_dir().context("you have no home folder")?,
        };
        Ok(std::path::absolute(folder)?)
    }

    fn files(&self, folder: &Path) -> Vec<(Program, PathBuf)> {
        let scope = if self.is_managed() { Scope::Managed(folder) } else { Scope::Folder(folder) };
        self.programs.iter().map(|program| (*program, program.settings(scope))).collect()
    }
}

fn program(name: &str) -> Result<Program, &'static str> {
    name.parse().map_err(|_| "use claude-code, codex, gemini or cursor")
}
