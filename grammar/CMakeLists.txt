# ANTLR_ROOT may name an installation that is not on the search path.
find_program(ANTLR_TOOL antlr4 HINTS ${ANTLR_ROOT}/bin REQUIRED)
find_library(ANTLR_RUNTIME NAMES libantlr4-runtime.a antlr4-runtime HINTS ${ANTLR_ROOT}/lib REQUIRED)
find_path(ANTLR_INCLUDE_DIR antlr4-runtime.h HINTS ${ANTLR_ROOT}/include PATH_SUFFIXES antlr4-runtime REQUIRED)
cmake_path(GET ANTLR_TOOL PARENT_PATH tool_folder)  # the tool is a script that needs the `java` beside it

set(output ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(GLOB grammars CONFIGURE_DEPENDS *.g4)
set(sources "")
foreach(grammar IN LISTS grammars)
  cmake_path(GET grammar STEM name)
  add_custom_command(
    OUTPUT ${output}/${name}Lexer.cpp ${output}/${name}Lexer.h ${output}/${name}Parser.cpp ${output}/${name}Parser.h
    COMMAND ${CMAKE_COMMAND} -E env --modify PATH=path_list_prepend:${tool_folder}
            ${ANTLR_TOOL} -Dlanguage=Cpp -encoding UTF-8 -Werror -no-listener -package odec::grammar
            -o ${output} ${name}.g4
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${grammar}
    VERBATIM)
  list(APPEND sources ${output}/${name}Lexer.cpp ${output}/${name}Parser.cpp)
endforeach()
add_custom_target(generated_parsers DEPENDS ${sources})
add_dependencies(generated_sources generated_parsers)

add_library(odec_grammar STATIC ${sources})
add_dependencies(odec_grammar generated_parsers)
target_compile_definitions(odec_grammar PUBLIC ANTLR4CPP_STATIC)
target_compile_options(odec_grammar PRIVATE -w)
target_include_directories(odec_grammar SYSTEM PUBLIC ${ANTLR_INCLUDE_DIR} ${PROJECT_BINARY_DIR})
target_link_libraries(odec_grammar PUBLIC ${ANTLR_RUNTIME} Threads::Threads)
