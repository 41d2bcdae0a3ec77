# The optional peer of `./dev bench gradient`. pip builds it, and it compiles each model, with the system's compilers.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - pip:
      - amici>=1.2,<2
      - petab
