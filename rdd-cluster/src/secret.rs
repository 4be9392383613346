//! The secret that the processes of one context share.

use std::{fmt, fs};

use rdd_core::plumbing::settings;
use rdd_core::{Error, Result};

use crate::variables::{SECRET, SECRET_FILE};

/// Anyone who sees a handshake can test guesses against it, so a short secret is no secret.
const MIN_LENGTH: usize = 16;

/// What a process must know to connect to a driver or an executor. `Debug` does not show it.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    /// The secret itself. One that the engine made consists of hexadecimal digits.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// A secret of the user's choice. White space around it does not count.
    pub(crate) fn new(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.len() < MIN_LENGTH {
            let problem = format!("the secret is shorter than {MIN_LENGTH} characters");
            return Err(
                Error::invalid_input(problem).advice("make one with `openssl rand -hex 32`")
            );
        }
        Ok(Self(text.to_owned()))
    }

    pub(crate) fn random() -> Result<Self> {
        Ok(Self(hex(&random_bytes()?)))
    }

    /// The secret that this process's variables give.
    pub(crate) fn from_env() -> Result<Self> {
        // Not through `settings`, whose errors quote the value.
        if let Some(text) = std::env::var_os(SECRET).filter(|text| !text.is_empty()) {
            return Self::new(&text.to_string_lossy()).map_err(|error| error.context(SECRET));
        }
        let Some(path) = settings::text(SECRET_FILE)? else {
            return Err(Error::invalid_input("the driver and its executors need a shared secret")
                .advice(format_args!(
                    "make one with `openssl rand -hex 32`, and give it to each of them in \
                     {SECRET} or in a file that {SECRET_FILE} names"
                )));
        };
        let secret =
            fs::read_to_string(&path).map_err(Error::from).and_then(|text| Self::new(&text));
        secret.map_err(|error| error.context(format_args!("{SECRET_FILE} is {path:?}")))
    }

    /// A key for one purpose, which tells nothing about the keys for others.
    pub(crate) fn derive(&self, purpose: &'static str) -> [u8; 32] {
        blake3::derive_key(purpose, self.0.as_bytes())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

pub(crate) fn random_bytes() -> Result<[u8; 32]> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::other(format!("the system gave no random numbers: {error}")))?;
    Ok(bytes)
}

pub(crate) fn hex(bytes: &[u8; 32]) -> String {
    blake3::Hash::from_bytes(*bytes).to_string()
}
