//! Creates the clients for HDFS and S3, from the environment or from a grant's settings.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::{BackoffConfig, ClientConfigKey, ClientOptions, ObjectStore, RetryConfig};
use tokio::runtime::Runtime;

use super::grant::Grant;
use super::hdfs::Hdfs;
use super::settings::StoreSettings;
use super::transport::Connector;
use super::upload::Semaphore;
use crate::base::parallel::lock;
use crate::base::{Error, IoContext, Result};
use crate::storage::Location;

/// How long S3 may send nothing before a request fails. An HDFS request, or an S3 request with its retries, is given
/// three times as long.
pub const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// How long after the start of a request the S3 client still repeats it.
pub const RETRY_TIMEOUT: Duration = READ_TIMEOUT.saturating_mul(3);
const S3_RETRIES: usize = 8;
/// Each pause is drawn between the first and twice the one before. So the retries last at least 12 seconds, and about
/// 30 on average.
const S3_BACKOFF: BackoffConfig =
    BackoffConfig { init_backoff: Duration::from_millis(1500), max_backoff: Duration::from_secs(20), base: 2.0 };

/// The client of one S3 bucket or one HDFS cluster.
pub struct Client {
    /// The URL of the store's root: `s3://bucket` or `hdfs://namenode`.
    pub root: String,
    pub backend: Backend,
    /// The grant that the client serves, if its storage is confined.
    pub grant: Option<Grant>,
    /// The limit on upload parts in memory, which all clients of one `Storage` share.
    pub part_permits: Arc<Semaphore>,
    runtime: &'static Runtime,
}

pub enum Backend {
    Hdfs(Hdfs),
    S3(AmazonS3),
}

/// The clients that one `Storage` has created so far, keyed by their root URLs or their grants' URLs.
#[derive(Default)]
pub struct Clients {
    by_url: Mutex<BTreeMap<String, Arc<Client>>>,
    /// All that a confined storage may reach.
    grants: Option<Vec<Grant>>,
    part_permits: Arc<Semaphore>,
}

impl Clients {
    pub fn confined_to(grants: Vec<Grant>) -> Self {
        Self { grants: Some(grants), ..Self::default() }
    }

    /// Returns the innermost grant that covers `location`, or `None` if the storage is not confined.
    fn grant_for(&self, location: &Location) -> Result<Option<&Grant>> {
        let Some(grants) = &self.grants else { return Ok(None) };
        let innermost = grants.iter().filter(|grant| grant.depth_of(location).is_some()).max_by_key(|it| it.depth());
        let outside = || Error::usage(format!("{location} is outside the tenant's root and its stores"));
        innermost.map(Some).ok_or_else(outside)
    }

    /// Returns the client for `location`, whose store has the URL `root`, and creates it on first use. Nothing is sent
    /// until the first request.
    pub fn get(&self, root: &str, location: &Location) -> Result<Arc<Client>> {
        let grant = self.grant_for(location)?;
        let (key, mut clients) = (grant.map_or_else(|| root.to_owned(), Grant::url), lock(&self.by_url));
        if let Some(client) = clients.get(&key) {
            return Ok(Arc::clone(client));
        }
        let (scheme, authority) = root.split_once("://").unwrap_or_default();
        if authority.contains('@') {
            return Err(Error::usage(format!("{root}: a URL cannot carry credentials"))
                .with_line("Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or HADOOP_USER_NAME."));
        }
        let runtime = runtime()?;
        let settings = |prefix| grant.map_or_else(|| StoreSettings::from_environment(prefix), |it| it.settings.clone());
        // The client reads the variable itself, and knows that it does not count under Kerberos.
        let user = grant.and_then(|grant| grant.settings.get("HADOOP_USER_NAME"));
        let backend = match scheme {
            "hdfs" => Backend::Hdfs(Hdfs::connect(authority, &settings("HADOOP_"), user, runtime)?),
            "s3" => Backend::S3(s3_client(authority, &settings("AWS_"), grant.is_some())?),
            _ => {
                return Err(Error::usage(format!("{root}: only hdfs://, s3:// and local paths can be used"))
                    .with_line("For a store that speaks S3's protocol, use s3:// and set AWS_ENDPOINT_URL."));
            }
        };
        let (grant, part_permits) = (grant.cloned(), Arc::clone(&self.part_permits));
        let client = Client { root: root.to_owned(), backend, grant, part_permits, runtime };
        Ok(Arc::clone(clients.entry(key).or_insert(Arc::new(client))))
    }
}

impl Client {
    pub fn store(&self) -> &dyn ObjectStore {
        match &self.backend {
            Backend::Hdfs(hdfs) => &hdfs.store,
            Backend::S3(store) => store,
        }
    }

    /// Blocks until `request` ends. The S3 client has its own timeouts. The HDFS client would wait for ever on a silent
    /// server, so this adds a timeout for it.
    pub fn wait<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> object_store::Result<T> {
        self.runtime.block_on(async {
            match self.backend {
                Backend::S3(_) => request.await,
                Backend::Hdfs(_) => tokio::time::timeout(3 * READ_TIMEOUT, request)
                    .await
                    .map_err(|elapsed| object_store::Error::Generic { store: "HDFS", source: elapsed.into() })?,
            }
        })
    }
}

/// Returns the Tokio runtime for network requests. Its threads serve the whole process, and hold no state of any job.
fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let start = || tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    RUNTIME.get_or_init(start).as_ref().io_context("start", "the network's threads")
}

fn s3_client(bucket: &str, settings: &StoreSettings, is_granted: bool) -> Result<AmazonS3> {
    // Installing the TLS provider fails only if one is installed already.
    #[allow(deprecated, reason = "the provider with post-quantum algorithms needs cmake to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let built = s3_builder(bucket, settings, is_granted)?.build();
    built.map_err(|error| Error::usage(format!("cannot use s3://{bucket}: {}", super::cause(&error))))
}

/// Checks the settings, and returns a builder that has them. `is_granted` says that they are those of a store in a
/// batch file.
pub fn s3_builder(bucket: &str, settings: &StoreSettings, is_granted: bool) -> Result<AmazonS3Builder> {
    if bucket.is_empty() || !bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte)) {
        return Err(Error::usage(format!("s3://{bucket} names no bucket"))
            .with_line("Write s3://BUCKET/PATH. A server other than Amazon's goes in AWS_ENDPOINT_URL."));
    }
    let mut builder = AmazonS3Builder::new()
        // The default timeout covers a whole download, which may rightly take hours.
        .with_client_options(ClientOptions::new().with_timeout_disabled().with_read_timeout(READ_TIMEOUT))
        .with_http_connector(Connector)
        .with_retry(RetryConfig { backoff: S3_BACKOFF, max_retries: S3_RETRIES, retry_timeout: RETRY_TIMEOUT });
    for (name, value) in settings.iter() {
        if let Ok(key) = name.to_ascii_lowercase().parse() {
            // The client puts these into headers, and panics on what a header cannot hold.
            if value.contains(char::is_control) {
                return Err(Error::usage(format!("{name} holds a line break or another control character")));
            }
            builder = builder.with_config(key, value);
        }
    }
    check_credentials(&builder, bucket, settings, is_granted)?;
    if let Some(proxy) = builder.get_config_value(&Key::Client(ClientConfigKey::ProxyUrl)) {
        builder = builder.with_proxy_url(proxy_url(&proxy)?);
    }
    if let Some(endpoint) = builder.get_config_value(&Key::S3Endpoint).or(builder.get_config_value(&Key::Endpoint)) {
        let url = url::Url::parse(&endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let Some(url) =
            url.filter(|url| url.username().is_empty() && url.password().is_none() && !endpoint.contains(' '))
        else {
            return Err(Error::usage(
                "AWS_ENDPOINT_URL, or a store's endpoint, must be like https://HOST or http://HOST:PORT",
            ));
        };
        if url.scheme() == "http" && settings.get("AWS_ALLOW_HTTP").is_none() {
            builder = builder.with_config(Key::Client(ClientConfigKey::AllowHttp), "true");
        }
    }
    Ok(builder.with_bucket_name(bucket))
}

/// Checks the value of `AWS_PROXY_URL`, and returns it with a scheme. Given a scheme that it does not know, the HTTP
/// client would silently bypass the proxy. The error does not quote the value, which may hold a password.
fn proxy_url(text: &str) -> Result<String> {
    let url = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    match url::Url::parse(&url) {
        Ok(parsed) if matches!(parsed.scheme(), "http" | "https") => Ok(url),
        _ => Err(Error::usage("AWS_PROXY_URL must be like http://HOST:PORT or https://HOST:PORT")
            .with_line("Correct that environment variable, or unset it to connect without that proxy.")),
    }
}

/// Checks that the user has chosen a source of credentials, or unsigned requests. Without either, the client would ask
/// the machine's metadata service for credentials.
fn check_credentials(
    builder: &AmazonS3Builder,
    bucket: &str,
    settings: &StoreSettings,
    is_granted: bool,
) -> Result<()> {
    const SOURCES: [&[Key]; 4] = [
        &[Key::AccessKeyId, Key::SecretAccessKey],
        &[Key::WebIdentityTokenFile, Key::RoleArn],
        &[Key::ContainerCredentialsRelativeUri],
        &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
    ];
    if SOURCES.iter().any(|keys| keys.iter().all(|key| builder.get_config_value(key).is_some()))
        || builder.get_config_value(&Key::SkipSignature).is_some_and(|skip| skip.eq_ignore_ascii_case("true"))
        || settings.get("AWS_EC2_METADATA_DISABLED").is_some_and(|disabled| disabled.eq_ignore_ascii_case("false"))
    {
        return Ok(());
    }
    let error = Error::usage(format!("there are no credentials for s3://{bucket}"));
    let (error, set) = match is_granted {
        true => {
            (error.with_line("Give the store `access-key-id` and `secret-access-key` in the batch file,"), "or set")
        }
        false => (error, "Set"),
    };
    let keys = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (`aws configure export-credentials` prints them)";
    Err(error
        .with_line(format_args!("{set} {keys},"))
        .with_line("or AWS_EC2_METADATA_DISABLED=false for this instance's role,")
        .with_line("or AWS_SKIP_SIGNATURE=true for a public bucket."))
}
