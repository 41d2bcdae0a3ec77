# odec_add_model(TARGET MODEL [FLAG...]) compiles MODEL during the build, with these flags for odec.
#
# A program that links TARGET can include the host stub, NAME.h for a model in NAME.ode, and finds the path of
# the program folder in the macro ODEC_PROGRAM_<TARGET>. List the files that the model uses after DEPENDS.
function(odec_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "DEPENDS")
  cmake_path(ABSOLUTE_PATH model)
  cmake_path(GET model STEM LAST_ONLY name)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}.out)
  add_custom_command(OUTPUT ${folder}/${name}.h ${folder}/manifest.json
                     COMMAND odec::compiler ${model} -o ${folder} ${arg_UNPARSED_ARGUMENTS}
                     DEPENDS odec::compiler ${model} ${arg_DEPENDS}
                     COMMENT "Compiling the model ${name}" VERBATIM)
  add_library(${target} INTERFACE ${folder}/${name}.h)
  target_include_directories(${target} SYSTEM INTERFACE ${folder})
  string(MAKE_C_IDENTIFIER ${target} identifier)
  target_compile_definitions(${target} INTERFACE ODEC_PROGRAM_${identifier}="${folder}")
  target_link_libraries(${target} INTERFACE odec::runtime)
endfunction()
