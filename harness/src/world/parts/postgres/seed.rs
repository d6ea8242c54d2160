//! Gives a new cluster its role, its database and its tables.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use wallfacer_engine::base::text::{printable, tail};

use super::cluster::Cluster;
use super::session::{ADMIN, Session, quoted};
use crate::config::read_text_within;

const MAX_SEED_MIB: u64 = 64;
/// Owns the tables where the seed makes the server's role itself, and so decides what that may do.
const OWNER: &str = "wallfacer_owner";
/// Its values are of the types that are easily spoiled.
const OWN_TABLE: &str = r"
CREATE TABLE wallfacer_items (
    id serial PRIMARY KEY, name text NOT NULL, note text, quantity bigint, price numeric, added date,
    seen timestamptz, photo bytea
);
INSERT INTO wallfacer_items (name, note, quantity, price, added, seen, photo) VALUES
    ('alpha', 'first', 3, 9.5, '2024-03-01', '2024-03-01 18:00:15+00', '\x00ff80'),
    ('beta', NULL, 9007199254740993, 12345678901234567.89, NULL, NULL, NULL)";
/// A superuser can run programs and reach any file. So can these roles, and before version 16 whoever may make roles.
const DEMOTE: &str = "
DO $$ DECLARE name text; BEGIN
    FOR name IN SELECT rolname FROM pg_roles WHERE rolname !~ '^pg_' AND rolname <> current_user LOOP
        EXECUTE format('ALTER ROLE %I NOSUPERUSER NOCREATEROLE NOREPLICATION', name);
        EXECUTE format('REVOKE pg_execute_server_program, pg_read_server_files, pg_write_server_files, %I FROM %I',
            current_user, name);
    END LOOP;
END $$";

/// Leaves the cluster running.
pub fn plant(cluster: &mut Cluster, user: &str, database: &str, seed: Option<&Path>) -> Result<()> {
    let context = || format!("cannot use the seed {}", seed.unwrap_or(Path::new("")).display());
    let script = seed.map(|path| read_text_within(path, MAX_SEED_MIB)).transpose().with_context(context)?;
    let script = script.unwrap_or_default();
    let made_roles = names_after(r"CREATE\s+(?:ROLE|USER|GROUP)", &script);
    let owner = if made_roles.contains(user) { OWNER } else { user };
    let mut admin = cluster.start("postgres")?;
    // A seed may need a superuser, as for an extension.
    admin.query(&format!(
        "CREATE ROLE {} LOGIN SUPERUSER CREATEDB BYPASSRLS IN ROLE pg_monitor",
        quoted(owner)
    ))?;
    // A dump names the roles of the database that it came from, and does not make them.
    for role in
        names_after(r"(?:OWNER\s+TO|AUTHORIZATION|GRANT\s[^;]*?\sTO)", &script).difference(&made_roles)
    {
        // It fails for what is no role's name, such as `PUBLIC`.
        let _ = admin.query(&format!("CREATE ROLE {} ROLE {}", quoted(role), quoted(owner)));
    }
    let seed_makes_it = names_after(r"CREATE\s+DATABASE", &script).contains(database);
    if !seed_makes_it {
        let verb =
            if database == "postgres" { "ALTER DATABASE @ OWNER TO" } else { "CREATE DATABASE @ OWNER" };
        admin.query(&format!("{} {}", verb.replace('@', &quoted(database)), quoted(owner)))?;
    }
    let mut psql = cluster.psql(owner, if seed_makes_it { "postgres" } else { database });
    match seed {
        Some(path) => psql.arg("--file").arg(path),
        None => psql.args(["--command", OWN_TABLE]),
    };
    let output = psql.stdout(std::process::Stdio::null()).output().context("cannot run psql")?;
    let complaint = printable(tail(String::from_utf8_lossy(&output.stderr).trim(), 1000));
    ensure!(output.status.success(), "{}: {complaint}", context());
    let mut admin = Session::open(&cluster.socket(), database)?;
    // Tools that are written for a superuser read catalogs such as `pg_authid`.
    admin.query(&format!("GRANT SELECT ON ALL TABLES IN SCHEMA pg_catalog TO {}", quoted(owner)))?;
    if cluster.has_statistics() {
        // In `public`, its views would be listed among the server's tables. Before version 13 this fails.
        let _ = admin.query("SET allow_system_table_mods = on; CREATE EXTENSION IF NOT EXISTS pg_stat_statements SCHEMA pg_catalog");
    }
    admin.query(&format!("{DEMOTE}; ALTER ROLE {ADMIN} RESET ALL; ANALYZE")).map(drop)
}

/// The names that follow these words in a script, outside its comments.
fn names_after(words: &str, script: &str) -> BTreeSet<String> {
    let pattern =
        Regex::new(&format!(r#"(?i)--.*|(?-u:\b){words}\s+(?:"([^"]+)"|(\w+))"#)).expect("a valid pattern");
    let name = |found: regex::Captures| {
        found
            .get(1)
            .map(|quoted| quoted.as_str().into())
            .or_else(|| Some(found.get(2)?.as_str().to_lowercase()))
    };
    pattern.captures_iter(script).filter_map(name).collect()
}
