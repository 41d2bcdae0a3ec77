# For the Python package, its tests and its pictures. The executables need none of this.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12  # the oldest with the stable ABI that the module needs, so its wheel serves all later ones
  - numpy=2
  - matplotlib-base=3
  - pandas
  - xarray
  - distributed
  - pytest
  - mypy
  - pip
  - pip:
      - nanobind>=3.1,<4
