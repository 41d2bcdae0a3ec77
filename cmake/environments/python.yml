# For the Python package, its tests and its pictures. The executables need none of this.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - nanobind=2
  - numpy=2
  - matplotlib-base=3
  - pandas
  - xarray
  - distributed
  - pytest
  - mypy
  - pip
