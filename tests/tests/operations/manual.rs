//! The manual's links, and the paths to it in other files, all lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

fn top() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Adds each of the project's text files below `folder`, with its text.
fn read_files(folder: &Path, files: &mut Vec<(PathBuf, String)>) {
    for entry in folder.read_dir().expect("a folder").flatten() {
        if !entry.path().is_dir() {
            files.extend(fs::read_to_string(entry.path()).map(|text| (entry.path(), text)));
        } else if !["target", "node_modules", "corpus"].iter().any(|it| entry.file_name() == *it) {
            read_files(&entry.path(), files);
        }
    }
}

fn project_files() -> Vec<(PathBuf, String)> {
    let readme = top().join("README.md");
    let mut files = vec![(readme.clone(), fs::read_to_string(readme).expect("the README"))];
    for folder in [".ci", "benches", "docs", "engine", "server", "tests", "tools"] {
        read_files(&top().join(folder), &mut files);
    }
    files
}

/// The lines of a page that are outside its blocks of code.
fn prose(page: &str) -> impl Iterator<Item = &str> {
    page.split("```").step_by(2).flat_map(str::lines)
}

/// The anchor that GitHub gives a heading.
fn anchor(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase();
    Some(title.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""))
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, heading) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    let has_heading = |text: String| prose(&text).filter_map(anchor).any(|it| it == heading);
    target.exists() && (heading.is_empty() || fs::read_to_string(target).is_ok_and(has_heading))
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let (mut count, mut broken) = (0, Vec::new());
    for (page, text) in project_files() {
        if page.extension().is_none_or(|it| it != "md") {
            continue;
        }
        let starts = prose(&text).flat_map(|line| line.split("](").skip(1));
        for link in starts.filter_map(|it| it.split(')').next()).filter(|it| !it.contains("://")) {
            count += 1;
            if !leads_somewhere(&page, link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(count > 100 && broken.is_empty(), "of {count} links, these are broken: {broken:#?}");
}

#[test]
fn every_page_that_a_file_names_exists() {
    let (mut count, mut missing) = (0, Vec::new());
    for (file, text) in project_files() {
        let words = text.split(|c: char| !c.is_alphanumeric() && !"/-_.".contains(c));
        let paths = words.map(|it| it.trim_end_matches('.')).filter(|it| it.starts_with("docs/"));
        for path in paths {
            count += 1;
            if !top().join(path).exists() {
                missing.push(format!("{}: {path}", file.display()));
            }
        }
    }
    assert!(count > 10 && missing.is_empty(), "of {count} paths, these are missing: {missing:#?}");
}
