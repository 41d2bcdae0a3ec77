channels: [conda-forge, nodefaults]
dependencies:
  - clang-tools=22
  - ruff=0.16
