//! An Outform plugin.

use outform_sdk::{Field, Record, Result, Router, Routes, Selection, Target};

#[derive(Default)]
struct ByStatus;

impl Router for ByStatus {
    fn select(&self) -> Selection {
        Selection::Fields(vec![Field::Index(2)])
    }

    fn route(&mut self, record: Record, routes: &mut Routes) -> Result<()> {
        let status = record.text(0)?;
        if status.len() != 3 || !status.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err("field 2 is not a status, such as 404".into());
        }
        routes.send(Target::directory(&format!("{}xx", &status[..1])));
        Ok(())
    }
}

outform_sdk::export!(ByStatus: Router);
