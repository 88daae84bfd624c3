//! A schema registry on loopback that numbers schemas as Confluent's does, and can be made to fail.

use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::oneshot;

pub struct FlakyRegistry {
    pub url: String,
    contents: Arc<Mutex<Contents>>,
    _keeps_serving: oneshot::Sender<()>,
}

#[derive(Default)]
struct Contents {
    schemas: Vec<Value>,
    failures: usize,
}

impl FlakyRegistry {
    pub fn start() -> Self {
        let (listener, contents) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Contents>>::default());
        let (url, (sender, dropped)) = (format!("http://{}", listener.local_addr().unwrap()), oneshot::channel());
        let router = Router::new().route("/subjects/{*call}", post(answer)).with_state(contents.clone());
        listener.set_nonblocking(true).unwrap();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let serving = axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router);
                serving.with_graceful_shutdown(async { drop(dropped.await) }).await.unwrap();
            })
        });
        Self { url, contents, _keeps_serving: sender }
    }

    /// The next calls take effect, and are answered with an error.
    pub fn fail(&self, calls: usize) {
        self.contents.lock().unwrap().failures = calls;
    }
}

async fn answer(
    State(contents): State<Arc<Mutex<Contents>>>,
    Path(call): Path<String>,
    body: String,
) -> Result<Json<Value>, StatusCode> {
    let (mut contents, schema) = (contents.lock().unwrap(), serde_json::from_str(&body).unwrap());
    if call.ends_with("/versions") && !contents.schemas.contains(&schema) {
        contents.schemas.push(Value::clone(&schema));
    }
    if let Some(left) = contents.failures.checked_sub(1) {
        contents.failures = left;
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    let at = contents.schemas.iter().position(|known| *known == schema).ok_or(StatusCode::NOT_FOUND)?;
    Ok(Json(json!({"id": at + 1})))
}
