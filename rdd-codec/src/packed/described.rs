//! Values that must describe themselves, because their type asks what comes next: `untagged` and
//! `tag` enums, for example. Such a value is written in the tagged format, in the middle of a
//! packed record.

use serde::Serialize;

use super::cursor::{Path, Room, Stop};
use super::mark;
use crate::field_order::WrittenFields;
use crate::nesting::Depth;
use crate::{Result, tagged};

/// The bytes that are kept of the digest of a value's types' names.
pub(super) const NAMES_BYTES: usize = 4;

/// A value with its type erased.
pub(super) trait Describable {
    fn write_tagged(&self, writer: &mut tagged::Writer) -> Result<()>;
}

impl<T: Serialize + ?Sized> Describable for &T {
    fn write_tagged(&self, writer: &mut tagged::Writer) -> Result<()> {
        writer.value(*self)
    }
}

/// A field's position in its struct, and its name. The name of any other value is empty.
pub(super) type Label = (usize, &'static str);

/// The values of a record that are described.
#[derive(Default)]
pub(crate) struct Described {
    pub paths: Vec<Path>,
    pub(super) trace: Option<Trace>,
    buffer: Vec<u8>,
}

/// What a record that is being examined has written.
#[derive(Default)]
pub(super) struct Trace {
    pub fields: WrittenFields,
    /// A place in the buffer, as the room that is left there.
    pub place: Option<usize>,
    /// The values that start at that place, outer ones first.
    pub starts: Vec<Path>,
}

impl Described {
    /// The [bits](Path::bit) of the values that [`visit`](Self::visit) must see.
    #[inline]
    pub(super) fn watched(&self) -> u64 {
        let all = if self.trace.is_some() { u64::MAX } else { 0 };
        self.paths.iter().fold(all, |bits, path| bits | path.bit())
    }

    #[cold]
    pub(super) fn note_field(&mut self, (position, name): Label) {
        if let Some(trace) = self.trace.as_mut().filter(|_| !name.is_empty()) {
            trace.fields.note(position, name);
        }
    }

    /// Writes the value if it is described, and gives the number of its bytes, or else 0.
    #[cold]
    pub(super) fn visit(
        &mut self,
        path: Path,
        label: Label,
        value: &dyn Describable,
        room: &mut [u8],
    ) -> Result<usize, Stop> {
        if let Some(trace) = &mut self.trace {
            if trace.place == Some(room.len()) {
                trace.starts.push(path);
            }
            self.note_field(label);
        }
        if !self.paths.contains(&path) {
            return Ok(0);
        }
        self.buffer.clear();
        self.buffer.extend(mark::of(mark::DESCRIBED));
        let mut writer = tagged::Writer::new(std::mem::take(&mut self.buffer), Depth::SHALLOW);
        // Packed records that are equal must have equal bytes.
        let fits = value.write_tagged(&mut writer).is_ok() && !writer.may_be_unordered;
        self.buffer = writer.out;
        if !fits {
            return Err(Stop::Unfit);
        }
        self.buffer.extend(&writer.type_names.to_le_bytes()[..NAMES_BYTES]);
        Room(room).put(&self.buffer).map(|()| self.buffer.len())
    }
}
