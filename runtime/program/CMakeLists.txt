odec_library(program USES odec_abi odec_tables)
target_include_directories(odec_program SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
