//! Prints the public items in the rustdoc JSON file that it is given.

use std::error::Error;

/// Traits that stable Rust cannot name.
const UNNAMEABLE: [&str; 3] =
    ["marker::Freeze", "marker::StructuralPartialEq", "marker::UnsafeUnpin"];

fn main() -> Result<(), Box<dyn Error>> {
    let json = std::env::args_os().nth(1).ok_or("usage: list-api FILE")?;
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    for line in api.items().map(ToString::to_string) {
        if !UNNAMEABLE.iter().any(|name| line.contains(name)) {
            println!("{line}");
        }
    }
    Ok(())
}
