odec_library(runtime USES odec_runtime_headers PRIVATE odec_results odec_device odec_batch_code)
odec_embed(odec_runtime sobol_files ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/sobol.txt)
add_library(odec::runtime ALIAS odec_runtime)
