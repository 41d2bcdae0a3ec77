odec_library(program USES odec_abi odec_platform odec_runtime_headers)
target_include_directories(odec_program SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
