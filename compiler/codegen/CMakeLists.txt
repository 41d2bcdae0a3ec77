enable_language(C)  # LLVM's package configuration probes with it
set(ZLIB_USE_STATIC_LIBS ON)
find_package(LLVM 22.1 REQUIRED CONFIG)
find_library(LLD_ELF_LIBRARY lldELF HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(LLD_COMMON_LIBRARY lldCommon HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_file(LIBDEVICE libdevice.10.bc PATHS ${CMAKE_PREFIX_PATH} ENV CUDA_HOME /usr/local/cuda
          PATH_SUFFIXES nvvm/libdevice REQUIRED)

find_library(ZSTD_STATIC_LIBRARY libzstd.a)
if(ZSTD_STATIC_LIBRARY)
  get_target_property(support_libraries LLVMSupport INTERFACE_LINK_LIBRARIES)
  list(TRANSFORM support_libraries REPLACE "zstd::libzstd_shared" ${ZSTD_STATIC_LIBRARY})
  set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${support_libraries}")
endif()

llvm_map_components_to_libnames(llvm_libraries AArch64 NVPTX X86 passes linker bitreader lto dtlto option debuginfodwarf)
odec_library(codegen USES odec_kernel PRIVATE odec_abi ${LLD_ELF_LIBRARY} ${LLD_COMMON_LIBRARY} ${llvm_libraries})
target_include_directories(odec_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})

cmake_path(GET LIBDEVICE PARENT_PATH libdevice_folder)
odec_embed(odec_codegen libdevice_files ${libdevice_folder} ${LIBDEVICE})

# lld initialises every target that LLVM has. Empty initialisers keep the unused ones out of the executable,
# which halves its size.
set(initialisers "")
list(REMOVE_ITEM LLVM_TARGETS_TO_BUILD AArch64 NVPTX X86)
foreach(target IN LISTS LLVM_TARGETS_TO_BUILD)
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    string(APPEND initialisers "extern \"C\" void LLVMInitialize${target}${part}() {}\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT generated/unused_targets.cpp CONTENT "${initialisers}")
target_sources(odec_codegen PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated/unused_targets.cpp)
