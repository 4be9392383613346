//! The settings of a store.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{env, thread};

use aws_config::imds;
use aws_config::provider_config::ProviderConfig;
use aws_config::timeout::TimeoutConfig;
use aws_runtime::env_config::EnvConfigValue;
use object_store::aws::AmazonS3ConfigKey;
use rdd_core::plumbing::settings;
use rdd_core::{Error, Result};
use serde::{Deserialize, Serialize};
use tokio::runtime::Builder;

use crate::transport::Patience;

pub(crate) const KEY_ID: &str = "AWS_ACCESS_KEY_ID";
pub(crate) const SECRET_KEY: &str = "AWS_SECRET_ACCESS_KEY";
pub(crate) const SESSION_TOKEN: &str = "AWS_SESSION_TOKEN";
pub(crate) const REGION: &str = "AWS_REGION";
pub(crate) const S3_ENDPOINT: &str = "AWS_ENDPOINT_URL_S3";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Config {
    /// By the names of the variables. They hold secrets, but no path or address of this machine.
    pub variables: BTreeMap<String, String>,
    /// What the environment asks for by name.
    named_source: Option<KeySource>,
    /// `None` unless AWS's files may be read.
    profile: Option<Profile>,
    pub instance_role: bool,
    machine_region: Option<String>,
    pub single_writer: bool,
    pub timeout: Option<Duration>,
    pub throttle_time: Option<Duration>,
}

/// Where keys come from if none were given.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum KeySource {
    WebIdentity,
    Profile,
    /// The metadata service of the container, or else of the machine.
    Machine,
}

/// What a profile says besides its keys.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Profile {
    region: Option<String>,
    endpoint: Option<String>,
}

impl Profile {
    /// A file that cannot be read is reported when its keys are needed.
    fn load() -> Option<Self> {
        let load = async {
            let (fs, env, files) = Default::default();
            aws_config::profile::load(&fs, &env, &files, None).await.ok()
        };
        let profiles = block_on(load)??;
        // This looks among the profile's `services` first.
        let endpoint = EnvConfigValue::new().profile("endpoint_url").service_id("s3");
        Some(Self {
            region: profiles.get("region").map(str::to_owned),
            endpoint: endpoint.load(&Default::default(), Some(&profiles)).map(|it| it.0.into()),
        })
    }
}

/// On another thread, since the caller's may be inside a runtime.
fn block_on<T: Send>(work: impl Future<Output = T> + Send) -> Option<T> {
    let run = || Some(Builder::new_current_thread().enable_all().build().ok()?.block_on(work));
    thread::scope(|scope| thread::Builder::new().spawn_scoped(scope, run).ok()?.join().ok()?)
}

/// Whether `s3://BUCKET` names a bucket of S3 Express.
pub(crate) fn is_directory_bucket(root: &str) -> bool {
    root.ends_with("--x-s3")
}

impl Config {
    pub(crate) fn from_env() -> Result<Self> {
        let mut config = Self::default();
        for (name, value) in env::vars_os() {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
                && name.starts_with("AWS_")
                && !["AWS_CONTAINER_", "AWS_WEB_IDENTITY_"].iter().any(|own| name.starts_with(own))
                && key(name).is_some()
            {
                config.set(name, value);
            }
        }
        let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
        config.named_source = (is_set("AWS_WEB_IDENTITY_TOKEN_FILE") && is_set("AWS_ROLE_ARN"))
            .then_some(KeySource::WebIdentity)
            .or(is_set("AWS_PROFILE").then_some(KeySource::Profile));
        config.profile = Some(Profile::load().unwrap_or_default());
        config.instance_role = settings::flag("RDD_S3_INSTANCE_ROLE")?.unwrap_or(false);
        config.single_writer = settings::flag("RDD_S3_SINGLE_WRITER")?.unwrap_or(false);
        config.timeout =
            settings::parsed("RDD_S3_TIMEOUT", "a number of seconds above 0", |text| {
                Duration::try_from_secs_f64(text.parse().ok()?).ok().filter(|time| !time.is_zero())
            })?;
        config.throttle_time = settings::seconds("RDD_S3_THROTTLE_TIME")?;
        config.find_machine_region();
        Ok(config)
    }

    pub(crate) fn set(&mut self, name: &str, value: &str) {
        match value.trim() {
            "" => self.variables.remove(name),
            value => self.variables.insert(name.to_owned(), value.to_owned()),
        };
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.get(name).and_then(settings::truth) == Some(true)
    }

    pub(crate) fn needs_keys(&self) -> bool {
        !self.is_on("AWS_SKIP_SIGNATURE") && self.get(KEY_ID).and(self.get(SECRET_KEY)).is_none()
    }

    pub(crate) fn source(&self) -> Option<KeySource> {
        let machine = self.instance_role.then_some(KeySource::Machine);
        let source =
            self.named_source.or(machine).or(self.profile.as_ref().map(|_| KeySource::Profile));
        source.filter(|_| self.needs_keys())
    }

    pub(crate) fn endpoint(&self) -> Option<&str> {
        let names = [S3_ENDPOINT, "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
        let given = names.into_iter().find_map(|name| self.get(name));
        given.or_else(|| self.profile.as_ref()?.endpoint.as_deref())
    }

    pub(crate) fn region(&self) -> &str {
        self.known_region().unwrap_or("us-east-1")
    }

    fn known_region(&self) -> Option<&str> {
        let given = self.get(REGION).or(self.get("AWS_DEFAULT_REGION"));
        let profile = || self.profile.as_ref()?.region.as_deref();
        given.or_else(profile).or(self.machine_region.as_deref())
    }

    /// Asks now, so that the answer travels to the executors. Containers are told by a variable.
    pub(crate) fn find_machine_region(&mut self) {
        if self.known_region().is_none()
            && self.source() == Some(KeySource::Machine)
            && !in_container()
        {
            let ask = async {
                self.metadata_client().ok()?.get("/latest/meta-data/placement/region").await.ok()
            };
            self.machine_region = block_on(ask).flatten().map(String::from);
        }
    }

    pub(crate) fn patience(&self) -> Patience {
        Patience {
            timeout: self.timeout.unwrap_or(Duration::from_secs(7)),
            throttle_time: self.throttle_time.or(self.timeout).unwrap_or(Duration::from_secs(300)),
        }
    }

    pub(crate) fn for_aws(&self) -> ProviderConfig {
        let timeouts = TimeoutConfig::builder().operation_attempt_timeout(self.patience().timeout);
        ProviderConfig::without_region()
            .with_region(Some(aws_config::Region::new(self.region().to_owned())))
            .with_timeout_config(timeouts.build())
    }

    pub(crate) fn metadata_client(&self) -> Result<imds::Client> {
        let client = imds::Client::builder().configure(&self.for_aws());
        Ok(match self.get("AWS_METADATA_ENDPOINT") {
            Some(endpoint) => client.endpoint(endpoint).map_err(Error::other)?.build(),
            None => client.build(),
        })
    }

    pub(crate) fn check(&self) -> Result<()> {
        let is_http = |url: &&str| url.starts_with("http://") || url.starts_with("https://");
        if let Some(url) = self.endpoint().filter(|url| !is_http(url)) {
            return Err(Error::invalid_input(format!(
                "the endpoint (AWS_ENDPOINT_URL) is {url:?}, but it must start with https:// or http://"
            )));
        }
        // The client would panic on these.
        let sent =
            [self.endpoint(), Some(self.region()), self.get(KEY_ID), self.get(SESSION_TOKEN)];
        let is_unfit = |text: &str| text.contains(char::is_control);
        if sent.into_iter().flatten().any(is_unfit)
            || self.endpoint().is_some_and(|url| url.contains(' '))
        {
            return Err(Error::invalid_input("the S3 client cannot form its request").advice(
                "check the endpoint, the region and the credentials for stray characters",
            ));
        }
        Ok(())
    }
}

pub(crate) fn in_container() -> bool {
    let is_set = |form| env::var_os(format!("AWS_CONTAINER_CREDENTIALS_{form}_URI")).is_some();
    is_set("RELATIVE") || is_set("FULL")
}

pub(crate) fn key(variable: &str) -> Option<AmazonS3ConfigKey> {
    variable.to_ascii_lowercase().parse().ok()
}
