//! Running the daemon in production: access control, TLS, configuration and monitoring.

mod acl;
mod acl_file;
mod acl_log;
mod authentication;
mod backups;
mod compaction;
mod configuration;
mod deployment;
mod destruction;
mod disk;
mod manual;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod membership;
mod monitoring;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod prometheus;
mod redis_configuration;
mod released;
mod replacement;
mod scrubbing;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod set_deployment;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod set_monitoring;
mod soak;
mod startup;
mod support;
mod transport;
