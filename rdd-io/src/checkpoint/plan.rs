//! What a resumable checkpoint is made from, and which run is making it.
//!
//! Each run stores the plan anew under the next number, which only one can get, and deletes the
//! earlier ones. A run whose plan is gone has lost the name.

use rdd_core::plumbing::Ingredient;
use rdd_core::storage::ObjectInfo;
use rdd_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::document;
use super::home::Home;
use crate::base::{unique_id, url};

const FORMAT: &str = "rdd-resume-plan";
const PREFIX: &str = "_plan-";

#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    /// How many runs had the name before this one.
    pub number: u64,
    pub run: String,
    pub generation: String,
    pub executable: String,
    pub record_type: String,
    pub ingredients: Vec<Ingredient>,
}

impl Plan {
    pub fn latest(home: &Home) -> Result<Option<Self>> {
        // A run that takes over stores its plan before it deletes the one that was listed.
        while let Some(url) = urls(home)?.pop() {
            if let Some(bytes) = home.store().get(&url)? {
                let plan = Self::decode(&bytes);
                return plan.map(Some).map_err(|error| error.context(format!("cannot read {url}")));
            }
        }
        Ok(None)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let plan: Self = document::decode(FORMAT, bytes)?;
        let is_valid = unique_id::is_valid(&plan.run) && unique_id::is_valid(&plan.generation);
        if is_valid { Ok(plan) } else { Err(Error::invalid_data("it has an impossible id")) }
    }

    pub fn url(&self, home: &Home) -> String {
        url::join(&home.folder(), &format!("{PREFIX}{:010}.jsonl", self.number))
    }

    /// Makes this the latest plan, unless another run is quicker.
    pub fn claim(&self, home: &Home) -> Result<bool> {
        let own = self.url(home);
        if !home.put_first(&own, &document::encode(FORMAT, self)?)? {
            return Ok(false);
        }
        // The number may have been free only because a later run has deleted its plan.
        let mut earlier = urls(home)?;
        let is_latest = earlier.pop() == Some(own);
        home.store().delete_all(&earlier)?;
        Ok(is_latest)
    }

    pub fn is_latest(&self, home: &Home) -> Result<bool> {
        Ok(Self::latest(home)?.is_some_and(|latest| latest.run == self.run))
    }

    /// Deletes the plans, even damaged ones, and returns whether there were any.
    pub fn withdraw(home: &Home) -> Result<bool> {
        let urls = urls(home)?;
        urls.iter().try_for_each(|url| home.store().delete(url))?;
        Ok(!urls.is_empty())
    }
}

/// In ascending order.
fn urls(home: &Home) -> Result<Vec<String>> {
    let listing = home.store().list_level(&home.folder(), PREFIX)?.unwrap_or_default();
    let mut urls = Vec::from_iter(listing.objects.into_iter().map(|ObjectInfo { url, .. }| url));
    urls.sort();
    Ok(urls)
}
