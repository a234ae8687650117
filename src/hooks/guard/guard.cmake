# The library that `record` preloads before LTTng's. LTTng-UST brings threads, descriptors and
# wrappers into the program; the guard's own wrappers keep those from changing what it does.
# The wrappers that must not change their caller's return address end in tail calls, so it is
# always optimised.
pkg_check_modules(LTTNG_UST REQUIRED IMPORTED_TARGET lttng-ust>=2.13)
file(GLOB guard_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.c")
add_library(guard MODULE ${guard_sources} src/hooks/renames.c src/hooks/thread-ends.c)
target_include_directories(guard PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_compile_options(guard PRIVATE -O2 -ftls-model=initial-exec -U_FORTIFY_SOURCE)
target_link_libraries(guard PRIVATE PkgConfig::LTTNG_UST -pthread ${CMAKE_DL_LIBS})
set_target_properties(guard PROPERTIES OUTPUT_NAME bt2-stacktrace-guard
	LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
install(TARGETS guard LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
