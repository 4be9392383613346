//! The clients that follow from a store's settings, and the messages for their errors.

use std::fmt;
use std::sync::Arc;

use object_store::aws::{AmazonS3, AmazonS3Builder, AwsCredential};
use object_store::{ClientOptions, CredentialProvider, RetryConfig};
use rdd_async::async_trait;
use rdd_async::storage::{Abilities, Connect};
use rdd_core::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

use crate::config::{
    Config, KEY_ID, KeySource, REGION, SECRET_KEY, SESSION_TOKEN, in_container,
    is_directory_bucket, key,
};
use crate::credentials::{Keyring, Keys};
use crate::transport::element;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Connector {
    pub config: Config,
    #[serde(skip)]
    pub keyring: Arc<Keyring>,
}

/// Wraps an error of ours so that `explain` finds it again.
fn through_client(error: Error) -> object_store::Error {
    object_store::Error::Generic { store: "S3", source: error.into() }
}

impl Connect for Connector {
    type Store = AmazonS3;

    fn connect(&self, root: &str) -> object_store::Result<AmazonS3> {
        let config = &self.config;
        config.check().map_err(through_client)?;
        let (endpoint, patience) = (config.endpoint(), config.patience());
        let options = ClientOptions::new()
            .with_allow_http(endpoint.is_some_and(|url| url.starts_with("http://")))
            .with_connect_timeout(patience.timeout / 2)
            .with_read_timeout(patience.timeout)
            .with_timeout_disabled();
        let mut builder = (config.variables.iter())
            .filter_map(|(name, value)| Some((key(name)?, value)))
            .fold(AmazonS3Builder::new().with_client_options(options), |builder, (key, value)| {
                builder.with_config(key, value)
            })
            .with_bucket_name(root.rsplit('/').next().unwrap_or(root))
            .with_region(config.region())
            .with_disable_bulk_delete(true)
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            .with_http_connector(patience);
        if let Some(endpoint) = endpoint {
            builder = builder.with_endpoint(endpoint);
        } else if is_directory_bucket(root) {
            builder = builder.with_s3_express(true);
        }
        // AWS's library does not speak the old metadata protocol, but the client does. Left to
        // itself in any other case, the client would turn to that service unasked.
        let is_old_machine = config.source() == Some(KeySource::Machine) && !in_container();
        if config.needs_keys() && !(is_old_machine && config.is_on("AWS_IMDSV1_FALLBACK")) {
            builder = builder.with_credentials(Arc::new(self.clone()));
        }
        builder.build()
    }

    fn has_single_writer(&self) -> bool {
        self.config.single_writer
    }

    fn single_writer_setting(&self) -> &str {
        "set RDD_S3_SINGLE_WRITER=true"
    }

    fn abilities(&self) -> Abilities<AmazonS3> {
        Abilities::all()
    }

    /// Adds advice, and leaves out secrets.
    fn explain(&self, error: object_store::Error) -> Error {
        if let object_store::Error::Generic { source, .. } = &error
            && let Some(own) = source.downcast_ref::<Error>()
        {
            return own.clone();
        }
        let is_missing = matches!(error, object_store::Error::NotFound { .. });
        let full = Error::other(error).to_string();
        // The rest of a server's answer may echo the signed request, with its token.
        let mut message = match (element(&full, "Code"), element(&full, "Message")) {
            (Some(code), text) => format!("{code}: {}", text.unwrap_or_default()),
            (None, _) => full.trim_end_matches([':', ' ']).to_owned(),
        };
        for (name, value) in &self.config.variables {
            if ["SECRET", "SESSION_TOKEN", "CUSTOMER_KEY"].iter().any(|word| name.contains(word)) {
                message = message.replace(value, "[secret]");
            }
        }
        // The answer to a HEAD has no body to name the cause.
        let is_bare_refusal_of_token =
            message.ends_with("400 Bad Request") && self.config.get(SESSION_TOKEN).is_some();
        let endpoint = self.config.endpoint().unwrap_or("AWS");
        let error =
            Error::new(if is_missing { ErrorKind::NotFound } else { ErrorKind::Io }, message);
        if full.contains("NoSuchBucket") {
            error.advice(format_args!("check the name, or create the bucket at {endpoint}"))
        } else if full.contains("ExpiredToken") || is_bare_refusal_of_token {
            error.advice(format_args!(
                "if {SESSION_TOKEN} has expired, use a profile or a role, whose keys are renewed"
            ))
        } else if full.contains("403 Forbidden") {
            error.with_access_denied(true).advice(format_args!(
                "access is denied: check the credentials ({KEY_ID}, {SECRET_KEY}) and their rights"
            ))
        } else if ["503 Service", "429 Too", "SlowDown"].iter().any(|sign| full.contains(sign)) {
            error.advice(format_args!(
                "{endpoint} kept throttling: run fewer tasks at once, or raise RDD_S3_THROTTLE_TIME"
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

#[async_trait]
impl CredentialProvider for Connector {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let Keys { id, secret, token, .. } =
            self.keyring.keys(&self.config).await.map_err(through_client)?;
        Ok(Arc::new(AwsCredential { key_id: id, secret_key: secret, token }))
    }
}

/// Leaves out the secrets.
impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("S3Storage")
            .field("endpoint", &self.config.endpoint())
            .finish_non_exhaustive()
    }
}
