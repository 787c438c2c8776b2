//! Tests that Spark reads what the plugins write.

use super::servers::{LIGHT_JVM, tool};
use crate::support::{Folder, project_path, run};

/// One test checks both outputs, because Spark is slow to start.
#[test]
fn spark_reads_partitioned_parquet_with_its_types_and_with_a_column_that_an_append_has_added() {
    let folder = Folder::new();
    folder.write(
        "in.csv",
        "id,country,note,raw,tags,ok,ratio,price,total,born,at\n\
         1,a/b,a\tb,x,[1],true,0.5,-1.5,-1e30,1500-01-01,1969-12-31 23:59:59.25\n\
         2,NA,,NA,NA,NA,NA,NA,NA,NA,NA\n",
    );
    let types =
        "id:int,raw:bytes,tags:json,ok:bool,ratio:float,price:decimal(9,2),total:decimal(38,4),born:date,at:timestamp";
    let plugins = "--plugin partition -D partition.by=country,at:day -D partition.keep=false --plugin parquet";
    folder.host(&format!("run in.csv -o typed --header --null NA --types {types} {plugins}")).succeeds();

    // The page's call reads `out`, so the output with types has another name.
    folder.write("1.csv", "id,k\n1,a\n").write("2.csv", "id,k,new\n2,b,x\n");
    let plugins = "--plugin partition -D partition.by=k -D partition.keep=false --plugin parquet";
    for input in ["1.csv", "2.csv"] {
        folder.host(&format!("run {input} -o out --header --if-exists append {plugins}")).succeeds();
    }
    let page = std::fs::read_to_string(project_path("docs/reading-outputs.md")).unwrap();
    let call = page.split('`').find(|code| code.starts_with("spark.read") && code.contains("mergeSchema")).unwrap();

    let mut python = folder.program(tool("SPARK").join("bin/python"));
    python.env("SPARK_LOCAL_IP", "127.0.0.1").env("JAVA_TOOL_OPTIONS", LIGHT_JVM);
    run(python.arg(project_path("tests/full/cluster/read_output.py")).arg(call)).succeeds();
}
