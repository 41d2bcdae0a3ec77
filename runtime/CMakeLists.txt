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
add_subdirectory(platform)
add_subdirectory(tables)
add_subdirectory(program)
add_subdirectory(options)
add_subdirectory(device)
add_subdirectory(results)
add_subdirectory(job)
add_subdirectory(execution)
add_subdirectory(solver)
add_subdirectory(cli)
add_subdirectory(mpi)

# The library as packages hold it. Its C++ library is hidden inside, so any C++20 compiler can use it.
add_library(odec_shared SHARED $<TARGET_OBJECTS:odec_runtime> $<TARGET_OBJECTS:odec_execution>
            $<TARGET_OBJECTS:odec_results> $<TARGET_OBJECTS:odec_options>)
target_link_libraries(odec_shared PUBLIC odec_runtime_headers PRIVATE odec_job odec_device odec_batch_code)
target_link_options(odec_shared PRIVATE LINKER:--exclude-libs,ALL,-Bsymbolic-functions,--no-undefined)
set_target_properties(odec_shared PROPERTIES OUTPUT_NAME odec BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
odec_share_unwinder(odec_shared)
add_subdirectory(python)
