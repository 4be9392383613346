//! The Parquet library says in a file's footer that floats are in "IEEE 754 total order", and has no
//! option for that. Readers from before that order, such as Polars 1.41, cannot open such a file.
//!
//! So the footer is changed to give every column its type's usual order. The statistics stay true:
//! the orders differ only in NaN and in the sign of zero, which readers of the usual one allow for.

use std::io::{self, Write};

use parquet::file::FOOTER_SIZE;

/// A column's order in Thrift's compact encoding: which one, its end, and the end of the union.
const USUAL_ORDER: [u8; 3] = [0x1c, 0, 0];
const TOTAL_ORDER: [u8; 3] = [0x2c, 0, 0];
/// The orders are the last field of the metadata. Its end, its length and `PAR1` follow them.
const AFTER_ORDERS: usize = 1 + FOOTER_SIZE;

/// Passes a file on, but for the latest bytes, which may turn out to be the orders.
pub(super) struct UsualOrders<W> {
    file: W,
    held: Vec<u8>,
    orders_bytes: usize,
}

impl<W: Write> UsualOrders<W> {
    pub fn new(file: W, leaves: usize) -> Self {
        Self { file, held: Vec::new(), orders_bytes: leaves * USUAL_ORDER.len() }
    }

    pub fn finish(mut self) -> io::Result<W> {
        let orders = self.held.get_mut(..self.orders_bytes).unwrap_or_default();
        for order in orders.as_chunks_mut().0 {
            if ![USUAL_ORDER, TOTAL_ORDER].contains(order) {
                return Err(io::Error::other("the Parquet library wrote an unknown column order"));
            }
            *order = USUAL_ORDER;
        }
        self.file.write_all(&self.held)?;
        Ok(self.file)
    }
}

impl<W: Write> Write for UsualOrders<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let all = self.held.len() + bytes.len();
        let passed = all.saturating_sub(self.orders_bytes + AFTER_ORDERS);
        let earlier = passed.min(self.held.len());
        let (now, later) = bytes.split_at(passed - earlier);
        self.file.write_all(&self.held[..earlier])?;
        self.file.write_all(now)?;
        self.held.drain(..earlier);
        self.held.extend_from_slice(later);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
