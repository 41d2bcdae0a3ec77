odec_library(execution USES odec_job odec_device PRIVATE odec_batch_code nlohmann_json::nlohmann_json)
set_source_files_properties(statistics.cpp worker.cpp PROPERTIES COMPILE_OPTIONS -O2)
