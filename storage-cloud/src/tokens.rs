//! Brings the driver's tokens to an executor, which may lack the files or the identity behind them.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use object_store::CredentialProvider;
use rdd_async::async_trait;
use rdd_core::Error;
use rdd_core::storage::Lender;
use tokio::sync::Mutex;

/// The driver's client renews a token some minutes before it expires.
const KEPT_FOR: Duration = Duration::from_secs(60);

/// A client's form of a token, which tells one cloud's account from another's.
pub trait Token: Send + Sync + 'static {
    /// How the names of the cloud's variables start.
    const PREFIXES: &[&str];
    /// Those of the engine's own variables that are true or false.
    const SWITCHES: &[&str];

    /// The token for what the driver has lent.
    fn from_bearer(bearer: String) -> Self;
}

pub(crate) type Tokens<C> = Arc<dyn CredentialProvider<Credential = C>>;

pub(crate) struct Borrowed<C> {
    driver: Lender,
    current: Mutex<Option<(Arc<C>, Instant)>>,
}

impl<C> Borrowed<C> {
    pub(crate) fn new(driver: &Lender) -> Arc<Self> {
        Arc::new(Self { driver: driver.clone(), current: Mutex::default() })
    }
}

impl<C> fmt::Debug for Borrowed<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the driver's tokens")
    }
}

#[async_trait]
impl<C: Token> CredentialProvider for Borrowed<C> {
    type Credential = C;

    async fn get_credential(&self) -> object_store::Result<Arc<C>> {
        let mut current = self.current.lock().await;
        if let Some((token, _)) = current.as_ref().filter(|(_, since)| since.elapsed() < KEPT_FOR) {
            return Ok(token.clone());
        }
        let driver = self.driver.clone();
        let answer = tokio::task::spawn_blocking(move || driver()).await.map_err(Error::other);
        let bytes = answer.flatten().map_err(through_client)?;
        let token = Arc::new(C::from_bearer(String::from_utf8_lossy(&bytes).into_owned()));
        Ok(current.insert((token, Instant::now())).0.clone())
    }
}

/// Carries an error of ours through the client.
pub(crate) fn through_client(error: Error) -> object_store::Error {
    object_store::Error::Generic { store: "cloud", source: error.into() }
}
