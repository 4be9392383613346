//! Answers HTTP requests. None of them changes the context.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Json, Response};
use axum::routing::get;
use rdd_core::{Error, Result};

use super::{Live, metrics};
use crate::{assets, routes};

const FOREIGN_HOST: &str =
    "Open this page as localhost or 127.0.0.1, or add its host name to RDD_UI_ALLOW_HOSTS.\n";

pub(super) fn router(live: Arc<Live>, address: SocketAddr, allowed: &[String]) -> Result<Router> {
    let allowed = allowed.iter().map(|host| {
        host_name(host.trim().as_bytes()).ok_or_else(|| {
            Error::invalid_input(format!("RDD_UI_ALLOW_HOSTS has {host:?}, which is no host name"))
                .advice("give names such as host.docker.internal, without a scheme or a path")
        })
    });
    let allowed: Arc<[String]> = allowed.collect::<Result<_>>()?;
    let policy =
        format!("{}; connect-src 'self'; frame-ancestors 'none'", assets::policy("'self'"));
    Ok(Router::new().fallback_service(get(move |uri: Uri, request: HeaderMap| async move {
        // A foreign site can point its own name at 127.0.0.1, and have a browser read this page.
        let response = if address.ip().is_loopback() && !names_this_machine(&request, &allowed) {
            (StatusCode::FORBIDDEN, FOREIGN_HOST).into_response()
        } else {
            match uri.query() {
                Some("watching") => *live.watched.lock() = Some(Instant::now()),
                Some("done") => *live.watched.lock() = None,
                _ => {}
            }
            respond(&live, uri.path())
        };
        let headers = [
            (header::CONTENT_SECURITY_POLICY, policy.as_str()),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-store"),
        ];
        (headers, response).into_response()
    })))
}

fn respond(live: &Live, path: &str) -> Response {
    match path {
        "/" => {
            let style = r#"<link rel="stylesheet" href="app.css">"#;
            text("text/html", assets::page(style, r#"<script src="app.js"></script>"#))
        }
        "/app.css" => text("text/css", assets::STYLE),
        "/app.js" => text("text/javascript", assets::SCRIPT),
        "/metrics" => text("text/plain; version=0.0.4", metrics::render(&live.history())),
        "/api/snapshot" => text("application/json", routes::snapshot(&live.history())),
        _ => match path
            .strip_prefix("/api/")
            .and_then(|route| routes::answer(&live.history(), route))
        {
            Some(answer) => Json(answer).into_response(),
            None => {
                (StatusCode::NOT_FOUND, "There is no such page, job or stage.\n").into_response()
            }
        },
    }
}

fn text(media_type: &str, body: impl IntoResponse) -> Response {
    ([(header::CONTENT_TYPE, format!("{media_type}; charset=utf-8"))], body).into_response()
}

fn names_this_machine(request: &HeaderMap, allowed: &[String]) -> bool {
    request.get(header::HOST).and_then(|host| host_name(host.as_bytes())).is_some_and(|name| {
        name == "localhost"
            || allowed.contains(&name)
            || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

/// Without the port, since a tunnel may use any.
fn host_name(host: &[u8]) -> Option<String> {
    Some(Authority::try_from(host).ok()?.host().trim_matches(['[', ']']).to_ascii_lowercase())
}
