//! The README's chart: each throughput row as a multiple of Redis, on one scale from zero.

use std::fmt::Write;

use anyhow::{Context, Result};

use super::format;
use super::table::Case;
use super::throughput::HEADLINES;
use crate::catalog::case;
use crate::peer::Peer::{Redis, Thalweg};
use crate::results::{Metric, Results};

const WIDTH: usize = 860;
const TOP: usize = 76;
const LINE_HEIGHT: usize = 46;
const BARS_LEFT: f64 = 370.0;
const LONGEST_BAR: f64 = 340.0;

/// The chart has its own background, since a page's theme need not be the browser's.
const STYLE: &str = "\
text{font:13px system-ui,-apple-system,'Segoe UI',Helvetica,Arial,sans-serif;fill:#1f2328}\
.title{font-size:17px;font-weight:600}.ratio{font-weight:700}.note{fill:#59636e;font-size:12px}\
.page{fill:#fff}.thalweg{fill:#0b7285}.redis{fill:#b6bec7}\
@media(prefers-color-scheme:dark){text{fill:#e6edf3}.note{fill:#9aa4af}\
.page{fill:#0d1117}.thalweg{fill:#3bc9db}.redis{fill:#545d68}}";

pub fn chart(results: &Results) -> Result<String> {
    let lines: Vec<_> = HEADLINES
        .iter()
        .filter_map(|headline| {
            let case = Case::new(results, headline.row, case::PLAIN);
            Some((headline.title.replace('`', ""), case.against(Redis, Metric::Rate)?, case))
        })
        .collect();
    let largest = lines.iter().map(|(_, ratio, _)| ratio.max(1.0)).reduce(f64::max);
    let unit = LONGEST_BAR
        / largest.context("a chart needs a throughput row of both Thalweg and Redis")?;
    let height = TOP + lines.len() * LINE_HEIGHT + 4;
    // The version comes from a file or a program, so it is kept from being read as markup.
    let version = results.versions.get(&Redis).map_or("", String::as_str);
    let version: String = version.chars().take_while(|&c| c.is_ascii_digit() || c == '.').collect();
    let title = "Entries per second, with every write synced before its reply";

    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>{title}</title>
<style>{STYLE}</style>
<rect class="page" width="{WIDTH}" height="{height}" rx="8"/>
<text class="title" x="20" y="31">{title}</text>
<rect class="thalweg" x="20" y="44" width="12" height="12" rx="2"/><text x="38" y="55">Thalweg</text>
<rect class="redis" x="110" y="44" width="12" height="12" rx="2"/><text x="128" y="55">Redis {version}</text>
<text class="note" x="{BARS_LEFT}" y="55">Bars are multiples of Redis's rate in the same row.</text>
"#
    );
    for (index, (label, ratio, case)) in lines.iter().enumerate() {
        let top = TOP + index * LINE_HEIGHT;
        writeln!(svg, r#"<text x="20" y="{}">{label}</text>"#, top + 20)?;
        let ours = format!(
            r#"<tspan class="ratio">{}</tspan> · {}"#,
            format::times(Some(*ratio)),
            case.show(Thalweg, Metric::Rate)
        );
        let theirs = format!(r#"<tspan class="note">{}</tspan>"#, case.show(Redis, Metric::Rate));
        for (class, y, length, caption) in
            [("thalweg", top, ratio * unit, ours), ("redis", top + 17, unit, theirs)]
        {
            writeln!(
                svg,
                r#"<rect class="{class}" x="{BARS_LEFT}" y="{y}" width="{length:.1}" height="15" rx="2"/>"#
            )?;
            writeln!(
                svg,
                r#"<text x="{:.1}" y="{}">{caption}</text>"#,
                BARS_LEFT + length + 7.0,
                y + 12
            )?;
        }
    }
    Ok(svg + "</svg>\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Row;

    #[test]
    fn bars_are_in_proportion_also_where_thalweg_loses() {
        let results = Results::default().with(Row::Replay, Thalweg, Metric::Rate, &[50.0]).with(
            Row::Replay,
            Redis,
            Metric::Rate,
            &[100.0],
        );
        let svg = chart(&results).unwrap();
        assert!(svg.contains(r#"<rect class="thalweg" x="370" y="76" width="170.0""#));
        assert!(svg.contains(r#"<rect class="redis" x="370" y="93" width="340.0""#));
        assert!(chart(&Results::default()).is_err());
    }
}
