//! A memory cgroup made for one run. Its limit covers the page cache too.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The limit, the swap limit and the high-water mark.
const VERSION_1_FILES: [&str; 3] =
    ["memory.limit_in_bytes", "memory.swappiness", "memory.max_usage_in_bytes"];
const VERSION_2_FILES: [&str; 3] = ["memory.max", "memory.swap.max", "memory.peak"];

pub struct Cgroup {
    folder: PathBuf,
    peak_file: &'static str,
}

impl Cgroup {
    pub fn create(parent: Option<&Path>, limit_bytes: u64) -> Result<Self> {
        let parent = parent.map_or_else(default_parent, |parent| Ok(parent.to_owned()))?;
        let version_1 = parent.join(VERSION_1_FILES[0]).exists();
        let [limit, swap, peak_file] = if version_1 { VERSION_1_FILES } else { VERSION_2_FILES };
        let folder = parent.join(format!("thalweg-bench-{}", std::process::id()));
        let advice = || {
            format!(
                "cannot make a memory cgroup in {}: run as root, or name a delegated cgroup with --cgroup-parent",
                parent.display()
            )
        };
        fs::create_dir(&folder).with_context(advice)?;
        let cgroup = Self { folder, peak_file };
        // Never created: in an ordinary folder that would pass for a limit and confine nothing.
        let set = |file: &str, value: u64| {
            let mut file = fs::OpenOptions::new().write(true).open(cgroup.folder.join(file))?;
            std::io::Write::write_all(&mut file, value.to_string().as_bytes())
        };
        set(limit, limit_bytes).with_context(advice)?;
        if cgroup.folder.join(swap).exists() {
            set(swap, 0)?;
        }
        Ok(cgroup)
    }

    pub fn procs(&self) -> PathBuf {
        self.folder.join("cgroup.procs")
    }

    pub fn peak_bytes(&self) -> Result<u64> {
        Ok(fs::read_to_string(self.folder.join(self.peak_file))?.trim().parse()?)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.folder);
    }
}

/// Under version 1 our own cgroup, whose limits then still apply. Version 2 allows no limited
/// children in a cgroup that has processes, so there it is our cgroup's parent.
fn default_parent() -> Result<PathBuf> {
    let memberships = fs::read_to_string("/proc/self/cgroup")?;
    let own =
        |marker| memberships.lines().find_map(|line| Some(Path::new(line.split_once(marker)?.1)));
    if let Some(own) = own(":memory:/") {
        return Ok(Path::new("/sys/fs/cgroup/memory").join(own));
    }
    let own = own("0::/").context("this process is in no memory cgroup")?;
    Ok(Path::new("/sys/fs/cgroup").join(own.parent().unwrap_or(own)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_ordinary_folder_is_refused_and_left_as_it_was() {
        let folder = tempfile::tempdir().unwrap();
        let error = super::Cgroup::create(Some(folder.path()), 1 << 20).err().unwrap();
        assert!(error.to_string().contains("--cgroup-parent"));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
