//! A PostgreSQL of our own, run from the user's binaries. It listens only on a socket in a private directory.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};
use std::{env, io, thread};

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use walkdir::WalkDir;
use wallfacer_engine::base::text::{printable, tail};

use super::session::{ADMIN, Session};
use crate::scratch::Scratch;

/// Stops the program when its input closes, as it does even if we are killed. `SIGKILL` would leave PostgreSQL's
/// System V segment behind.
const LIFELINE: &str =
    r#"ulimit -c 0; exec 3<&0; { read -r _ <&3; kill -QUIT 0; } & exec "$@" 3<&- </dev/null"#;
const SETTINGS: &str = "
listen_addresses = ''
port = 5432
fsync = off
full_page_writes = off
autovacuum = off
jit = off
shared_buffers = 16MB
dynamic_shared_memory_type = mmap
max_parallel_workers_per_gather = 0
max_logical_replication_workers = 0
min_wal_size = 2MB
max_wal_size = 64MB
temp_file_limit = 256MB
statement_timeout = 20s
timezone = UTC
log_min_messages = fatal
log_min_error_statement = panic
";
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// The time of change of every file that is as it was in the template.
const UNCHANGED: SystemTime = SystemTime::UNIX_EPOCH;

// Fields drop in this order.
pub struct Cluster {
    postmaster: Option<Running>,
    binaries: PathBuf,
    home: Scratch,
}

/// Dropping it stops the program.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.0.wait();
    }
}

/// The directory of PostgreSQL's programs. Debian and Red Hat keep it off `PATH`.
pub fn find_binaries() -> Option<PathBuf> {
    let is_complete =
        |it: &PathBuf| ["initdb", "postgres", "psql"].iter().all(|name| it.join(name).is_file());
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path)
        .filter_map(|it| Some(it.join("initdb").canonicalize().ok()?.parent()?.into()));
    let configured = std::iter::once_with(|| Command::new("pg_config").arg("--bindir").output().ok())
        .filter_map(|output| Some(PathBuf::from(String::from_utf8(output?.stdout).ok()?.trim())))
        .filter(|directory| directory.is_absolute());
    let versioned = (12..40)
        .rev()
        .flat_map(|it| [format!("/usr/lib/postgresql/{it}/bin"), format!("/usr/pgsql-{it}/bin")]);
    on_path.chain(configured).chain(versioned.map(PathBuf::from)).find(is_complete)
}

impl Cluster {
    /// Runs `initdb`, and starts nothing.
    pub fn new(binaries: PathBuf) -> Result<Self> {
        let cluster = Self { postmaster: None, binaries, home: Scratch::new()? };
        let options =
            ["--no-sync", "--auth=trust", "--encoding=UTF8", "--no-locale", "--wal-segsize=1", "-U", ADMIN];
        let mut initdb = cluster.run("initdb", &options)?;
        let _lifeline = initdb.0.stdin.take();
        ensure!(initdb.0.wait()?.success(), cluster.failure("initdb failed"));
        let mut settings =
            format!("{SETTINGS}unix_socket_directories = '{}'\n", cluster.home.path().display());
        if cluster.has_statistics() {
            settings += "shared_preload_libraries = pg_stat_statements\n";
        }
        fs::write(cluster.data().join("postgresql.conf"), settings)?;
        Ok(cluster)
    }

    /// Whether `pg_stat_statements` is installed. Tools for tuning need it, and it can be loaded only at the start.
    pub fn has_statistics(&self) -> bool {
        ["../lib", "../lib/postgresql", "../lib64/pgsql"]
            .iter()
            .any(|it| self.binaries.join(it).join("pg_stat_statements.so").exists())
    }

    pub fn socket(&self) -> PathBuf {
        self.home.path().join(".s.PGSQL.5432")
    }

    fn data(&self) -> PathBuf {
        self.home.path().join("data")
    }

    fn template(&self) -> PathBuf {
        self.home.path().join("template")
    }

    /// Returns a superuser's session in this database.
    pub fn start(&mut self, database: &str) -> Result<Session> {
        let (mut postmaster, deadline) = (self.run("postgres", &[])?, Instant::now() + START_TIMEOUT);
        loop {
            // Asking the server itself would cost it a process for each try.
            let state = fs::read_to_string(self.data().join("postmaster.pid")).unwrap_or_default();
            if state.lines().last().is_some_and(|line| line.starts_with("ready")) {
                self.postmaster = Some(postmaster);
                return Session::open(&self.socket(), database);
            }
            ensure!(
                postmaster.0.try_wait()?.is_none() && Instant::now() < deadline,
                self.failure("PostgreSQL did not start")
            );
            thread::sleep(Duration::from_millis(2));
        }
    }

    /// With nothing of the user's own settings, which could name another host.
    pub fn psql(&self, user: &str, database: &str) -> Command {
        let mut command = self.bare_command(&self.binaries.join("psql"));
        command.args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"]).stdin(Stdio::null());
        command.envs([("PGUSER", user), ("PGDATABASE", database), ("PGOPTIONS", "-c statement_timeout=0")]);
        command.env("PGHOST", self.home.path()).env("PGPORT", "5432").env("PGCLIENTENCODING", "UTF8");
        command
    }

    /// Stops it cleanly, and keeps its files as what [`Self::restore`] goes back to.
    pub fn save(&mut self) -> Result<()> {
        if let Some(mut postmaster) = self.postmaster.take() {
            let _lifeline = postmaster.0.stdin.take();
            kill(Pid::from_raw(postmaster.0.id() as i32), Signal::SIGINT)?;
            ensure!(postmaster.0.wait()?.success(), self.failure("PostgreSQL did not stop"));
        }
        fs::rename(self.data(), self.template())?;
        self.restore()
    }

    /// Stops it, and copies back the files that changed. Unlike a template database, this also undoes changes to
    /// roles, settings and other databases.
    pub fn restore(&mut self) -> Result<()> {
        self.postmaster = None;
        let (data, template) = (self.data(), self.template());
        for entry in WalkDir::new(&data).contents_first(true).into_iter().flatten() {
            let (path, metadata) = (entry.path(), entry.path().symlink_metadata()?);
            if !metadata.is_dir() && metadata.modified()? != UNCHANGED {
                fs::remove_file(path)?;
            } else if metadata.is_dir() && !template.join(path.strip_prefix(&data)?).exists() {
                fs::remove_dir(path)?;
            }
        }
        for entry in WalkDir::new(&template) {
            let original = entry?.into_path();
            let copy = data.join(original.strip_prefix(&template)?);
            if !copy.exists() {
                copy_with_owner(&original, &copy).context("cannot reset the database")?;
            }
        }
        Ok(())
    }

    fn bare_command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .envs(env::var_os("LD_LIBRARY_PATH").map(|it| ("LD_LIBRARY_PATH", it)));
        command
    }

    fn run(&self, program: &str, options: &[&str]) -> Result<Running> {
        let log = File::create(self.home.path().join("log"))?;
        let mut command = self.bare_command(Path::new("/bin/sh"));
        command
            .args(["-c", LIFELINE, "sh"])
            .arg(self.binaries.join(program))
            .args(options)
            .env("PGDATA", self.data());
        command
            .current_dir(self.home.path())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(log);
        #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
        crate::world::linux::unprivileged::restrict(&mut command, self.home.path())?;
        Ok(Running(
            command.spawn().with_context(|| format!("cannot run {program} as a user other than root"))?,
        ))
    }

    fn failure(&self, what: &str) -> anyhow::Error {
        let log = fs::read_to_string(self.home.path().join("log")).unwrap_or_default();
        let lines: String = printable(tail(&log, 2000)).lines().map(|line| format!("\n  | {line}")).collect();
        anyhow!(
            "{what}, from {}{lines}\n  Try: another PostgreSQL first on `PATH`, or `--database off`",
            self.binaries.display()
        )
    }
}

fn copy_with_owner(original: &Path, copy: &Path) -> io::Result<()> {
    let metadata = original.metadata()?;
    if metadata.is_dir() {
        fs::create_dir(copy)?;
        fs::set_permissions(copy, metadata.permissions())?;
    } else {
        fs::copy(original, copy)?;
        File::open(copy)?.set_modified(UNCHANGED)?;
    }
    chown(copy, Some(metadata.uid()), Some(metadata.gid()))
}

#[cfg(test)]
mod tests {
    use super::super::seed;
    use super::super::tables::Watch;
    use super::*;

    #[test]
    fn only_committed_writes_are_seen_and_a_reset_undoes_them_all() {
        let mut cluster = Cluster::new(find_binaries().expect("PostgreSQL is installed")).unwrap();
        seed::plant(&mut cluster, "app", "shop", None).unwrap();
        cluster.save().unwrap();
        let mut watch = Watch::new(cluster.start("shop").unwrap()).unwrap();
        let mut client = Session::open(&cluster.socket(), "shop").unwrap();
        let state = "SELECT name FROM public.wallfacer_items UNION ALL SELECT datname FROM pg_database";
        let first = client.query(state).unwrap();
        assert!(watch.is_untouched());
        client.query("BEGIN; DELETE FROM public.wallfacer_items; ROLLBACK; CREATE TEMP TABLE t ()").unwrap();
        assert!(watch.take_written().unwrap().is_empty());
        client.query("UPDATE public.wallfacer_items SET name = 'changed'").unwrap();
        assert_eq!(watch.take_written().unwrap(), ["wallfacer_items"]);
        client.query("CREATE DATABASE another").unwrap();
        assert!(!watch.is_untouched());
        cluster.restore().unwrap();
        assert_eq!(cluster.start("shop").unwrap().query(state).unwrap(), first);
    }
}
