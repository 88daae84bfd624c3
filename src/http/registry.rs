//! The read calls of Confluent's registry API, answered from the built-in registry.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::monitor::{self, Monitor};
use crate::registry::BuiltIn;

type Registry = State<Arc<BuiltIn>>;
type Answer = Result<Json<Value>, Refusal>;

/// Confluent's error code, which begins with the HTTP status, and a message.
struct Refusal(u32, &'static str);

const NO_SUBJECT: Refusal = Refusal(40401, "Subject not found");
const NO_VERSION: Refusal = Refusal(40402, "Version not found");
const NO_SCHEMA: Refusal = Refusal(40403, "Schema not found");

pub fn router(registry: Arc<BuiltIn>, monitor: Arc<Monitor>) -> Router {
    let backward = get(async || Json(json!({"compatibilityLevel": "BACKWARD"})));
    Router::new()
        .route(
            "/schemas/ids/{id}",
            get(async |State(registry): Registry, Path(id)| {
                schema(&registry, id).map(|schema| Json(json!({"schema": schema})))
            }),
        )
        .route("/schemas/ids/{id}/schema", get(async |State(registry): Registry, Path(id)| schema(&registry, id)))
        .route("/schemas/ids/{id}/versions", get(uses))
        .route("/subjects/{subject}", post(look_up))
        .route_layer(middleware::map_response_with_state(monitor, doubt_unless_writing))
        .route("/schemas/types", get(async || Json(["AVRO"])))
        .route("/subjects", get(async |State(registry): Registry| Json(registry.subjects())))
        .route(
            "/subjects/{subject}/versions",
            get(versions).post(async || Refusal(42205, "This registry is read-only")),
        )
        .route("/subjects/{subject}/versions/{version}", get(version))
        .route("/config", backward.clone())
        .route("/config/{subject}", backward)
        .route("/mode", get(async || Json(json!({"mode": "READONLY"}))))
        .route_layer(middleware::from_fn_with_state(registry.clone(), require_loaded))
        .fallback(async || Refusal(404, "Not found"))
        .with_state(registry)
}

async fn require_loaded(State(registry): Registry, request: Request, next: Next) -> Response {
    if registry.is_loaded() {
        next.run(request).await
    } else {
        Refusal(503, "The schema history is still being read").into_response()
    }
}

/// A consumer can read a record before this instance has read its schema. Clients try again after a 503,
/// while a 404 makes them fail the record.
async fn doubt_unless_writing(State(monitor): State<Arc<Monitor>>, answer: Response) -> Response {
    if answer.status() == StatusCode::NOT_FOUND && monitor.state() != monitor::State::Streaming {
        Refusal(503, "This instance is not the writer, and may not have read that schema yet").into_response()
    } else {
        answer
    }
}

fn schema(registry: &BuiltIn, id: i32) -> Result<String, Refusal> {
    registry.schema(id).ok_or(NO_SCHEMA)
}

async fn uses(State(registry): Registry, Path(id): Path<i32>) -> Answer {
    schema(&registry, id)?;
    let in_subject = |subject: String| {
        let version = registry.versions(&subject)?.iter().position(|&other| other == id)? + 1;
        Some(json!({"subject": subject, "version": version}))
    };
    Ok(Json(registry.subjects().into_iter().filter_map(in_subject).collect()))
}

async fn versions(State(registry): Registry, Path(subject): Path<String>) -> Answer {
    Ok(Json((1..=registry.versions(&subject).ok_or(NO_SUBJECT)?.len()).collect()))
}

async fn version(State(registry): Registry, Path((subject, version)): Path<(String, String)>) -> Answer {
    let ids = registry.versions(&subject).ok_or(NO_SUBJECT)?;
    let version =
        if matches!(&*version, "latest" | "-1") { ids.len() } else { version.parse().map_err(|_| NO_VERSION)? };
    describe(&registry, &subject, version, *ids.get(version.wrapping_sub(1)).ok_or(NO_VERSION)?)
}

/// Java's deserializer asks this for a schema's version, in a text that it has written anew.
async fn look_up(State(registry): Registry, Path(subject): Path<String>, body: String) -> Answer {
    let parse = |text: &str| apache_avro::Schema::parse_str(text).ok();
    let wanted = serde_json::from_str::<Value>(&body)
        .ok()
        .and_then(|body| parse(body["schema"].as_str()?))
        .ok_or(Refusal(42201, "Invalid schema"))?;
    let ids = registry.versions(&subject).ok_or(NO_SUBJECT)?;
    let at = ids
        .iter()
        .position(|&id| registry.schema(id).and_then(|text| parse(&text)).as_ref() == Some(&wanted))
        .ok_or(NO_SCHEMA)?;
    describe(&registry, &subject, at + 1, ids[at])
}

fn describe(registry: &BuiltIn, subject: &str, version: usize, id: i32) -> Answer {
    Ok(Json(json!({"subject": subject, "version": version, "id": id, "schema": schema(registry, id)?})))
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(code, message) = self;
        let status = StatusCode::from_u16(if code > 999 { code / 100 } else { code } as u16).unwrap_or_default();
        (status, Json(json!({"error_code": code, "message": message}))).into_response()
    }
}
