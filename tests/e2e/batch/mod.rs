//! Tests of `host batch`. These modules test the guarantees of docs/security.md and docs/batch.md:
//!
//! | Guarantee | Modules |
//! |---|---|
//! | A job's keys, paths and links stay inside its tenant's root | `confinement` |
//! | A job stays inside its tenant's prefixes | `stores`, and `tests/full/cluster/tenants.rs` |
//! | No database URL or credential is shown | `knowledge`, `stores` |
//! | The kernel confines a worker that runs native code | `jail`, `supervision` |
//! | A misbehaving plugin or a costly input fails only its own job | `misbehaving`, `steps`, `flags` |
//! | Limits apply to the sum of a tenant's jobs | `limits`, `directories` |
//! | Long jobs give way to short ones | `scheduling` |
//! | A rerun does only the missing work | `nightly` |
//! | The bill equals the manifests | `bills` |
#![cfg(target_os = "linux")]

mod batch_file;
#[cfg(feature = "fail-points")]
mod billing;
mod bills;
mod confinement;
mod directories;
mod flags;
mod jail;
mod knowledge;
mod limits;
mod misbehaving;
mod nightly;
mod operator;
mod outputs;
mod running;
mod scheduling;
mod steps;
mod stores;
mod supervision;
