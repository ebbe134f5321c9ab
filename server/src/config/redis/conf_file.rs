//! Reads a redis.conf, and the files that it includes.

use std::io;
use std::path::{Path, PathBuf};

use thalweg::glob;

use super::directive::Directive;
use crate::config::error::{ConfigError, Origin};
use crate::config::file::read_lines;

const MAX_DEPTH: usize = 16;
/// Files that include each other twice over would otherwise take exponential time.
const MAX_INCLUDES: usize = 1000;

/// A file is TOML if its name ends in `.toml`, or it starts with `name =` or `[`, comments aside.
pub(in crate::config) fn is_redis_conf(path: &Path, text: &str) -> bool {
    let starts_as_toml = |line: &str| {
        let name = line.split_once('=').map(|(name, _)| name.trim_end());
        line.starts_with('[') || name.is_some_and(|name| !name.contains(char::is_whitespace))
    };
    path.extension().is_none_or(|it| it != "toml")
        && settings_of(text).next().is_some_and(|(_, line)| !starts_as_toml(line))
}

/// The lines that are neither blank nor comments, with their numbers.
fn settings_of(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = (1..).zip(text.lines().map(str::trim_ascii));
    lines.filter(|(_, line)| !line.trim_start().is_empty() && !line.trim_start().starts_with('#'))
}

/// Gathers directives in their order, with each `include` replaced by what it names.
#[derive(Default)]
pub(in crate::config) struct Reader {
    pub directives: Vec<Directive>,
    /// The last `dir` so far. Redis changes to it at once, so later includes start there.
    dir: PathBuf,
    depth: usize,
    includes: usize,
}

impl Reader {
    pub fn add_file(&mut self, path: &Path, text: &str) -> Result<(), ConfigError> {
        for (number, line) in settings_of(text) {
            let origin = Origin::Line(path.into(), number);
            if let [name, words @ ..] = &Directive::split(&origin, line)?[..] {
                self.add(Directive::new(origin, name, words.to_vec())?)?;
            }
        }
        Ok(())
    }

    pub fn add(&mut self, directive: Directive) -> Result<(), ConfigError> {
        match directive.name.as_str() {
            "include" => return self.include(&directive),
            "dir" => self.dir = directive.value()?.into(),
            _ => {}
        }
        self.directives.push(directive);
        Ok(())
    }

    fn include(&mut self, directive: &Directive) -> Result<(), ConfigError> {
        let pattern = self.dir.join(directive.value()?);
        let unreadable = |path: &Path, error| {
            directive.origin.error(format!("cannot include {path:?}: {error}"))
        };
        for path in expand(&pattern).map_err(|error| unreadable(&pattern, error))? {
            self.includes += 1;
            if self.depth == MAX_DEPTH || self.includes > MAX_INCLUDES {
                return Err(directive.origin.error(format!(
                    "includes go over {MAX_DEPTH} deep or {MAX_INCLUDES} files; does a file \
                     include itself?"
                )));
            }
            let text = read_lines(&path).map_err(|error| unreadable(&path, error))?;
            self.depth += 1;
            self.add_file(&path, &text)?;
            self.depth -= 1;
        }
        Ok(())
    }
}

/// The files that `pattern` names, in order. As in Redis, a wildcard may match nothing.
fn expand(pattern: &Path) -> io::Result<Vec<PathBuf>> {
    let has_wildcard = |bytes: &[u8]| bytes.iter().any(|byte| b"*?[".contains(byte));
    let (Some(folder), Some(name)) = (pattern.parent(), pattern.file_name()) else {
        return Ok(vec![pattern.to_owned()]);
    };
    if has_wildcard(folder.as_os_str().as_encoded_bytes()) && !folder.exists() {
        return Err(io::Error::other("only the file's own name may have a wildcard"));
    }
    let wanted = name.as_encoded_bytes();
    if !has_wildcard(wanted) {
        return Ok(vec![pattern.to_owned()]);
    }
    let entries = match Path::new(".").join(folder).read_dir() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut paths = Vec::new();
    for entry in entries {
        let name = entry?.file_name();
        let found = name.as_encoded_bytes();
        if glob::matches(wanted, found) && found.starts_with(b".") == wanted.starts_with(b".") {
            paths.push(folder.join(name));
        }
    }
    paths.sort();
    Ok(paths)
}
