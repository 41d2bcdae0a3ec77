channels: [conda-forge, nodefaults]
dependencies:
  - clang-tools=22
  - clang-22  # for the compiler headers that clang-tidy reads
  - ruff=0.16
