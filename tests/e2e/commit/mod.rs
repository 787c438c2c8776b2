//! Publishing, resuming and verifying.
