//! End-to-end cases and the random-program tester.
