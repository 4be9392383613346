//! What the driver, the scheduler and the workers tell each other.

mod bequest;
mod buckets;
mod division;
mod notes;
mod places;
mod profile;
mod remote;
mod report;
mod request;
mod steps;
mod ticket;

pub use bequest::{Bequest, Move, Receipt};
pub use buckets::BucketSizes;
pub(crate) use buckets::{BlockTag, MAX_PARTITIONS, MOST_LANES, Selection, ShuffleLayout};
pub use division::{
    Cut, Divisibility, Divisible, DivisibleCache, DivisibleShuffle, Division, Maps, Portion,
};
pub(crate) use division::{Grain, PortionId};
pub(crate) use notes::{CacheNote, Owner, Pledge, Tally, TaskNotes};
pub(crate) use places::CacheKey;
pub use places::{Location, Resource};
pub(crate) use profile::{Computation, Profile};
pub use remote::{Message, Messages, Peer, Remote};
pub(crate) use report::check_result_size;
pub use report::{
    CacheRead, CancelFlag, MapLocation, Payload, StageInputs, TaskFailure, TaskOutput, TaskReport,
};
pub(crate) use request::{GangId, GangMember, Request, single};
pub use steps::StageOutline;
pub(crate) use steps::{CacheStep, Input, InputOrder, Step};
pub(crate) use ticket::Ticket;
