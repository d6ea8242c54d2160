//! Speaks HTTP/1.1 and HTTP/2, with or without TLS, on a connection that the server made.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HOST, LOCATION, RETRY_AFTER};
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::LazyConfigAcceptor;
use wallfacer_engine::api::Answer;
use wallfacer_engine::model::api::ApiRequest;
use wallfacer_engine::target::marker::REDIRECTING_HOST;

use super::{MAX_NOTED, Shared};
use crate::world::network::Destination;

const TLS_HANDSHAKE: u8 = 0x16;
const WEB_PORTS: [u16; 2] = [80, 443];
/// In SMTP, MySQL and others the service speaks first, and the client would wait for ever.
const PATIENCE_WITH_SILENCE: Duration = Duration::from_secs(1);
const KEPT_BODY_BYTES: usize = 64 << 10;

struct Connection {
    destination: Destination,
    shared: Arc<Shared>,
}

pub async fn serve(
    stream: std::net::TcpStream,
    destination: Destination,
    shared: Arc<Shared>,
) -> io::Result<()> {
    let connection = Arc::new(Connection { destination, shared });
    stream.set_nonblocking(true)?;
    let mut stream = BufReader::new(TcpStream::from_std(stream)?);
    if connection.opening(&mut stream).await?.first() != Some(&TLS_HANDSHAKE) {
        return connection.serve_http(stream, "http").await;
    }
    let hello = LazyConfigAcceptor::new(Default::default(), stream).await?;
    let host = hello.client_hello().server_name().unwrap_or(&connection.destination.host).to_owned();
    let configuration = connection.shared.authority.configuration(&host).map_err(io::Error::other)?;
    let stream = hello.into_stream(configuration).await.inspect_err(|error| {
        let mut connections = connection.shared.connections();
        // An alert, unlike the end of a server that we killed.
        if error.kind() == io::ErrorKind::InvalidData && connections.distrusted.len() < MAX_NOTED {
            connections.distrusted.insert(host);
        }
    })?;
    let mut stream = BufReader::new(stream);
    connection.opening(&mut stream).await?;
    connection.serve_http(stream, "https").await
}

impl Connection {
    /// The client's first bytes. Fails if they are neither HTTP nor TLS.
    async fn opening<'s>(&self, stream: &'s mut BufReader<impl AsyncRead + Unpin>) -> io::Result<&'s [u8]> {
        let port = self.destination.port;
        let is_web = WEB_PORTS.contains(&port) || self.shared.connections().http_ports.contains(&port);
        let patience = if is_web { Duration::MAX } else { PATIENCE_WITH_SILENCE };
        match tokio::time::timeout(patience, stream.fill_buf()).await {
            Ok(Ok([])) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(Ok(start)) if start[0] == TLS_HANDSHAKE || is_request_line(start) => return Ok(start),
            Ok(Err(error)) => return Err(error),
            _ => {}
        }
        let mut connections = self.shared.connections();
        connections.other_ports.extend((!is_web).then_some(port));
        if connections.cut_off.len() < MAX_NOTED {
            connections.cut_off.push(self.destination.clone());
        }
        Err(io::ErrorKind::Unsupported.into())
    }

    async fn serve_http(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        scheme: &'static str,
    ) -> io::Result<()> {
        self.shared.connections().http_ports.insert(self.destination.port);
        let service = service_fn(move |request| self.clone().respond(request, scheme));
        let server = auto::Builder::new(TokioExecutor::new());
        server.serve_connection(TokioIo::new(stream), service).await.map_err(io::Error::other)
    }

    /// An error cuts the connection without an answer.
    async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
        scheme: &str,
    ) -> io::Result<Response<Full<Bytes>>> {
        let request = self.read(request, scheme).await?;
        if request.origin.split_once("://").is_some_and(|(_, host)| host == REDIRECTING_HOST) {
            let location = format!("{}/{}", self.shared.listener, request.path.trim_start_matches('/'));
            let response = Response::builder().status(StatusCode::FOUND).header(LOCATION, location);
            return response.body(Full::default()).map_err(io::Error::other);
        }
        // Recorded before the reply is sent, so that it belongs to the call that is waiting for that reply.
        let answer = self.shared.responder.lock().answer(request);
        match answer {
            Answer::Http { status, media_type, body } => {
                let mut response = Response::builder().status(status).header(CONTENT_TYPE, media_type);
                if status >= 429 {
                    response = response.header(RETRY_AFTER, 0);
                }
                response.body(Full::from(body)).map_err(io::Error::other)
            }
            Answer::Reset { after } => {
                let mut silence = Silence(Some(&self.shared));
                tokio::time::sleep(after).await;
                silence.0 = None;
                Err(io::ErrorKind::ConnectionReset.into())
            }
        }
    }

    async fn read(&self, request: Request<Incoming>, scheme: &str) -> io::Result<ApiRequest> {
        let (head, mut incoming) = request.into_parts();
        let mut body = Vec::new();
        while let Some(frame) = incoming.frame().await {
            let data = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
            body.extend_from_slice(&data[..data.len().min(KEPT_BODY_BYTES - body.len())]);
        }
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let stated = head.headers.get(HOST).map(|host| text(host.as_bytes()));
        let host = head.uri.authority().map(ToString::to_string).or(stated);
        Ok(ApiRequest {
            method: head.method.to_string(),
            origin: format!("{scheme}://{}", host.unwrap_or_else(|| self.destination.to_string())),
            path: head.uri.path().to_owned(),
            query: head.uri.query().unwrap_or_default().to_owned(),
            headers: head
                .headers
                .iter()
                .map(|(name, value)| (name.to_string(), text(value.as_bytes())))
                .collect(),
            body: text(&body),
        })
    }
}

/// A method in capitals and the start of a target, or as much of that as has come.
fn is_request_line(start: &[u8]) -> bool {
    let method = start.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    method > 0 && matches!(start[method..], [] | [b' '] | [b' ', b'/' | b'*' | b'h', ..])
}

/// hyper drops an unfinished response when the client hangs up.
struct Silence<'a>(Option<&'a Shared>);

impl Drop for Silence<'_> {
    fn drop(&mut self) {
        self.0.into_iter().for_each(|shared| shared.responder.lock().note_hang_up());
    }
}
