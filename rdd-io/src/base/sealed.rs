//! Keeps other crates from implementing the extension traits, so that those may gain methods.

use rdd_core::{Driver, Rdd};

pub trait IsDriver {
    fn as_driver(&self) -> &Driver;
}

impl IsDriver for Driver {
    fn as_driver(&self) -> &Driver {
        self
    }
}

pub trait IsRdd<T> {
    fn as_rdd(&self) -> &Rdd<T>;
}

impl<T> IsRdd<T> for Rdd<T> {
    fn as_rdd(&self) -> &Rdd<T> {
        self
    }
}
