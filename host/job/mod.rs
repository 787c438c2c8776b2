//! What the user asks of `host run`, in flags or in a job file, and how that becomes the engine's `JobSpec`.

mod file;
mod flags;
mod options;
mod repeats;

pub use self::file::{JobFile, parse_toml};
pub use self::flags::{GENERAL_HEADING, InputFlags, RunFlags, SandboxFlags, names_reducer, parse_time_zone};
pub use self::options::from_options;
pub use self::repeats::{warn_of_repeated_settings, warn_of_repeats};
