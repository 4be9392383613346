//! The checkpoints that are Parquet.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use delta_kernel::engine::arrow_conversion::TryIntoKernel;
use delta_kernel::engine::arrow_utils::{fixup_parquet_read, parquet_read_plan};
use delta_kernel::engine::{reader_options, writer_options};
use delta_kernel::parquet::DecodeResult;
use delta_kernel::parquet::arrow::arrow_reader::ArrowReaderMetadata;
use delta_kernel::parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use delta_kernel::parquet::arrow::{ArrowWriter, ProjectionMask};
use delta_kernel::parquet::basic::Compression;
use delta_kernel::parquet::file::metadata::{PageIndexPolicy, ParquetMetaDataPushDecoder};
use delta_kernel::parquet::file::properties::WriterProperties;
use delta_kernel::schema::SchemaRef;
use delta_kernel::{
    EngineData, FileDataReadResultIterator, FileMeta, KernelError, KernelResult,
    KernelResultIteratorStatic, ParquetFooter, ParquetHandler, PredicateRef,
};
use rdd_io::table_format::guarded;
use url::Url;

use super::storage::in_file;
use super::{BATCH_ROWS, Engine, read_each, to_batch};
use crate::base::error::for_kernel;

/// The driver holds a row group at a time.
const ROW_GROUP_BYTES: usize = 8 << 20;

impl Engine {
    /// One read that covers all the ranges. The columns of an action lie side by side.
    fn span(&self, url: &Url, ranges: &[Range<u64>]) -> KernelResult<(Range<u64>, Bytes)> {
        let start = ranges.iter().map(|range| range.start).min().unwrap_or(0);
        let span = start..ranges.iter().map(|range| range.end).max().unwrap_or(0);
        let (store, object) = self.find(url)?;
        Ok((span.clone(), store.read(&object, span).map_err(for_kernel)?))
    }

    fn footer(&self, url: &Url) -> KernelResult<ArrowReaderMetadata> {
        let decoder = ParquetMetaDataPushDecoder::try_new(self.find(url)?.1.size)?;
        let mut decoder = decoder.with_page_index_policy(PageIndexPolicy::Skip);
        loop {
            match guarded(|| decoder.try_decode()).map_err(for_kernel)? {
                DecodeResult::NeedsData(ranges) => {
                    let (span, bytes) = self.span(url, &ranges)?;
                    decoder.push_range(span, bytes)?;
                }
                DecodeResult::Data(footer) => {
                    return Ok(ArrowReaderMetadata::try_new(Arc::new(footer), reader_options())?);
                }
                DecodeResult::Finished => return Err(KernelError::generic("it has no footer")),
            }
        }
    }
}

impl ParquetHandler for Engine {
    fn read_parquet_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<FileDataReadResultIterator> {
        let engine = self.clone();
        Ok(read_each(files, move |file| {
            let (engine, schema, url) = (engine.clone(), schema.clone(), file.location.clone());
            let footer = engine.footer(&url)?;
            let (order, columns) = parquet_read_plan(&schema, &footer)?;
            let mut decoder = ParquetPushDecoderBuilder::new_with_metadata(footer)
                .with_projection(columns.unwrap_or_else(ProjectionMask::all))
                .with_batch_size(BATCH_ROWS)
                .build()?;
            let mut next = move || loop {
                match guarded(|| decoder.try_decode()).map_err(for_kernel)? {
                    DecodeResult::NeedsData(ranges) => {
                        let (span, bytes) = engine.span(&url, &ranges)?;
                        decoder.clear_all_ranges();
                        decoder.push_range(span, bytes)?;
                    }
                    DecodeResult::Data(batch) => {
                        let url = Some(url.as_str());
                        return fixup_parquet_read(batch, &order, None, url, Some(&schema))
                            .map(Some);
                    }
                    DecodeResult::Finished => return Ok(None),
                }
            };
            Ok(std::iter::from_fn(move || next().transpose()))
        }))
    }

    fn write_parquet_file(
        &self,
        url: Url,
        actions: KernelResultIteratorStatic<Box<dyn EngineData>>,
    ) -> KernelResult<u64> {
        let mut batches = actions.map(|actions| to_batch(actions?));
        let first =
            batches.next().ok_or_else(|| KernelError::generic("there are no actions"))??;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
        let options = writer_options().with_properties(properties.build());
        self.write(&url, |file| {
            let mut writer = ArrowWriter::try_new_with_options(file, first.schema(), options)?;
            for batch in [Ok(first)].into_iter().chain(batches) {
                writer.write(&batch?)?;
            }
            writer.finish()?;
            Ok(writer.bytes_written() as u64)
        })
    }

    fn read_parquet_footer(&self, file: &FileMeta) -> KernelResult<ParquetFooter> {
        let footer = self.footer(&file.location).map_err(|error| in_file(error, &file.location))?;
        Ok(ParquetFooter { schema: Arc::new(footer.schema().as_ref().try_into_kernel()?) })
    }
}
