odec_library(tables USES odec_support odec_runtime_headers PRIVATE miniz::miniz)
target_compile_options(odec_tables PRIVATE -O2)
