//! One small program for each mistake that the derive refuses, beside the message it gets.
//!
//! After changing a message, run with `TRYBUILD=overwrite` and read the diff.

#[test]
fn each_mistake_gets_its_message() {
    trybuild::TestCases::new().compile_fail("compile_fail/*.rs");
}
