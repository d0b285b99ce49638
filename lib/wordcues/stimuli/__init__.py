"""Stimuli: artificial languages, lexicons and their encodings."""
