//! What a process has used, as Linux accounts it.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::time::clock_getcpuclockid;
use nix::unistd::{Pid, SysconfVar, sysconf};

/// User and system time of every thread and fork, living or ended.
pub fn cpu(pid: Pid) -> Result<Duration> {
    let living_forks: Duration =
        children(pid).into_iter().filter_map(|fork| own_cpu(fork).ok()).sum();
    Ok(own_cpu(pid)? + living_forks + ended_forks_cpu(pid)?)
}

pub fn own_cpu(pid: Pid) -> Result<Duration> {
    Ok(clock_getcpuclockid(pid)?.now()?.into())
}

fn ended_forks_cpu(pid: Pid) -> Result<Duration> {
    // `cutime` and `cstime`, counted from the state that follows the parenthesised name.
    let fields = stat_fields(pid)?;
    let ticks: u64 =
        fields.iter().skip(13).take(2).map(|field| field.parse::<u64>()).sum::<Result<_, _>>()?;
    let per_second = sysconf(SysconfVar::CLK_TCK)?.context("no clock tick")?;
    Ok(Duration::from_secs_f64(ticks as f64 / per_second as f64))
}

fn stat_fields(pid: Pid) -> Result<Vec<String>> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let (_, fields) = stat.rsplit_once(')').context("unreadable process status")?;
    Ok(fields.split_whitespace().map(str::to_owned).collect())
}

pub fn children(pid: Pid) -> Vec<Pid> {
    let list = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    list.split_whitespace().filter_map(|child| child.parse().ok()).map(Pid::from_raw).collect()
}

pub fn heap_bytes(pid: Pid) -> Result<u64> {
    Ok(number_after(&format!("/proc/{pid}/status"), "RssAnon:")? * 1024)
}

/// Bytes fetched from the disk, as opposed to the page cache.
pub fn disk_read_bytes(pid: Pid) -> Result<u64> {
    number_after(&format!("/proc/{pid}/io"), "read_bytes:")
}

/// Bytes passed to write calls.
pub fn written_bytes(pid: Pid) -> Result<u64> {
    number_after(&format!("/proc/{pid}/io"), "wchar:")
}

pub fn number_after(path: &str, label: &str) -> Result<u64> {
    let text = fs::read_to_string(path).with_context(|| format!("reading {path}"))?;
    let value = text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
    Ok(value.with_context(|| format!("{path} has no {label}"))?.parse()?)
}
