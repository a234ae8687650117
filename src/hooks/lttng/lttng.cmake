pkg_check_modules(LTTNG_UST REQUIRED IMPORTED_TARGET lttng-ust>=2.13)

# It runs inside the traced program, so it has neither our core nor a sanitizer.
set(hooks_sources src/hooks/lttng/hooks.c src/hooks/frames.c src/hooks/jumps.c)
add_library(hooks SHARED ${hooks_sources})
target_include_directories(hooks PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_compile_options(hooks PRIVATE -O2 -fno-omit-frame-pointer -fasynchronous-unwind-tables
	-ftls-model=initial-exec -U_FORTIFY_SOURCE)
target_link_libraries(hooks PRIVATE PkgConfig::LTTNG_UST ${CMAKE_DL_LIBS})
set_target_properties(hooks PROPERTIES OUTPUT_NAME bt2-stacktrace-hooks
	LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
install(TARGETS hooks LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
