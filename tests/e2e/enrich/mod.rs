//! `--map enrich`, from files and from MariaDB.
