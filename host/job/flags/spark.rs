//! The flags that send a job to Spark.

use crate::base::{Error, Result};
use crate::engine::SparkSpec;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "spark-options")]
pub struct SparkFlags {
    /// Where the job's tasks run
    #[arg(long, value_name = "ENGINE", default_value = "local")]
    engine: Engine,

    /// The URL of Spark's master, such as spark://HOST:7077 or yarn
    ///
    /// [default: Spark's own setting]
    #[arg(long, value_name = "URL")]
    master: Option<String>,

    /// Pass an argument to spark-submit, as in --spark-arg=--executor-cores=4
    ///
    /// Repeat the flag for each argument.
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    spark_arg: Vec<String>,

    /// Set a Spark property, such as spark.speculation=true
    ///
    /// Repeat the flag for each property.
    #[arg(long, value_name = "KEY=VALUE")]
    spark_conf: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Engine {
    /// This machine's threads
    Local,
    /// An existing Spark cluster
    Spark,
}

impl SparkFlags {
    /// Returns `None` where the job runs on this machine. Refuses flags that contradict each other.
    pub(super) fn into_spec(self) -> Result<Option<SparkSpec>> {
        self.check()?;
        let spec = SparkSpec { master: self.master, arguments: self.spark_arg, properties: self.spark_conf };
        Ok((self.engine == Engine::Spark).then_some(spec))
    }

    fn check(&self) -> Result<()> {
        if self.engine != Engine::Spark
            && (self.master.is_some() || !self.spark_arg.is_empty() || !self.spark_conf.is_empty())
        {
            return Err(Error::usage("--master, --spark-arg and --spark-conf need --engine spark"));
        }
        if self.spark_conf.iter().any(|property| !property.starts_with("spark.") || !property.contains('=')) {
            return Err(Error::usage(
                "--spark-conf takes a Spark property and its value, as in spark.speculation=true",
            ));
        }
        // Joined by `=`, `--deploy-mode cluster` in two arguments reads as it does in one.
        let arguments =
            format!("{}=", self.spark_arg.iter().chain(&self.spark_conf).cloned().collect::<Vec<_>>().join("="));
        if ["--deploy-mode=cluster=", "spark.submit.deployMode=cluster="].iter().any(|mode| arguments.contains(mode)) {
            return Err(Error::usage("Spark's driver must run on this machine, which commits the job")
                .with_line("Leave out the deploy mode, and start host where you want the driver."));
        }
        Ok(())
    }
}
