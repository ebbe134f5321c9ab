//! Helpers for black-box tests of the Thalweg binaries.
