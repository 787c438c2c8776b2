//! A plugin in each language, from `host plugin new` to a job.
