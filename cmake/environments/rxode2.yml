# The peer of `./dev bench population`. It compiles each model, with R's own compilers.
channels: [conda-forge, nodefaults]
dependencies:
  - r-rxode2=5
  - make
