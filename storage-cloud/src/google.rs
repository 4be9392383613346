//! Google Cloud Storage.

use std::env;

use object_store::gcp::{
    GcpCredential, GoogleCloudStorage, GoogleCloudStorageBuilder, GoogleConfigKey,
};
use rdd_async::async_trait;
use rdd_async::storage::{Abilities, Connect};
use rdd_core::storage::Lender;
use rdd_core::{Bytes, Result};

use crate::account::{Account, client_options, no_credentials};
use crate::tokens::Token;

const INSTANCE_ROLE: &str = "RDD_GCS_INSTANCE_ROLE";
const SINGLE_WRITER: &str = "RDD_GCS_SINGLE_WRITER";

/// The settings of the store behind `gs://BUCKET/KEY` URLs.
///
/// A context has one that `Google::from_env()` makes of the process's `GOOGLE_*` and `RDD_GCS_*`
/// variables. To use another, give `with` such variables:
///
/// ```
/// let store = rdd::storage::Google::with([("GOOGLE_SERVICE_ACCOUNT", "lab-key.json")]);
/// let ctx = rdd::Context::builder().master("local[1]").storage("gs://lab/", store).build()?;
/// # Ok::<(), rdd::Error>(())
/// ```
pub type Google = Account<GcpCredential>;

impl Token for GcpCredential {
    const PREFIXES: &[&str] = &["GOOGLE_", "RDD_GCS_"];
    const SWITCHES: &[&str] = &[INSTANCE_ROLE, SINGLE_WRITER];

    fn from_bearer(bearer: String) -> Self {
        Self { bearer }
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
        let options = client_options(self.get("GOOGLE_BASE_URL"));
        let mut builder =
            GoogleCloudStorageBuilder::new().with_url(root).with_client_options(options);
        let mut given = self.for_client::<GoogleConfigKey>();
        if let Some(tokens) = self.borrowed() {
            given.retain(|(key, _)| !is_credential(key));
            builder = builder.with_credentials(tokens);
        } else if !given.iter().any(|(key, _)| is_credential(key))
            && !["GOOGLE_SKIP_SIGNATURE", INSTANCE_ROLE].iter().any(|it| self.is_on(it))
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
        self.is_on(SINGLE_WRITER)
    }

    fn single_writer_setting(&self) -> &str {
        "set RDD_GCS_SINGLE_WRITER=true"
    }

    fn borrow_credentials(&self, from: Lender) {
        self.borrow_from(from);
    }

    async fn lend_credentials(&self) -> Result<Bytes> {
        // A token is for no bucket in particular.
        let token = self.own_token(|| Ok(self.connect("gs://any")?.credentials().clone())).await;
        Ok(token.map_err(|error| self.explain(error))?.bearer.clone().into())
    }
}
