//! The HTTP server. Only the calls in `tasks` change anything, and no answer holds a row value.

mod page;
mod registry;
mod tasks;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use tracing::{error, info};

use crate::connector::Connector;
use crate::error::{Result, Stage};
use crate::monitor::{self, Monitor};

/// Serves on a thread of its own for as long as the process lives. Returns the address it got.
pub fn serve(connector: &Arc<Connector>) -> Result<SocketAddr> {
    let (address, monitor) = (connector.config.http.listen, connector.monitor.clone());
    let registry = connector.config.registry.url.is_none().then(|| connector.built_in.clone());
    let router = Router::new()
        .route("/", get(page::page))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route(
            "/metrics",
            get(async |State(monitor): State<Arc<Monitor>>| {
                ([("Content-Type", prometheus::TEXT_FORMAT)], monitor.render())
            }),
        )
        .route("/offsets", get(async |State(monitor): State<Arc<Monitor>>| Json(monitor.report())))
        .route("/status", get(async |State(monitor): State<Arc<Monitor>>| Json(monitor.status())))
        .route("/status/lag", get(async |State(monitor): State<Arc<Monitor>>| Json(monitor.lag_samples())))
        .with_state(monitor.clone())
        .merge(tasks::router(connector.clone()))
        .merge(registry.map(|registry| registry::router(registry, monitor.clone())).unwrap_or_default());
    let start = || {
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let (bound, runtime) =
            (listener.local_addr()?, tokio::runtime::Builder::new_current_thread().enable_all().build()?);
        runtime.spawn(sample_lag(monitor));
        std::thread::spawn(move || {
            let serving = async { axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await };
            runtime.block_on(serving).unwrap_or_else(|cause| error!("the HTTP server has stopped: {cause}"));
        });
        info!("serving HTTP on http://{bound}");
        Ok(bound)
    };
    start().map_err(|error: std::io::Error| {
        Stage::Config.stop(format!("cannot listen on {address}: {error}")).with_remedy("Set `http.listen`")
    })
}

/// So that the page's chart has a past when it is opened.
async fn sample_lag(monitor: Arc<Monitor>) {
    loop {
        monitor.sample_lag();
        tokio::time::sleep(monitor::SAMPLE_INTERVAL).await;
    }
}

async fn ready(State(monitor): State<Arc<Monitor>>) -> (StatusCode, String) {
    let report = monitor.report();
    let status = if matches!(report.state, monitor::State::Streaming | monitor::State::Standby) {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    };
    (status, format!("{}\n", report.problem.unwrap_or(report.state.to_string())))
}
