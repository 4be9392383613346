//! The settings of a store, and the clients and messages that follow from them.

use std::collections::BTreeMap;
use std::env;
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use rdd_core::{Error, ErrorKind, Result, settings};
use serde::{Deserialize, Serialize};

pub(crate) const KEY_ID: &str = "AWS_ACCESS_KEY_ID";
pub(crate) const SECRET_KEY: &str = "AWS_SECRET_ACCESS_KEY";
pub(crate) const SESSION_TOKEN: &str = "AWS_SESSION_TOKEN";
pub(crate) const REGION: &str = "AWS_REGION";
pub(crate) const S3_ENDPOINT: &str = "AWS_ENDPOINT_URL_S3";

/// Sending a part takes time in which the server has nothing to say.
const UPLOAD_PATIENCE: u32 = 20;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Config {
    /// By the names of the variables. They hold secrets.
    variables: BTreeMap<String, String>,
    pub instance_role: bool,
    pub timeout: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self { variables: BTreeMap::new(), instance_role: false, timeout: Duration::from_secs(7) }
    }
}

impl Config {
    pub(crate) fn from_env() -> Result<Self> {
        let mut config = Self::default();
        for (name, value) in env::vars_os() {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
                && name.starts_with("AWS_")
                && key(name).is_some()
            {
                config.set(name, value);
            }
        }
        config.instance_role = settings::flag("RDD_S3_INSTANCE_ROLE")?.unwrap_or(false);
        let timeout = settings::parsed("RDD_S3_TIMEOUT", "a number of seconds above 0", |text| {
            Duration::try_from_secs_f64(text.parse().ok()?).ok().filter(|time| !time.is_zero())
        })?;
        config.timeout = timeout.unwrap_or(config.timeout);
        Ok(config)
    }

    pub(crate) fn set(&mut self, name: &str, value: &str) {
        match value.trim() {
            "" => self.variables.remove(name),
            value => self.variables.insert(name.to_owned(), value.to_owned()),
        };
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    pub(crate) fn endpoint(&self) -> Option<&str> {
        [S3_ENDPOINT, "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]
            .into_iter()
            .find_map(|name| self.get(name))
    }

    /// A client for most requests, and a more patient one for those that carry data.
    pub(crate) fn clients(&self, bucket: &str) -> Result<(AmazonS3, AmazonS3)> {
        self.check()?;
        let patient = self.timeout.saturating_mul(UPLOAD_PATIENCE);
        Ok((self.client(bucket, self.timeout)?, self.client(bucket, patient)?))
    }

    fn check(&self) -> Result<()> {
        let has = |name| self.get(name).is_some();
        let has_keys = has(KEY_ID) && has(SECRET_KEY);
        let has_identity = has("AWS_WEB_IDENTITY_TOKEN_FILE") && has("AWS_ROLE_ARN");
        let is_anonymous = (self.get("AWS_SKIP_SIGNATURE"))
            .is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"));
        // With none of these, the client would turn to a metadata address.
        if !(has_keys || has_identity || is_anonymous || self.instance_role) {
            return Err(Error::invalid_input("there are no S3 credentials").advice(format_args!(
                "set {KEY_ID} and {SECRET_KEY}, or RDD_S3_INSTANCE_ROLE=true to use the instance \
                 role of this machine or container, or AWS_SKIP_SIGNATURE=true for a public bucket"
            )));
        }
        match self.endpoint() {
            Some(url) if !url.starts_with("http://") && !url.starts_with("https://") => {
                Err(Error::invalid_input(format!(
                    "the endpoint (AWS_ENDPOINT_URL) is {url:?}, but it must start with https:// or http://"
                )))
            }
            _ => Ok(()),
        }
    }

    fn client(&self, bucket: &str, silence: Duration) -> Result<AmazonS3> {
        let options = ClientOptions::new()
            .with_allow_http(self.endpoint().is_some_and(|url| url.starts_with("http://")))
            .with_connect_timeout(self.timeout / 2)
            .with_read_timeout(silence)
            .with_timeout_disabled();
        let retry = RetryConfig {
            backoff: BackoffConfig {
                init_backoff: Duration::from_millis(50),
                max_backoff: (self.timeout / 7).max(Duration::from_millis(100)),
                base: 3.0,
            },
            max_retries: 12,
            // Long enough for a second try after a silence.
            retry_timeout: silence.saturating_add(silence / 8),
        };
        let builder = AmazonS3Builder::new().with_client_options(options).with_retry(retry);
        (self.variables.iter())
            .filter_map(|(name, value)| Some((key(name)?, value)))
            .fold(builder, |builder, (key, value)| builder.with_config(key, value))
            .with_bucket_name(bucket)
            .with_disable_bulk_delete(true)
            .build()
            .map_err(|error| self.explain(error))
    }

    /// A client's error as a message with advice, and without secrets.
    pub(crate) fn explain(&self, error: object_store::Error) -> Error {
        let is_denied = matches!(error, object_store::Error::PermissionDenied { .. });
        let is_missing = matches!(error, object_store::Error::NotFound { .. });
        let full = Error::other(error).to_string();
        // The rest of a server's answer may echo the signed request, with its token.
        let mut message = match (element(&full, "Code"), element(&full, "Message")) {
            (Some(code), text) => format!("{code}: {}", text.unwrap_or_default()),
            (None, _) => full.trim_end_matches([':', ' ']).to_owned(),
        };
        for (name, value) in &self.variables {
            if ["SECRET", "SESSION_TOKEN", "CUSTOMER_KEY"].iter().any(|word| name.contains(word)) {
                message = message.replace(value, "[secret]");
            }
        }
        let endpoint = self.endpoint().unwrap_or("AWS");
        let error =
            Error::new(if is_missing { ErrorKind::NotFound } else { ErrorKind::Io }, message);
        if full.contains("NoSuchBucket") {
            error.advice(format_args!("check the name, or create the bucket at {endpoint}"))
        } else if is_denied || full.contains("403 Forbidden") {
            error.with_access_denied(true).advice(format_args!(
                "access is denied: check the credentials ({KEY_ID}, {SECRET_KEY}) and their rights"
            ))
        } else if is_missing {
            error
        } else {
            error.advice(format_args!(
                "check that the endpoint ({endpoint}; AWS_ENDPOINT_URL) is up, and {REGION}"
            ))
        }
    }
}

fn key(variable: &str) -> Option<AmazonS3ConfigKey> {
    variable.to_ascii_lowercase().parse().ok()
}

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}
