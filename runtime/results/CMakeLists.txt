odec_library(results USES odec_options PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(tables.cpp PROPERTIES COMPILE_OPTIONS -O2)
