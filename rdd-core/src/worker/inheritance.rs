//! Copies the map outputs and cached partitions of an executor that leaves.
//!
//! The copies go to disk. So they push nothing out of the heir's memory, and cannot be evicted.

use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::{Content, Entry, Pedigree, Worker};
use crate::backend::BlockFile;
use crate::backend::shuffle::MapOutputId;
use crate::base::catch;
use crate::protocol::{
    Bequest, CacheKey, CacheNote, CancelFlag, Message, Messages, Move, Peer, Receipt, Request,
    ShuffleLayout, single,
};
use crate::{Error, Result};

/// So many are asked for at once, so that small ones do not each wait for a round trip.
const AT_ONCE: usize = 32;

impl Worker {
    /// Copies all of it that can be copied. This takes long.
    pub fn inherit(&self, Bequest { from, outputs, cached }: &Bequest) -> Receipt {
        let (peer, mut failure) = (Peer::Executor(*from), None);
        // The cache goes first, since a local checkpoint cannot be computed again.
        let cached =
            self.copy_each(peer, cached, &mut failure, Request::InheritCached, Self::keep_cached);
        let request = |it: Move| Request::InheritOutput(it.output);
        let outputs = self.copy_each(peer, outputs, &mut failure, request, Self::keep_output);
        Receipt { from: *from, outputs, cached, failure }
    }

    fn copy_each<Item: Copy, Kept>(
        &self,
        peer: Peer,
        items: &[Item],
        failure: &mut Option<String>,
        request: impl Fn(Item) -> Request,
        keep: impl Fn(&Self, Item, Messages) -> Result<Kept>,
    ) -> Vec<Kept> {
        let fetch = |&item: &Item| -> Result<_> {
            let request = request(item).encode()?;
            Ok((
                item,
                self.remote().fetch(peer, request, items.len().min(AT_ONCE), CancelFlag::default()),
            ))
        };
        let fetches = items.chunks(AT_ONCE).flat_map(|some| Vec::from_iter(some.iter().map(fetch)));
        let copies = fetches.map(|fetch| {
            let (item, messages) = fetch?;
            catch(|| keep(self, item, messages))
        });
        copies
            .filter_map(|copy| copy.map_err(|error| *failure = Some(error.to_string())).ok())
            .collect()
    }

    /// The layout, and then each block, with its bucket as the tag.
    pub(super) fn send_output(&self, id: MapOutputId) -> Result<Messages> {
        let whole = self.outputs().whole(id);
        let (layout, blocks) = whole.ok_or_else(|| Error::other("an output is gone"))?;
        Ok(Box::new(single(rdd_codec::to_vec(&layout)?).chain(blocks)))
    }

    fn keep_output(&self, moved: Move, mut messages: Messages) -> Result<Move> {
        let layout: ShuffleLayout = header(&mut messages)?;
        let id = MapOutputId { task: moved.copy, ..moved.output };
        let (mut stored, mut occupied) = (self.outputs().store(id, layout.buckets())?, Vec::new());
        for message in messages {
            let Message { tag, bytes } = message?;
            stored.append(tag as usize, verified(bytes)?)?;
            let partition = tag as usize / layout.lanes;
            occupied.extend((occupied.last() != Some(&partition)).then_some(partition));
        }
        stored.commit()?;
        self.outputs().add(id, None, &occupied, layout);
        Ok(moved)
    }

    /// All that an entry has beside its content, and then its blocks.
    pub(super) fn send_cached(&self, key: CacheKey) -> Result<Messages> {
        let entry = self.cache().get(key).ok_or_else(|| Error::other("a partition is gone"))?;
        let header = rdd_codec::to_vec(&(entry.stamp, &entry.pedigree, entry.fingerprint))?;
        Ok(Box::new(single(header).chain(entry.messages())))
    }

    fn keep_cached(&self, key: CacheKey, mut messages: Messages) -> Result<CacheNote> {
        let (stamp, pedigree, fingerprint): (u64, Pedigree, Option<u64>) = header(&mut messages)?;
        let mut file = BlockFile::create(self.scratch())?;
        for message in messages {
            file.append(&rdd_codec::compress_block(verified(message?.bytes)?))?;
        }
        let content = Content::Disk(file);
        Ok(self.cache().inherit(key, Entry { stamp, pedigree, fingerprint, content }))
    }
}

fn header<T: DeserializeOwned>(messages: &mut Messages) -> Result<T> {
    let first = messages.next().ok_or_else(|| Error::other("a request got no answer"))??;
    Ok(rdd_codec::from_slice(&first.bytes)?)
}

fn verified(block: Bytes) -> Result<Bytes> {
    rdd_codec::verify_block(&block)?;
    Ok(block)
}
