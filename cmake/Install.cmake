# The component `run` is all that solving needs, and `develop` adds what building against the library does.
install(TARGETS odec oderun odec_shared COMPONENT run RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libsleef.so.3 ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libminiz.so.3
        DESTINATION lib COMPONENT run)
install(DIRECTORY stdlib DESTINATION share/odec COMPONENT run PATTERN CMakeLists.txt EXCLUDE)
install(DIRECTORY runtime/include/odec DESTINATION include COMPONENT develop)
install(FILES cmake/odecConfig.cmake cmake/AddModel.cmake DESTINATION lib/cmake/odec COMPONENT develop)
