//! The calls that have tables reloaded or repaired. They need the token, and are off without one.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::post;
use axum::{Json, Router};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::config;
use crate::connector::Connector;
use crate::model::{Pattern, TableName, TaskKind};
use crate::monitor;

type Refusal = (StatusCode, String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body {
    tables: Vec<Pattern>,
}

pub fn router(connector: Arc<Connector>) -> Router {
    let call = |kind| {
        post(
            async move |State(connector): State<Arc<Connector>>,
                        headers: HeaderMap,
                        body: String|
                        -> (StatusCode, Json<Value>) {
                let outcome = tokio::task::spawn_blocking(move || request(&connector, kind, &headers, &body)).await;
                match outcome.expect("a request does not panic") {
                    Ok(tables) => (
                        StatusCode::ACCEPTED,
                        Json(json!({"tables": Vec::from_iter(tables.iter().map(TableName::label))})),
                    ),
                    Err((status, problem)) => (status, Json(json!({"error": problem}))),
                }
            },
        )
    };
    Router::new()
        .route("/snapshot", call(TaskKind::Reload))
        .route("/repair", call(TaskKind::Correct))
        .with_state(connector)
}

fn request(connector: &Connector, kind: TaskKind, headers: &HeaderMap, body: &str) -> Result<Vec<TableName>, Refusal> {
    authorize(&connector.config.http, headers)?;
    let body = serde_json::from_str::<Body>(body).map_err(|error| error.to_string());
    let body = body.and_then(|body| if body.tables.is_empty() { Err("no table is named".into()) } else { Ok(body) });
    let Body { tables } =
        body.map_err(|cause| (StatusCode::BAD_REQUEST, format!(r#"expected {{"tables": ["OWNER.TABLE"]}}: {cause}"#)))?;
    if connector.monitor.report().state != monitor::State::Streaming {
        return Err((StatusCode::SERVICE_UNAVAILABLE, "this instance is not streaming".into()));
    }
    connector.request(kind, tables).map_err(|error| {
        (if error.is_transient() { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::NOT_FOUND }, error.to_string())
    })
}

fn authorize(settings: &config::Http, headers: &HeaderMap) -> Result<(), Refusal> {
    let token = config::secret(&settings.token, &settings.token_file);
    let token = token.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    let Some(token) = token.filter(|token| !token.expose_secret().is_empty()) else {
        return Err((StatusCode::FORBIDDEN, "this call is off until the connector has an `http.token`".into()));
    };
    let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    // Digests are compared, so that the time taken says nothing about the token.
    let is_right = |(scheme, given): (&str, &str)| {
        scheme.eq_ignore_ascii_case("bearer") && Sha256::digest(given) == Sha256::digest(token.expose_secret())
    };
    if given.is_some_and(is_right) {
        Ok(())
    } else {
        Err((StatusCode::UNAUTHORIZED, "the token is missing or wrong".into()))
    }
}
