# Apart from the toolchain, because the runtime package overwrites GoogleTest's headers with an old copy.
channels: [conda-forge, nodefaults]
dependencies:
  - antlr=4.13
  - antlr-cpp-runtime=4.13
