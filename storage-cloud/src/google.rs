//! Google Cloud Storage.

use std::sync::{Arc, OnceLock};
use std::{env, fmt};

use object_store::gcp::{
    GcpCredential, GcpCredentialProvider, GoogleCloudStorage, GoogleCloudStorageBuilder,
    GoogleConfigKey,
};
use rdd_async::storage::{Abilities, Connect, ObjectStorage};
use rdd_async::{Blocking, async_trait};
use rdd_core::storage::Lender;
use rdd_core::{Bytes, Result};
use serde::{Deserialize, Serialize};

use crate::settings::{Settings, client_options, no_credentials, variables};
use crate::tokens::Borrowed;

const INSTANCE_ROLE: &str = "RDD_GCS_INSTANCE_ROLE";

/// The settings of the store behind `gs://BUCKET/KEY` URLs.
///
/// A context has one that is made by [`from_env`](Self::from_env). To use another:
///
/// ```
/// let store = rdd::storage::Google::with([("GOOGLE_SERVICE_ACCOUNT", "lab-key.json")]);
/// let ctx = rdd::Context::builder().master("local[1]").storage("gs://lab/", store).build()?;
/// # Ok::<(), rdd::Error>(())
/// ```
#[derive(Serialize, Deserialize)]
pub struct Google {
    settings: Settings,
    #[serde(skip)]
    driver: OnceLock<Lender>,
    #[serde(skip)]
    own: OnceLock<GcpCredentialProvider>,
}

impl Google {
    /// The store that this process's `GOOGLE_*` and `RDD_GCS_*` variables describe.
    pub fn from_env() -> Blocking<ObjectStorage<Self>> {
        Self::with(variables())
    }

    /// The store that these variables describe.
    pub fn with(
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Blocking<ObjectStorage<Self>> {
        let settings = Settings::new(&["GOOGLE_", "RDD_GCS_"], variables);
        Blocking::new(ObjectStorage::new(Self {
            settings,
            driver: OnceLock::new(),
            own: OnceLock::new(),
        }))
    }
}

fn is_credential(key: &GoogleConfigKey) -> bool {
    use GoogleConfigKey::{ApplicationCredentials, BearerToken, ServiceAccount, ServiceAccountKey};
    matches!(key, ServiceAccount | ServiceAccountKey | ApplicationCredentials | BearerToken)
}

/// Whether `gcloud auth application-default login` has been run.
fn has_logged_in() -> bool {
    let (home, folder) =
        if cfg!(windows) { ("APPDATA", "gcloud") } else { ("HOME", ".config/gcloud") };
    let file = |home| {
        std::path::Path::new(&home).join(folder).join("application_default_credentials.json")
    };
    env::var_os(home).is_some_and(|home| file(home).exists())
}

#[async_trait]
impl Connect for Google {
    type Store = GoogleCloudStorage;

    fn connect(&self, root: &str) -> object_store::Result<GoogleCloudStorage> {
        let options = client_options(self.settings.get("GOOGLE_BASE_URL"));
        let mut builder =
            GoogleCloudStorageBuilder::new().with_url(root).with_client_options(options);
        let mut given = self.settings.for_client::<GoogleConfigKey>();
        if let Some(driver) = self.driver.get() {
            given.retain(|(key, _)| !is_credential(key));
            builder =
                builder.with_credentials(Borrowed::new(driver, |bearer| GcpCredential { bearer }));
        } else if !given.iter().any(|(key, _)| is_credential(key))
            && !["GOOGLE_SKIP_SIGNATURE", INSTANCE_ROLE].iter().any(|it| self.settings.is_on(it))
            && !has_logged_in()
        {
            return Err(no_credentials("Google", "GOOGLE_APPLICATION_CREDENTIALS", INSTANCE_ROLE));
        }
        given
            .into_iter()
            .fold(builder, |builder, (key, value)| builder.with_config(key, value))
            .build()
    }

    fn abilities(&self) -> Abilities<Self::Store> {
        Abilities::all()
    }

    fn has_single_writer(&self) -> bool {
        self.settings.is_on("RDD_GCS_SINGLE_WRITER")
    }

    fn single_writer_setting(&self) -> &str {
        "set RDD_GCS_SINGLE_WRITER=true"
    }

    fn borrow_credentials(&self, from: Lender) {
        self.driver.get_or_init(|| from);
    }

    async fn lend_credentials(&self) -> Result<Bytes> {
        let token = async {
            let own = match self.own.get() {
                Some(own) => Arc::clone(own),
                // A token is for no bucket in particular.
                None => self.connect("gs://any")?.credentials().clone(),
            };
            self.own.get_or_init(|| own).get_credential().await
        };
        Ok(token.await.map_err(|error| self.explain(error))?.bearer.clone().into())
    }
}

/// Leaves out the settings, which hold secrets.
impl fmt::Debug for Google {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Google").finish_non_exhaustive()
    }
}
