//! The flags that filter records and choose their columns.

use crate::base::Result;
use crate::input::InputSpec;
use crate::map::StepSpec;
use crate::map::filter::FilterSpec;
use crate::map::select::SelectSpec;

#[derive(Clone, clap::Args)]
#[group(id = "filter-options")]
pub struct FilterFlags {
    /// Keep only the records for which an SQL condition is true
    ///
    /// For example, "status >= 500 and path like '/api/%'". Expressions are written as in DuckDB, and #3 is the third
    /// field.
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    condition: Option<String>,

    /// Choose, rename, drop or compute columns, as in SQL's SELECT
    ///
    /// For example, 'id, total * 100 as cents' or '* exclude (ip)'.
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    select: Option<String>,
}

impl FilterFlags {
    /// Returns the steps that follow those of `--map`, in the order in which they run.
    pub(super) fn into_steps(self, input: &InputSpec) -> Result<Vec<StepSpec>> {
        let filter = self.condition.map(|text| FilterSpec::parse(&text, input.time_zone.clone()).map(StepSpec::Filter));
        let select = self.select.map(|text| SelectSpec::parse(&text, input.time_zone.clone()).map(StepSpec::Select));
        filter.into_iter().chain(select).collect()
    }
}
