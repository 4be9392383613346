//! Gets keys from AWS's credential library or from the driver, and renews them.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_credential_types::credential_fn::provide_credentials_fn;
use aws_credential_types::provider::{ProvideCredentials, error::CredentialsError};
use rdd_core::storage::Lender;
use rdd_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::config::{Config, KEY_ID, KeySource, SECRET_KEY, in_container};

/// A request is retried with its first signature, so keys are renewed well before they expire.
const RENEWAL_MARGIN: Duration = Duration::from_secs(600);
/// For temporary keys that come without an expiry, as in a file that another tool renews.
const REREAD_INTERVAL: Duration = Duration::from_secs(60);
const NEEDS_ROLE: &str = "the profile needs the instance role";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Keys {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
    expiry: Option<SystemTime>,
}

/// The keys of one store in one process.
#[derive(Default)]
pub(crate) struct Keyring {
    pub driver: OnceLock<Lender>,
    /// With the time at which to renew them.
    current: tokio::sync::Mutex<Option<(Keys, Option<SystemTime>)>>,
}

impl Keyring {
    pub(crate) async fn keys(&self, config: &Config) -> Result<Keys> {
        let mut current = self.current.lock().await;
        let is_ahead = |time: Option<SystemTime>| time.is_none_or(|time| time > SystemTime::now());
        if let Some((keys, _)) = current.as_ref().filter(|(_, renewal)| is_ahead(*renewal)) {
            return Ok(keys.clone());
        }
        let fresh = match self.driver.get().cloned() {
            Some(driver) => {
                let answer = tokio::task::spawn_blocking(move || driver()).await;
                answer.map_err(Error::other)?.and_then(|keys| Ok(rdd_codec::from_slice(&keys)?))
            }
            None => load_keys(config).await,
        };
        // A failed renewal does no harm while the old keys last.
        let old = current.take().map(|(keys, _)| keys).filter(|keys| is_ahead(keys.expiry));
        let keys = fresh.or_else(|error| old.ok_or(error))?;
        let now = SystemTime::now();
        let renewal = match keys.expiry {
            Some(end) => {
                let left = end.duration_since(now).unwrap_or_default();
                Some(now + (left / 2).max(left.saturating_sub(RENEWAL_MARGIN)))
            }
            None => keys.token.as_ref().map(|_| now + REREAD_INTERVAL),
        };
        *current = Some((keys.clone(), renewal));
        Ok(keys)
    }
}

/// Each source is named, since the library's default chain ends at the metadata service.
async fn load_keys(config: &Config) -> Result<Keys> {
    let aws = config.for_aws();
    let provider: Box<dyn ProvideCredentials> = match config.source().ok_or_else(|| none(""))? {
        KeySource::WebIdentity => {
            Box::new(WebIdentityTokenCredentialsProvider::builder().configure(&aws).build())
        }
        KeySource::Profile => {
            let mut profile = ProfileFileCredentialsProvider::builder().configure(&aws);
            if !config.instance_role {
                let refuse = || async { Err(CredentialsError::not_loaded(NEEDS_ROLE)) };
                profile = profile
                    .with_custom_provider("Ec2InstanceMetadata", provide_credentials_fn(refuse))
                    .with_custom_provider("EcsContainer", provide_credentials_fn(refuse));
            }
            Box::new(profile.build())
        }
        KeySource::Machine if in_container() => {
            Box::new(EcsCredentialsProvider::builder().configure(&aws).build())
        }
        KeySource::Machine => {
            let provider = ImdsCredentialsProvider::builder().configure(&aws);
            Box::new(provider.imds_client(config.metadata_client()?).build())
        }
    };
    let keys = provider.provide_credentials().await;
    let keys = keys.map_err(|error| none(&format!(" ({})", Error::other(error))))?;
    Ok(Keys {
        id: keys.access_key_id().to_owned(),
        secret: keys.secret_access_key().to_owned(),
        token: keys.session_token().map(str::to_owned),
        expiry: keys.expiry(),
    })
}

fn none(cause: &str) -> Error {
    Error::invalid_input(format!("there are no S3 credentials{cause}")).advice(format_args!(
        "set {KEY_ID} and {SECRET_KEY}, or AWS_PROFILE, or RDD_S3_INSTANCE_ROLE=true to use the \
         instance role of this machine or container, or AWS_SKIP_SIGNATURE=true for a public bucket"
    ))
}
