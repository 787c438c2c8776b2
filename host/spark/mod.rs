//! `--engine spark`: Spark schedules the plan's tasks, and each runs this binary.
