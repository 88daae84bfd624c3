//! Oracle's names, made fit for Kafka and Avro.

/// Kafka allows 249, and a name may need a suffix.
pub const MAX_TOPIC_LENGTH: usize = 235;

pub fn is_topic_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "._-".contains(character)
}

pub fn topic_name(parts: &[&str]) -> String {
    parts
        .join(".")
        .chars()
        .map(|character| if is_topic_character(character) { character } else { '_' })
        .take(MAX_TOPIC_LENGTH)
        .collect()
}

/// The names are of the prefix, the database, the schema and the table.
pub fn fill_template(template: &str, names: [&str; 4]) -> String {
    ["prefix", "database", "schema", "table"].into_iter().zip(names).fold(template.into(), |text, (part, name)| {
        let name = topic_name(&[name]);
        text.replace(&format!("{{{part}}}"), &name).replace(&format!("{{{part}:lower}}"), &name.to_lowercase())
    })
}

pub fn avro_name(name: &str) -> String {
    let mut legal: String =
        name.chars().map(|character| if character.is_ascii_alphanumeric() { character } else { '_' }).collect();
    if !legal.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        legal.insert(0, '_');
    }
    legal
}

pub fn namespace(topic: &str) -> String {
    topic.split('.').map(avro_name).collect::<Vec<_>>().join(".")
}

/// `name`, `name_2`, `name_3` and so on.
pub fn alternatives(name: String) -> impl Iterator<Item = String> {
    (1..).map(move |number: u32| if number == 1 { name.clone() } else { format!("{name}_{number}") })
}
