//! The sections of INFO that describe the process.

use std::time::SystemTime;

use super::report::InfoReport;
use crate::REDIS_VERSION;
use crate::process::clock::unix_time;
use crate::process::memory::Memory;
use crate::protocol::error::CommandResult;

pub fn server(report: &mut InfoReport<'_>) -> CommandResult {
    let server = report.ctx.server;
    let system = rustix::system::uname();
    let os =
        [system.sysname(), system.release(), system.machine()].map(|part| part.to_string_lossy());
    let now = unix_time(SystemTime::now());
    let uptime = server.stats.started.elapsed().as_secs();
    report.field("redis_version", REDIS_VERSION);
    report.field("thalweg_version", env!("CARGO_PKG_VERSION"));
    report.field("redis_mode", "standalone");
    report.field("os", os.join(" "));
    report.field("arch_bits", usize::BITS);
    report.field("process_id", std::process::id());
    report.field("run_id", &server.run_id);
    report.field("tcp_port", server.config.get().port.unwrap_or(0));
    report.field("server_time_usec", now.as_micros());
    report.field("uptime_in_seconds", uptime);
    report.field("uptime_in_days", uptime / 86_400);
    if let Ok(path) = std::env::current_exe() {
        report.field("executable", path.to_string_lossy().escape_debug());
    }
    Ok(())
}

/// `used_memory` is the resident memory that no file backs. Mapped segments,
/// which the kernel can take back, count only in `used_memory_rss`. `maxmemory` bounds
/// `used_memory_dataset`, which is the values alone.
pub fn memory(report: &mut InfoReport<'_>) -> CommandResult {
    let memory = Memory::read();
    let scripts = report.ctx.server.scripts.cache.usage();
    for (name, bytes) in [
        ("used_memory", memory.used),
        ("used_memory_rss", memory.resident),
        ("total_system_memory", memory.machine),
        ("used_memory_dataset", Some(report.store.value_bytes)),
        ("used_memory_scripts", Some(scripts.bytes as u64)),
        ("maxmemory", Some(report.ctx.server.config.get().maxmemory)),
    ] {
        if let Some(bytes) = bytes {
            report.field(name, bytes);
            report.field(format_args!("{name}_human"), human(bytes));
        }
    }
    report.field("maxmemory_policy", "noeviction");
    report.field("number_of_cached_scripts", scripts.scripts);
    Ok(())
}

pub fn cpu(report: &mut InfoReport<'_>) -> CommandResult {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();
    // The program's name, in brackets, may itself hold spaces.
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    for (name, column) in [("used_cpu_sys", 12), ("used_cpu_user", 11)] {
        let ticks = after_name.split_whitespace().nth(column);
        if let Some(Ok(ticks)) = ticks.map(str::parse::<f64>) {
            let seconds = ticks / rustix::param::clock_ticks_per_second() as f64;
            report.field(name, format_args!("{seconds:.6}"));
        }
    }
    Ok(())
}

fn human(bytes: u64) -> String {
    let units = [('T', 1u64 << 40), ('G', 1 << 30), ('M', 1 << 20), ('K', 1 << 10)];
    match units.into_iter().find(|&(_, size)| bytes >= size) {
        Some((unit, size)) => format!("{:.2}{unit}", bytes as f64 / size as f64),
        None => format!("{bytes}B"),
    }
}
