//! A large `kubectl get -o yaml`, converted in parts: on every core, and freeing its text as it goes.

use crate::{ManifestError, yaml};
use std::num::NonZero;
use std::thread;

/// How kubectl's list starts. Each item then starts a line with a dash.
const HEAD: &str = "apiVersion: v1\nitems:\n";
const HEAD_LINES: usize = 2;
const PART_BYTES: usize = 2 << 20;

/// The same as [`yaml::to_json`].
pub fn to_json(text: &mut String) -> Result<(String, Vec<ManifestError>), ManifestError> {
    // A module has one thread, and its memory never shrinks.
    if cfg!(target_family = "wasm") || text.len() <= PART_BYTES || !text.starts_with(HEAD) {
        return yaml::to_json(text);
    }
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    in_parts(text, PART_BYTES, threads)
}

/// `text` starts with [`HEAD`].
fn in_parts(text: &mut String, size: usize, threads: usize) -> Result<(String, Vec<ManifestError>), ManifestError> {
    let (mut items, mut converted) = (String::new(), 0);
    // Whatever cannot be converted alone stays in the text, and so does the last part, with the list's end.
    while let Some((json, bytes)) = text.get(HEAD.len() + converted..).and_then(|rest| next_parts(rest, size, threads))
    {
        items.extend(json);
        converted += bytes;
        // Freeing moves the rest, so it waits until that is worth it.
        if converted > text.len() / 8 {
            remove_items(text, std::mem::take(&mut converted));
        }
    }
    remove_items(text, converted);
    let lines = items.matches('\n').count();
    let in_whole_file = |mut error: ManifestError| {
        error.location.line += if error.location.line > HEAD_LINES { lines } else { 0 };
        error
    };
    let (rest, warnings) = yaml::to_json(text).map_err(in_whole_file)?;
    let json = match rest.find('[').and_then(|bracket| rest.split_at_checked(bracket + 1)).filter(|_| lines > 0) {
        Some((before, after)) => {
            items.insert_str(0, before);
            items + after
        }
        None => rest,
    };
    Ok((json, warnings.into_iter().map(in_whole_file).collect()))
}

fn remove_items(text: &mut String, bytes: usize) {
    if bytes > 0 {
        text.drain(HEAD.len()..HEAD.len() + bytes);
        text.shrink_to_fit();
    }
}

/// The JSON of one part for each thread, and how many bytes those are.
fn next_parts(items: &str, size: usize, threads: usize) -> Option<(Vec<String>, usize)> {
    let mut rest = items;
    let next_part = || {
        let start = rest.ceil_char_boundary(size);
        let end = start + rest.get(start..).filter(|_| rest.starts_with("- "))?.find("\n- ")? + 1;
        let part;
        (part, rest) = rest.split_at_checked(end)?;
        Some(part)
    };
    let parts = Vec::from_iter(std::iter::from_fn(next_part).take(threads));
    let (first, others) = parts.split_first()?;
    let json = thread::scope(|scope| {
        let start = |part| thread::Builder::new().spawn_scoped(scope, move || yaml::items_to_json(part));
        let others = Vec::from_iter(others.iter().copied().map(start));
        let others = others.into_iter().map(|thread| thread.ok()?.join().ok()?);
        std::iter::once(yaml::items_to_json(first)).chain(others).collect::<Option<_>>()
    })?;
    Some((json, items.len() - rest.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What may stand between two items, of which only the first few can be converted alone.
    const BETWEEN: [&str; 12] = [
        "",
        "\n# a comment\n\n",
        "- text: |\n    - not an item\n\n    é\n",
        "- - a\n  - [b, {c: d}]\n-\n- ~\n",
        "- text: 'one\n- two'\n",
        "- &shared {a: b}\n- c\n- d\n- *shared\n",
        "- a: b\n   c: d\n",
        "kind: List\n---\napiVersion: v1\nitems:\n",
        "kind: List\napiVersion: v1\nitems:\n",
        "kind: List\napiVersion: v1\nkind: Pod\nmetadata: {}\napiVersion: v1\nitems:\n",
        "Error from server: timeout\n",
        "- a: b\r- c: d\r\n",
    ];

    #[test]
    fn parts_give_the_same_json_lines_warnings_and_errors_as_the_whole() {
        let items = "- kind: Pod\n  metadata:\n    name: é\n".repeat(5);
        for (between, end) in BETWEEN.iter().flat_map(|between| ["kind: List\n", "", "a: ["].map(|end| (between, end)))
        {
            let text = [HEAD, &items, between, &items, end].concat();
            for (size, threads) in [(0, 1), (0, 3), (31, 2), (70, 1), (150, 4)] {
                assert_eq!(in_parts(&mut text.clone(), size, threads), yaml::to_json(&text), "{size} {threads} {text}");
            }
        }
    }

    #[test]
    fn the_text_of_converted_items_is_freed() {
        let mut text = [HEAD, &"- a: b\n".repeat(100), "kind: List\n"].concat();
        in_parts(&mut text, 0, 2).unwrap();
        assert_eq!(text, [HEAD, "- a: b\nkind: List\n"].concat());
    }
}
