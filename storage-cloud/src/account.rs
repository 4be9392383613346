//! What both clouds keep: their variables as the driver had them, and the way to a token.

use std::collections::BTreeMap;
use std::env;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use object_store::ClientOptions;
use rdd_async::Blocking;
use rdd_async::storage::{Connect, ObjectStorage};
use rdd_core::plumbing::settings;
use rdd_core::storage::Lender;
use rdd_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::tokens::{Borrowed, Token, Tokens, through_client};

/// How long a server may stay silent. It has nothing to say while a part is being sent.
const SILENCE: Duration = Duration::from_secs(120);

/// The settings of a cloud's store. `C` is the client's form of a token.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Account<C> {
    variables: BTreeMap<String, String>,
    #[serde(skip)]
    driver: OnceLock<Lender>,
    #[serde(skip)]
    own: OnceLock<Tokens<C>>,
}

impl<C: Token> Account<C>
where
    Self: Connect,
{
    /// The store that this process's variables describe.
    pub fn from_env() -> Result<Blocking<ObjectStorage<Self>>> {
        C::SWITCHES.iter().try_for_each(|name| settings::flag(name).map(drop))?;
        Ok(Self::with(
            env::vars_os()
                .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())),
        ))
    }

    /// The store that these variables describe. Blank ones and those of other clouds do not count.
    pub fn with(
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Blocking<ObjectStorage<Self>> {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        let is_ours = |(name, value): &(String, String)| {
            !value.trim().is_empty() && C::PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        };
        let (driver, own) = Default::default();
        let variables = variables.filter(is_ours).collect();
        Blocking::new(ObjectStorage::new(Self { variables, driver, own }))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim())
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.get(name).and_then(settings::truth) == Some(true)
    }

    /// Those that the client knows, under its keys for them.
    pub(crate) fn for_client<Key: FromStr>(&self) -> Vec<(Key, &str)> {
        let known = |name: &String| Some((name.to_lowercase().parse().ok()?, self.get(name)?));
        self.variables.keys().filter_map(known).collect()
    }

    pub(crate) fn borrow_from(&self, driver: Lender) {
        self.driver.get_or_init(|| driver);
    }

    /// The driver's tokens, on an executor.
    pub(crate) fn borrowed(&self) -> Option<Tokens<C>> {
        Some(Borrowed::new(self.driver.get()?))
    }

    /// A token to lend. `connect` is called once, so that its client keeps and renews them.
    pub(crate) async fn own_token(
        &self,
        connect: impl FnOnce() -> object_store::Result<Tokens<C>>,
    ) -> object_store::Result<Arc<C>> {
        let own = self.own.get().cloned().map_or_else(connect, Ok)?;
        self.own.get_or_init(|| own).get_credential().await
    }
}

/// The client's own limit covers a whole answer, which a slow link can exceed.
pub(crate) fn client_options(endpoint: Option<&str>) -> ClientOptions {
    let is_plain = endpoint.is_some_and(|url| url.starts_with("http://"));
    ClientOptions::new()
        .with_timeout_disabled()
        .with_read_timeout(SILENCE)
        .with_allow_http(is_plain)
}

/// Left to itself, a client without credentials would turn to the machine's metadata service.
pub(crate) fn no_credentials(cloud: &str, variables: &str, role: &str) -> object_store::Error {
    through_client(Error::invalid_input(format!("there are no credentials for {cloud}")).advice(
        format_args!("set {variables}, or {role}=true to use the identity of this machine"),
    ))
}
