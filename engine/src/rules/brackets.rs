//! Measures how deep a YAML text's brackets nest, before the parser spends quadratic time on them.
//!
//! Only the parser's own scanner can tell a bracket from one in quotes or in a comment, and `serde_yaml` does
//! not let us stop it halfway.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use unsafe_libyaml::{
    YAML_FLOW_MAPPING_END_TOKEN, YAML_FLOW_MAPPING_START_TOKEN, YAML_FLOW_SEQUENCE_END_TOKEN,
    YAML_FLOW_SEQUENCE_START_TOKEN, YAML_NO_TOKEN, YAML_STREAM_END_TOKEN, YAML_UTF8_ENCODING,
    yaml_parser_delete, yaml_parser_initialize, yaml_parser_scan, yaml_parser_set_encoding,
    yaml_parser_set_input_string, yaml_token_delete, yaml_token_t,
};

/// The line on which more than `limit` brackets are open. A syntax error ends the search, as it does the parser's.
pub fn line_nested_deeper_than(limit: usize, text: &str) -> Option<usize> {
    let (mut parser, mut token) = (MaybeUninit::uninit(), MaybeUninit::<yaml_token_t>::uninit());
    let (parser, token) = (parser.as_mut_ptr(), token.as_mut_ptr());
    let (mut open, mut too_deep) = (0usize, None);
    // SAFETY: the parser is initialized before its use, stays in place, and is deleted while `text` is still
    // borrowed. A token is read only after a scan has filled it in, and is deleted once.
    unsafe {
        if yaml_parser_initialize(parser).fail {
            return None;
        }
        yaml_parser_set_encoding(parser, YAML_UTF8_ENCODING);
        yaml_parser_set_input_string(parser, text.as_ptr(), text.len() as u64);
        while too_deep.is_none() && yaml_parser_scan(parser, token).ok {
            let (kind, line) = ((*token).type_, (*token).start_mark.line);
            yaml_token_delete(token);
            match kind {
                YAML_FLOW_SEQUENCE_START_TOKEN | YAML_FLOW_MAPPING_START_TOKEN => open += 1,
                YAML_FLOW_SEQUENCE_END_TOKEN | YAML_FLOW_MAPPING_END_TOKEN => open = open.saturating_sub(1),
                YAML_STREAM_END_TOKEN | YAML_NO_TOKEN => break,
                _ => {}
            }
            too_deep = (open > limit).then_some(line as usize + 1);
        }
        yaml_parser_delete(parser);
    }
    too_deep
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_brackets_that_open_something_count() {
        for level in ["[", "{a: ", "[\"]\",", "['}',"] {
            assert_eq!(line_nested_deeper_than(9, &format!("a:\n {}", level.repeat(100_000))), Some(2));
        }
        assert_eq!(line_nested_deeper_than(9, &"[ # ]\n".repeat(100_000)), Some(10));
        let text = "[".repeat(50);
        assert_eq!(line_nested_deeper_than(9, &format!("a: '{text}' # {text}\nb: |\n  {text}\n")), None);
    }
}
