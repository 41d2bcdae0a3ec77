# The tests assemble the kernels with it. Apart from the toolchain, because its package would hold GCC back at 15.
channels: [conda-forge, nodefaults]
dependencies:
  - cuda-nvcc-tools=13.2
