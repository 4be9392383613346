//! Drives the scheduler's state machine, with scripted stories and with a seeded simulation.

mod barrier;
mod departures;
mod placement;
mod recovery;
mod simulation;
mod stages;
mod story;
