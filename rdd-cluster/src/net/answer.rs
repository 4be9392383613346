//! The serving end of a fetch.

use std::iter::Fuse;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use rdd_core::engine::Messages;
use rdd_core::{Error, Result};
use tonic::Status;

use super::broken;
use super::chunks::{Chunk, Chunker};
use super::grpc::{Inbox, Replies};

/// Reads one request, whose tag is the chunk size that the caller wants, and streams what `serve`
/// makes of it. A chunk is made only when the caller's window has room, and no thread waits for
/// that.
pub fn answer(mut inbox: Inbox, serve: impl FnOnce(Bytes) -> Messages + Send + 'static) -> Replies {
    let first = async move {
        let request = inbox.next().await?.ok_or_else(|| broken("a fetch without a request"))?;
        // A stream that is dropped before its end would be reset.
        inbox.next().await?;
        let chunker = Chunker::new(usize::try_from(request.tag).unwrap_or(usize::MAX));
        off_the_network_threads(|| Answer { messages: serve(request.bytes).fuse(), chunker }.step())
            .await
    };
    let chunks = stream::try_unfold(Some(first.boxed()), |step| async {
        let Some(step) = step else { return Ok(None) };
        let (chunk, rest) = step.await?;
        let next = rest.map(|answer| off_the_network_threads(|| answer.step()).boxed());
        Ok(Some((chunk, next)))
    });
    chunks.map_err(|error: Error| Status::internal(error.to_string())).boxed()
}

/// A chunk, and the answer unless that was its last.
type Step = (Chunk, Option<Answer>);

struct Answer {
    messages: Fuse<Messages>,
    chunker: Chunker,
}

impl Answer {
    fn step(mut self) -> Result<Step> {
        let (mut failure, mut ended) = (None, false);
        let chunk = self.chunker.chunk(|| {
            let message = self.messages.next();
            ended = message.is_none();
            message?.map_err(|error| failure = Some(error)).ok()
        });
        failure.map_or_else(|| Ok((chunk.unwrap_or_default(), (!ended).then_some(self))), Err)
    }
}

/// Making an answer may read the disk or encode records.
async fn off_the_network_threads(
    step: impl FnOnce() -> Result<Step> + Send + 'static,
) -> Result<Step> {
    tokio::task::spawn_blocking(step).await.map_err(broken)?
}
