//! OAUTHBEARER tokens, from an OIDC endpoint or a file.
//!
//! rdkafka asks for a token only while a client is polled, which an admin client never is, nor any
//! other while it waits in a call or lies idle. So each client gets its tokens from a thread.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use rdkafka::bindings::rd_kafka_oauthbearer_set_token;
use rdkafka::types::RDKafkaRespErr;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tracing::warn;

use super::{CALL_TIMEOUT, Kind, properties};
use crate::config;
use crate::error::{Error, Result, Stage};
use crate::shutdown::{Shutdown, Trigger};

/// How soon a file is read again, or an endpoint that failed is asked again.
const SOON: Duration = Duration::from_secs(2);
/// For a token that came without one. The broker judges the real expiry.
const ASSUMED_LIFETIME: Duration = Duration::from_mins(5);

struct Token {
    text: SecretString,
    lifetime: Duration,
    renew_after: Duration,
}

/// The properties in use, with the files among them read.
struct Source(BTreeMap<String, SecretString>);

/// librdkafka is built without its own OIDC client, and would refuse these.
pub fn is_ours(property: &str) -> bool {
    property.starts_with("sasl.oauthbearer.") || property == "https.ca.location"
}

pub fn is_used(kafka: &config::Kafka) -> bool {
    let mechanisms = ["sasl.mechanism", "sasl.mechanisms"].into_iter().filter_map(|name| kafka.properties.get(name));
    mechanisms.into_iter().any(|mechanism| mechanism.expose_secret() == "OAUTHBEARER")
}

/// Gives the client a token now, and fresh ones until the trigger is dropped.
pub fn supply<K: Kind>(client: &Arc<K>, kafka: &config::Kafka) -> Result<Trigger> {
    let (client, kafka, (trigger, stop)) = (Arc::downgrade(client), kafka.clone(), Shutdown::new());
    let mut pause = renew(&client, &kafka)?;
    std::thread::spawn(move || {
        while !stop.interrupts(pause) {
            pause = renew(&client, &kafka).inspect_err(|error| warn!("will try again: {error}")).unwrap_or(SOON);
        }
    });
    Ok(trigger)
}

/// Returns when to do so again.
fn renew<K: Kind>(client: &Weak<K>, kafka: &config::Kafka) -> Result<Duration> {
    let source = Source(properties(kafka)?);
    let token = source.token()?;
    if let Some(client) = client.upgrade() {
        install(&*client, &token, source.get("extensions").unwrap_or_default())?;
    }
    Ok(token.renew_after)
}

impl Source {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(&format!("sasl.oauthbearer.{name}")).map(ExposeSecret::expose_secret)
    }

    fn token(&self) -> Result<Token> {
        match ["token", "token.endpoint.url", "client.id", "client.secret"].map(|name| self.get(name)) {
            [Some(text), None, ..] => Ok(Token { text: text.into(), lifetime: ASSUMED_LIFETIME, renew_after: SOON }),
            [None, Some(url), Some(id), Some(secret)] => self.request(url, id, secret),
            _ => Err(Stage::Config.stop("OAUTHBEARER needs one source of tokens").with_remedy(
                "Under [kafka.properties], set either sasl.oauthbearer.token.file, or \
                 sasl.oauthbearer.token.endpoint.url with sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret",
            )),
        }
    }

    /// The client credentials grant of RFC 6749, section 4.4.
    fn request(&self, url: &str, id: &str, secret: &str) -> Result<Token> {
        #[derive(Deserialize)]
        struct Grant {
            access_token: SecretString,
            expires_in: Option<u32>,
        }
        let mut form = reqwest::Url::parse(url)
            .map_err(|error| Stage::Config.stop(error).about("Kafka property sasl.oauthbearer.token.endpoint.url"))?;
        form.query_pairs_mut()
            .clear()
            .append_pair("grant_type", "client_credentials")
            .extend_pairs(self.get("scope").map(|scope| ("scope", scope)));
        let request = self.http()?.post(url).basic_auth(id, Some(secret));
        let request = request.header("Content-Type", "application/x-www-form-urlencoded");
        let response = request.body(form.query().unwrap_or_default().to_owned()).send().map_err(unanswered)?;
        // What the body holds instead could be a token, so it is not quoted.
        let grant: Grant = (response.error_for_status().map_err(unanswered)?.json())
            .map_err(|_| Stage::Kafka.retry("the OAuth token endpoint did not answer with a token"))?;
        let lifetime = grant.expires_in.map_or(ASSUMED_LIFETIME, |seconds| Duration::from_secs(seconds.max(1).into()));
        Ok(Token { text: grant.access_token, lifetime, renew_after: lifetime / 2 })
    }

    fn http(&self) -> Result<reqwest::blocking::Client> {
        let invalid = |error| Stage::Config.stop(error).about("Kafka property https.ca.location");
        let authorities = match self.0.get("https.ca.location") {
            Some(path) => config::read_text(Path::new(path.expose_secret()))?,
            None => String::new(),
        };
        let authorities = reqwest::Certificate::from_pem_bundle(authorities.as_bytes()).map_err(invalid)?;
        reqwest::blocking::Client::builder().timeout(CALL_TIMEOUT).tls_certs_merge(authorities).build().map_err(invalid)
    }
}

fn unanswered(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
    Stage::Kafka.retry(format!("the OAuth token endpoint gave no token: {}", cause.unwrap_or(&error)))
}

/// `extensions` is a list such as `logicalCluster=a,identityPoolId=b`.
fn install(client: &impl Kind, token: &Token, extensions: &str) -> Result<()> {
    let refused = |cause: &dyn std::fmt::Display| Stage::Kafka.retry(format!("the OAuth token is unusable: {cause}"));
    let pairs = extensions.split(',').filter(|pair| !pair.is_empty()).flat_map(|pair| pair.trim().splitn(2, '='));
    let texts: Result<Vec<_>, _> = [token.text.expose_secret()].into_iter().chain(pairs).map(CString::new).collect();
    let texts = texts.map_err(|error| refused(&error))?;
    let mut extensions: Vec<_> = texts[1..].iter().map(|text| text.as_ptr()).collect();
    let expiry_ms = jiff::Timestamp::now().as_millisecond() + token.lifetime.as_millis() as i64;
    let mut cause = [0u8; 512];
    // SAFETY: every pointer outlives the call, which copies what it keeps and may come from any thread.
    let code = unsafe {
        rd_kafka_oauthbearer_set_token(
            client.native().native_ptr(),
            texts[0].as_ptr(),
            expiry_ms,
            c"redotap".as_ptr(),
            extensions.as_mut_ptr(),
            extensions.len(),
            cause.as_mut_ptr().cast(),
            cause.len(),
        )
    };
    match code {
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => Ok(()),
        _ => Err(refused(&CStr::from_bytes_until_nul(&cause).unwrap_or_default().to_string_lossy())),
    }
}
