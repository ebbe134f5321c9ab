//! Gathers flags, variables and the file into one [`Config`].

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::command_line;
use super::console::Mask;
use super::error::{ConfigError, Origin};
use super::file::{self, Section};
use super::model::Config;
use super::parameter::{GivenValue, Parameter};
use super::policy::PolicyConfig;
use super::redis::{self, Directive};
use super::table::{SETTINGS, Setting};
use super::user::UserConfig;

/// The file's `[[table]]` names.
const TABLES: [&str; 3] = ["user", "policy", "mask"];

/// An empty value turns these off, which is rarely what was meant.
const PROTECTIONS: [&str; 3] = ["requirepass", "requirepass-file", "tls-ca-cert-file"];

/// Where the configuration comes from. Kept for the life of the process, so that a reload
/// gives flags and variables the same precedence again.
pub struct Sources {
    flags: Vec<Directive>,
    variables: Vec<GivenValue>,
    /// From `THALWEG_DEFAULT_*` variables, with which an image or a package sets its defaults.
    defaults: Vec<GivenValue>,
    empty_variables: Vec<GivenValue>,
    file: Option<PathBuf>,
    check_only: bool,
    warnings: Vec<String>,
}

impl Sources {
    /// Reads this process's arguments and environment. `--help` and `--version` print and exit.
    pub fn from_process() -> Result<Self, ConfigError> {
        Self::new(std::env::args_os(), std::env::vars_os())
    }

    /// Reads `arguments`, of which the first is the program's name, and `environment`.
    pub fn new(
        arguments: impl IntoIterator<Item = OsString>,
        environment: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, ConfigError> {
        let (flags, matches) = command_line::parse(arguments)?;
        let mut sources = Self {
            flags,
            variables: Vec::new(),
            defaults: Vec::new(),
            empty_variables: Vec::new(),
            file: matches.get_one("config").or(matches.get_one("file")).cloned(),
            check_only: matches.get_flag("check-config"),
            warnings: Vec::new(),
        };
        for (name, value) in environment {
            if let Some(name) = name.to_str() {
                sources.read_variable(name, value)?;
            }
        }
        Ok(sources)
    }

    /// The config file, if one was given.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// Whether `--check-config` was given.
    pub fn check_only(&self) -> bool {
        self.check_only
    }

    /// Variables that were ignored though they look meant for the daemon, to be logged.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Reads the file and any password files, as they are now.
    pub fn load(&self) -> Result<Config, ConfigError> {
        let mut config = Config::default();
        let (mut file, mut reader) = (Vec::new(), redis::Reader::default());
        if let Some(path) = &self.file {
            let text = file::read_lines(path).map_err(|error| {
                Origin::File(path.into()).error(format!("cannot read it: {error}"))
            })?;
            if redis::is_redis_conf(path, &text) {
                reader.add_file(path, &text)?;
            } else {
                file = read_tables(&file::parse(path, &text)?, &mut config)?;
            }
        }
        self.flags.iter().try_for_each(|flag| reader.add(flag.clone()))?;
        let mut flags = redis::translate(&reader.directives, &mut config.redis)?;
        file.extend(flags.extract_if(.., |given| !given.is_flag()));
        apply(&self.defaults, &mut config)?;
        let default_dir = config.dir.clone();
        for values in [&file, &self.variables, &flags] {
            apply(values, &mut config)?;
        }
        config.finish_redis_conf(&default_dir);
        let sets_dir = |values: &[GivenValue]| values.iter().any(|it| it.parameter.name() == "dir");
        let is_overridden = [&self.defaults, &file].iter().all(|it| sets_dir(it))
            && ![&self.variables, &flags].iter().any(|it| sets_dir(it));
        config.overridden_dir = is_overridden.then_some(default_dir);
        config.left_empty = (file.iter().chain(&self.empty_variables).chain(&flags))
            .filter(|given| given.text.is_empty() && PROTECTIONS.contains(&given.parameter.name()))
            .map(|given| (given.origin.clone(), given.parameter.name()))
            .collect();
        config.validate()?;
        Ok(config)
    }

    fn read_variable(&mut self, name: &str, value: OsString) -> Result<(), ConfigError> {
        let Some(key) = name.strip_prefix("THALWEG_") else {
            return Ok(());
        };
        let origin = Origin::Variable(name.escape_debug().to_string());
        let (key, values) = match key.strip_prefix("DEFAULT_") {
            Some(key) => (key, &mut self.defaults),
            None => (key, &mut self.variables),
        };
        if value.is_empty() {
            // Templates leave variables empty to mean "not set"; an empty one must not, say,
            // remove the file's password.
            let given = Setting::find(key).map(|setting| GivenValue {
                parameter: Parameter::Own(setting),
                text: String::new(),
                origin,
            });
            self.empty_variables.extend(given);
        } else if name == "THALWEG_CONFIG" {
            self.file.get_or_insert(value.into());
        } else if let Some(setting) = Setting::find(key) {
            let text = value.into_string().map_err(|_| origin.error("the value is not UTF-8"))?;
            if setting.placeholder == "PORT" && text.starts_with("tcp://") {
                self.warnings.push(format!("{origin} is ignored: it is a container service link"));
            } else {
                values.push(GivenValue { parameter: Parameter::Own(setting), text, origin });
            }
        } else if let Some(setting) = Setting::closest(key) {
            // Not an error: the environment is shared with other programs.
            let meant = setting.variable();
            self.warnings.push(format!("{origin} is ignored; did you mean {meant}?"));
        } else if ["PASS", "AUTH", "TLS", "SSL"].iter().any(|word| key.contains(word)) {
            self.warnings.push(format!("{origin} is ignored; --help lists the settings"));
        }
        Ok(())
    }
}

/// Reads the file's tables into `config` and returns its plain settings.
fn read_tables(top: &Section, config: &mut Config) -> Result<Vec<GivenValue>, ConfigError> {
    let mut settings = Vec::new();
    for entry in &top.entries {
        match (entry.key.as_str(), Setting::find(&entry.key)) {
            (_, Some(setting)) => {
                let (text, origin) = (entry.text()?.to_owned(), entry.origin.clone());
                settings.push(GivenValue { parameter: Parameter::Own(setting), text, origin });
            }
            ("mask", _) => config.console.masks = read_each(entry.sections()?, Mask::read)?,
            ("policy", _) => config.policies = read_each(entry.sections()?, PolicyConfig::read)?,
            ("user", _) => config.users = read_each(entry.sections()?, UserConfig::read)?,
            _ => return Err(entry.unknown(SETTINGS.iter().map(|s| s.name).chain(TABLES))),
        }
    }
    Ok(settings)
}

fn read_each<T>(
    sections: Vec<&Section>,
    read: fn(&Section) -> Result<T, ConfigError>,
) -> Result<Vec<T>, ConfigError> {
    // In TOML a line added at the end of a file belongs to the last table, which surprises people.
    let mut entries = sections.iter().flat_map(|section| &section.entries);
    if let Some(entry) = entries.find(|entry| Setting::find(&entry.key).is_some()) {
        let problem =
            format!("{} is inside a table; move it above the first [[...]] line", entry.key);
        return Err(entry.origin.error(problem));
    }
    sections.into_iter().map(read).collect()
}

fn apply(values: &[GivenValue], config: &mut Config) -> Result<(), ConfigError> {
    for name in ["requirepass", "peer-secret", "sentinel-password", "masterauth"] {
        let mut secrets = values.iter().filter(|given| given.parameter.name().starts_with(name));
        if let Some(second) = secrets.nth(1) {
            return Err(second.origin.error(format!("give {name} or {name}-file, not both")));
        }
    }
    values.iter().try_for_each(|given| given.apply(config))
}
