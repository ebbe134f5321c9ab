//! Prometheus's text format.

use std::fmt::Display;

use data_encoding::HEXLOWER;
use ring::digest::{SHA256, digest};

use crate::state::Histogram;

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
const MAX_LABEL_BYTES: usize = 200;

/// A page of metrics. Every name gets the prefix `thalweg_`.
#[derive(Default)]
pub(super) struct Page(String);

impl Page {
    pub fn gauge(&mut self, name: &str, help: &str, value: impl Display) {
        self.family(name, "gauge", help, [("", value)]);
    }

    pub fn counter(&mut self, name: &str, help: &str, value: impl Display) {
        self.family(name, "counter", help, [("", value)]);
    }

    /// A summary without quantiles: `rate(sum) / rate(count)` is the recent mean.
    pub fn summary(&mut self, name: &str, help: &str, sum: impl Display, count: u64) {
        self.heading(name, "summary", help);
        self.0 += &format!("thalweg_{name}_sum {sum}\nthalweg_{name}_count {count}\n");
    }

    /// A metric with one series for each of `samples`, whose first half comes from [`label`].
    pub fn family(
        &mut self,
        name: &str,
        kind: &str,
        help: &str,
        samples: impl IntoIterator<Item = (impl AsRef<str>, impl Display)>,
    ) {
        self.heading(name, kind, help);
        for (labels, value) in samples {
            self.sample(name, labels.as_ref(), value);
        }
    }

    /// As [`family`](Self::family), for histograms of seconds.
    pub fn histograms<'a>(
        &mut self,
        name: &str,
        help: &str,
        histograms: impl IntoIterator<Item = (&'a str, &'a Histogram)>,
    ) {
        self.heading(name, "histogram", help);
        let [bucket, sum, count] = ["bucket", "sum", "count"].map(|it| format!("{name}_{it}"));
        for (labels, histogram) in histograms {
            let comma = if labels.is_empty() { "" } else { "," };
            // The count must equal the last bucket, and the histogram may grow meanwhile.
            let mut all = 0;
            for (bound, within) in histogram.cumulative() {
                let bound = if bound.is_finite() { bound.to_string() } else { "+Inf".into() };
                self.sample(&bucket, &format!("{labels}{comma}le=\"{bound}\""), within);
                all = within;
            }
            self.sample(&sum, labels, histogram.total().as_secs_f64());
            self.sample(&count, labels, all);
        }
    }

    fn sample(&mut self, name: &str, labels: &str, value: impl Display) {
        self.0 += &match labels {
            "" => format!("thalweg_{name} {value}\n"),
            labels => format!("thalweg_{name}{{{labels}}} {value}\n"),
        };
    }

    fn heading(&mut self, name: &str, kind: &str, help: &str) {
        self.0 += &format!("# HELP thalweg_{name} {help}\n# TYPE thalweg_{name} {kind}\n");
    }

    pub fn into_text(self) -> String {
        self.0
    }
}

/// `name="value"` for any bytes.
///
/// Prometheus drops a whole scrape for one label that is not UTF-8 or one repeated series, so
/// different values must stay different: control and stray bytes become `\xNN`, a backslash is
/// doubled, and a value that is cut short ends with a digest of the whole.
pub(super) fn label(name: &str, value: &[u8]) -> String {
    let hex = |bytes: &[u8]| String::from_iter(bytes.iter().map(|byte| format!(r"\x{byte:02x}")));
    let mut text = String::new();
    for chunk in value[..value.len().min(MAX_LABEL_BYTES)].utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '\\' => text += r"\\",
                c if c.is_control() => text += &hex(c.encode_utf8(&mut [0; 4]).as_bytes()),
                c => text.push(c),
            }
        }
        text += &hex(chunk.invalid());
    }
    if value.len() > MAX_LABEL_BYTES {
        text += "...";
        text += &HEXLOWER.encode(&digest(&SHA256, value).as_ref()[..8]);
    }
    format!("{name}=\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_stay_text_and_stay_distinct() {
        assert_eq!(label("k", "café \"a\"".as_bytes()), r#"k="café \"a\"""#);
        assert_eq!(label("k", b"\xff\n"), r#"k="\\xff\\x0a""#);
        assert_eq!(label("k", br"\xff"), r#"k="\\\\xff""#);
        let long = |last| label("k", &[&[b'a'; 5000][..], &[last]].concat());
        assert!(long(1) != long(2) && long(1).len() < 250);
    }
}
