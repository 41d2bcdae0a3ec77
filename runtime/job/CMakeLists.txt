odec_library(job USES odec_results)
odec_embed(odec_job sobol_files ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/sobol.txt)
target_compile_options(odec_job PRIVATE -O2)
