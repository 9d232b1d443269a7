//! Reads the recorded cases. Their form is in tests/cases/README.md.

use serde::Deserialize;
use serde_json::Value;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

#[derive(Deserialize)]
pub struct Case {
    pub name: String,
    pub op: String,
    #[serde(default)]
    pub input: Value,
    /// Stands in place of `input` where that is not JSON.
    pub text: Option<String>,
    pub expect: Value,
    #[serde(skip)]
    answer: OnceLock<Value>,
}

impl Case {
    /// The core's answer, which the tests share.
    pub fn answer(&self) -> &Value {
        self.answer.get_or_init(|| call(&self.op, &self.text.clone().unwrap_or_else(|| self.input.to_string())))
    }

    /// Generated cases are numbered and much alike, so some checks take only every tenth, with all the written ones.
    pub fn is_in_sample(&self) -> bool {
        !self.name.ends_with(|last: char| ('1'..='9').contains(&last))
    }
}

/// Runs `check` on every case in the folder, a thread for each file, and fails with the first few complaints.
pub fn check_all(folder: &str, check: impl Fn(&Case) -> Result<(), String> + Sync) {
    static FILES: OnceLock<Vec<Vec<Case>>> = OnceLock::new();
    let files = FILES.get_or_init(|| {
        let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let read = |path: PathBuf| {
            serde_json::Deserializer::from_str(&text_of(&path)).into_iter().map(Result::unwrap).collect()
        };
        paths.filter(|path| path.to_string_lossy().contains(".jsonl")).map(read).collect()
    });
    assert!(!files.is_empty(), "{folder} has no cases");
    let complaint = |case: &Case| check(case).err().map(|why| format!("{}: {why}", case.name));
    let complaints: Vec<String> = std::thread::scope(|scope| {
        let start = |cases: &'static Vec<Case>| scope.spawn(|| cases.iter().filter_map(complaint).collect::<Vec<_>>());
        let threads: Vec<_> = files.iter().map(start).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let shown = &complaints[..complaints.len().min(20)];
    assert!(complaints.is_empty(), "{} cases fail:\n{}", complaints.len(), shown.join("\n"));
}

fn text_of(path: &Path) -> String {
    if path.extension().is_none_or(|ending| ending != "gz") {
        return std::fs::read_to_string(path).unwrap();
    }
    let mut text = String::new();
    flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap()).read_to_string(&mut text).unwrap();
    text
}

pub fn call(operation: &str, input: &str) -> Value {
    serde_json::from_str(&podballast_core::call(operation.as_bytes(), input.as_bytes())).unwrap()
}

/// A list's items. Anything else has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The first place where two values differ.
pub fn same(a: &Value, b: &Value, at: &str) -> Result<(), String> {
    match (a, b) {
        _ if a == b => Ok(()),
        (Value::Object(left), Value::Object(right)) => {
            left.keys().chain(right.keys()).try_for_each(|key| same(&a[key], &b[key], &format!("{at}.{key}")))
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            (0..left.len()).try_for_each(|index| same(&a[index], &b[index], &format!("{at}[{index}]")))
        }
        _ => Err(format!("{at}: {:.300} became {:.300}", a.to_string(), b.to_string())),
    }
}
