//! Answers HTTP requests. None of them changes anything.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Json, Response};
use axum::routing::get;

use super::{Live, metrics};
use crate::{assets, routes};

pub(super) fn router(live: Arc<Live>, address: SocketAddr) -> Router {
    let policy =
        format!("{}; connect-src 'self'; frame-ancestors 'none'", assets::policy("'self'"));
    Router::new().fallback_service(get(move |uri: Uri, request: HeaderMap| async move {
        // A foreign site can point its own name at 127.0.0.1, and have a browser read this page.
        let response = if address.ip().is_loopback() && !names_this_machine(&request) {
            (StatusCode::FORBIDDEN, "Open this page as localhost or 127.0.0.1.\n").into_response()
        } else {
            respond(&live, uri.path())
        };
        let headers = [
            (header::CONTENT_SECURITY_POLICY, policy.as_str()),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-store"),
        ];
        (headers, response).into_response()
    }))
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

/// Any port will do, since a tunnel may use another.
fn names_this_machine(request: &HeaderMap) -> bool {
    let host = request.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    host.is_some_and(|host| {
        let name = host.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}
