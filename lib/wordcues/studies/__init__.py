"""Tier 2: each study, as functions from a validated configuration to tidy tables."""
