//! A client of Confluent's schema registry API.

use std::error::Error as _;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::{Certificate, Identity, StatusCode, Url, blocking};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::config::{self, read_text, secret};
use crate::error::{Error, Result, Stage};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Past these the connector waits and starts over, which costs a load of the dictionary.
const RETRIES: usize = 5;

pub struct Client {
    http: blocking::Client,
    url: Url,
    settings: config::Registry,
}

impl Client {
    pub fn new(url: &Url, settings: &config::Registry) -> Result<Self> {
        let unusable =
            |error| Stage::Config.stop(format!("the registry's TLS files cannot be used: {}", causes(&error)));
        let pem = |file: &Option<PathBuf>| file.as_deref().map(read_text).transpose();
        let mut builder = blocking::Client::builder().timeout(TIMEOUT);
        if let Some(authorities) = pem(&settings.ca_file)? {
            let authorities = Certificate::from_pem_bundle(authorities.as_bytes()).map_err(unusable)?;
            if authorities.is_empty() {
                return Err(Stage::Config.stop("`registry.ca_file` holds no certificate in PEM form"));
            }
            builder = builder.tls_certs_merge(authorities);
        }
        match (pem(&settings.cert_file)?, pem(&settings.key_file)?) {
            (Some(certificate), Some(key)) => {
                builder = builder
                    .identity(Identity::from_pkcs8_pem(certificate.as_bytes(), key.as_bytes()).map_err(unusable)?)
            }
            (None, None) => {}
            _ => return Err(Stage::Config.stop("`registry.cert_file` and `registry.key_file` go together")),
        }
        Ok(Self { http: builder.build().map_err(unusable)?, url: url.clone(), settings: settings.clone() })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Looks the schema up first, so that one registered by someone else needs no right to write.
    pub fn register(&self, subject: &str, schema: &str) -> Result<i32> {
        let body = json!({"schema": schema});
        let answer = match self.call(&["subjects", subject], Some(&body))? {
            None if self.settings.auto_register => self.call(&["subjects", subject, "versions"], Some(&body))?,
            None => {
                let error = Stage::Registry
                    .stop(format!("this schema is not registered, and `registry.auto_register` is off: {schema}"));
                return Err(error.with_remedy("Register it under that subject"));
            }
            found => found,
        };
        answer.and_then(|answer| answer["id"].as_i64()?.try_into().ok()).ok_or_else(|| self.not_a_registry())
    }

    pub fn schema(&self, id: i32) -> Result<Option<String>> {
        let answer = self.call(&["schemas", "ids", &id.to_string()], None)?;
        answer
            .map(|answer| answer["schema"].as_str().map(String::from).ok_or_else(|| self.not_a_registry()))
            .transpose()
    }

    /// Checks the address and the credentials, without retrying.
    pub fn probe(&self) -> Result<()> {
        self.attempt(&["subjects"], None)?.filter(Value::is_array).map(drop).ok_or_else(|| self.not_a_registry())
    }

    /// `None` for 404.
    fn call(&self, path: &[&str], body: Option<&Value>) -> Result<Option<Value>> {
        let mut pauses = crate::shutdown::pauses(Duration::from_millis(50)).take(RETRIES);
        loop {
            match (self.attempt(path, body), pauses.next()) {
                (Err(error), Some(pause)) if error.is_transient() => std::thread::sleep(pause),
                (outcome, _) => return outcome,
            }
        }
    }

    fn attempt(&self, path: &[&str], body: Option<&Value>) -> Result<Option<Value>> {
        let mut url = self.url.clone();
        url.path_segments_mut().map_err(|()| self.not_a_registry())?.pop_if_empty().extend(path);
        let mut request = match body {
            Some(body) => self
                .http
                .post(url)
                .header("Content-Type", "application/vnd.schemaregistry.v1+json")
                .body(body.to_string()),
            None => self.http.get(url),
        };
        let settings = &self.settings;
        if let Some(token) = secret(&settings.token, &settings.token_file)? {
            request = request.bearer_auth(token.expose_secret());
        } else if let Some(user) = &settings.user {
            request = request.basic_auth(
                user,
                secret(&settings.password, &settings.password_file)?.as_ref().map(ExposeSecret::expose_secret),
            );
        }
        let unreachable = |error| Stage::Registry.retry(format!("the registry cannot be reached: {}", causes(&error)));
        let unsendable = |_| Stage::Config.stop("the registry's token holds a character that HTTP cannot carry");
        let response = self.http.execute(request.build().map_err(unsendable)?).map_err(unreachable)?;
        let status = response.status();
        let answer: Value = serde_json::from_slice(&response.bytes().map_err(unreachable)?).unwrap_or_default();
        let refusal =
            format!("the registry answered {status}: {}", answer["message"].as_str().unwrap_or("no reason given"));
        match status {
            _ if status.is_success() => Ok(Some(answer)),
            StatusCode::NOT_FOUND => Ok(None),
            _ if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
                Err(Stage::Registry.retry(refusal))
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(Stage::Registry.stop(refusal).with_remedy("Check the credentials under [registry]"))
            }
            StatusCode::CONFLICT => Err(Stage::Registry
                .stop(refusal)
                .with_remedy("The subject holds another product's schemas; give the table another `topic`")),
            _ => Err(Stage::Registry.stop(refusal)),
        }
    }

    fn not_a_registry(&self) -> Error {
        Stage::Registry
            .stop(format!("{} does not answer as a Confluent-compatible registry", self.url))
            .with_remedy("Check `registry.url`")
    }
}

/// The library's own message leaves out why.
fn causes(error: &reqwest::Error) -> String {
    let innermost = std::iter::successors(error.source(), |&cause| cause.source()).last();
    innermost.map_or(error.to_string(), |cause| format!("{error}: {cause}"))
}
