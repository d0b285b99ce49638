"""Acoustic features: from a sound to MFCC frames, and from frames to codes."""
