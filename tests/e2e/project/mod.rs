//! The project as a user gets it: installing, and the examples in its docs.
