use std::net::Ipv4Addr;

use thalweg::{Entry, Error, FieldValue, GroupPolicy, Id, Release, Start, Wait, fields};

use crate::tiny;

fn stored<'a>(fields: impl IntoIterator<Item = (FieldValue<'a>, FieldValue<'a>)>) -> Entry {
    let dir = tempfile::tempdir().unwrap();
    let stream = tiny().open(&dir).unwrap().stream("s");
    stream.get(stream.append(fields).unwrap()).unwrap().unwrap()
}

#[test]
fn values_of_mixed_types_are_stored_as_text_and_come_back_the_same() {
    let (name, floats) = (String::from("owned"), [0.1 + 0.2, -0.0, 1e300, 5e-324, f64::INFINITY]);
    let entry = stored(fields! {
        "text" => "tea",
        &name => name.clone(),
        b"bytes" => [0xff, 0],
        "integer" => -7,
        "large" => u128::MAX,
        "float" => 2.5_f32,
        "bool" => true,
        "id" => Id::new(5, 1),
        "address" => FieldValue::display(Ipv4Addr::LOCALHOST),
    });
    let texts =
        ["text", "owned", "integer", "float", "bool", "id"].map(|it| entry.text(it).unwrap());
    assert_eq!(texts, ["tea", "owned", "-7", "2.5", "true", "5-1"]);
    assert_eq!(entry.bytes("bytes").unwrap(), [0xff, 0]);
    assert_eq!(entry.parse::<u128>("large").unwrap(), u128::MAX);
    assert!(entry.parse::<bool>("bool").unwrap());
    assert_eq!(entry.parse::<Id>("id").unwrap(), Id::new(5, 1));
    assert_eq!(entry.parse_optional("address").unwrap(), Some(Ipv4Addr::LOCALHOST));

    let entry = stored(floats.iter().enumerate().flat_map(|(n, float)| fields! { n => float }));
    for (n, float) in floats.iter().enumerate() {
        assert_eq!(entry.parse::<f64>(n.to_string()).unwrap().to_bits(), float.to_bits());
    }
}

#[test]
fn a_getters_error_names_the_entry_and_the_field() {
    let entry = stored(fields! { "quantity" => 300, "blob" => b"\xff" });
    let error = entry.parse::<u8>("price").unwrap_err();
    assert!(
        matches!(&error, Error::MissingField { id, field, .. } if *id == entry.id() && *field == "price")
    );
    assert_eq!(entry.parse_optional::<u8>("price").unwrap(), None);
    let error = entry.parse::<Ipv4Addr>("quantity").unwrap_err();
    assert!(error.to_string().contains("expected Ipv4Addr"), "{error}");

    for (name, error) in [
        ("quantity", entry.parse::<u8>("quantity").unwrap_err()),
        ("quantity", entry.parse_optional::<bool>("quantity").unwrap_err()),
        ("blob", entry.text("blob").unwrap_err()),
        ("blob", entry.parse_optional::<u8>("blob").unwrap_err()),
    ] {
        assert!(
            matches!(&error, Error::InvalidField { id, field, .. } if *id == entry.id() && *field == name)
        );
        assert!(error.to_string().contains(name), "{error}");
    }
}

#[test]
fn a_dead_letter_has_its_original_fields_however_often_it_has_died() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let fields = [("item", "tea"), ("dead-letter-id", "the producer's own")];
    store.stream("0").append(fields).unwrap();
    for deaths in 0..3 {
        let group = store.stream(deaths.to_string()).create_group("g", Start::Beginning).unwrap();
        group.update_policy(&GroupPolicy::new().dead_letter(1, (deaths + 1).to_string())).unwrap();
        let entry = group.consumer("c").read(1, Wait::No).unwrap().remove(0);
        assert_eq!((entry.fields().len(), entry.original_fields().len()), (2 + 5 * deaths, 2));
        assert!(entry.original_fields().eq(fields.map(|(k, v)| (k.as_bytes(), v.as_bytes()))));
        group.release([entry.id()], Release::Fatal).unwrap();
    }

    // An entry is never left without fields, even if it looks like nothing but a source.
    let letter = store.stream("1").range(..).unwrap().next().unwrap().unwrap();
    let lookalike = stored(letter.fields().skip(2).flat_map(|(k, v)| fields! { k => v }));
    assert_eq!(lookalike.original_fields().len(), 5);
}
