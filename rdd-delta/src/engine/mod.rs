//! Lets the kernel read and write the log through our stores.

mod json;
mod parquet;
mod storage;

use std::sync::Arc;

use delta_kernel::arrow::array::RecordBatch;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::engine::arrow_expression::ArrowEvaluationHandler;
use delta_kernel::{
    EngineData, EvaluationHandler, FileDataReadResultIterator, FileMeta, JsonHandler, KernelResult,
    ParquetHandler, StorageHandler,
};

pub(crate) use storage::{Engine, Outcome};

/// How many actions of the log are decoded at a time.
const BATCH_ROWS: usize = 4096;

impl delta_kernel::Engine for Engine {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        Arc::new(ArrowEvaluationHandler)
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        Arc::new(self.clone())
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        Arc::new(self.clone())
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        Arc::new(self.clone())
    }
}

pub(crate) fn to_batch(data: Box<dyn EngineData>) -> KernelResult<RecordBatch> {
    Ok((*ArrowEngineData::try_from_engine_data(data)?).into())
}

pub(crate) fn to_data(batch: RecordBatch) -> Box<dyn EngineData> {
    Box::new(ArrowEngineData::new(batch))
}

/// The batches of each file in turn. A file is opened only when it is reached.
fn read_each<I>(
    files: &[FileMeta],
    open: impl Fn(&FileMeta) -> KernelResult<I> + Send + 'static,
) -> FileDataReadResultIterator
where
    I: Iterator<Item = KernelResult<ArrowEngineData>> + Send + 'static,
{
    Box::new(Vec::from(files).into_iter().flat_map(move |file| {
        let (batches, failure) = match open(&file) {
            Ok(batches) => (Some(batches), None),
            Err(error) => (None, Some(Err(error))),
        };
        batches.into_iter().flatten().chain(failure).map(move |batch| match batch {
            Ok(batch) => Ok(Box::new(batch) as _),
            Err(error) => Err(storage::in_file(error, &file.location)),
        })
    }))
}
