# Only headers, also those of NVTX: the driver itself is opened at run time.
find_path(CUDA_DRIVER_INCLUDE_DIR cuda.h PATHS ${CMAKE_PREFIX_PATH} ENV CUDA_HOME /usr/local/cuda
          PATH_SUFFIXES targets/x86_64-linux/include targets/sbsa-linux/include include REQUIRED)
odec_library(device USES odec_abi odec_platform PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(odec_device PRIVATE -O2)  # makes jumps of the interpreter's tail calls
target_include_directories(odec_device SYSTEM PRIVATE ${CUDA_DRIVER_INCLUDE_DIR})
