//! Made-up keys that replace the user's real ones, for a server that cannot reach the real service anyway.

use sha2::{Digest, Sha256};

use super::classify::looks_random;

const HEX: &[u8] = b"0123456789abcdef";
const LETTERS_AND_DIGITS: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const LONGEST_MARK: usize = 13;

/// A key with the length, the issuer's mark and the punctuation of `secret`, since servers check those as they
/// start. The rest depends on `name` alone. `None` for a value with an inner structure, such as PEM or JSON.
pub fn canary(name: &str, secret: &str) -> Option<String> {
    if secret.contains('\n') || secret.starts_with(['{', '[']) || secret.starts_with("-----") {
        return None;
    }
    let (kept, drawn) = secret.split_at(public_start(secret));
    let is_hex = drawn.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let alphabet = if is_hex { HEX } else { LETTERS_AND_DIGITS };
    let digits = drawn.char_indices().map(|(index, character)| match character {
        // The last digit of base64 has bits that must be zero.
        _ if character.is_alphanumeric() && drawn[index + character.len_utf8()..].starts_with('=') => 'A',
        _ if character.is_alphanumeric() => {
            let draw = Sha256::digest(format!("{name} {index}"))[0];
            alphabet[usize::from(draw) % alphabet.len()].into()
        }
        _ => character,
    });
    Some(kept.chars().chain(digits).collect())
}

/// The length of what says which kind of key this is: `sk_live_`, `0x`, or a web token up to its signature.
fn public_start(secret: &str) -> usize {
    if secret.starts_with("eyJ") {
        return secret.rfind('.').map_or(0, |dot| dot + 1);
    }
    if !looks_random(secret) || secret.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-') {
        return 0;
    }
    let is_of_a_mark = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(byte);
    let start = &secret[..secret.bytes().take(LONGEST_MARK).take_while(is_of_a_mark).count()];
    let fixed = ["0x", "AIza"].iter().find(|mark| secret.starts_with(**mark)).map(|mark| mark.len());
    fixed.or(start.rfind(['-', '_']).map(|end| end + 1)).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_canary_has_the_shape_of_the_key_and_nothing_else_of_it() {
        let made_up = canary("A", "sk_test_q7Lm2Xw9Rt4Zk8Vb3Nc6Hd").unwrap();
        assert!(made_up.starts_with("sk_test_") && made_up.len() == 30 && !made_up.contains("q7Lm"));
        assert_eq!(canary("A", "sk_test_Z1y2X3w4V5u6T7s8R9q0Po"), Some(made_up));
        assert!(u64::from_str_radix(&canary("A", "00ff00ff00ff00ff").unwrap(), 16).is_ok());
        assert!(!canary("A", "correct-horse").unwrap().contains("correct"));
        assert_eq!(canary("A", r#"{"private_key": "x"}"#), None);
    }
}
