# For the tests that run AArch64 code on an x86-64 machine.
channels: [conda-forge, nodefaults]
dependencies:
  - qemu-execve-aarch64=10
  - sysroot_linux-aarch64=2.28  # the smallest that it accepts; the tests use none of it
