//! What `save_as_parquet` writes, `parquet_file` reads.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::Path;

use rdd::prelude::*;
use rdd::{Compression, SaveOptions};
use serde::{Deserialize, Serialize};

use super::{context, convert, fixture, read};
use crate::common::{assert_fails, threads};
use crate::files::Files;
use crate::own_store::Vault;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Host {
    address: Ipv4Addr,
    #[serde(alias = "a")]
    load: (f32, bool, char),
    traffic: i128,
    key: Vec<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<Box<(u64, Vec<String>)>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    ports: BTreeMap<u16, Option<String>>,
}

fn host(n: u32) -> Host {
    Host {
        address: n.into(),
        load: (n as f32 / 3.0, n.is_multiple_of(2), 'é'),
        traffic: -i128::from(n) << 90,
        key: n.to_string().into_bytes(),
        parent: n.is_multiple_of(3).then(|| (u64::MAX, vec![n.to_string(); n as usize % 4]).into()),
        ports: (0..n as u16 % 3).map(|port| (port, (port > 0).then(|| "ssh".into()))).collect(),
    }
}

#[test]
fn nested_records_in_each_compression() {
    let hosts: Vec<_> = (0..5_000).map(host).collect();
    let mut sizes = Vec::new();
    for compression in [Compression::None, Compression::Gzip, Compression::Zstd] {
        let folder = tempfile::tempdir().unwrap();
        let options = SaveOptions::default().compression(compression);
        context()
            .parallelize(hosts.clone(), 2)
            .save_as_parquet_with(folder.path(), options)
            .unwrap();
        assert_eq!(read::<Host>(folder.path()).unwrap(), hosts);
        sizes.push(folder.path().join("part-00001.parquet").metadata().unwrap().len());
    }
    assert!(sizes[1] < sizes[0] && sizes[2] < sizes[0], "{sizes:?}");
}

#[test]
fn lists_of_numbers_with_gaps_and_in_other_widths() {
    type Lists = (Option<Vec<f32>>, Vec<Vec<u8>>, Vec<i64>, Vec<f64>);
    let lists = |n: u8| {
        let floats = (n % 3 != 1).then(|| vec![f32::from(n); usize::from(n % 4)]);
        (floats, vec![vec![n; usize::from(n % 5)]; 2], vec![-i64::from(n); 3], vec![f64::from(n)])
    };
    let records = Vec::from_iter((0..=255).map(lists));
    let copies: Vec<Lists> = convert(records.clone()).unwrap();
    assert_eq!(copies, records);
    let widths = convert::<_, (Vec<f64>, Vec<i32>)>([(vec![0.5_f32], vec![-7_i64])]);
    assert_eq!(widths.unwrap(), [(vec![0.5], vec![-7])]);
    assert_fails(convert::<_, Vec<f32>>([vec![Some(1.0_f32), None]]), &["null"]);
}

#[test]
fn empty_partitions_have_the_columns_too() {
    let folder = tempfile::tempdir().unwrap();
    context().parallelize([(1_i64, 2_i64); 0], 4).save_as_parquet(folder.path()).unwrap();
    assert_eq!(read::<(i64, i64)>(folder.path()).unwrap(), []);
    assert_fails(read::<i64>(folder.path()), &["(_1, _2)"]);
}

#[test]
fn a_file_is_split_by_row_group_and_small_files_share_a_partition() {
    let orders = context().parquet_batches(fixture("pyarrow/orders.parquet")).unwrap();
    let rows = orders.map(|batch| batch.num_rows()).glom().collect().unwrap();
    assert_eq!(rows, [[2], [1]]);

    let folder = tempfile::tempdir().unwrap();
    context().range(0..400, 40).save_as_parquet(folder.path()).unwrap();
    let numbers = context().parquet_file::<i64>(folder.path()).unwrap();
    assert!(numbers.num_partitions() <= 3);
    assert_eq!(numbers.collect().unwrap(), Vec::from_iter(0..400));
}

#[test]
fn each_core_gets_one_partition_of_about_equal_size() {
    for files in [8, 9, 13, 22] {
        let folder = tempfile::tempdir().unwrap();
        context().range(0..files * 100, files as usize).save_as_parquet(folder.path()).unwrap();
        for cores in [2, 3, 4] {
            let ctx = Context::local(cores).unwrap();
            let parts = ctx.parquet_file::<i64>(folder.path()).unwrap().glom().collect().unwrap();
            assert_eq!(parts.concat(), Vec::from_iter(0..files * 100));
            assert_eq!(parts.len(), cores, "{files} files");
            let even = files as usize * 100 / cores;
            assert!(parts.iter().all(|part| part.len().abs_diff(even) <= 100), "{files} files");
        }
    }
}

#[test]
fn what_has_no_columns_is_refused() {
    assert_fails(convert::<_, i64>([(1, Ok::<i64, i64>(2))]), &["`_2`", "no Parquet type"]);
    assert_fails(convert::<_, i64>([Some(None::<i64>)]), &["Some(None)"]);
    assert_fails(convert::<_, i64>([u128::MAX]), &["38 digits"]);
}

/// One row group of 24 MiB, which is more than a task fetches at once from any store.
#[test]
fn a_large_row_group_is_read_in_pieces() {
    let files = Files::new();
    let within =
        |budget| threads().memory(budget).storage("vault://", Vault::new(&files)).build().unwrap();
    let (roomy, tight) = (within(1 << 30), within(1 << 20));
    let record = |n: i64| (n, format!("{n:08}").repeat(1_024));
    let options = SaveOptions::default().compression(Compression::None);
    roomy.range(0..3_000, 1).map(record).save_as_parquet_with("vault://large", options).unwrap();
    let (remote, local) = (Path::new("vault://large"), &*files.path("large"));
    for (ctx, path) in [(&roomy, remote), (&tight, remote), (&roomy, local)] {
        let records = ctx.parquet_file::<(i64, String)>(path).unwrap();
        assert!(records.collect().unwrap().into_iter().eq((0..3_000).map(record)));
    }
}

/// A file of one row group cannot be split.
#[test]
fn row_groups_shrink_with_the_budget() {
    let scrambled = |n: i64| n.wrapping_mul(0x5851_f42d_4c95_7f2d);
    let expected = Vec::from_iter((0..400_000).map(scrambled));
    for (budget, partitions) in [(1 << 30, 1), (16 << 20, 2)] {
        let files = Files::new();
        let ctx = threads().memory(budget).checkpoint_dir(files.path("all")).build().unwrap();
        let stored = ctx.range(0..400_000, 1).map(scrambled).checkpoint_as("numbers").unwrap();
        stored.save_as_parquet(files.path("out")).unwrap();
        for folder in [files.path("all"), files.path("out")] {
            let numbers = ctx.parquet_file::<i64>(folder).unwrap();
            assert_eq!(numbers.num_partitions().min(2), partitions);
            assert!(numbers.collect().unwrap() == expected);
        }
    }
}

#[test]
fn columns_whose_pages_exceed_the_memory_are_read_through_the_disk() {
    type Cell = (Option<String>, Vec<String>, i64);
    let cell = |n: i64| -> Cell {
        let text = |salt: i64| format!("{:0>600}", n + salt);
        ((n % 7 > 0).then(|| text(0)), Vec::from_iter((0..n % 3).map(text)), n)
    };
    let row = move |n: i64| std::array::from_fn::<_, 30, _>(|at| cell(30 * n + at as i64));
    let with_memory = |bytes| Context::builder().master("local[1]").memory(bytes).build().unwrap();
    let (ample, small) = (with_memory(1 << 30), with_memory(8 << 20));
    let folder = tempfile::tempdir().unwrap();
    ample.range(0..1000, 1).map(row).save_as_parquet(folder.path()).unwrap();

    let batches = [&ample, &small].map(|ctx| {
        let records = ctx.parquet_file::<[Cell; 30]>(folder.path()).unwrap().collect().unwrap();
        assert!(records.into_iter().eq((0..1000).map(row)));
        let spilled = ctx.last_job().unwrap().spilled_bytes;
        (ctx.parquet_batches(folder.path()).unwrap().collect().unwrap(), spilled)
    });
    let [(at_once, none), (in_bands, spilled)] = batches;
    assert!(none == 0 && spilled > 0, "{none} and {spilled} bytes were spilled");
    assert!(at_once == in_bands);
}
