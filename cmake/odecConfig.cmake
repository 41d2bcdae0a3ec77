# find_package(odec) gives odec::runtime, odec::compiler and odec_add_model().
cmake_policy(VERSION 4.4)
if(NOT TARGET odec::runtime)
  get_filename_component(odec_ROOT_DIR ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
  add_library(odec::runtime SHARED IMPORTED)
  set_target_properties(odec::runtime PROPERTIES IMPORTED_LOCATION ${odec_ROOT_DIR}/lib/libodec.so
                        INTERFACE_INCLUDE_DIRECTORIES ${odec_ROOT_DIR}/include INTERFACE_COMPILE_FEATURES cxx_std_20)
  add_executable(odec::compiler IMPORTED)
  set_target_properties(odec::compiler PROPERTIES IMPORTED_LOCATION ${odec_ROOT_DIR}/bin/odec)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/AddModel.cmake)
