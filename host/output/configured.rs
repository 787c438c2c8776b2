//! Configures a job's plugins, each for the records that it will be given.

use super::OutputSpec;
use super::omission::{self, Omission};
use crate::base::{Error, Kind, Result};
use crate::plugin;
use crate::plugin::{ConfiguredPlugin, Plugin, Selection};
use crate::record::{Field, RequiredColumns};

/// A job's plugins, configured, in the order of the chain.
pub struct ConfiguredPlugins {
    links: Vec<Link>,
    /// The fields that the routers leave out of the files, if there are any.
    pub(super) omission: Option<Omission>,
}

/// One plugin. Routers see whole records and the other roles see what is left of them, so a plugin that has both kinds
/// of role may be configured for each.
struct Link {
    for_routing: ConfiguredPlugin,
    for_files: ConfiguredPlugin,
}

/// Takes plugins that were all configured for whole records. No field is then left out.
impl From<Vec<ConfiguredPlugin>> for ConfiguredPlugins {
    fn from(plugins: Vec<ConfiguredPlugin>) -> Self {
        let links = plugins.into_iter().map(|plugin| Link { for_routing: plugin.clone(), for_files: plugin });
        Self { links: links.collect(), omission: None }
    }
}

impl ConfiguredPlugins {
    /// Configures the routers first, since they decide which columns the other plugins see.
    pub(super) fn new(
        plugins: &[Plugin],
        spec: &OutputSpec,
        configure: impl Fn(&Plugin, &plugin::Job) -> Result<ConfiguredPlugin>,
    ) -> Result<Self> {
        let whole = spec.job_for_plugins(&spec.schemas);
        let routers =
            plugins.iter().map(|plugin| plugin.roles().routing.then(|| configure(plugin, &whole)).transpose());
        let routers = routers.collect::<Result<Vec<_>>>()?;
        let omission = Omission::new(routers.iter().flatten(), &spec.schemas)?;

        let for_files = |plugin: &Plugin| match &omission {
            Some(omission) => {
                configure(plugin, &spec.job_for_plugins(&omission.remaining)).map_err(|error| {
                    // The omission is to blame only if the plugin accepts the whole record.
                    if configure(plugin, &whole).is_ok() { omission.explain(error) } else { error }
                })
            }
            None => configure(plugin, &whole),
        };
        let mut links = Vec::new();
        for (plugin, router) in plugins.iter().zip(routers) {
            let for_files = match &router {
                Some(router) if omission.is_none() || !(plugin.roles().naming || makes_bytes(plugin)) => router.clone(),
                _ => for_files(plugin)?,
            };
            links.push(Link { for_routing: router.unwrap_or_else(|| for_files.clone()), for_files });
        }

        let mut configured = Self { links, omission };
        if let Some(omission) = configured.omission.as_ref().filter(|_| configured.writes_lines()) {
            omission.check_lines(configured.format().map(ConfiguredPlugin::plugin))?;
        }
        configured.tell_routers_of_format(whole, configure)?;
        Ok(configured)
    }

    /// Configures the routers again, with the job property `extension`, where the format has one.
    fn tell_routers_of_format(
        &mut self,
        mut job: plugin::Job,
        configure: impl Fn(&Plugin, &plugin::Job) -> Result<ConfiguredPlugin>,
    ) -> Result<()> {
        let Some(extension) = self.format().and_then(|format| format.needs().extension.clone()) else { return Ok(()) };
        job.properties.push(("extension".to_owned(), extension));
        for Link { for_routing: router, .. } in &mut self.links {
            if router.plugin().roles().routing && !makes_bytes(router.plugin()) {
                let told = configure(router.plugin(), &job)?;
                if omission::fields_of(&told)? != omission::fields_of(router)? {
                    let name = &router.plugin().description().name;
                    let message = format!("plugin {name} leaves out other fields once it is told the files' extension");
                    return Err(Error::new(Kind::PluginInvalid, message));
                }
                *router = told;
            }
        }
        Ok(())
    }

    /// Returns each plugin once.
    pub(super) fn all(&self) -> impl Iterator<Item = &ConfiguredPlugin> {
        self.links.iter().map(|link| &link.for_routing)
    }

    pub(super) fn routers(&self) -> impl Iterator<Item = &ConfiguredPlugin> {
        self.all().filter(|it| it.plugin().roles().routing)
    }

    pub(super) fn namers(&self) -> impl Iterator<Item = &ConfiguredPlugin> {
        self.links.iter().map(|link| &link.for_files).filter(|it| it.plugin().roles().naming)
    }

    /// Returns the plugin that makes the files' bytes.
    pub(super) fn format(&self) -> Option<&ConfiguredPlugin> {
        self.links.iter().map(|link| &link.for_files).find(|it| makes_bytes(it.plugin()))
    }

    /// Whether the files are made of the records' lines, by the host or by a plugin.
    fn writes_lines(&self) -> bool {
        self.format().is_none_or(|format| has_line(&format.needs().to_write))
    }

    /// Returns the fields that the routers name.
    pub fn routing_fields(&self) -> Vec<Field> {
        let named = self.routers().filter_map(|router| match &router.needs().to_route {
            Selection::Fields(fields) => Some(fields),
            _ => None,
        });
        named.flatten().filter_map(Field::from_plugin).collect()
    }

    /// Returns the fields that the plugins ask to see. Unless one of them makes the files' bytes, the lines are written.
    pub fn required_columns(&self) -> RequiredColumns {
        // Where fields are left out, the format counts the remaining ones, which are not the input's.
        let mut required =
            RequiredColumns { line: self.format().is_none(), all: self.omission.is_some(), ..Default::default() };
        let to_route = self.routers().map(|router| &router.needs().to_route);
        for selection in to_route.chain(self.format().map(|format| &format.needs().to_write)) {
            let Selection::Fields(fields) = selection else {
                (required.fields, required.all) = (true, true);
                continue;
            };
            required.line |= has_line(selection);
            let used = fields.iter().filter_map(Field::from_plugin);
            required.used.extend(used.inspect(|_| required.fields = true));
        }
        required
    }
}

fn makes_bytes(plugin: &Plugin) -> bool {
    plugin.roles().encoding || plugin.roles().writing
}

fn has_line(selection: &Selection) -> bool {
    matches!(selection, Selection::Fields(fields) if fields.contains(&plugin::Field::Line))
}
