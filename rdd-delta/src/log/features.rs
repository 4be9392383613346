//! Lets the kernel write a table that merely could have rules which it cannot keep.
//!
//! It refuses every table whose protocol allows constraints, generated columns or identity columns,
//! as writer versions 3 to 6 all do. So it is shown a protocol without those that are unused. No
//! commit or checkpoint stores that protocol: checkpoints copy the one in the log.

use std::sync::Arc;

use delta_kernel::actions::Protocol;
use delta_kernel::table_configuration::TableConfiguration;
use delta_kernel::table_features::TableFeature::{self, *};
use delta_kernel::{KernelResult, Snapshot, SnapshotRef};

use super::Version;

/// The first writer version that names its features, and those that earlier ones may stand for.
const NAMING_VERSION: i32 = 7;
const UNNAMED: [TableFeature; 7] = [
    AppendOnly,
    Invariants,
    CheckConstraints,
    ChangeDataFeed,
    GeneratedColumns,
    ColumnMapping,
    IdentityColumns,
];

impl Version {
    /// The snapshot to start a transaction from.
    pub fn for_writing(&self) -> KernelResult<SnapshotRef> {
        let table = self.snapshot.table_configuration();
        let protocol = table.protocol();
        let mut features = match protocol.writer_features() {
            Some(named) => named.to_vec(),
            None => UNNAMED.into_iter().filter(|it| table.is_feature_supported(it)).collect(),
        };
        let unused = features.extract_if(.., |feature| self.leaves_unused(feature)).count();
        if unused == 0 {
            return Ok(self.snapshot.clone());
        }
        let narrower = Protocol::try_new(
            protocol.min_reader_version(),
            protocol.min_writer_version().max(NAMING_VERSION),
            protocol.reader_features().map(<[_]>::to_vec),
            Some(features),
        )?;
        let (metadata, root) = (table.metadata().clone(), self.snapshot.table_root().clone());
        let table = TableConfiguration::try_new(metadata, narrower, root, self.number())?;
        Snapshot::new(self.snapshot.log_segment().clone(), table).map(Arc::new)
    }

    fn leaves_unused(&self, feature: &TableFeature) -> bool {
        let properties = self.snapshot.table_configuration().metadata().configuration().keys();
        let mut keys =
            properties.chain(self.layout.schema.fields().flat_map(|it| it.metadata.keys()));
        let sign = match feature {
            CheckConstraints => "delta.constraints.",
            GeneratedColumns => "delta.generationexpression",
            IdentityColumns => "delta.identity.",
            _ => return false,
        };
        !keys.any(|key| key.to_lowercase().starts_with(sign))
    }
}
