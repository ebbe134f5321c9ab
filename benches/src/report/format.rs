//! Numbers as people read them, and targets.

use crate::results::Metric;

pub const MISSING: &str = "–";
pub const MIB: f64 = (1 << 20) as f64;

pub fn value(metric: Metric, value: Option<f64>) -> String {
    use Metric::*;
    let Some(value) = value else {
        return MISSING.to_owned();
    };
    match metric {
        Rate => grouped(three_digits(value)),
        Requests | Checkpoints | Count | Elections => grouped(value),
        P50 | P99 | Slowest | CpuPerEntry | ClientCpuPerEntry | LockPerEntry | Start | Elapsed
        | Gap | ClientGap => in_units(value * 1e6, 1e3, &["µs", "ms", "s"]),
        IdleCpu => format!("{:.2}%", value * 100.0),
        Heap | HeapAtRest | HeapPerEntry | PeakMemory | Disk | DiskRead | Written => {
            in_units(value, 1024.0, &["bytes", "KiB", "MiB", "GiB"])
        }
    }
}

pub fn ratio(of: Option<f64>, to: Option<f64>) -> Option<f64> {
    Some(of? / to?).filter(|ratio| ratio.is_finite())
}

pub fn times(ratio: Option<f64>) -> String {
    ratio.map_or_else(|| MISSING.to_owned(), |ratio| format!("{}x", short(ratio)))
}

/// The target, and whether it was met if that is known.
pub fn verdict(target: &str, met: Option<bool>) -> String {
    match met {
        Some(true) => format!("{target}: met"),
        Some(false) => format!("{target}: **missed**"),
        None => target.to_owned(),
    }
}

fn three_digits(value: f64) -> f64 {
    let unit = 10f64.powf(value.log10().floor() - 2.0).max(1.0);
    (value / unit).round() * unit
}

fn grouped(value: f64) -> String {
    let mut digits = format!("{value:.0}");
    for comma in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(comma, ',');
    }
    digits
}

fn in_units(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= step && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    format!("{} {}", short(value), units[unit])
}

fn short(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_get_units_and_three_digits() {
        for (metric, number, text) in [
            (Metric::Rate, 1_234_567.0, "1,230,000"),
            (Metric::Rate, 999.6, "1,000"),
            (Metric::Count, 100_000.0, "100,000"),
            (Metric::Count, 0.0, "0"),
            (Metric::CpuPerEntry, 0.000_000_52, "0.52 µs"),
            (Metric::P99, 0.012_34, "12.3 ms"),
            (Metric::Start, 4_000.0, "4000 s"),
            (Metric::Heap, 416.0 * MIB, "416 MiB"),
        ] {
            assert_eq!(value(metric, Some(number)), text);
        }
    }
}
