//! Fills `corpus/` from the test cases.

use std::error::Error;
use std::fs;
use std::path::Path;

use redotap::capture::recording;

pub fn seed() {
    write_seeds().expect("the cases can be read and the corpus written");
}

fn write_seeds() -> Result<(), Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let save = |target: &str, name: &str, seed: &[u8]| {
        let folder = root.join("corpus").join(target);
        fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(name), seed))
    };
    for entry in fs::read_dir(root.join("../tests/cases/recordings"))? {
        let entry = entry?;
        let name = entry.file_name().display().to_string();
        if name.ends_with(".expected.jsonl") {
            continue;
        }
        let text = fs::read(entry.path())?;
        let (mut reader, mut packed) = (recording::read(&text[..], name.clone()), vec![]);
        while let Some(batch) = reader.next_batch()? {
            batch.rows().for_each(|row| crate::pack(&row, &mut packed));
        }
        save("recording", &name, &text)?;
        save("sql_redo", &name, &packed)?;
    }
    for entry in fs::read_dir(root.join("../tests/cases/ddl"))? {
        let entry = entry?;
        let text = fs::read_to_string(entry.path())?;
        for (number, case) in text.split("\n\n").enumerate() {
            let statements: Vec<_> = case.lines().filter(|line| !line.starts_with(['#', '='])).collect();
            save("ddl", &format!("{}-{number}", entry.file_name().display()), statements.join("\n").as_bytes())?;
        }
    }
    Ok(())
}
