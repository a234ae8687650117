# The library that `record --waits` preloads. Like the hooks, it has neither core nor a sanitizer.
file(GLOB waits_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.c")
add_library(waits MODULE ${waits_sources} src/hooks/thread-ends.c)
target_include_directories(waits PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_compile_options(waits PRIVATE -O2 -pthread)
target_link_libraries(waits PRIVATE -pthread -static-libgcc ${CMAKE_DL_LIBS})
set_target_properties(waits PROPERTIES OUTPUT_NAME bt2-stacktrace-waits
	LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
install(TARGETS waits LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
