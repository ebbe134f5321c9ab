//! What `docs/format.md` lists.

use std::collections::BTreeSet;

const MANUAL: &str = include_str!("../../../../docs/format.md");

pub fn section(heading: &str) -> &'static str {
    let mut sections = MANUAL.split("\n## ");
    sections.find_map(|it| it.strip_prefix(heading)?.strip_prefix('\n')).expect(heading)
}

/// Each tag, with each place that it has in one of the tables of effects in `text`.
fn effects(text: &str) -> BTreeSet<(u8, char)> {
    let tables = text.split("\n\n").filter(|it| it.starts_with("| Tag | Effect |"));
    let rows = tables.flat_map(|table| table.lines().skip(2)).map(|line| {
        let cells = Vec::from_iter(line.trim_matches('|').split('|').map(str::trim));
        (cells[0].parse::<u8>().unwrap(), cells[cells.len() - 1])
    });
    let places = |(tag, places): (u8, &str)| {
        Vec::from_iter(places.split(' ').map(|it| (tag, it.parse().unwrap())))
    };
    rows.flat_map(places).collect()
}

/// As the reader notes them, such as "effect 1 in L".
fn noted(effects: BTreeSet<(u8, char)>) -> BTreeSet<String> {
    effects.into_iter().map(|(tag, place)| format!("effect {tag} in {place}")).collect()
}

pub fn effects_under(heading: &str) -> BTreeSet<String> {
    noted(effects(section(heading)))
}

pub fn all_effects() -> BTreeSet<String> {
    noted(effects(MANUAL))
}

pub fn tags() -> BTreeSet<u8> {
    effects(MANUAL).into_iter().map(|(tag, _)| tag).collect()
}
