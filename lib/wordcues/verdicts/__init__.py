"""Claims and predictions, and the tests that decide them."""
