//! Commits, and the checkpoints that are JSON.

use std::io::BufReader;
use std::sync::Arc;

use delta_kernel::arrow::json::ReaderBuilder;
use delta_kernel::engine::arrow_utils::{
    build_json_reorder_indices, fixup_json_read, json_arrow_schema,
};
use delta_kernel::engine::{parse_json, to_json_bytes};
use delta_kernel::schema::SchemaRef;
use delta_kernel::{
    EngineData, FileDataReadResultIterator, FileMeta, FilteredEngineData, JsonHandler,
    KernelResult, KernelResultIterator, PredicateRef, StorageHandler,
};
use url::Url;

use super::{BATCH_ROWS, Engine, read_each};
use crate::base::error::for_kernel;

const READ_BYTES: usize = 64 << 10;

impl JsonHandler for Engine {
    fn parse_json(
        &self,
        texts: Box<dyn EngineData>,
        schema: SchemaRef,
    ) -> KernelResult<Box<dyn EngineData>> {
        parse_json(texts, schema)
    }

    fn read_json_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        let (engine, columns) = (self.clone(), Arc::new(json_arrow_schema(&schema)?));
        let order = Arc::new(build_json_reorder_indices(&schema)?);
        Ok(read_each(files, move |file| {
            let (store, object) = engine.find(&file.location)?;
            let text = store.open(&object, 0..object.size).map_err(for_kernel)?;
            // The decoder makes room for a whole batch, and most commits are a few lines.
            let rows = (object.size as usize / 100).clamp(1, BATCH_ROWS);
            let batches = ReaderBuilder::new(columns.clone())
                .with_coerce_primitive(true)
                .with_batch_size(rows)
                .build(BufReader::with_capacity(READ_BYTES, text))?;
            let (order, url) = (order.clone(), file.location.clone());
            Ok(batches.map(move |batch| fixup_json_read(batch?, &order, url.as_str())))
        }))
    }

    fn write_json_file(
        &self,
        url: &Url,
        actions: KernelResultIterator<'_, FilteredEngineData>,
        overwrite: bool,
    ) -> KernelResult<u64> {
        let bytes = to_json_bytes(actions)?;
        let size = bytes.len() as u64;
        self.put(url, bytes.into(), overwrite).map(|()| size)
    }
}
