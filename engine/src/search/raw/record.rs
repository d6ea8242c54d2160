//! How raw bytes divide into records. Separators end them, so a byte that is put in or taken out moves no other.

use arbitrary::{Arbitrary, Unstructured};

/// This byte and those above it separate records. No UTF-8 text holds one.
const SEPARATOR: u8 = 0xF8;
/// Of the bytes that open a record, one in this many starts a call.
const KINDS: u8 = 3;
const SPELLINGS: [Spelling; 8] = [
    Spelling::Text,
    Spelling::Json,
    Spelling::Drawn,
    Spelling::Absent,
    Spelling::Earlier,
    Spelling::Text,
    Spelling::Text,
    Spelling::Drawn,
];
/// Of the bytes that choose a spelling, one in this many also lets the value break its schema.
const STRICTNESSES: u8 = 4;

#[derive(Debug, PartialEq)]
pub struct Records<'a>(pub Vec<Record<'a>>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Record<'a> {
    /// Starts a call. With an empty body, its arguments are the plainest that the schema allows.
    Call { tool: usize, body: &'a [u8] },
    /// Changes one argument of the call before it.
    Set { slot: usize, spelling: Spelling, is_lenient: bool, body: &'a [u8] },
}

/// What a record's body stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spelling {
    /// Itself, or the number that it spells.
    Text,
    Json,
    /// A value from the schema.
    Drawn,
    Absent,
    /// An argument of an earlier call.
    Earlier,
}

impl<'a> Arbitrary<'a> for Records<'a> {
    fn arbitrary(u: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let pieces = u.bytes(u.len())?.split(|byte| *byte >= SEPARATOR).filter(|piece| !piece.is_empty());
        let records = pieces.enumerate().map(|(index, piece)| {
            let mut u = Unstructured::new(piece);
            let [kind, first, second]: [u8; 3] = u.arbitrary()?;
            let body = u.take_rest();
            Ok(if index == 0 || kind.is_multiple_of(KINDS) {
                Record::Call { tool: usize::from(first) + usize::from(second) * usize::from(SEPARATOR), body }
            } else {
                let (strictness, spelling) = (second / SPELLINGS.len() as u8, second % SPELLINGS.len() as u8);
                let is_lenient = strictness % STRICTNESSES == 1;
                Record::Set {
                    slot: first.into(),
                    spelling: SPELLINGS[usize::from(spelling)],
                    is_lenient,
                    body,
                }
            })
        });
        records.collect::<arbitrary::Result<_>>().map(Self)
    }
}

impl Record<'_> {
    /// `None` if a byte cannot name its slot or tool.
    pub fn write(self, bytes: &mut Vec<u8>) -> Option<()> {
        let base = usize::from(SEPARATOR);
        let (header, body) = match self {
            Self::Call { tool, body } => ([0, tool % base, tool / base], body),
            Self::Set { slot, spelling, is_lenient, body } => {
                let spelling = SPELLINGS.iter().position(|it| *it == spelling)?;
                ([1, slot, spelling + usize::from(is_lenient) * SPELLINGS.len()], body)
            }
        };
        header.iter().all(|number| *number < base).then(|| {
            bytes.extend(header.map(|number| number as u8));
            bytes.extend(body);
            bytes.push(SEPARATOR);
        })
    }
}
