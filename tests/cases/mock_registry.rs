//! A loopback server that gives scripted answers and keeps the requests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, Sender, channel};

use native_tls::{Identity, TlsAcceptor};
use serde_json::Value;

use crate::case_path;

pub struct MockRegistry {
    pub url: String,
    requests: Receiver<Request>,
}

#[derive(Debug, Default)]
pub struct Request {
    /// Method and path.
    pub call: String,
    pub authorization: Option<String>,
    pub body: Value,
}

impl MockRegistry {
    pub fn plain(answers: &[(u16, Value)]) -> Self {
        Self::start(answers.to_vec(), None)
    }

    /// With a certificate from the authority in `tls/ca.pem`.
    pub fn secure(answers: &[(u16, Value)]) -> Self {
        let [certificate, key] =
            ["tls/server.pem", "tls/server.key"].map(|name| std::fs::read(case_path(name)).unwrap());
        Self::start(
            answers.to_vec(),
            Some(TlsAcceptor::new(Identity::from_pkcs8(&certificate, &key).unwrap()).unwrap()),
        )
    }

    /// Those that came since the last call.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.try_iter().collect()
    }

    pub fn calls(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.call).collect()
    }

    /// The last answer is repeated for ever.
    fn start(answers: Vec<(u16, Value)>, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let (sender, requests) = channel();
        std::thread::spawn(move || {
            let mut answers = answers.iter().chain(answers.last().into_iter().cycle());
            for stream in listener.incoming().flatten() {
                match tls.as_ref().map(|tls| tls.accept(&stream)) {
                    None => serve(&stream, answers.next().unwrap(), &sender),
                    Some(Ok(stream)) => serve(stream, answers.next().unwrap(), &sender),
                    Some(Err(_)) => {}
                }
            }
        });
        Self { url, requests }
    }
}

fn serve(stream: impl Read + Write, (status, answer): &(u16, Value), requests: &Sender<Request>) {
    let mut stream = BufReader::new(stream);
    let head: Vec<_> = stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name)).map(String::from);
    let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).unwrap();
    let (call, body) = (head[0].replace(" HTTP/1.1", ""), serde_json::from_slice(&body).unwrap_or_default());
    requests.send(Request { call, authorization: header("authorization: "), body }).unwrap();
    let answer = answer.to_string();
    let response =
        format!("HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {}\r\n\r\n{answer}", answer.len());
    stream.get_mut().write_all(response.as_bytes()).unwrap();
}
