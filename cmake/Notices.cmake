# Copies the licences of all that the executables and libraries contain into DESTINATION, a folder for each:
#   cmake -DTOOLS=build/tools -DDESTINATION=DIR -P cmake/Notices.cmake
# They come from the conda packages that were linked, so they are those of the very versions.
cmake_minimum_required(VERSION 4.4)

# An installation for one's own use can do without them.
set(severity WARNING)
if(DEFINED ENV{ODEC_PACKAGING})
  set(severity FATAL_ERROR)
endif()

function(copy_licence name environment package)
  file(GLOB record ${TOOLS}/${environment}/conda-meta/${package}-[0-9]*.json)
  file(READ ${record} json)
  string(JSON unpacked GET "${json}" link source)
  if(NOT IS_DIRECTORY ${unpacked}/info/licenses)
    message(${severity} "${package} has left the package cache; remove ${TOOLS}/${environment} to get its licence")
    return()
  endif()
  file(COPY ${unpacked}/info/licenses/ DESTINATION ${DESTINATION}/${name} NO_SOURCE_PERMISSIONS)
endfunction()

copy_licence(antlr antlr antlr-cpp-runtime)
copy_licence(llvm toolchain llvmdev)
copy_licence(nvidia-libdevice toolchain cuda-nvvm-tools)
copy_licence(nvidia-nvtx toolchain cuda-nvtx-dev)
foreach(package cli11 eigen expat fmt lld miniz nlohmann_json sleef unordered_dense xxhash zlib zstd)
  copy_licence(${package} toolchain ${package})
endforeach()
file(COPY ${TOOLS}/toolchain/share/licenses/libstdc++ DESTINATION ${DESTINATION} NO_SOURCE_PERMISSIONS)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/../runtime/job/sobol.licence DESTINATION ${DESTINATION}/joe-kuo)
