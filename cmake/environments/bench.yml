# The peers of `./dev bench`, and what drives them. Those for a GPU are in bench/gpu-requirements.txt.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - numpy=2
  - scipy=1
  - sympy=1
  - matplotlib-base=3
  - pandas
  - pyarrow-core
  - xarray
  - heyoka=7.9
  - libboost-headers=1.88  # as heyoka was built with
  - tbb-devel  # for heyoka's headers
  - sundials=7
  - pip
  - pip:
      - myokit
      - diffrax
      - jitcdde
      - tvb-library
      - libroadrunner
      - numba
