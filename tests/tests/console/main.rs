//! The web console: what the server enforces, whatever a page offers, and the browser tests.

mod audit;
mod browser;
mod cost;
mod named;
mod pages;
mod requests;
mod rights;
mod support;
mod value_cost;
mod value_rights;
mod values;
