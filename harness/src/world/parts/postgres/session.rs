//! Our own connection to the throwaway database.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::wire::{self, Framer};

/// The one superuser. The relay lets no client in under this name.
pub const ADMIN: &str = "wallfacer_admin";
/// We wait for no lock of the server's, and run none of its functions by mistake.
const OPTIONS: &str =
    "-c search_path=pg_catalog -c lock_timeout=50 -c default_transaction_read_only=off -c role=none";

pub struct Session(UnixStream);

/// NULL reads as empty.
pub type Row = Vec<String>;

impl Session {
    pub fn open(socket: &Path, database: &str) -> Result<Self> {
        let mut session = Self(UnixStream::connect(socket)?);
        session.0.set_read_timeout(Some(Duration::from_secs(30)))?;
        let parameters = [("user", ADMIN), ("database", database), ("options", OPTIONS)];
        session.exchange(&wire::startup(
            wire::VERSION,
            &parameters.map(|(name, value)| (name.into(), value.into())),
        ))?;
        Ok(session)
    }

    pub fn query(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.exchange(&wire::message(b'Q', format!("{sql}\0").as_bytes()))
    }

    /// The first column of each row.
    pub fn column(&mut self, sql: &str) -> Result<Vec<String>> {
        Ok(self.query(sql)?.into_iter().filter_map(|row| row.into_iter().next()).collect())
    }

    fn exchange(&mut self, message: &[u8]) -> Result<Vec<Row>> {
        self.0.write_all(message)?;
        let (mut framer, mut buffer) = (Framer::default(), [0; 8192]);
        let (mut rows, mut error, mut is_ready) = (Vec::new(), None, false);
        while !is_ready {
            let length = self.0.read(&mut buffer)?;
            if length == 0 {
                break;
            }
            framer.feed(&buffer[..length], |kind, mut fields| match kind {
                b'D' => {
                    let text = |value: Option<&[u8]>| {
                        String::from_utf8_lossy(value.unwrap_or_default()).into_owned()
                    };
                    rows.push(fields.values().into_iter().map(text).collect());
                }
                b'E' => error = Some(fields.error()),
                b'Z' => is_ready = true,
                _ => {}
            });
        }
        if let Some(error) = error {
            bail!("PostgreSQL says: {}", error.message);
        }
        ensure!(is_ready, "PostgreSQL closed our connection");
        Ok(rows)
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
