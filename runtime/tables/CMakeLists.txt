set(ZLIB_USE_STATIC_LIBS ON)
find_package(ZLIB REQUIRED)
odec_library(tables USES odec_platform odec_runtime_headers PRIVATE miniz::miniz ZLIB::ZLIB)
target_compile_options(odec_tables PRIVATE -O2)
