odec_library(results USES odec_options odec_tables PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(table_text.cpp table_view.cpp PROPERTIES COMPILE_OPTIONS -O2)
