//! Drives the scheduler's state machine, with scripted stories and with a seeded simulation.

mod ahead;
mod barrier;
mod departures;
mod placement;
mod portions;
mod recovery;
mod simulation;
mod stages;
mod story;
