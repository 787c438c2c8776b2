//! HDFS, S3, Spark and MySQL.
