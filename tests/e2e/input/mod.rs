//! Reading input: the files that people really have give the result of the clean one, or a message.

mod csv;
mod decoding;
mod headers;
mod limits;
mod listing;
mod patterns;
mod separators;

use serde_json::Value;

use crate::support::{Folder, Ran};

/// What every spelling of alice's 90 and 70 and bob's 55 averages to.
const AVERAGES: &str = "alice\t80\nbob\t55\n";

/// One run of `host run`, in a folder of its own.
struct Job {
    folder: Folder,
    ran: Ran,
}

impl Job {
    /// Runs `flags` over one file.
    fn on(name: &str, content: impl AsRef<[u8]>, flags: &str) -> Self {
        Self::over(&[(name, content)], &format!("{flags} {name}"))
    }

    fn over(files: &[(&str, impl AsRef<[u8]>)], arguments: &str) -> Self {
        let folder = Folder::new();
        for (name, content) in files {
            folder.write(name, content);
        }
        Self::within(folder, arguments)
    }

    fn within(folder: Folder, arguments: &str) -> Self {
        let ran = folder.host(&format!("run -o out {arguments}"));
        Self { folder, ran }
    }

    fn piped(content: impl AsRef<[u8]>, flags: &str) -> Self {
        let folder = Folder::new();
        let ran = folder.host_with_stdin(&format!("run -o out {flags}"), content);
        Self { folder, ran }
    }

    /// The output's files, joined in order of name.
    #[track_caller]
    fn bytes(&self) -> Vec<u8> {
        self.ran.succeeds();
        self.folder.tree("out").into_values().flatten().collect()
    }

    #[track_caller]
    fn text(&self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    #[track_caller]
    fn objects(&self) -> Value {
        self.text().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
    }

    fn rejected(&self) -> usize {
        if self.folder.exists("out/_rejected") { self.folder.rejects("out").len() } else { 0 }
    }

    /// Asserts the output, and that nothing was rejected or warned of.
    #[track_caller]
    fn gives(&self, expected: &str) -> &Ran {
        assert_eq!(self.text(), expected, "{}", self.ran.stderr);
        assert!(!self.ran.stderr.contains("warning"), "{}", self.ran.stderr);
        &self.ran
    }

    /// Asserts the exit status, and that nothing was published.
    #[track_caller]
    fn fails(&self, code: i32) -> &Ran {
        self.ran.exits(code);
        assert!(!self.folder.exists("out"));
        &self.ran
    }
}

fn average(content: impl AsRef<[u8]>) -> Job {
    Job::on("scores.txt", content, "--reduce avg")
}
