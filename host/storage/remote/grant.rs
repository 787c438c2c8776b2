//! A prefix on HDFS or S3 that a confined storage may use.

use std::path::PathBuf;

use object_store::ClientConfigKey;
use object_store::aws::AmazonS3ConfigKey as Key;
use serde::{Deserialize, Serialize};

use super::connect;
use super::settings::{HADOOP_FILES, StoreSettings};
use crate::base::{Error, Result};
use crate::storage::Location;

/// It has no `Debug`, as it holds credentials.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    /// The store's root, such as `s3://bucket`, and then the components of the prefix.
    parts: Vec<String>,
    pub read_only: bool,
    pub settings: StoreSettings,
}

/// What a grant's client must be able to reach.
#[derive(Default)]
pub struct Needs {
    /// The TCP ports, or `None` for any: a NameNode sends its clients on to DataNodes.
    pub ports: Option<Vec<u16>>,
    pub files: Vec<PathBuf>,
}

impl Grant {
    /// Returns a grant that has no settings yet.
    pub fn new(url: &str, read_only: bool) -> Result<Self> {
        let parts = url.parse().ok().filter(|_| url.contains("://")).as_ref().and_then(parts_of);
        let parts = parts.filter(|parts| ["s3://", "hdfs://"].iter().any(|scheme| parts[0].starts_with(scheme)));
        let parts = parts.ok_or_else(|| Error::usage("expected s3://BUCKET/PATH or hdfs://HOST:PORT/PATH"))?;
        if parts[0].contains('@') {
            return Err(Error::usage("a URL cannot carry credentials; give them their own keys"));
        }
        // The prefix becomes the start of a job's paths, in which these have a meaning.
        let is_special = |letter: char| letter.is_control() || "*?[{}".contains(letter);
        if parts[1..].iter().any(|part| part == ".." || part.contains(is_special)) {
            return Err(Error::usage("a prefix cannot hold `..`, a wildcard, a brace or a control character"));
        }
        Ok(Self { parts, read_only, settings: StoreSettings::default() })
    }

    pub fn url(&self) -> String {
        self.parts.join("/")
    }

    pub fn is_hdfs(&self) -> bool {
        self.parts[0].starts_with("hdfs://")
    }

    /// Returns the components by which prefixes are compared. One cluster or server can have many names, so those are
    /// left out.
    pub fn place(&self) -> Vec<&str> {
        let root = if self.is_hdfs() { "hdfs://" } else { &self.parts[0] };
        [root].into_iter().chain(self.parts[1..].iter().map(String::as_str)).collect()
    }

    /// Returns how many components `location` has below the prefix, or `None` if it does not start with the prefix. A
    /// `..` among them is refused when the location is opened.
    pub fn depth_of(&self, location: &Location) -> Option<usize> {
        parts_of(location)?.strip_prefix(self.parts.as_slice()).map(<[String]>::len)
    }

    /// Returns how many components the prefix has below the store's root.
    pub(super) fn depth(&self) -> usize {
        self.parts.len() - 1
    }

    /// Checks the settings without a request, and returns what the client will need with them.
    pub fn needs(&self) -> Result<Needs> {
        let Some(bucket) = self.parts[0].strip_prefix("s3://") else {
            let files = self.settings.hadoop_directory().map(|directory| HADOOP_FILES.map(|name| directory.join(name)));
            return Ok(Needs { ports: None, files: files.into_iter().flatten().collect() });
        };
        let builder = connect::s3_builder(bucket, &self.settings, true)?;
        let get = |key| builder.get_config_value(&key);
        let port = |url: Option<String>, default: u16| {
            url.and_then(|url| url::Url::parse(&url).ok()?.port_or_known_default()).unwrap_or(default)
        };
        let mut ports = vec![port(get(Key::S3Endpoint).or(get(Key::Endpoint)), 443)];
        ports.extend(get(Key::Client(ClientConfigKey::ProxyUrl)).map(|proxy| port(Some(proxy), 80)));
        // The client takes the first of these sources of credentials that is set.
        let is_unsigned = get(Key::SkipSignature).is_some_and(|skip| skip.eq_ignore_ascii_case("true"));
        let (source, token) = if is_unsigned || get(Key::AccessKeyId).is_some() {
            (None, None)
        } else if let (Some(token), Some(_)) = (get(Key::WebIdentityTokenFile), get(Key::RoleArn)) {
            (Some(port(get(Key::StsEndpoint), 443)), Some(token))
        } else if get(Key::ContainerCredentialsRelativeUri).is_some() {
            (Some(80), None)
        } else if let (url @ Some(_), token @ Some(_)) =
            (get(Key::ContainerCredentialsFullUri), get(Key::ContainerAuthorizationTokenFile))
        {
            (Some(port(url, 80)), token)
        } else {
            (Some(port(get(Key::MetadataEndpoint), 80)), None)
        };
        ports.extend(source);
        Ok(Needs { ports: Some(ports), files: token.into_iter().map(PathBuf::from).collect() })
    }
}

/// Splits a URL into its root and the components of its path. Empty ones and `.` are dropped, as Hadoop does.
pub(super) fn parts_of(location: &Location) -> Option<Vec<String>> {
    let Location::Remote(url) = location else { return None };
    let (scheme, rest) = url.split_once("://")?;
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let path = path.split('/').filter(|part| !matches!(*part, "" | ".")).map(str::to_owned);
    Some([format!("{scheme}://{authority}")].into_iter().chain(path).collect())
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;
    use crate::storage::Storage;

    /// No request may be made, so the stores' server accepts no connection.
    #[test]
    fn a_confined_storage_keeps_to_its_grants_whatever_its_caller_asks() {
        let (root, server) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let address = server.local_addr().unwrap();
        for store in ["s3://bucket".to_owned(), format!("hdfs://{address}")] {
            let grant = |path: &str, read_only| {
                let mut grant = Grant::new(&format!("{store}/{path}"), read_only).unwrap();
                grant.settings.set("AWS_ENDPOINT_URL", format!("http://{address}"));
                grant.settings.set("AWS_SKIP_SIGNATURE", "true");
                grant
            };
            let grants = vec![grant("acme", false), grant("logs", true), grant("logs/own", false)];
            let storage = Storage::confined_to(root.path(), grants).unwrap();
            let open = |path: &str| storage.remote(&format!("{store}{path}").parse().unwrap());
            for outside in ["", "/acme2", "/acme2/x", "/acme/../acme2", "/acme/a/..", "2/acme", "/ACME", "/x/acme"] {
                assert!(open(outside).is_err(), "{store}{outside}");
            }
            let inside = open("/acme//./a").unwrap();
            let (prefix, _) = inside.split().unwrap();
            assert!(prefix.split().is_none() && prefix.join("../acme2").is_err() && prefix.join("/acme2").is_err());

            let file = open("/logs/a").unwrap();
            let changes = [
                file.write(b""),
                file.write_unless_present(b""),
                file.remove_files(&["b"]),
                file.rename(&inside),
                inside.rename(&file),
                file.create_directory(),
                file.start_upload().map(drop),
            ];
            assert!(changes.into_iter().all(|change| change.is_err_and(|error| error.message.contains("read-only"))));
            file.prune();
            assert!(open("/logs/own/a").unwrap().check_writable().is_ok());
        }
        server.set_nonblocking(true).unwrap();
        assert!(server.accept().is_err());
    }
}
