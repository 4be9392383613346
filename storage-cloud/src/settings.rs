//! The variables of one cloud, as the driver had them.

use std::collections::BTreeMap;
use std::env;
use std::str::FromStr;
use std::time::Duration;

use object_store::ClientOptions;
use rdd_core::Error;
use serde::{Deserialize, Serialize};

/// How long a server may stay silent. It has nothing to say while a part is being sent.
const SILENCE: Duration = Duration::from_secs(120);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Settings(BTreeMap<String, String>);

impl Settings {
    /// Keeps those that are set and start with one of `prefixes`.
    pub(crate) fn new(
        prefixes: &[&str],
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        let is_ours = |(name, value): &(String, String)| {
            !value.trim().is_empty() && prefixes.iter().any(|prefix| name.starts_with(prefix))
        };
        Self(variables.filter(is_ours).collect())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim())
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
    }

    /// Those that the client knows, under its keys for them.
    pub(crate) fn for_client<Key: FromStr>(&self) -> Vec<(Key, &str)> {
        let known = |name: &String| Some((name.to_lowercase().parse().ok()?, self.get(name)?));
        self.0.keys().filter_map(known).collect()
    }
}

/// The variables of this process, as far as they are text.
pub(crate) fn variables() -> impl Iterator<Item = (String, String)> {
    env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
}

/// The client's own limit covers a whole answer, which a slow link can exceed.
pub(crate) fn client_options(endpoint: Option<&str>) -> ClientOptions {
    let is_plain = endpoint.is_some_and(|url| url.starts_with("http://"));
    ClientOptions::new()
        .with_timeout_disabled()
        .with_read_timeout(SILENCE)
        .with_allow_http(is_plain)
}

/// Carries an error of ours through the client.
pub(crate) fn through_client(error: Error) -> object_store::Error {
    object_store::Error::Generic { store: "cloud", source: error.into() }
}

/// Left to itself, a client without credentials would turn to the machine's metadata service.
pub(crate) fn no_credentials(cloud: &str, variables: &str, role: &str) -> object_store::Error {
    through_client(Error::invalid_input(format!("there are no credentials for {cloud}")).advice(
        format_args!("set {variables}, or {role}=true to use the identity of this machine"),
    ))
}
