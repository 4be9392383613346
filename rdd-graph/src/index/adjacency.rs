//! Lists of neighbours, back to back in one array.

use serde::{Deserialize, Serialize};

/// For each of the rows from 0, some numbers with a value each.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Adjacency<E> {
    /// Where each row starts, and where the last one ends.
    starts: Vec<u32>,
    ends: Vec<u32>,
    pub values: Vec<E>,
}

impl<E: Clone> Adjacency<E> {
    /// Puts `ends[i]` and `values[i]` in the row `rows[i]`, in their order. `lengths` are the
    /// [`counts`] of `rows`.
    pub fn new(lengths: &[u32], rows: &[u32], ends: &[u32], values: &[E]) -> Self {
        let starts = starts(lengths);
        let values = if size_of::<E>() == 0 {
            values.to_vec()
        } else {
            let order = by_row(&starts, rows, &Vec::from_iter(0..rows.len() as u32));
            Vec::from_iter(order.into_iter().map(|at| values[at as usize].clone()))
        };
        Self { ends: by_row(&starts, rows, ends), starts, values }
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn row(&self, row: u32) -> impl Iterator<Item = (u32, &E)> {
        let range = self.starts[row as usize] as usize..self.starts[row as usize + 1] as usize;
        self.ends[range.clone()].iter().copied().zip(&self.values[range])
    }

    /// Merges the entries of a row that have the same end. All ends are below `ends`.
    pub fn without_repeats(&self, ends: usize, merge: impl Fn(&E, &E) -> E) -> Self {
        let mut merged = Self { starts: vec![0], ends: Vec::new(), values: Vec::new() };
        // The place after each end's latest entry.
        let mut after = vec![0; ends];
        for row in 0..self.count() as u32 {
            for (end, value) in self.row(row) {
                let after = &mut after[end as usize];
                if *after > merged.starts[row as usize] {
                    let earlier = &mut merged.values[*after as usize - 1];
                    *earlier = merge(earlier, value);
                } else {
                    merged.ends.push(end);
                    merged.values.push(value.clone());
                    *after = merged.ends.len() as u32;
                }
            }
            merged.starts.push(merged.ends.len() as u32);
        }
        merged.ends.shrink_to_fit();
        merged.values.shrink_to_fit();
        merged
    }

    /// The same entries with rows and ends swapped. All ends are below `ends`.
    pub fn transposed(&self, ends: usize) -> Self {
        Self::new(&counts(ends, &self.ends), &self.ends, &rows_of(&self.starts), &self.values)
    }
}

/// How often each number below `limit` occurs.
pub(crate) fn counts(limit: usize, numbers: &[u32]) -> Vec<u32> {
    let mut counts = vec![0; limit];
    numbers.iter().for_each(|&number| counts[number as usize] += 1);
    counts
}

/// Where lists of these lengths start if they lie back to back, and where the last one ends.
pub(super) fn starts(lengths: &[u32]) -> Vec<u32> {
    let mut total = 0;
    Vec::from_iter(lengths.iter().chain(&[0]).map(|length| {
        total += length;
        total - length
    }))
}

/// Where each entry goes if they are sorted by their rows.
#[inline]
pub(super) fn places(starts: &[u32], rows: &[u32]) -> impl Iterator<Item = u32> {
    let mut next = starts.to_vec();
    rows.iter().map(move |&row| {
        next[row as usize] += 1;
        next[row as usize] - 1
    })
}

/// `numbers`, sorted by their rows.
pub(super) fn by_row(starts: &[u32], rows: &[u32], numbers: &[u32]) -> Vec<u32> {
    let mut sorted = vec![0; numbers.len()];
    places(starts, rows).zip(numbers).for_each(|(place, &number)| sorted[place as usize] = number);
    sorted
}

/// The row of each entry. It has no loop for each row, whose end the CPU would mispredict.
fn rows_of(starts: &[u32]) -> Vec<u32> {
    let entries = starts[starts.len() - 1] as usize;
    let mut rows = counts(entries + 1, &starts[1..]);
    rows.pop();
    let mut row = 0;
    for ended in &mut rows {
        row += *ended;
        *ended = row;
    }
    rows
}
