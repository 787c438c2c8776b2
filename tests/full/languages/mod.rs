//! Tests of plugins in four languages, each created by `host plugin new` and built outside the checkout.

mod examples;
mod project;
mod scaffolding;
mod starters;
mod steps;
mod tutorial;
