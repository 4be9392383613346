//! The serving end of a fetch.

use std::iter::Fuse;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use rdd_core::Result;
use rdd_core::engine::Messages;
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
    let chunks = stream::once(first).flat_map(|first| {
        stream::unfold(Some(Next::Ready(first)), |next| async {
            let step = match next? {
                Next::Ready(step) => step,
                Next::From(answer) => off_the_network_threads(|| answer.step()).await,
            };
            match step {
                Ok((chunk, rest)) => Some((Ok(chunk), rest.map(Next::From))),
                Err(error) => Some((Err(Status::internal(error.to_string())), None)),
            }
        })
    });
    chunks.boxed()
}

/// A chunk, and the answer unless that was its last.
type Step = (Chunk, Option<Answer>);

enum Next {
    Ready(Result<Step>),
    From(Answer),
}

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
