# For `./dev interop`: the libraries that the Python package works with, and does not need.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - numpy=2
  - scipy=1
  - matplotlib-base=3
  - pandas
  - pytest
  - pytorch=2.*=cpu_generic*  # this build does without MKL
  - jax
  - jaxlib=*=cpu*
  - emcee
  - pip
  - pip:
      - petab
