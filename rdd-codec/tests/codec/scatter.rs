//! Records that are encoded straight into their buckets.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rdd_codec::{Scatter, decode_block};
use serde_json::{Value, json};

#[test]
fn each_bucket_gets_its_records_in_order() {
    let mut random = Pcg64Mcg::seed_from_u64(1);
    let (mut scatter, mut blocks) = (Scatter::new(5, 300), Vec::new());
    let (mut expected, mut found) = (vec![Vec::new(); 5], vec![Vec::new(); 5]);
    for _ in 0..50 {
        let mut record = |n| (n, "x".repeat(1 << random.random_range(0..12)));
        let batch = Vec::from_iter((0..20).map(&mut record));
        let buckets = Vec::from_iter(batch.iter().map(|_| random.random_range(0..4)));
        assert_eq!(scatter.add(&batch, &buckets), 20);
        batch.into_iter().zip(buckets).for_each(|(record, at)| expected[at].push(record));
        blocks.append(&mut scatter.take_full());
    }
    for (bucket, block) in blocks.into_iter().chain(scatter.finish()) {
        found[bucket].append(&mut decode_block::<(i32, String)>(&block).unwrap());
    }
    assert_eq!(found, expected);
}

#[test]
fn it_stops_at_a_record_that_needs_tags() {
    let mut scatter = Scatter::new(1, 300);
    assert_eq!(scatter.add(&[None, None, Some(json!(1)), None], &[0; 4]), 2);
    let [(_, block)] = &scatter.finish()[..] else { panic!("not one block") };
    assert_eq!(decode_block::<Option<Value>>(block).unwrap(), [None, None]);
}
