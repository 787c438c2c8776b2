//! Generated bindings. Each interface has a world of its own, and the linker joins those that a plugin exports.

#![allow(missing_docs, clippy::too_many_arguments)]

pub use encoding::exports::outform::plugin::encoding as encoding_api;
pub use naming::exports::outform::plugin::naming as naming_api;
pub use routing::exports::outform::plugin::routing as routing_api;
pub use routing::outform::plugin::types;
pub use setup::exports::outform::plugin::setup as setup_api;
pub use writing::exports::outform::plugin::writing as writing_api;

macro_rules! bind {
    ($module:ident, $export:tt, $world:tt, $inline:tt, $with:tt) => {
        pub mod $module {
            wit_bindgen::generate!({
                path: "wit",
                inline: $inline,
                world: $world,
                with: $with,
                generate_unused_types: true,
                pub_export_macro: true,
                export_macro_name: $export,
            });
        }
    };
}

bind!(
    setup,
    "export_setup",
    "outform:sdk/only-setup",
    "package outform:sdk; world only-setup { export outform:plugin/setup@1.0.0; }",
    { "outform:plugin/setup@1.0.0": generate }
);

bind!(
    routing,
    "export_routing",
    "outform:sdk/only-routing",
    "package outform:sdk; world only-routing { export outform:plugin/routing@1.0.0; }",
    { "outform:plugin/types@1.0.0": generate }
);

bind!(
    naming,
    "export_naming",
    "outform:sdk/only-naming",
    "package outform:sdk; world only-naming { export outform:plugin/naming@1.0.0; }",
    { "outform:plugin/types@1.0.0": crate::bindings::types }
);

bind!(
    encoding,
    "export_encoding",
    "outform:sdk/only-encoding",
    "package outform:sdk; world only-encoding { export outform:plugin/encoding@1.0.0; }",
    { "outform:plugin/types@1.0.0": crate::bindings::types }
);

bind!(
    writing,
    "export_writing",
    "outform:sdk/only-writing",
    "package outform:sdk; world only-writing { export outform:plugin/writing@1.0.0; }",
    { "outform:plugin/types@1.0.0": crate::bindings::types }
);
