//! What every layer needs: errors, the job's context, units, ordering and threads.

mod context;
pub mod cpu;
pub mod decimal;
mod error;
pub mod fail_point;
pub mod memory;
mod message;
pub mod parallel;
pub mod pipe;
mod secret;
mod sequencer;
mod time;
pub mod time_forms;
mod time_zone;
#[cfg_attr(not(any(test, fuzzing)), expect(dead_code, reason = "only the `partition` plugin takes patterns"))]
pub mod timestamp;
pub mod units;
pub mod value;
pub mod zone;

pub use self::context::{Context, Event, Total};
pub use self::error::{Error, IoContext, Kind, Result};
pub use self::message::{nearest, quote};
pub use self::parallel::Budget;
pub use self::secret::{Secrets, mask_passwords, masked_start};
pub use self::sequencer::{SequenceNumber, Sequencer};
pub use self::time::Time;
pub use self::time_zone::TimeZone;
