//! The daemon and the tool, of the first release and of this one.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use thalweg_tests::{Daemon, server_binary, tool_binary};

#[derive(Debug, Clone, Copy)]
pub enum Release {
    First,
    This,
}

impl Release {
    pub fn start(self, dir: &Path, flags: &[&str]) -> Daemon {
        Daemon::start_with(dir, flags, |command| {
            let mut own = Command::new(self.server());
            own.env_clear().args(command.get_args());
            *command = own;
        })
    }

    pub fn server(self) -> PathBuf {
        match self {
            Self::First => first_release().join("thalweg-server"),
            Self::This => server_binary().into(),
        }
    }

    /// Runs `line`, split at spaces, with `DIR` standing for `dir`.
    pub fn tool(self, line: &str, dir: &Path) -> Output {
        let program = match self {
            Self::First => first_release().join("thalweg-tool"),
            Self::This => tool_binary().into(),
        };
        let words = line.split(' ').map(|word| word.replace("DIR", dir.to_str().unwrap()));
        Command::new(program).args(words).output().unwrap()
    }

    /// What the tool prints for a command that must succeed.
    #[track_caller]
    pub fn report(self, line: &str, dir: &Path) -> String {
        let output = self.tool(line, dir);
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

fn first_release() -> PathBuf {
    let folder = std::env::var_os("THALWEG_TEST_FIRST_RELEASE");
    folder.expect("THALWEG_TEST_FIRST_RELEASE, the folder of the first release's binaries").into()
}
