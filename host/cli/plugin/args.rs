//! The arguments that select and configure one plugin, which `inspect` and `test` share.

use std::path::PathBuf;

use crate::base::{Context, Error, Result, Time};
use crate::job::warn_of_repeated_settings;
use crate::output::PluginSetting;
use crate::plugin::{ConfiguredPlugin, Job, Plugin, PluginSource, Runtime, SandboxLimits, Shape, StepRole};
use crate::storage::LocalFs;

#[derive(clap::Args)]
pub struct PluginArgs {
    /// The name of a bundled or installed plugin, or a .wasm file
    #[arg(value_name = "PLUGIN")]
    pub plugin: String,
    /// Change one of the plugin's settings
    #[arg(short = 'D', value_name = "PLUGIN.SETTING=VALUE")]
    pub settings: Vec<PluginSetting>,
    /// Search this directory for plugins, before the installed and bundled ones
    #[arg(long = "plugin-dir", value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    pub plugin_dirs: Vec<PathBuf>,
}

impl PluginArgs {
    pub fn load(&self, limits: &SandboxLimits, runtime: &Runtime, context: &Context) -> Result<Plugin> {
        warn_of_repeated_settings(&self.settings, context);
        let source = PluginSource::find(&self.plugin, &self.plugin_dirs, limits, &LocalFs::default())?;
        runtime.load(source, limits, context)
    }

    /// Configures the plugin for a job that starts now, and whose columns are unknown.
    pub fn configure_without_input(&self, plugin: &Plugin) -> Result<ConfiguredPlugin> {
        self.configure(plugin, job_now())
    }

    pub fn configure(&self, plugin: &Plugin, job: Job) -> Result<ConfiguredPlugin> {
        plugin.configure(job, &self.settings_of(plugin)?)
    }

    /// Returns what the plugin declares as a step of a job that starts now, and whose columns are unknown.
    pub fn declare(&self, plugin: &Plugin, role: StepRole) -> Result<Shape> {
        Ok(plugin.configure_step(role, job_now(), &self.settings_of(plugin)?)?.1)
    }

    fn settings_of(&self, plugin: &Plugin) -> Result<Vec<(String, String)>> {
        let name = &plugin.description().name;
        if let Some(other) = self.settings.iter().find(|setting| setting.plugin != *name) {
            let message = format!("-D names plugin {}, but this one calls itself {name}", other.plugin);
            return Err(Error::usage(format!("{message}; write -D {name}.{}=…", other.name)));
        }
        Ok(self.settings.iter().map(|given| (given.name.clone(), given.value.clone())).collect())
    }
}

fn job_now() -> Job {
    Job { time: Time::now().to_string(), columns: Vec::new(), properties: Vec::new() }
}
