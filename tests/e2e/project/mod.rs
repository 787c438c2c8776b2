//! Tests of the repository itself: the manual's examples and links, and the layers of the source.

mod examples;
mod help;
mod layers;
mod links;
mod manual;
