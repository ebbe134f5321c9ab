//! Describes the hardware that figures come from.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::server::usage;

pub fn describe(data_folder: &Path) -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = processors
        .lines()
        .find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1));
    Ok(format!(
        "{} cores ({}), {:.0} GiB of memory, Linux {}, {}",
        std::thread::available_parallelism()?,
        model.unwrap_or(std::env::consts::ARCH).trim(),
        usage::number_after("/proc/meminfo", "MemTotal:")? as f64 / f64::from(1 << 20),
        fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
        file_system(data_folder)?,
    ))
}

fn file_system(folder: &Path) -> Result<String> {
    let folder = folder.canonicalize()?;
    let mounts = fs::read_to_string("/proc/mounts")?;
    let mounts = mounts.lines().filter_map(|line| {
        let mut words = line.split(' ').skip(1);
        Some((words.next()?, words.next()?))
    });
    let innermost =
        mounts.filter(|(point, _)| folder.starts_with(point)).max_by_key(|(point, _)| point.len());
    Ok(innermost.context("the data folder is on no mount")?.1.to_owned())
}
