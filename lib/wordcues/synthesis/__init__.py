"""Speech synthesis: an articulatory vocal tract, and MBROLA's diphone voices."""
