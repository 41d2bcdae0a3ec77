# For ./dev package, which checks and tags the wheel.
channels: [conda-forge, nodefaults]
dependencies:
  - auditwheel=6
  - patchelf
