//! Carries the server's connections to our PostgreSQL, and reads what passes.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, ensure};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};

use super::transcript::{Log, Transcript};
use super::wire::{self, Fields, Framer};
use crate::world::parts::authority::Authority;

// What a client may send in place of a protocol version.
const CANCEL: u32 = 80_877_102;
const WANTS_TLS: u32 = 80_877_103;
const WANTS_GSS: u32 = 80_877_104;
/// PostgreSQL's own limit.
const LONGEST_STARTUP: u32 = 10_000;

pub struct Relay {
    pub authority: Arc<Authority>,
    pub log: Log,
    /// Or why there is none, which each client is then told.
    pub upstream: Result<Upstream, String>,
}

pub struct Upstream {
    pub socket: PathBuf,
    /// Those that may log in. Any other user becomes the first.
    pub roles: Vec<String>,
    pub database: String,
    /// The names that stand for `database`. `None` if any does, since we had to guess.
    pub aliases: Option<Vec<String>>,
}

impl Relay {
    pub async fn serve(&self, client: std::net::TcpStream, host: &str) -> Result<()> {
        client.set_nonblocking(true)?;
        let mut client = TcpStream::from_std(client)?;
        loop {
            match read_startup(&mut client).await? {
                (WANTS_GSS, _) => client.write_all(b"N").await?,
                (WANTS_TLS, _) => break,
                (version, body) => return self.carry(client, version, &body).await,
            }
        }
        client.write_all(b"S").await?;
        let hello = tokio_rustls::LazyConfigAcceptor::new(Default::default(), client).await?;
        let name = hello.client_hello().server_name().unwrap_or(host).to_owned();
        let mut configuration = (*self.authority.configuration(&name)?).clone();
        configuration.alpn_protocols = vec![b"postgresql".to_vec()];
        let mut client = hello.into_stream(Arc::new(configuration)).await?;
        let (version, body) = read_startup(&mut client).await?;
        self.carry(client, version, &body).await
    }

    async fn carry<S>(&self, mut client: S, version: u32, body: &[u8]) -> Result<()>
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let upstream = match &self.upstream {
            Ok(upstream) => upstream,
            Err(cause) => {
                let fields = format!("SFATAL\0VFATAL\0C08004\0Mconnection refused: {cause}\0\0");
                client.write_all(&wire::message(b'E', fields.as_bytes())).await?;
                return Ok(client.shutdown().await?);
            }
        };
        let mut database = UnixStream::connect(&upstream.socket).await?;
        let startup = match version {
            CANCEL => wire::with_length(&[&version.to_be_bytes(), body].concat()),
            _ => wire::startup(version, &upstream.admit(Fields(body))),
        };
        database.write_all(&startup).await?;
        let transcript = Arc::new(Mutex::new(Transcript::new(self.log.clone())));
        let ((from_client, to_client), (from_database, to_database)) =
            (tokio::io::split(client), database.into_split());
        let requests =
            tokio::spawn(pump(from_client, to_database, transcript.clone(), Transcript::note_request));
        let outcome = pump(from_database, to_client, transcript, Transcript::note_response).await;
        requests.abort();
        Ok(outcome?)
    }
}

impl Upstream {
    /// The client's parameters, with a user and a database that we have.
    fn admit(&self, mut fields: Fields) -> Vec<(String, String)> {
        let pairs =
            std::iter::from_fn(|| Some((fields.text(), fields.text())).filter(|(name, _)| !name.is_empty()));
        let mut parameters: Vec<_> = pairs.collect();
        if !parameters.iter().any(|(name, _)| name == "database") {
            parameters.push(("database".into(), self.database.clone()));
        }
        for (name, value) in &mut parameters {
            match name.as_str() {
                "user" if !self.roles.contains(value) => value.clone_from(&self.roles[0]),
                "database" if self.aliases.as_ref().is_none_or(|aliases| aliases.contains(value)) => {
                    value.clone_from(&self.database);
                }
                _ => {}
            }
        }
        parameters
    }
}

async fn read_startup(client: &mut (impl AsyncRead + Unpin)) -> Result<(u32, Vec<u8>)> {
    let (length, version) = (client.read_u32().await?, client.read_u32().await?);
    ensure!((8..=LONGEST_STARTUP).contains(&length), "this is no client of PostgreSQL");
    let mut body = vec![0; length as usize - 8];
    client.read_exact(&mut body).await?;
    Ok((version, body))
}

/// Notes each message before passing it on, so that it is in the log by the time that the call is answered.
async fn pump(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    transcript: Arc<Mutex<Transcript>>,
    note: fn(&mut Transcript, u8, Fields),
) -> io::Result<()> {
    let (mut framer, mut buffer) = (Framer::default(), vec![0; 32 << 10]);
    while let Ok(length @ 1..) = from.read(&mut buffer).await {
        framer.feed(&buffer[..length], |kind, fields| {
            note(&mut transcript.lock().unwrap_or_else(PoisonError::into_inner), kind, fields)
        });
        to.write_all(&buffer[..length]).await?;
        to.flush().await?;
    }
    to.shutdown().await
}
