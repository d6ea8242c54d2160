//! The forms in which a known secret may come back, and where they are in a text.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use super::classify::looks_random;
use crate::base::{json, uri};

/// Shorter values turn up inside other words by chance, so they count only where they stand alone.
const SHORTEST_ANYWHERE: usize = 6;
/// Less than this of a secret gives nothing away.
const SHORTEST: usize = 4;
/// This many bytes of a random secret do not appear by chance, so they count without the rest.
const FRAGMENT: usize = 12;

/// All in lower case, since a server may change the case of what it compares or shows.
#[derive(Clone, Debug, Default)]
pub struct Spellings {
    whole: BTreeSet<String>,
    /// Pieces of random secrets, to find one that was split, wrapped or cut at either end.
    fragments: HashSet<[u8; FRAGMENT]>,
}

impl Spellings {
    pub fn add(&mut self, secret: &str) {
        if secret.len() < SHORTEST_ANYWHERE {
            // A short word is all over ordinary text, and hiding it there would only tell what it is.
            if secret.len() >= SHORTEST && !secret.bytes().all(|byte| byte.is_ascii_alphabetic()) {
                self.whole.insert(secret.to_ascii_lowercase());
            }
            return;
        }
        let spellings =
            in_text(secret).into_iter().chain(in_base64(secret)).map(|it| it.to_ascii_lowercase());
        self.whole.extend(spellings.filter(|spelling| spelling.len() >= SHORTEST_ANYWHERE));
        // The first parts of a web token are JSON that many tokens share.
        let words =
            secret.split(|character: char| character.is_whitespace() || ".\"';,\\".contains(character));
        for word in words.filter(|word| looks_random(word) && !word.starts_with("eyJ")) {
            for spelling in in_base64(word).chain([word.to_owned()]) {
                self.fragments.extend(fragments(&spelling.to_ascii_lowercase()));
            }
        }
    }

    /// The places may overlap.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let text = &text.to_ascii_lowercase();
        let mut places: Vec<_> = self.whole.iter().flat_map(|secret| occurrences(text, secret)).collect();
        if !self.fragments.is_empty() {
            let known = fragments(text).enumerate().filter(|(_, fragment)| self.fragments.contains(fragment));
            places.extend(known.map(|(start, _)| start..start + FRAGMENT));
        }
        places
    }
}

fn fragments(text: &str) -> impl Iterator<Item = [u8; FRAGMENT]> {
    text.as_bytes().windows(FRAGMENT).filter_map(|window| window.try_into().ok())
}

/// As it is, in a JSON string, in JSON inside a JSON string, on either side of a URL's encoding, and in hex.
fn in_text(secret: &str) -> Vec<String> {
    let escaped = |text: &str| json::escaped(text).into_owned();
    let encoded = uri::encoded(secret, uri::VALUE);
    let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
    let in_ascii = secret.chars().map(|it| if it.is_ascii() { it.into() } else { json::unicode_escape(it) });
    vec![
        secret.to_owned(),
        escaped(secret),
        escaped(&escaped(secret)),
        in_ascii.collect(),
        encoded.replace("%2F", "/"),
        encoded.replace("%20", "+"),
        encoded,
        uri::decoded(secret),
        hex,
    ]
}

/// In both alphabets, after any number of other bytes. The digits that it shares with its neighbours are left off.
fn in_base64(secret: &str) -> impl Iterator<Item = String> {
    (0..3usize).flat_map(move |before| {
        let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..before], secret.as_bytes()].concat());
        let own = &encoded[(before * 8).div_ceil(6)..(before + secret.len()) * 8 / 6];
        [own.to_owned(), own.replace('+', "-").replace('/', "_")]
    })
}

/// Evidence is shortened before it gets here, so the start of a secret before an ellipsis counts too.
fn occurrences<'a>(text: &'a str, secret: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let stands_alone = |place: &Range<usize>| {
        !text[..place.start].ends_with(char::is_alphanumeric)
            && !text[place.end..].starts_with(char::is_alphanumeric)
    };
    let whole = text.match_indices(secret).map(|(start, _)| start..start + secret.len());
    let cut_short = text.match_indices('…').filter_map(|(end, _)| {
        let mut starts = (SHORTEST..secret.len()).rev().filter_map(|length| secret.get(..length));
        starts.find(|start| text[..end].ends_with(start)).map(|start| end - start.len()..end)
    });
    whole.filter(move |place| secret.len() >= SHORTEST_ANYWHERE || stands_alone(place)).chain(cut_short)
}
