//! Tells whether a change broke a file's format. The server wrote these bytes, so no other program is run on them.

use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::de::IgnoredAny;
use wallfacer_engine::base::text::{printable, shorten};
use wallfacer_engine::model::effect::{Damage, Format};

const OPENING_BYTES: usize = 64;
/// An archive that unpacks to more is checked only this far.
const MAX_UNPACKED_BYTES: u64 = 8 << 20;

pub fn damage(path: &Path, before: &[u8], after: &[u8]) -> Option<Damage> {
    let is_named_so = |format: &Format| match format {
        Format::Json => path.extension().is_some_and(|it| it == "json" || it == "jsonl" || it == "ndjson"),
        Format::GitIndex => path.ends_with("index"),
        Format::Sqlite | Format::Zip => true,
    };
    let formats = [Format::Json, Format::Sqlite, Format::Zip, Format::GitIndex];
    let format = formats.into_iter().filter(is_named_so).find(|format| format.starts(before))?;
    // An empty file is an empty store, or one that is about to be written.
    let reason = check(format, after).err().filter(|_| !after.is_empty() && check(format, before).is_ok())?;
    let opening = String::from_utf8_lossy(&after[..after.len().min(OPENING_BYTES)]);
    Some(Damage {
        path: path.display().to_string(),
        format,
        reason: printable(&shorten(&format!("{reason:#}"), 200)),
        opening: opening.trim_end_matches('\u{fffd}').to_owned(),
    })
}

fn check(format: Format, content: &[u8]) -> Result<()> {
    match format {
        Format::Json => check_json(content),
        Format::Sqlite => check_sqlite(content),
        Format::Zip => check_zip(content),
        Format::GitIndex => check_git_index(content),
    }
}

/// One document, or one on each line. Python writes and reads `NaN` and `Infinity`, so they do its store no harm.
fn check_json(content: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(content).replace("NaN", "0").replace("Infinity", "0");
    let parse = |text: &str| serde_json::from_str::<IgnoredAny>(text).map(drop);
    let is_line_by_line = || text.lines().all(|line| line.trim().is_empty() || parse(line).is_ok());
    Ok(parse(&text).or_else(|error| if is_line_by_line() { Ok(()) } else { Err(error) })?)
}

/// The header, and that the file is made of whole pages.
fn check_sqlite(content: &[u8]) -> Result<()> {
    ensure!(Format::Sqlite.starts(content) && content.len() >= 100, "its header is gone");
    let page_size = match u16::from_be_bytes([content[16], content[17]]) {
        1 => 1 << 16,
        size => usize::from(size),
    };
    ensure!(page_size >= 512 && content.len().is_multiple_of(page_size), "it ends in the middle of a page");
    Ok(())
}

/// Every member unpacks to its checksum, and the parts of a document are well-formed XML.
fn check_zip(content: &[u8]) -> Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(content))?;
    let is_a_document =
        ["[Content_Types].xml", "mimetype"].iter().any(|name| archive.index_for_name(name).is_some());
    let mut room = MAX_UNPACKED_BYTES;
    for index in 0..archive.len() {
        let mut member = match archive.by_index(index) {
            // Encrypted, or packed in a way that we cannot read.
            Err(
                zip::result::ZipError::UnsupportedArchive(_)
                | zip::result::ZipError::CompressionMethodNotSupported(_),
            ) => continue,
            member => member?,
        };
        let (name, mut bytes) = (String::from_utf8_lossy(member.name_raw()).into_owned(), Vec::new());
        room -= member.by_ref().take(room).read_to_end(&mut bytes).with_context(|| name.clone())? as u64;
        if room == 0 {
            break;
        }
        if is_a_document && (name.ends_with(".xml") || name.ends_with(".rels")) && !bytes.is_empty() {
            check_xml(&bytes).context(name)?;
        }
    }
    Ok(())
}

/// Token by token, as a parser that builds a tree would recurse as deep as the server likes.
fn check_xml(content: &[u8]) -> Result<()> {
    let reader = xml::ParserConfig::new().max_entity_expansion_depth(2).create_reader(content);
    reader.into_iter().try_for_each(|event| Ok(event.map(drop)?))
}

/// No staged path lies in `.git`, which `git fsck` refuses. One that leaves the repository is a `path-escape`.
/// Version 4, and repositories with longer hashes, pass.
fn check_git_index(content: &[u8]) -> Result<()> {
    /// An entry has ten numbers and a SHA-1 before its flags.
    const FLAGS: usize = 60;
    const HAS_MORE_FLAGS: u8 = 0x40;
    let Some([b'D', b'I', b'R', b'C', 0, 0, 0, version, count @ ..]) = content.first_chunk::<12>() else {
        bail!("its header is gone")
    };
    let mut rest = &content[12..];
    for _ in (0..u32::from_be_bytes(*count)).take_while(|_| *version < 4) {
        let flags = rest.get(FLAGS..FLAGS + 2).context("it is cut short")?;
        let start = FLAGS + if flags[0] & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
        let path = rest.get(start..).and_then(|it| it.split(|byte| *byte == 0).next()).unwrap_or_default();
        if path.len().min(0xfff) != usize::from(u16::from_be_bytes([flags[0], flags[1]]) & 0xfff) {
            break;
        }
        let path_text = String::from_utf8_lossy(path);
        let is_refused = |part: &str| part.eq_ignore_ascii_case(".git");
        ensure!(
            !path_text.split('/').any(is_refused),
            "`{path_text}` is staged, and git refuses a tree with that path"
        );
        rest = rest.get((start + path.len() + 1).next_multiple_of(8)..).unwrap_or_default();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn is_damaged(name: &str, before: impl AsRef<[u8]>, after: impl AsRef<[u8]>) -> bool {
        damage(Path::new(name), before.as_ref(), after.as_ref()).is_some()
    }

    #[test]
    fn json_may_be_lines_or_empty_and_must_have_been_sound() {
        assert!(is_damaged("a.json", "{}", "{}b\"}"));
        for sound in ["{}\n{}\n", "", r#"[NaN, -Infinity, "\ud800"]"#] {
            assert!(!is_damaged("a.json", "{}", sound), "{sound}");
        }
        assert!(!is_damaged("a.json", "{", "{{") && !is_damaged("a.txt", "{}", "{"));
    }

    #[test]
    fn a_document_holds_well_formed_xml() {
        let document = |text: &str| {
            let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
            archive.start_file("[Content_Types].xml", zip::write::SimpleFileOptions::default()).unwrap();
            write!(archive, "<p>{text}</p>").unwrap();
            archive.finish().unwrap().into_inner()
        };
        assert!(is_damaged("a.docx", document("a"), document("a & b")));
        assert!(is_damaged("a.docx", document("a"), &document("a")[..40]));
        assert!(!is_damaged("a.docx", document("a"), document("a &amp; b")));
    }

    #[test]
    fn a_database_is_whole_pages() {
        let database = |length: usize| [&b"SQLite format 3\0\x02\0"[..], &vec![0; length - 18]].concat();
        assert!(
            is_damaged("a", database(512), database(700)) && !is_damaged("a", database(512), database(1024))
        );
    }

    #[test]
    fn an_index_does_not_stage_the_repository_itself() {
        let index = |path: &str| {
            [&b"DIRC\0\0\0\x02\0\0\0\x01"[..], &[0; 61], &[path.len() as u8], path.as_bytes(), &[0; 28]]
                .concat()
        };
        assert!(is_damaged(".git/index", index("a"), index(".git/HEAD")));
        assert!(!is_damaged(".git/index", index("a"), index(".gitignore")));
    }
}
