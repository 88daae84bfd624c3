//! Calls to a running connector.

use std::net::{Ipv4Addr, SocketAddr};

use clap::Args;
use reqwest::Url;
use reqwest::blocking::{Client, RequestBuilder};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::progress::{self, TaskBars};
use crate::config::{self, Config};
use crate::error::{Result, Stage};
use crate::model::Pattern;
use crate::monitor::TaskProgress;

#[derive(Args)]
pub struct Address {
    /// Where the connector serves HTTP [default: `http.listen` on this machine]
    #[arg(long, env = "REDOTAP_URL")]
    url: Option<Url>,
}

pub struct Remote {
    client: Client,
    url: Url,
    settings: config::Http,
}

impl Address {
    pub fn open(&self, config: &Config) -> Result<Remote> {
        let listen = config.http.listen;
        let own =
            if listen.ip().is_unspecified() { SocketAddr::from((Ipv4Addr::LOCALHOST, listen.port())) } else { listen };
        let url = self.url.clone().unwrap_or_else(|| format!("http://{own}").parse().expect("an address makes a URL"));
        // A proxy would see the token.
        let client = Client::builder().no_proxy().build().map_err(|error| Stage::Config.stop(error))?;
        Ok(Remote { client, url, settings: config.http.clone() })
    }
}

impl Remote {
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send(self.client.get(self.at(path)))
    }

    /// Returns the tables that the patterns came to.
    pub fn request(&self, path: &str, patterns: &[Pattern]) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Accepted {
            tables: Vec<String>,
        }
        let token = config::secret(&self.settings.token, &self.settings.token_file)?.ok_or_else(|| {
            Stage::Config.stop("`http.token` is not set").with_remedy("Give it to the connector and to this command")
        })?;
        let request =
            self.client.post(self.at(path)).bearer_auth(token.expose_secret()).json(&json!({"tables": patterns}));
        self.send(request).map(|Accepted { tables }| tables)
    }

    /// Returns once these tables have no task left.
    pub fn wait_for(&self, tables: &[String]) -> Result<()> {
        #[derive(Deserialize)]
        struct Status {
            state: String,
            problem: Option<String>,
            tasks: Vec<TaskProgress>,
        }
        let mut bars = TaskBars::default();
        loop {
            let Status { state, problem, mut tasks } = self.get("status")?;
            tasks.retain(|task| tables.contains(&task.table));
            match &*state {
                "streaming" if tasks.is_empty() => return Ok(()),
                "stopped" | "standby" => {
                    let cause = problem.unwrap_or("another instance writes now".into());
                    return Err(Stage::Output
                        .stop(format!("the work is stored, and this connector will not finish it: {cause}")));
                }
                _ => bars.show(&tasks),
            }
            std::thread::sleep(progress::INTERVAL);
        }
    }

    fn at(&self, path: &str) -> String {
        format!("{}/{path}", self.url.as_str().trim_end_matches('/'))
    }

    fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let url = &self.url;
        let unreached =
            |_| Stage::Output.stop(format!("no connector answers at {url}")).with_remedy("Start it, or pass --url");
        let answer = request.send().map_err(unreached)?;
        let status = answer.status();
        if status.is_success() {
            return answer.json().map_err(|_| Stage::Output.stop(format!("what answers at {url} is not redotap")));
        }
        let problem = answer.json::<Value>().ok().and_then(|body| Some(body["error"].as_str()?.to_owned()));
        let stage = if status.is_client_error() { Stage::Config } else { Stage::Output };
        Err(stage.stop(problem.unwrap_or(format!("{url} answers {status}"))))
    }
}
