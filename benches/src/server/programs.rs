//! Locates the programs that a run needs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Looks a bare name up on PATH; any other path must exist.
pub fn find(program: &Path, flag: &str) -> Result<PathBuf> {
    let found = if program.components().count() > 1 {
        Some(program.to_owned()).filter(|path| path.is_file())
    } else {
        let folders = env::var_os("PATH").unwrap_or_default();
        env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file())
    };
    let found = found.with_context(|| {
        format!("cannot find {}: put it on PATH or name it with {flag}", program.display())
    })?;
    Ok(std::path::absolute(found)?)
}

pub fn workspace() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().unwrap_or(package)
}

/// Builds this checkout's daemon for release, so that a stale one is never measured.
pub fn build_daemon(with_tool: bool) -> Result<PathBuf> {
    let build = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .args(["build", "--release", "--message-format=json-render-diagnostics"])
        .args(["-p", "thalweg-server"])
        .args(with_tool.then_some(["-p", "thalweg-tools"]).into_iter().flatten())
        .current_dir(workspace())
        .stderr(Stdio::inherit())
        .output()
        .context("running cargo to build the daemon")?;
    ensure!(build.status.success(), "the daemon did not build");
    serde_json::Deserializer::from_slice(&build.stdout)
        .into_iter::<serde_json::Value>()
        .flatten()
        .filter(|message| message["target"]["name"] == "thalweg-server")
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo did not say where the daemon is")
}

/// The first version number that `--version` prints.
pub fn version(program: &Path) -> Result<String> {
    let output = Command::new(program)
        .arg("--version")
        .output()
        .with_context(|| format!("running {}", program.display()))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let mut words = text.split([' ', '=', '\n']);
    let version = words.find(|word| word.starts_with(|first: char| first.is_ascii_digit()));
    Ok(version.unwrap_or("of unknown version").to_owned())
}
