# Apart from the toolchain, because its network layer would hold the CUDA packages back at version 12.
channels: [conda-forge, nodefaults]
dependencies:
  - openmpi=5
