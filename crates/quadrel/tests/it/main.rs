//! Tests that need a program of their own.

mod allocation;
