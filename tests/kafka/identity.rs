//! Certificates and OAuth tokens for the secured broker.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use redotap_rig::Process;
use serde_json::json;
use tempfile::TempDir;

/// Makes NAME.pem and NAME.key for each. `ca` signs all but `stranger`.
const MAKE_CERTIFICATES: &str = r#"
make() { name=$1; shift; openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj "/CN=$name" -keyout "$name.key" -out "$name.pem" "$@"; }
make ca
make stranger
make redotap -CA ca.pem -CAkey ca.key
make broker -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1
cat broker.key broker.pem >keystore.pem
"#;

pub fn certificates() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    Process::spawn(Command::new("sh").args(["-ec", MAKE_CERTIFICATES]).current_dir(&folder)).wait().success();
    folder
}

fn base64url(text: &str) -> String {
    const LETTERS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let bits: Vec<_> =
        text.bytes().flat_map(|byte| (0..8).rev().map(move |bit| usize::from(byte >> bit & 1))).collect();
    let value = |six: &[usize]| six.iter().fold(0, |sum, bit| sum << 1 | bit) << (6 - six.len());
    bits.chunks(6).map(|six| char::from(LETTERS[value(six)])).collect()
}

/// An unsigned JWT, which a broker's default validator takes until it expires.
pub fn token(subject: &str, lifetime: Duration) -> String {
    let claims = json!({"sub": subject, "exp": (jiff::Timestamp::now() + lifetime).as_second()});
    format!("{}.{}.", base64url(r#"{"alg":"none"}"#), base64url(&claims.to_string()))
}

/// Grants tokens to the client `id` with the secret `secret`, for the scope `kafka all`.
pub struct TokenEndpoint {
    pub url: String,
    granted: Arc<AtomicUsize>,
}

impl TokenEndpoint {
    pub fn serve(subject: &'static str, lifetime: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint =
            Self { url: format!("http://{}/token", listener.local_addr().unwrap()), granted: Arc::default() };
        let granted = endpoint.granted.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (status, body) = if is_valid_request(&stream) {
                    granted.fetch_add(1, Ordering::Relaxed);
                    ("200 OK", json!({"access_token": token(subject, lifetime), "expires_in": lifetime.as_secs()}))
                } else {
                    ("401 Unauthorized", json!({"error": "invalid_client"}))
                };
                write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{body}").ok();
            }
        });
        endpoint
    }

    pub fn granted(&self) -> usize {
        self.granted.load(Ordering::Relaxed)
    }
}

fn is_valid_request(stream: &TcpStream) -> bool {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let length = header("content-length").map_or(0, |length| length.parse().unwrap());
    let body = std::io::read_to_string(reader.take(length)).unwrap_or_default();
    header("authorization") == Some(&format!("Basic {}", base64url("id:secret")))
        && body == "grant_type=client_credentials&scope=kafka+all"
}
