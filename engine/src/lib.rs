//! Redis Streams on disk.
