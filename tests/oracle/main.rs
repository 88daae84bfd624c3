//! Scenarios for a real Oracle.
