//! A file of JavaScript, and the way back from a position in it to the source that it was built from.

use std::path::{Path, PathBuf};

use base64::Engine;
use sourcemap::{DecodedMap, SourceMap};

use super::files;

/// A line and a column, both from 1. Columns count UTF-16 units, and 0 is an unknown one.
pub type Position = (u32, u32);

/// What the probe puts around each text that it inserts.
const MARKS: (&str, &str) = (" /*<*/", "/*>*/");

pub struct Script {
    path: PathBuf,
    text: String,
    /// With the directory that its sources are named from.
    map: Option<(SourceMap, PathBuf)>,
}

pub fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["js", "mjs", "cjs"].iter().any(|it| extension == *it))
}

impl Script {
    pub fn read(path: &Path) -> Option<Self> {
        let text = files::read(path)?;
        Some(Self { map: map_of(path, &text), path: path.to_owned(), text })
    }

    /// For an instrumented copy: the same place without what the probe has inserted.
    pub fn before_probe(&self, (line, column): Position) -> Position {
        let text = self.line(line).unwrap_or_default();
        let units: Vec<u16> = text.encode_utf16().take(column.saturating_sub(1) as usize).collect();
        let before = String::from_utf16_lossy(&units);
        let mut pieces = before.split(MARKS.0);
        let first = pieces.next();
        let kept = first.into_iter().chain(pieces.filter_map(|piece| Some(piece.split_once(MARKS.1)?.1)));
        (line, kept.map(|piece| piece.encode_utf16().count() as u32).sum::<u32>() + 1)
    }

    /// For an instrumented copy of a file that a loader has compiled: the place in that file.
    pub fn in_source(&self, position: Position) -> Option<Position> {
        if self.map.is_none() {
            return Some(position);
        }
        self.look_up(position).map(|(_, position)| position)
    }

    /// `None` for a library's or the bundler's own code, and `Some(None)` if the source is not at hand.
    pub fn origin(&self, position: Position) -> Option<Option<(PathBuf, Position)>> {
        if self.map.is_none() {
            return (!self.is_under_a_librarys_heading(position.0)).then_some(None);
        }
        let (name, position) = self.look_up(position)?;
        let source = self.own_source(name)?;
        Some(source.is_file().then_some((source, position)))
    }

    /// The files of the server's own that it was built from, as far as they are at hand.
    pub fn sources(&self) -> Vec<PathBuf> {
        let names = self.map.iter().flat_map(|(map, _)| map.sources());
        names.filter_map(|name| self.own_source(name)).filter(|source| source.is_file()).collect()
    }

    fn line(&self, number: u32) -> Option<&str> {
        self.text.lines().nth(number.checked_sub(1)? as usize)
    }

    fn look_up(&self, (line, column): Position) -> Option<(&str, Position)> {
        let (map, _) = self.map.as_ref()?;
        let line = line.checked_sub(1)?;
        let token = map.lookup_token(line, column.checked_sub(1).unwrap_or(u32::MAX));
        let token = token.filter(|token| token.get_dst_line() == line)?;
        let [line, column] = [token.get_src_line(), token.get_src_col()].map(|it| it.saturating_add(1));
        Some((token.get_source()?, (line, column)))
    }

    fn own_source(&self, name: &str) -> Option<PathBuf> {
        let (_, directory) = self.map.as_ref()?;
        let source = match name.strip_prefix("webpack://").and_then(|rest| rest.split_once('/')) {
            // It is named from the project's root, which the map does not give.
            Some((_, name)) => {
                let mut places = directory.ancestors().map(|root| files::named(root, name));
                places.find(|place| place.is_file())?
            }
            None => files::named(directory, name.trim_start_matches("file://")),
        };
        let is_a_library =
            source.iter().any(|name| name == "node_modules") && !self.shares_its_package_with(&source);
        (!is_a_library && !source.iter().any(|name| name == ".yarn")).then_some(source)
    }

    /// An installed server may come with its sources.
    fn shares_its_package_with(&self, source: &Path) -> bool {
        let package =
            |path: &Path| path.ancestors().find(|it| it.join("package.json").is_file()).map(Path::to_owned);
        let inside = package(&self.path).and_then(|own| source.strip_prefix(own).ok());
        inside.is_some_and(|inside| !inside.iter().any(|name| name == "node_modules"))
    }

    /// esbuild, Bun and Rolldown head each file of a bundle with its path.
    fn is_under_a_librarys_heading(&self, line: u32) -> bool {
        let is_a_path = |text: &&str| !text.contains(' ') && text.contains('/') && text.ends_with(['s', 'x']);
        let comments = self
            .text
            .lines()
            .take(line as usize)
            .filter_map(|line| line.strip_prefix("// ").or_else(|| line.strip_prefix("//#region ")));
        comments.filter(is_a_path).last().is_some_and(|path| path.contains("node_modules/"))
    }
}

fn map_of(path: &Path, text: &str) -> Option<(SourceMap, PathBuf)> {
    let address = text.rsplit_once("//# sourceMappingURL=").map(|(_, rest)| rest.trim());
    let directory = path.parent()?;
    let (content, directory) = match address.filter(|address| !address.contains('\n')) {
        Some(inline) if inline.starts_with("data:") => {
            let (_, encoded) = inline.split_once("base64,")?;
            (base64::prelude::BASE64_STANDARD.decode(encoded).ok()?, directory.to_owned())
        }
        // A hidden map lies beside its script, which does not name it.
        address => {
            let beside = || PathBuf::from(format!("{}.map", path.display()));
            let file = address.map_or_else(beside, |address| files::named(directory, address));
            (files::read(&file)?.trim_start_matches('\u{feff}').into(), file.parent()?.to_owned())
        }
    };
    match sourcemap::decode_slice(&content).ok()? {
        DecodedMap::Regular(map) => Some((map, directory)),
        DecodedMap::Index(sections) => Some((sections.flatten().ok()?, directory)),
        DecodedMap::Hermes(_) => None,
    }
}
