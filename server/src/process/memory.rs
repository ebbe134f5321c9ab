//! The process's memory, as Linux reports it. Elsewhere no figure is known.

use std::fs::read_to_string;
use std::path::Path;

pub struct Memory {
    /// Resident memory that no file backs.
    pub used: Option<u64>,
    /// All resident memory, with the mapped segments that the kernel can take back.
    pub resident: Option<u64>,
    pub machine: Option<u64>,
}

impl Memory {
    pub fn read() -> Self {
        let status = read_to_string("/proc/self/status").unwrap_or_default();
        let machine = read_to_string("/proc/meminfo").unwrap_or_default();
        Self {
            used: kernel_bytes(&status, "RssAnon:"),
            resident: kernel_bytes(&status, "VmRSS:"),
            machine: kernel_bytes(&machine, "MemTotal:"),
        }
    }

    /// The machine's memory, or the lower limit that a container or a service has.
    pub fn limit(&self) -> Option<u64> {
        let membership = read_to_string("/proc/self/cgroup").unwrap_or_default();
        let limit = cgroup_limit(Path::new("/sys/fs/cgroup"), &membership);
        limit.into_iter().chain(self.machine).min()
    }
}

/// Reads a line such as `VmRSS:  1024 kB`.
fn kernel_bytes(lines: &str, label: &str) -> Option<u64> {
    let value = lines.lines().find_map(|line| line.strip_prefix(label))?;
    Some(value.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

/// The lowest limit of a version 2 control group and of those above it.
fn cgroup_limit(root: &Path, membership: &str) -> Option<u64> {
    let own = Path::new(membership.lines().find_map(|line| line.strip_prefix("0::/"))?);
    let limit = |it| read_to_string(root.join(it).join("memory.max")).ok()?.trim().parse().ok();
    own.ancestors().filter_map(limit).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_control_group_is_bound_by_those_above_it() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(root.path().join("pod/daemon")).unwrap();
        std::fs::write(root.path().join("pod/daemon/memory.max"), "max\n").unwrap();
        assert_eq!(cgroup_limit(root.path(), "0::/pod/daemon\n"), None);
        std::fs::write(root.path().join("pod/memory.max"), "4096\n").unwrap();
        assert_eq!(cgroup_limit(root.path(), "0::/pod/daemon\n"), Some(4096));
        assert_eq!(cgroup_limit(&root.path().join("pod"), "0::/\n"), Some(4096));
    }
}
