find_package(miniz REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(SLEEF_LIBRARY libsleef.so.3 REQUIRED)

# These two come only as shared libraries, so they travel in lib/ beside bin/.
get_target_property(miniz_library miniz::miniz LOCATION)
configure_file(${miniz_library} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libminiz.so.3 COPYONLY)
configure_file(${SLEEF_LIBRARY} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libsleef.so.3 COPYONLY)

add_library(odec_runtime_headers INTERFACE)
target_include_directories(odec_runtime_headers INTERFACE include)

add_subdirectory(abi)
add_subdirectory(tables)
add_subdirectory(program)
add_subdirectory(options)
add_subdirectory(device)
add_subdirectory(results)
add_subdirectory(batch)
add_subdirectory(cli)
