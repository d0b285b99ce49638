"""Infrastructure for all tiers: parameters, random numbers, SIMD, storage and processes."""
