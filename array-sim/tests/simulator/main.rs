//! Tests of the simulator through its public interface.

mod arithmetic;
mod control;
mod faults;
mod harness;
mod links;
mod manual;
mod memory;
mod timing;
