"""A regular package, so that an installed package named tests cannot shadow it in a worker."""
