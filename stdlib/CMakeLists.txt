file(GLOB_RECURSE files CONFIGURE_DEPENDS *.ode *.json)
add_library(odec_stdlib STATIC)
target_include_directories(odec_stdlib PUBLIC ${PROJECT_SOURCE_DIR})
odec_embed(odec_stdlib stdlib_files ${CMAKE_CURRENT_SOURCE_DIR} ${files})
