//! Azure Blob Storage, with or without a hierarchical namespace.

use object_store::azure::{
    AzureConfigKey as Key, AzureCredential, MicrosoftAzure, MicrosoftAzureBuilder,
};
use rdd_async::async_trait;
use rdd_async::storage::{Abilities, Connect};
use rdd_core::plumbing::settings;
use rdd_core::storage::Lender;
use rdd_core::{Bytes, Error, Result};

use crate::account::{Account, client_options, no_credentials};
use crate::tokens::Token;

const INSTANCE_ROLE: &str = "RDD_AZURE_INSTANCE_ROLE";
/// With one of these, every process can sign its own requests.
const KEYS: [Key; 4] = [Key::AccessKey, Key::SasKey, Key::UseEmulator, Key::SkipSignature];
const TOKEN_SOURCES: [Key; 4] =
    [Key::Token, Key::ClientSecret, Key::FederatedTokenFile, Key::UseAzureCli];

/// The settings of the store behind `az://CONTAINER/KEY` and
/// `abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/KEY` URLs.
///
/// A context has one that `Azure::from_env()` makes of the process's `AZURE_*` and `RDD_AZURE_*`
/// variables. To use another, give `with` such variables:
///
/// ```
/// let account = [("AZURE_STORAGE_ACCOUNT", "lab"), ("AZURE_STORAGE_SAS_TOKEN", "sv=1&sig=2")];
/// let store = rdd::storage::Azure::with(account);
/// let ctx = rdd::Context::builder().master("local[1]").storage("az://lab/", store).build()?;
/// # Ok::<(), rdd::Error>(())
/// ```
pub type Azure = Account<AzureCredential>;

impl Token for AzureCredential {
    const PREFIXES: &[&str] = &["AZURE_", "RDD_AZURE_", "IDENTITY_ENDPOINT"];
    const SWITCHES: &[&str] = &[INSTANCE_ROLE];

    fn from_bearer(bearer: String) -> Self {
        Self::BearerToken(bearer)
    }
}

impl Azure {
    /// The client knows neither a connection string nor the names that Azure's own tools use. Later
    /// settings override earlier ones.
    fn given(&self) -> Vec<(Key, &str)> {
        let connection = self.get("AZURE_STORAGE_CONNECTION_STRING").unwrap_or_default();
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
        let usual = usual.into_iter().filter_map(|(key, name)| Some((key, self.get(name)?)));
        let mut given = Vec::from_iter(connection.chain(usual).chain(self.for_client()));
        // The client takes `n` for false too.
        given.retain(|(_, it)| settings::truth(it) != Some(false) && !it.eq_ignore_ascii_case("n"));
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
        if let Some(tokens) = self.borrowed().filter(|_| !has(&KEYS)) {
            builder = builder.with_credentials(tokens);
        } else if !has(&KEYS) && !has(&TOKEN_SOURCES) && !self.is_on(INSTANCE_ROLE) {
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
        Abilities::all().omitting_exact_names()
    }

    fn max_parts(&self) -> usize {
        50_000
    }

    fn borrow_credentials(&self, from: Lender) {
        self.borrow_from(from);
    }

    async fn lend_credentials(&self) -> Result<Bytes> {
        // A token is for no account in particular.
        let any =
            || Ok(self.connect("abfss://any@any.dfs.core.windows.net")?.credentials().clone());
        match &*self.own_token(any).await.map_err(|error| self.explain(error))? {
            AzureCredential::BearerToken(token) => Ok(token.clone().into()),
            _ => Err(Error::other("the driver has no token for Azure")),
        }
    }
}
