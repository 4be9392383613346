//! How the lineage names work that the driver keeps.

/// Stands for a preparation. The driver keeps the work for as long as this exists.
pub(crate) struct Ticket {
    /// Unique among all contexts.
    pub number: u64,
    pub on_drop: Box<dyn Fn(u64) + Send + Sync>,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        (self.on_drop)(self.number);
    }
}
