# Also builds by itself, against an installed odec: cmake -S . -B build -DCMAKE_PREFIX_PATH=ODEC_FOLDER
cmake_minimum_required(VERSION 4.4)
project(swing LANGUAGES CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(odec REQUIRED)
endif()

odec_add_model(pendulum pendulum.ode --method tsit5)
add_executable(swing swing.cpp)
set_target_properties(swing PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(swing PRIVATE pendulum)
