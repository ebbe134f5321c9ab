//! The load generator: many connections on one thread, each played by an [`Actor`].

mod actor;
mod appender;
mod connection;
mod counter;
mod driver;
mod feed;
mod replayer;
mod tally;
mod worker;
mod writer;

pub use appender::{Appender, PacedAppender, ReplicatedAppender, TransactionAppender};
pub use counter::{Counter, TOTAL};
pub use driver::Driver;
pub use feed::{Feed, Payload, Shape};
pub use replayer::Replayer;
pub use tally::{Latencies, Tally};
pub use worker::{Finish, GROUP, QueueClient, Worker};
pub use writer::{Names, Write, Writer};
