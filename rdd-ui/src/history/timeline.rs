//! When each task of a job ran, and on which executor.

use std::collections::BTreeMap;

use rdd_core::events::{TaskEnd, TaskInfo};
use rdd_core::{ExecutorId, StageId, TaskId};
use serde::Serialize;
use serde_json::{Value, json};

use super::tasks::failure;
use crate::clock::Micros;

/// Beyond this many bars, the shortest are merged with their neighbours.
const MAX_BARS: usize = 2000;
/// A large cluster is allowed more bars, or each of its lanes would be a single one.
const MIN_BARS_PER_LANE: usize = 4;

#[derive(Default)]
pub struct Timeline {
    executors: BTreeMap<ExecutorId, Vec<Lane>>,
    lanes: usize,
    bars: usize,
}

/// Tasks that ran one after another, as on one core.
#[derive(Default)]
struct Lane {
    bars: Vec<Bar>,
    running: Option<(TaskId, Bar)>,
}

/// One task, or several in a row, named after the longest.
#[derive(Clone, Copy, Serialize)]
struct Bar {
    start_us: Micros,
    end_us: Micros,
    stage: StageId,
    partition: usize,
    tasks: u64,
    failed: u64,
    cancelled: u64,
}

impl Timeline {
    pub fn start(&mut self, info: &TaskInfo, now: Micros) {
        let lanes = self.executors.entry(info.executor).or_default();
        let free = lanes.iter().position(|lane| lane.running.is_none()).unwrap_or_else(|| {
            self.lanes += 1;
            lanes.push(Lane::default());
            lanes.len() - 1
        });
        let TaskInfo { task, stage, partition, .. } = *info;
        let bar =
            Bar { start_us: now, end_us: now, stage, partition, tasks: 1, failed: 0, cancelled: 0 };
        lanes[free].running = Some((task, bar));
    }

    pub fn end(&mut self, end: &TaskEnd, now: Micros) {
        for lane in self.executors.get_mut(&end.info.executor).into_iter().flatten() {
            if let Some((_, bar)) = lane.running.take_if(|(task, _)| *task == end.info.task) {
                let (failed, cancelled) = (failure(end).is_some().into(), end.cancelled.into());
                lane.bars.push(Bar { end_us: now, failed, cancelled, ..bar });
                self.bars += 1;
                break;
            }
        }
        let limit = MAX_BARS.max(self.lanes * MIN_BARS_PER_LANE);
        if self.bars > limit {
            self.merge_down_to(limit * 3 / 4);
        }
    }

    fn merge_down_to(&mut self, bars: usize) {
        let mut widest: Micros = 1;
        while self.bars > bars {
            widest = widest.saturating_mul(2);
            self.bars = 0;
            for lane in self.executors.values_mut().flatten() {
                lane.bars.dedup_by(|next, bar| bar.absorb(next, widest));
                self.bars += lane.bars.len();
            }
        }
    }

    pub fn to_json(&self) -> Value {
        let lane =
            |lane: &Lane| json!({ "bars": lane.bars, "running": lane.running.map(|(_, bar)| bar) });
        let executors = self.executors.iter().map(|(id, lanes)| {
            json!({ "executor": id, "lanes": lanes.iter().map(lane).collect::<Value>() })
        });
        executors.collect()
    }
}

impl Bar {
    /// Takes in the next bar if the two together are no wider than `widest`.
    fn absorb(&mut self, next: &Bar, widest: Micros) -> bool {
        if next.end_us - self.start_us > widest {
            return false;
        }
        if next.end_us - next.start_us > self.end_us - self.start_us {
            (self.stage, self.partition) = (next.stage, next.partition);
        }
        self.end_us = next.end_us;
        self.tasks += next.tasks;
        self.failed += next.failed;
        self.cancelled += next.cancelled;
        true
    }
}
