//! Reads statements, errors and telling values from the messages of one connection.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use wallfacer_engine::model::statement::{Datum, NULL_WORDS, Statement};

use super::wire::Fields;

const STATEMENTS_PER_STEP: usize = 64;
const VALUES_PER_STATEMENT: usize = 256;
const PREPARED_PER_CONNECTION: usize = 1024;
const LONGEST_VALUE: usize = 200;
/// Binary dates and times count from the year 2000.
const EPOCH_SECONDS: i64 = 946_684_800;

// The ids of types, which `pg_type` fixes.
const BYTEA: u32 = 17;
const BIGINT: u32 = 20;
const DATE: u32 = 1082;
const TIMESTAMPTZ: u32 = 1184;
const NUMERIC: u32 = 1700;

/// The statements of all connections since the last report.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    statements: Vec<Statement>,
    /// How many were taken before these, so that a position stays the same.
    taken: usize,
}

impl Log {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self) -> Vec<Statement> {
        let mut entries = self.entries();
        entries.taken += entries.statements.len();
        std::mem::take(&mut entries.statements)
    }

    fn add(&self, sql: &str) -> Option<usize> {
        let Entries { statements, taken } = &mut *self.entries();
        let position = Some(*taken + statements.len()).filter(|_| statements.len() < STATEMENTS_PER_STEP)?;
        statements.push(Statement { sql: sql.into(), ..Statement::default() });
        Some(position)
    }

    fn amend(&self, position: Option<usize>, amend: impl FnOnce(&mut Statement)) {
        let Entries { statements, taken } = &mut *self.entries();
        position.and_then(|position| statements.get_mut(position.checked_sub(*taken)?)).map(amend);
    }
}

/// An answer is put down to the latest statement, which is right unless the client sends several without waiting.
#[derive(Default)]
pub struct Transcript {
    log: Log,
    /// By name. That of a simple query is empty.
    prepared: HashMap<String, Prepared>,
    current: String,
    position: Option<usize>,
    /// Whether the current statement was parsed and has not been bound since.
    is_unbound: bool,
    result_formats: Vec<u16>,
}

#[derive(Default)]
struct Prepared {
    sql: String,
    /// The name and type of each column of the result.
    columns: Vec<(String, u32)>,
}

impl Transcript {
    pub fn new(log: Log) -> Self {
        Self { log, ..Self::default() }
    }

    pub fn note_request(&mut self, kind: u8, mut fields: Fields) {
        match kind {
            b'Q' => self.prepare(String::new(), fields.text()),
            b'P' => self.prepare(fields.text(), fields.text()),
            b'B' => {
                let (_portal, name) = (fields.text(), fields.text());
                if !(std::mem::take(&mut self.is_unbound) && name == self.current) {
                    self.position = self.log.add(self.prepared.get(&name).map_or("", |it| &it.sql));
                    self.current = name;
                }
                let (_formats, parameters) = (fields.list(Fields::u16), fields.values());
                let texts = parameters.into_iter().flatten().filter_map(|bytes| str::from_utf8(bytes).ok());
                let short = texts.filter(|text| text.len() <= LONGEST_VALUE).map(str::to_owned);
                self.log.amend(self.position, |statement| statement.parameters.extend(short));
                self.result_formats = fields.list(Fields::u16);
            }
            _ => {}
        }
    }

    fn prepare(&mut self, name: String, sql: String) {
        if self.prepared.len() == PREPARED_PER_CONNECTION {
            self.prepared.clear();
        }
        (self.position, self.is_unbound) = (self.log.add(&sql), true);
        self.result_formats.clear();
        self.prepared.insert(name.clone(), Prepared { sql, columns: Vec::new() });
        self.current = name;
    }

    pub fn note_response(&mut self, kind: u8, mut fields: Fields) {
        let Some(prepared) = self.prepared.get_mut(&self.current) else { return };
        match kind {
            b'E' => self.log.amend(self.position, |statement| statement.error = Some(fields.error())),
            b'T' => {
                prepared.columns = fields.list(|column| {
                    let (name, _origin, kind) = (column.text(), column.take(6)?, column.u32()?);
                    column.take(8).map(|_| (name, kind))
                });
            }
            b'D' => self.log.amend(self.position, |statement| {
                if statement.values.len() >= VALUES_PER_STATEMENT {
                    return;
                }
                for (index, (value, (column, kind))) in
                    fields.values().into_iter().zip(&prepared.columns).enumerate()
                {
                    let is_binary =
                        self.result_formats.get(index).or(self.result_formats.first()) == Some(&1);
                    statement.values.extend(match value {
                        None => Some(Datum::Null(column.clone())),
                        Some(bytes) if NULL_WORDS.iter().any(|word| word.as_bytes() == bytes) => {
                            Some(Datum::NullWord(column.clone()))
                        }
                        Some(bytes) if bytes.len() > LONGEST_VALUE => None,
                        Some(bytes) if is_binary => from_binary(*kind, bytes),
                        Some(bytes) => str::from_utf8(bytes).ok().and_then(|text| from_text(*kind, text)),
                    });
                }
            }),
            _ => {}
        }
    }
}

fn from_text(kind: u32, text: &str) -> Option<Datum> {
    match kind {
        BIGINT | NUMERIC => Some(Datum::Number(text.into())),
        DATE => text.parse().ok().map(Datum::Date),
        TIMESTAMPTZ => text.parse().ok().map(Datum::Instant),
        BYTEA => {
            let pairs = text.strip_prefix(r"\x")?.as_bytes().chunks(2);
            let bytes = pairs.map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok());
            bytes.collect::<Option<_>>().map(Datum::Bytes)
        }
        _ => None,
    }
}

fn from_binary(kind: u32, bytes: &[u8]) -> Option<Datum> {
    Some(match kind {
        BIGINT => Datum::Number(i64::from_be_bytes(bytes.try_into().ok()?).to_string()),
        NUMERIC => Datum::Number(decimal(Fields(bytes))?),
        DATE => {
            let days = i64::from(i32::from_be_bytes(bytes.try_into().ok()?));
            Datum::Date(Date::new(2000, 1, 1).ok()?.checked_add(SignedDuration::from_hours(24 * days)).ok()?)
        }
        TIMESTAMPTZ => {
            let seconds = i64::from_be_bytes(bytes.try_into().ok()?).div_euclid(1_000_000);
            Datum::Instant(Timestamp::from_second(seconds + EPOCH_SECONDS).ok()?)
        }
        BYTEA => Datum::Bytes(bytes.into()),
        _ => return None,
    })
}

/// The magnitude of a `numeric` of 1 or more, which comes in base 10,000.
fn decimal(mut fields: Fields) -> Option<String> {
    let (count, weight, _sign_and_scale) =
        (fields.u16()?, fields.u16().filter(|weight| *weight < 16)?, fields.take(4)?);
    let digits =
        (0..count.max(weight + 1)).map(|_| format!("{:04}", fields.u16().unwrap_or(0))).collect::<String>();
    let (whole, fraction) = digits.split_at_checked(4 * (usize::from(weight) + 1))?;
    Some(format!("{}.{fraction}", whole.trim_start_matches('0')).trim_end_matches('.').into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_formats_give_the_same_value() {
        let numeric = [0, 3, 0, 1, 0, 0, 0, 2, 0, 12, 0x0d, 0x80, 0x1e, 0x78];
        for (kind, binary, text) in [
            (NUMERIC, &numeric[..], "123456.7800"),
            (BIGINT, &9007199254740993_i64.to_be_bytes(), "9007199254740993"),
            (DATE, &(-1_i32).to_be_bytes(), "1999-12-31"),
            (TIMESTAMPTZ, &60_000_000_i64.to_be_bytes(), "2000-01-01 05:31:00+05:30"),
            (BYTEA, &[0, 255], r"\x00ff"),
        ] {
            assert_eq!(from_binary(kind, binary).unwrap(), from_text(kind, text).unwrap());
        }
    }
}
