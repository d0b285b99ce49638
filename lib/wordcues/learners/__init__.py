"""Tier 1: the learners, each with its parameters and its kernels."""
