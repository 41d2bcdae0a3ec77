# The compiler's own speed hardly depends on -O2, whereas the build time does; the runtime asks for more.
# Contraction is off so that constants fold to the same bits on every host.
add_compile_options(-O1 -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                    -ffunction-sections -fdata-sections)
set(CMAKE_LINKER_TYPE LLD)
add_link_options(LINKER:--gc-sections,--as-needed)

set(ODEC_SANITIZE "" CACHE STRING "A list for -fsanitize=, such as address,undefined")
if(ODEC_SANITIZE)
  add_compile_options(-fsanitize=${ODEC_SANITIZE} -fno-sanitize-recover=all -g1 -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${ODEC_SANITIZE})
else()
  # The executables need nothing but glibc, and SLEEF from ../lib.
  add_link_options(-static-libstdc++ -static-libgcc)
endif()

# What must exist before clang-tidy can read every source file.
add_custom_target(generated_sources)

# Most of a source file's time goes into the standard headers, so the files of a folder are compiled as one. A
# name that is local to a file must therefore be unique in its folder.
option(ODEC_UNITY_BUILD "Compile each folder as one unit: faster from scratch, slower after a small edit" ON)
function(odec_unite_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ODEC_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    if(NOT name STREQUAL generated)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
    endif()
  endforeach()
endfunction()

# odec_library(NAME [USES target...] [PRIVATE target...]) makes odec_NAME of the sources in the current folder,
# except main.cpp.
function(odec_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;PRIVATE")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(odec_${name} STATIC ${sources})
  cmake_language(EVAL CODE "cmake_language(DEFER CALL odec_unite_folders odec_${name})")
  target_include_directories(odec_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(odec_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
endfunction()

# Exceptions that cross between shared objects need one unwinder for all of them.
function(odec_share_unwinder target)
  get_target_property(options ${target} LINK_OPTIONS)
  list(REMOVE_ITEM options -static-libgcc)
  set_target_properties(${target} PROPERTIES LINK_OPTIONS "${options}")
endfunction()
