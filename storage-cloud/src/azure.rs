//! Azure Blob Storage, with or without a hierarchical namespace.

use std::fmt;
use std::sync::{Arc, OnceLock};

use object_store::azure::{
    AzureConfigKey as Key, AzureCredential, AzureCredentialProvider, MicrosoftAzure,
    MicrosoftAzureBuilder,
};
use rdd_async::storage::{Abilities, Connect, ObjectStorage};
use rdd_async::{Blocking, async_trait};
use rdd_core::storage::Lender;
use rdd_core::{Bytes, Error, Result};
use serde::{Deserialize, Serialize};

use crate::settings::{Settings, client_options, no_credentials, variables};
use crate::tokens::Borrowed;

const INSTANCE_ROLE: &str = "RDD_AZURE_INSTANCE_ROLE";
/// With one of these, every process can sign its own requests.
const KEYS: [Key; 4] = [Key::AccessKey, Key::SasKey, Key::UseEmulator, Key::SkipSignature];
const TOKEN_SOURCES: [Key; 4] =
    [Key::Token, Key::ClientSecret, Key::FederatedTokenFile, Key::UseAzureCli];

/// The settings of the store behind `az://CONTAINER/KEY` and
/// `abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/KEY` URLs.
///
/// A context has one that is made by [`from_env`](Self::from_env). To use another:
///
/// ```
/// let account = [("AZURE_STORAGE_ACCOUNT", "lab"), ("AZURE_STORAGE_SAS_TOKEN", "sv=1&sig=2")];
/// let store = rdd::storage::Azure::with(account);
/// let ctx = rdd::Context::builder().master("local[1]").storage("az://lab/", store).build()?;
/// # Ok::<(), rdd::Error>(())
/// ```
#[derive(Serialize, Deserialize)]
pub struct Azure {
    settings: Settings,
    #[serde(skip)]
    driver: OnceLock<Lender>,
    #[serde(skip)]
    own: OnceLock<AzureCredentialProvider>,
}

impl Azure {
    /// The store that this process's `AZURE_*` and `RDD_AZURE_*` variables describe.
    pub fn from_env() -> Blocking<ObjectStorage<Self>> {
        Self::with(variables())
    }

    /// The store that these variables describe.
    pub fn with(
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Blocking<ObjectStorage<Self>> {
        let settings = Settings::new(&["AZURE_", "RDD_AZURE_", "IDENTITY_ENDPOINT"], variables);
        Blocking::new(ObjectStorage::new(Self {
            settings,
            driver: OnceLock::new(),
            own: OnceLock::new(),
        }))
    }

    /// The client knows neither a connection string nor the names that Azure's own tools use. Later
    /// settings override earlier ones.
    fn given(&self) -> Vec<(Key, &str)> {
        let connection = self.settings.get("AZURE_STORAGE_CONNECTION_STRING").unwrap_or_default();
        let connection = connection.split(';').filter_map(|part| {
            let (name, value) = part.trim().split_once('=')?;
            let key = match &*name.to_lowercase() {
                "accountname" => Key::AccountName,
                "accountkey" => Key::AccessKey,
                "sharedaccesssignature" => Key::SasKey,
                "blobendpoint" => Key::Endpoint,
                "usedevelopmentstorage" => Key::UseEmulator,
                _ => return None,
            };
            Some((key, value))
        });
        let usual =
            [(Key::AccountName, "AZURE_STORAGE_ACCOUNT"), (Key::AccessKey, "AZURE_STORAGE_KEY")];
        let usual =
            usual.into_iter().filter_map(|(key, name)| Some((key, self.settings.get(name)?)));
        let mut given = Vec::from_iter(connection.chain(usual).chain(self.settings.for_client()));
        given.retain(|(_, value)| !["false", "0"].contains(&&*value.to_lowercase()));
        given
    }
}

#[async_trait]
impl Connect for Azure {
    type Store = MicrosoftAzure;

    fn connect(&self, root: &str) -> object_store::Result<MicrosoftAzure> {
        let given = self.given();
        let has = |keys: &[Key]| given.iter().any(|(key, _)| keys.contains(key));
        let endpoint = given.iter().rfind(|(key, _)| *key == Key::Endpoint).map(|(_, url)| *url);
        let mut builder = MicrosoftAzureBuilder::new()
            .with_url(root)
            .with_client_options(client_options(endpoint));
        if let Some(driver) = self.driver.get().filter(|_| !has(&KEYS)) {
            builder = builder.with_credentials(Borrowed::new(driver, AzureCredential::BearerToken));
        } else if !has(&KEYS) && !has(&TOKEN_SOURCES) && !self.settings.is_on(INSTANCE_ROLE) {
            let variables =
                "AZURE_STORAGE_CONNECTION_STRING, or AZURE_STORAGE_ACCOUNT and AZURE_STORAGE_KEY";
            return Err(no_credentials("Azure", variables, INSTANCE_ROLE));
        }
        given
            .into_iter()
            .fold(builder, |builder, (key, value)| builder.with_config(key, value))
            .build()
    }

    fn abilities(&self) -> Abilities<Self::Store> {
        Abilities::all()
    }

    fn max_parts(&self) -> usize {
        50_000
    }

    fn omits_exact_name(&self) -> bool {
        true
    }

    fn borrow_credentials(&self, from: Lender) {
        self.driver.get_or_init(|| from);
    }

    async fn lend_credentials(&self) -> Result<Bytes> {
        let credential = async {
            let own = match self.own.get() {
                Some(own) => Arc::clone(own),
                // A token is for no account in particular.
                None => self.connect("abfss://any@any.dfs.core.windows.net")?.credentials().clone(),
            };
            self.own.get_or_init(|| own).get_credential().await
        };
        match &*credential.await.map_err(|error| self.explain(error))? {
            AzureCredential::BearerToken(token) => Ok(token.clone().into()),
            _ => Err(Error::other("the driver has no token for Azure")),
        }
    }
}

/// Leaves out the settings, which hold secrets.
impl fmt::Debug for Azure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Azure").finish_non_exhaustive()
    }
}
