odec_library(runtime USES odec_runtime_headers PRIVATE odec_execution)
add_library(odec::runtime ALIAS odec_runtime)
