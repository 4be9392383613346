//! Notes that a source leaves in the lineage, for a sink to find.

use std::any::Any;
use std::sync::Arc;

use crate::Rdd;

/// Notes where the records come from, such as the version of a table that a source has read. A
/// sink finds the note with [`provenance_of`], and can so tell whether it would replace data that
/// the job has not seen.
///
/// ```
/// # use rdd_core::plumbing::{provenance_of, with_provenance};
/// struct Version(u64);
///
/// # let ctx = rdd::Context::local(2)?;
/// let rows = with_provenance(ctx.range(0..10, 2), Version(7));
/// let notes = provenance_of::<Version, _>(&rows.map(|n| n % 3).distinct());
/// assert!(matches!(&notes[..], [version] if version.0 == 7));
/// # Ok::<(), rdd::Error>(())
/// ```
pub fn with_provenance<T>(rdd: Rdd<T>, note: impl Any + Send + Sync) -> Rdd<T> {
    rdd.node.update(|state| state.provenance.push(Arc::new(note)));
    rdd
}

/// The notes of this type that [`with_provenance`] has put on the RDD or on any that it is made
/// from. They outlive a checkpoint that cuts the lineage.
///
/// ```
/// # use rdd_core::plumbing::{provenance_of, with_provenance};
/// # let ctx = rdd::Context::local(2)?;
/// let rows = with_provenance(ctx.range(0..10, 2), "the ledger").map(|n| n + 1).local_checkpoint();
/// assert_eq!((rows.count()?, *provenance_of::<&str, _>(&rows)[0]), (10, "the ledger"));
/// # Ok::<(), rdd::Error>(())
/// ```
pub fn provenance_of<N: Any + Send + Sync, T>(rdd: &Rdd<T>) -> Vec<Arc<N>> {
    rdd.node.provenance().into_iter().filter_map(|note| note.downcast().ok()).collect()
}

/// Gives `stored` the provenance of the RDD that it was stored from.
pub fn with_provenance_of<T>(stored: Rdd<T>, original: &Rdd<T>) -> Rdd<T> {
    let notes = original.node.provenance();
    stored.node.update(|state| state.provenance = notes);
    stored
}
