//! Chooses one writer among several instances.
