//! What the database holds, and which of its tables a call has written.

use std::collections::BTreeMap;

use anyhow::Result;
use wallfacer_engine::target::table::{Column, Table};

use super::session::{Session, quoted};

/// The rows of later tables, and the later rows of a table, are not watched.
const MAX_TABLES: usize = 64;
const MAX_ROWS: usize = 5000;
const LONGEST_SAMPLE: usize = 200;
/// Each table's id, schema and name, and whether somebody keeps us from reading it.
const TABLES: &str = "
SELECT c.oid, nspname, relname, c.oid IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL)
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND c.oid >= 16384 ORDER BY c.oid";
/// It changes whenever a transaction that wrote anything ends.
const SNAPSHOT: &str = "SELECT txid_current_snapshot()";
const BUSY_SESSIONS: &str = "
SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid() AND state <> 'idle'";

pub struct Watch {
    session: Session,
    first_snapshot: Vec<String>,
    snapshot: Vec<String>,
    /// By id: the table's name, and a digest of the transactions that wrote its rows.
    tables: BTreeMap<String, (String, String)>,
}

impl Watch {
    pub fn new(mut session: Session) -> Result<Self> {
        let snapshot = session.column(SNAPSHOT)?;
        let mut watch = Self { session, first_snapshot: snapshot.clone(), snapshot, tables: BTreeMap::new() };
        watch.tables = watch.digests()?;
        Ok(watch)
    }

    /// Whether nothing was written since the start, and nothing is under way.
    pub fn is_untouched(&mut self) -> bool {
        self.session.query(BUSY_SESSIONS).is_ok_and(|busy| busy.is_empty())
            && self.session.column(SNAPSHOT).is_ok_and(|now| now == self.first_snapshot)
    }

    /// The tables to which a change was committed since the last call of this.
    pub fn take_written(&mut self) -> Result<Vec<String>> {
        let snapshot = self.session.column(SNAPSHOT)?;
        if snapshot == self.snapshot {
            return Ok(Vec::new());
        }
        self.snapshot = snapshot;
        let now = self.digests()?;
        let changed = now.iter().filter(|(id, table)| self.tables.get(*id) != Some(table));
        let dropped = self.tables.iter().filter(|(id, _)| !now.contains_key(*id));
        let written = changed.chain(dropped).map(|(_, (name, _))| name.clone()).collect();
        self.tables = now;
        Ok(written)
    }

    fn digests(&mut self) -> Result<BTreeMap<String, (String, String)>> {
        let (mut tables, mut readings) = (BTreeMap::new(), String::new());
        for (index, row) in self.session.query(TABLES)?.iter().enumerate() {
            let [id, schema, name, is_locked] = &row[..] else { continue };
            let known = self.tables.get(id).map(|(_, digest)| digest.clone());
            tables.insert(id.clone(), (name.clone(), known.unwrap_or_default()));
            if index < MAX_TABLES && is_locked == "f" {
                let rows = format!("SELECT xmin FROM {}.{} LIMIT {MAX_ROWS}", quoted(schema), quoted(name));
                readings += &format!("SELECT {id}, sum(xmin::text::bigint) FROM ({rows}) AS rows;");
            }
        }
        for row in self.session.query(&readings)? {
            tables.entry(row[0].clone()).and_modify(|(_, digest)| digest.clone_from(&row[1]));
        }
        Ok(tables)
    }
}

/// Those with rows come first.
pub fn describe(session: &mut Session) -> Result<Vec<Table>> {
    let mut tables = Vec::new();
    for row in session.query(TABLES)?.iter().take(MAX_TABLES) {
        let [id, schema, name, _] = &row[..] else { continue };
        let columns = session.query(&format!(
            "SELECT attname, atthasdef OR attidentity <> '',
                 EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisunique AND attnum = ANY (indkey))
             FROM pg_attribute WHERE attrelid = {id} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        ))?;
        let first_row =
            session.query(&format!("SELECT * FROM {}.{} LIMIT 1", quoted(schema), quoted(name)))?;
        let mut samples = first_row.into_iter().flatten();
        let column = |column: &Vec<String>| Column {
            name: column[0].clone(),
            sample: samples.next().filter(|sample| (1..=LONGEST_SAMPLE).contains(&sample.len())),
            has_default: column[1] == "t",
            is_unique: column[2] == "t",
        };
        tables.push(Table {
            schema: schema.clone(),
            name: name.clone(),
            columns: columns.iter().map(column).collect(),
        });
    }
    tables.sort_by_key(|table| table.columns.iter().all(|column| column.sample.is_none()));
    Ok(tables)
}
