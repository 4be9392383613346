//! Carries the client's HTTP requests, and decides which are tried again.
//!
//! The client's own retries are off: they cannot tell a server that throttles, which is worth
//! minutes, from an endpoint that is wrong, which is worth seconds.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use rdd_async::async_trait;
use tokio::sync::{OnceCell, Semaphore};

/// Sending a part, or joining the parts, takes time in which the server has nothing to say.
const UPLOAD_PATIENCE: u32 = 20;
/// However slowly they fail, a server that has answered before gets this many tries.
const LEAST_TRIES: usize = 6;
const MOST_TRIES: usize = 12;
/// Of one process to one bucket, which leaves most of the usual 1,024 descriptors for files.
const MOST_REQUESTS: usize = 192;
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Patience {
    /// For silence, and for failures other than throttling.
    pub timeout: Duration,
    pub throttle_time: Duration,
}

/// On a listing, asks for the server's XML in place of what the client would make of it. On the
/// answer, holds that XML.
#[derive(Clone, Default)]
pub(crate) struct RawListing(pub Bytes);

#[derive(Debug)]
struct Transport {
    quick: HttpClient,
    /// Made when it is first needed, since a client reads all the system's certificates.
    patient: OnceCell<HttpClient>,
    options: ClientOptions,
    patience: Patience,
    has_answered: AtomicBool,
    /// A request keeps its place while it pauses, so a server that throttles gets fewer.
    places: Semaphore,
}

impl HttpConnector for Patience {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Transport {
            quick: ReqwestConnector::default().connect(options)?,
            patient: OnceCell::new(),
            options: options.clone(),
            patience: *self,
            has_answered: false.into(),
            places: Semaphore::new(MOST_REQUESTS),
        }))
    }
}

enum Outcome {
    Final,
    Throttled,
    Failed,
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let Patience { timeout, throttle_time } = self.patience;
        let _place = self.places.acquire().await;
        let (start, mut pause) = (Instant::now(), Duration::from_millis(50));
        let (mut first_failure, mut failures) = (None, 0);
        loop {
            let (outcome, answer) = match self.try_once(request.clone()).await {
                Ok((outcome, answer)) => (outcome, Ok(answer)),
                Err(error) => (Outcome::Failed, Err(error)),
            };
            let (goes_on, longest_pause) = match outcome {
                Outcome::Final => return answer,
                Outcome::Throttled => {
                    (first_failure, failures) = (None, 0);
                    (start.elapsed() < throttle_time, throttle_time / 8)
                }
                Outcome::Failed => {
                    failures += 1;
                    let failing_for = first_failure.get_or_insert_with(Instant::now).elapsed();
                    let is_owed =
                        self.has_answered.load(Ordering::Relaxed) && failures < LEAST_TRIES;
                    (is_owed || (failing_for < timeout && failures < MOST_TRIES), timeout / 7)
                }
            };
            if !goes_on {
                return answer;
            }
            pause = pause.min(longest_pause).min(LONGEST_PAUSE);
            // At random, or all tasks would come back at once.
            tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause *= 2;
        }
    }
}

impl Transport {
    async fn patient(&self) -> Result<&HttpClient, HttpError> {
        let connect = || async {
            let timeout = self.patience.timeout.saturating_mul(UPLOAD_PATIENCE);
            ReqwestConnector::default().connect(&self.options.clone().with_read_timeout(timeout))
        };
        let client = self.patient.get_or_try_init(connect).await;
        client.map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))
    }

    /// Reads the whole answer, so that one that stalls or breaks off is tried again too. None is
    /// larger than a piece of a download.
    async fn try_once(&self, request: HttpRequest) -> Result<(Outcome, HttpResponse), HttpError> {
        let is_post = request.method() == "POST";
        let wants_raw = request.extensions().get::<RawListing>().is_some();
        let size = request.body().content_length();
        let is_slow = size >= 1 << 20 || (is_post && size > 0);
        let client = if is_slow { self.patient().await? } else { &self.quick };

        let (mut head, body) = client.execute(request).await?.into_parts();
        self.has_answered.fetch_or(!head.status.is_server_error(), Ordering::Relaxed);
        let mut body = body.bytes().await?;
        // S3 says 200 before it joins the parts of an upload, so that error is in the body.
        let text = if is_post || !head.status.is_success() { &body[..] } else { &[] };
        let outcome = match (head.status.as_u16(), element(&String::from_utf8_lossy(text), "Code"))
        {
            (429 | 503, _) | (_, Some("SlowDown")) => Outcome::Throttled,
            (408 | 500 | 502 | 504, _) | (_, Some("InternalError" | "RequestTimeout")) => {
                Outcome::Failed
            }
            _ => Outcome::Final,
        };
        if wants_raw && head.status.is_success() {
            head.extensions.insert(RawListing(body));
            body = Bytes::from_static(b"<ListBucketResult/>");
        }
        Ok((outcome, HttpResponse::from_parts(head, body.into())))
    }
}

/// The text of the first XML element of this name in a server's error.
pub(crate) fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}
