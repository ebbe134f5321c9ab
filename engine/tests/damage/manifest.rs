//! A manifest that is out of date must not be believed, or files would be taken for leftovers.

use std::path::Path;

use crate::fixture::{Image, append, damage_of, options};

#[test]
fn a_manifest_from_before_the_log_grew_is_refused() {
    let root = tempfile::tempdir().unwrap();
    let store = options().open(&root).unwrap();
    append(&store.stream("ticks"), 1..=3, 0);
    let early = Image::of(root.path());
    append(&store.stream("ticks"), 4..=400, 0);
    let mut image = Image::of(root.path());
    assert!(image.files(".log").len() > early.files(".log").len());

    let manifest = Path::new("MANIFEST");
    image.0.insert(manifest.into(), early.0[manifest].clone());
    let restored = image.lay_out();
    assert!(damage_of(options().open(&restored)).path.ends_with(manifest));
    assert!(Image::of(restored.path()) == image);
}
