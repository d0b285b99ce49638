# For conda or micromamba. The dependencies themselves are listed once, in pyproject.toml.
name: wordcues
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.15
  - pip
  - pip:
      - -e .
