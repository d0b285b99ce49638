"""Tier 2: the one experiment. Hear a stream, learn from it, score the probes, and choose."""
