odec_library(job USES odec_results)
odec_embed(odec_job sobol_files ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/sobol.txt)
set_source_files_properties(doses.cpp interpolation.cpp observations.cpp record_tables.cpp records.cpp run_table.cpp
                            time_tables.cpp PROPERTIES COMPILE_OPTIONS -O2)
