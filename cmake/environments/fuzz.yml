# For `./dev fuzz`: libFuzzer comes only with clang.
channels: [conda-forge, nodefaults]
dependencies:
  - clang-22
  - compiler-rt22
  - llvm-tools-22  # names the functions in a report
