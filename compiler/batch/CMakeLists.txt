# The kernels that all models share are compiled during the build, and the runtime embeds them.
odec_library(batch_kernels USES odec_numerics)
add_executable(odec_batch_generator main.cpp)
set_target_properties(odec_batch_generator PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(odec_batch_generator PRIVATE odec_batch_kernels odec_codegen)

set(list_header ${PROJECT_SOURCE_DIR}/runtime/platform/instruction_sets.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list_header})
file(READ ${list_header} text)
string(REGEX MATCHALL "\n    {\"[a-z0-9]+" instruction_sets "${text}")
list(TRANSFORM instruction_sets REPLACE ".*\"" "")

set(folder ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(files "")
foreach(module sweep sample reduce)
  foreach(target ptx ${instruction_sets})
    list(APPEND files ${folder}/${module}.${target})
  endforeach()
endforeach()
add_custom_command(OUTPUT ${files} COMMAND odec_batch_generator ${folder} DEPENDS odec_batch_generator
                   COMMENT "Compiling the batch kernels")
add_library(odec_batch_code STATIC)
target_include_directories(odec_batch_code PRIVATE ${PROJECT_SOURCE_DIR})
odec_embed(odec_batch_code batch_code_files ${folder} ${files})
